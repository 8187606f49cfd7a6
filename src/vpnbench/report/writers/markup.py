"""A document as Markdown or LaTeX."""

import json
import re
from collections.abc import Callable, Iterable, Sequence

from vpnbench.model.source import MEANS_MARK
from vpnbench.report.sheets.sheet import Block, Line, Sheet, brief

_MARKS = {"title": "# {}", "answer": "**{}**", "alarm": "> {}"}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # After a line break, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
}


def markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _cells(row: Sequence[object], escape: Callable[[str], str]) -> list[str]:
    return [escape(brief(cell)) for cell in row]


def _sides(sheet: Sheet, left: str, right: str) -> list[str]:
    return [left if number < sheet.text_columns else right for number in range(len(sheet.columns))]


def to_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Line):
            parts.append(_MARKS.get(block.tone, "{}").format(markdown_text(block.text)))
            continue
        rows = [_cells(block.columns, markdown_text), _sides(block, "---", "---:")]
        rows += [_cells(row, markdown_text) for row in block.rows]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows) if block.rows else ""
        link = json.dumps(block.means_of).replace(">", r"\u003e").replace("|", r"\u007c")
        mark = f"{MEANS_MARK}{link} -->" if block.means_of and table else ""
        parts += [f"## {markdown_text(block.title)}", mark, table, markdown_text(block.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def to_latex(blocks: Iterable[Block]) -> str:
    """A fragment for \\input, which needs no package."""
    parts = []
    for block in blocks:
        if isinstance(block, Line):
            parts.append(rf"\noindent {_latex(block.text)}")
            continue
        head, *body = (" & ".join(_cells(row, _latex)) + r" \\" for row in (block.columns, *block.rows))
        opening = rf"\noindent{{\footnotesize\begin{{tabular}}{{{''.join(_sides(block, 'l', 'r'))}}}"
        table = (
            "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}}"])
            if body
            else ""
        )
        parts += [rf"\subsection*{{{_latex(block.title)}}}", table, _latex(block.note)]
    return "\n\n".join(filter(None, parts)) + "\n"
