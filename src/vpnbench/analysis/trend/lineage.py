"""Which runs go on with each other's history, and which stand side by side."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from vpnbench.analysis.trend.normal import FEWEST_RUNS
from vpnbench.analysis.trend.summary import RunSummary

_Place = tuple[tuple[str, ...], frozenset[str]]
_MOST_RETURNS = 2  # A place that comes back more often takes turns with another.


def lineage(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """A link or a machine that took another's place goes on with its history, or a change of address or of
    rate would wipe that out. A place that takes turns with this one gets links of its own."""
    newest = runs[-1]
    alike = [run for run in runs if _is_same_kind(run, newest)]
    visitors, places, home = _visitors(alike), list(map(_place, alike)), _place(newest)
    meanwhile = {*places[places.index(home) :]} if home in visitors else set()
    own = {place for place in places if place == home or place not in visitors | meanwhile}
    ids = {run.run_id for run in alike if _place(run) in own}
    start = next(run.started for run in runs if run.run_id in ids)
    turns = Counter(place for place, _ in groupby((run.kind, _place(run)) for run in runs))
    current = {(run.kind, _place(run)) for run in runs if run.started >= start}
    together = {link for run in runs if run.links[1:] for link in run.links}
    return [
        _on_link_of(run, newest, together) if run.run_id in ids else _beside(run, newest)
        for run in runs
        if run.run_id in ids or ((other := (run.kind, _place(run))) in current and turns[other] > 1)
    ]


def _visitors(runs: Sequence[RunSummary]) -> set[_Place]:
    """Places that were measured now and then, between the runs of another."""
    stretches = [(place, len([*own])) for place, own in groupby(map(_place, runs))]
    lasts = {place: number for number, (place, _) in enumerate(stretches)}
    found = {
        place for place, count in Counter(place for place, _ in stretches).items() if count > _MOST_RETURNS
    }
    reach = 0  # Up to where a place that was seen before goes on.
    for number, (place, length) in enumerate(stretches):
        if reach > number and length < FEWEST_RUNS and stretches[reach][0] != place:
            found.add(place)
        reach = max(reach, lasts[place])
    return found


def _is_same_kind(run: RunSummary, newest: RunSummary) -> bool:
    """A table does not know its testbed."""
    return all(own == other or not (own and other) for own, other in zip(run.kind, newest.kind, strict=True))


def _place(run: RunSummary) -> _Place:
    return run.machines, frozenset(run.links)


def _on_link_of(run: RunSummary, newest: RunSummary, together: set[str]) -> RunSummary:
    """Links that one run measured together never take each other's place."""
    if run.links == newest.links or together & {*run.links, *newest.links}:
        return run
    return run.on_links({run.links[0]: newest.links[0]})


def _beside(run: RunSummary, newest: RunSummary) -> RunSummary:
    own, other = ((*one.kind, *one.machines) for one in (run, newest))
    pairs = zip(own, other, strict=False)
    apart = (
        ", ".join(mine or "unnamed" for mine, theirs in pairs if mine != theirs)
        if own[0] and other[0]
        else ""
    )
    apart = apart or run.kind[1] * (run.kind[1] != newest.kind[1])
    return run.on_links({link: f"{link} ({apart})" for link in run.links}) if apart else run
