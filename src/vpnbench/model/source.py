"""Trials from one place: a run folder, or somebody's file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from vpnbench.model.fingerprint import Fingerprint
from vpnbench.model.run import RunInfo
from vpnbench.model.trial import Sample, Trial

TABLE = "table"  # The workload of rows that name none.
MEANS_MARK = "<!-- vpnbench means "  # In our Markdown, before a table of means. The link follows, as JSON.
LOADED_HEADING = "loaded ms"  # There, over the median round trip beside a transfer.
# Keys of a trial's details.
LOOPBACK = "loopback"
ROW_LINE, ROW_STARTED = "row_line", "row_started"  # As written, since only `trend` needs it to be a time.
ROW_FACTS = "row_facts"  # What a row says of versions and the like.
ROW_OTHERS = "row_others"  # Its cells in the columns that nothing else has used.


class Doubt(NamedTuple):
    """What a file leaves unclear, or a part of it that was not used."""

    place: str
    text: str
    is_unread: bool = False  # That part may hold results, so no conclusion is whole without it.

    def __str__(self) -> str:
        return printable(f"{self.place}: {self.text}")


@dataclass(frozen=True)
class Source:
    name: str
    trials: list[Trial]
    series: Callable[[Trial], Iterable[Sample]] = lambda _: ()
    info: RunInfo | None = None
    configs: dict[str, str] = field(default_factory=dict)
    identity: str = ""  # The same for a copy.
    is_table: bool = False
    is_named: bool = True  # Whether its targets have names, and not just addresses.
    published: tuple[str, datetime] | None = None  # Its id and time, if it comes from Elasticsearch.
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # By trial id, for a tool's output.
    doubts: tuple[Doubt, ...] = ()
    # A table's rows that --where drops, by target.
    unselected: Mapping[str, int] = field(default_factory=dict)
    table: "Source | None" = None  # One that stands beside a file's runs.


@dataclass(frozen=True)
class Unjudged:
    """A run of a history that gives no figures."""

    started: datetime
    cause: str
    is_unselected: bool = False  # It is whole, and has nothing that the selection asks for.


def unread_in(sources: Iterable[Source]) -> list[Doubt]:
    return [doubt for source in sources for doubt in source.doubts if doubt.is_unread]


def series_readers(sources: Iterable[Source]) -> dict[str, Callable[[Trial], Iterable[Sample]]]:
    """By run id. A table of a run's trials has that run's id, and none of its series."""
    ordered = sorted(sources, key=lambda source: not source.is_table)
    return {trial.run_id: source.series for source in ordered for trial in source.trials}


def printable(text: str) -> str:
    """Control characters would act on a terminal, and no spreadsheet can hold them."""
    return (
        text if text.isprintable() else "".join(c if c.isprintable() or c == "\u200d" else " " for c in text)
    )
