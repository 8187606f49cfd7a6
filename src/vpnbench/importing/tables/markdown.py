"""Markdown's tables, among prose."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from vpnbench.importing.tables.grid import Cell, Grid, keep_row
from vpnbench.importing.tables.headings import VPN, is_measured, is_name
from vpnbench.model.source import MEANS_MARK

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_RULE = re.compile(r"^(?=[^\n]*[|+])[ \t|:+]*-[- \t|:+]*$", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")
_STRESSED = re.compile(r"(?!\W*[Rr]esult)(?:\*\*.*|.*:)")
_MARKUP = re.compile(r"[*_`\\\[&<]")
_MARK = re.compile(rf'{MEANS_MARK}("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{{4}})*") -->')
_LONGEST_MARKUP, _BELOW_HEADINGS = 1000, 7


def read_tables(text: str, name: str) -> Iterator[Grid]:
    """Rows are split here, because a Markdown parser drops the cells of a row that has too many."""
    if "|" not in text or not _RULE.search(text):
        return
    lines = ["", *text.split("\n"), "", ""]
    title, link, grid, path = "", "", None, dict[int, str]()
    for number, line in enumerate(lines[:-1]):
        is_rule = bool(_RULE.fullmatch(line))
        if grid and "|" not in line and not is_rule:
            yield grid
            title, link, grid = "", "", None
        if not grid and "|" in line and not is_rule and _RULE.fullmatch(lines[number + 1]):
            grid = Grid(name, [], title=_plain(title), path=(*path.values(),), means_of=link)
        if grid and not is_rule:
            cells = _BAR.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
            keep_row(grid.rows, number, list[Cell](map(_plain, cells)), name)
        elif mark := _MARK.fullmatch(line.strip()):
            link = json.loads(mark[1], strict=False)
        # The nearest heading, or else the nearest line.
        elif re.search(r"\w", line) and (_is_heading(line) or not _is_heading(title)):
            title, level = line, len(line) - len(line.lstrip("#")) or _BELOW_HEADINGS
            if _is_heading(line):
                path = {n: text for n, text in path.items() if n < level} | {level: _plain(line).strip("#: ")}


def _is_heading(line: str) -> bool:
    """Or a name on a line of its own."""
    is_set_off = _STRESSED.fullmatch(line.strip()) or VPN.search(line)
    return line.startswith("#") or bool(is_set_off and is_name(line) and not is_measured(line))


def _plain(markup: str) -> str:
    text = markup.strip()
    if len(text) > _LONGEST_MARKUP or text.startswith("{") or not _MARKUP.search(text):
        return text.strip("`")
    (inline,) = _parser().parseInline(text)
    return "".join(
        " " if part.type == "html_inline" else part.content for part in inline.children or ()
    ).strip()


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt()
