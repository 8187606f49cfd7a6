"""Which of the earlier runs are the newest one's past."""

from collections.abc import Sequence
from dataclasses import replace

from vpnbench.analysis.trend.summary import RunSummary


def lineage(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """A link or a machine that took another's place goes on with its history, or a change of address or of
    rate would wipe that out. Places that were measured side by side are different places."""
    newest = runs[-1]
    alike = [run for run in runs if _is_same_kind(run, newest)]
    firsts = {_place(run): index for index, run in reversed(list(enumerate(alike)))}
    kept, rivals, current = [], set(), _place(newest)
    for index, run in reversed(list(enumerate(alike))):
        place = _place(run)
        if index < firsts[current] and place not in rivals:
            current = place
        if place == current:
            kept.append(_on_link_of(run, newest))
        else:
            rivals.add(place)
    return kept[::-1]


def _is_same_kind(run: RunSummary, newest: RunSummary) -> bool:
    """A table does not know its testbed."""
    return all(own == other or not (own and other) for own, other in zip(run.kind, newest.kind, strict=True))


def _place(run: RunSummary) -> tuple[tuple[str, ...], frozenset[str]]:
    return run.machines, frozenset(run.links)


def _on_link_of(run: RunSummary, newest: RunSummary) -> RunSummary:
    if run.links == newest.links or len(run.links) != 1 or len(newest.links) != 1:
        return run
    (link,) = newest.links
    return replace(
        run,
        points={key._replace(link=link): point for key, point in run.points.items()},
        outcomes={(link, *key[1:]): outcomes for key, outcomes in run.outcomes.items()},
    )
