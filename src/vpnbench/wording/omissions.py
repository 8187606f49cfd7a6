"""What a conclusion does not cover."""

from collections.abc import Mapping, Sequence

from vpnbench.analysis.study import Study
from vpnbench.wording.names import listing
from vpnbench.wording.phrasebook import MOST_NAMED, Phrasebook

_LONGEST_VALUE = 30


def _columns(columns: Mapping[str, Sequence[str]]) -> str:
    def values(texts: Sequence[str]) -> str:
        return listing((text[:_LONGEST_VALUE] or "empty" for text in texts), MOST_NAMED, ", ")

    return listing((f"{name} ({values(texts)})" for name, texts in columns.items()), MOST_NAMED)


OMISSIONS = Phrasebook(
    {
        "selected.trials": "This covers only a selection: {flags} leaves out {count} of {total} trials"
        "{gone:some?, and all those of @}.",
        "selected.metrics": "This rests only on {metrics:some}, as --metric asks.",
        "unread": "This may not cover every result. {doubt}",
        "omitted.skipped": "This does not cover {targets:names}: every trial was skipped.",
        "omitted.unreached": "This does not cover {targets:names}: the run ended before that.",
        "omitted.column": "The rows also differ in {columns:columns}, which the result does not take into "
        "account. If that is a condition of the test, choose one value with --where.",
        "omitted.direction": "The ranking leaves out {names:some}, since nothing says whether higher or "
        "lower is better. Say so with --metric and --better.",
    },
    columns=_columns,
)


def covered(study: Study) -> str:
    """The words after `the only VPN`."""
    if study.selection.is_narrow:
        return "in this selection"
    return "that could be read" if study.unread else "that was measured"
