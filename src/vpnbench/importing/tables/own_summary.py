"""The means in vpnbench's own Markdown, as a table with a row for each target and workload."""

import re
from collections.abc import Iterator, Sequence

from vpnbench.importing.tables.grid import Cell, Grid, Rows
from vpnbench.model.link import UNSHAPED
from vpnbench.model.source import LOADED_HEADING, TABLE
from vpnbench.workloads.catalog import METRICS, WEIGHED

# A file that was stored without the mark has this title, whatever the report says today.
_STORED_TITLE = re.compile(
    r"## (?:Comparison|(?:Testbed .*?, l|L)ink (?P<link>.*)): "
    r"(?:mean ± 95% (?:confidence )?interval of [\d to]+ trials|one trial each|no figures)"
    r"(?:; direct means no VPN)?"
)
_LABELS = ("target", "verdict", "data plane")
_WORKLOADS = {"idle": "latency", "CPU": "cpu", "": TABLE}


def as_trials(grids: Sequence[Grid]) -> Grid | None:
    """The other tables of such a file are statistics of the same trials."""
    figures: dict[tuple[str, str, str], dict[str, Cell]] = {}
    lines: dict[tuple[str, str, str], int] = {}
    for grid in grids:
        title = _STORED_TITLE.fullmatch(grid.title or "")
        if link := grid.means_of or (title and (title["link"] or UNSHAPED)):
            first = ""
            for line, target, heading, cell in _cells(grid):
                workload, metric = _meaning(heading)
                first = first or workload
                # This heading alone leaves out its workload.
                workload = first if heading == METRICS["hub_memory_mb"].heading else workload
                key = (link, workload, target)
                lines.setdefault(key, line)
                # A footnote's mark, or the bound of a cost that is below resolution, is no figure.
                figures.setdefault(key, {})[metric] = re.sub(r"[†*]$|^below res.*|^skipped", "", cell)
    if not figures:
        return None
    names = list(dict.fromkeys(metric for own in figures.values() for metric in own))
    rows: Rows = [
        (lines[key], [*key, *(own.get(name, "") for name in names)])
        for key, own in figures.items()
        if set(own.values()) - {"", "-"}
    ]
    rows.insert(0, (min(lines.values()) - 2, ["link", "workload", "target", *names]))
    return Grid(grids[0].name, rows, title="")


def _cells(grid: Grid) -> Iterator[tuple[int, str, str, str]]:
    """With many figures, the table has a column for each target."""
    header = [str(cell) for cell in grid.rows[0][1]]
    for line, row in grid.rows[1:]:
        for top, cell in zip(header[1:], row[1:], strict=False):
            target, heading = (str(row[0]), top) if header[0] else (top, str(row[0]))
            if heading not in _LABELS:
                yield line, target, heading, str(cell)


def _meaning(heading: str) -> tuple[str, str]:
    """A heading is a workload, and then a metric's own short heading or its name."""
    endings = {ending: one.name for one in reversed(METRICS.values()) for ending in (one.name, one.heading)}
    endings[LOADED_HEADING] = WEIGHED["latency"].name
    for ending in sorted(filter(None, endings), key=len, reverse=True):
        if heading == ending or heading.endswith(f" {ending}"):
            workload = heading.removesuffix(ending).strip()
            return _WORKLOADS.get(workload, workload), endings[ending]
    return TABLE, heading
