"""`compare --fail-beyond`: it passes only what it has measured in both runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from vpnbench.analysis import omissions
from vpnbench.analysis.changes.results import Change, environment_changes, result_changes
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.statistics.classical import p_of_more_failures
from vpnbench.analysis.study import Study
from vpnbench.model.run import ALPHA


@dataclass(frozen=True)
class Failures:
    """A target fails a larger share of its trials than it did."""

    target: str
    link: str
    workload: str | None  # None is all of them together.
    old_failed: int
    old_trials: int
    new_failed: int
    new_trials: int

    @property
    def rise(self) -> float:
        return self.new_failed / self.new_trials - self.old_failed / self.old_trials

    @property
    def is_sure(self) -> bool:
        table = [
            [self.new_failed, self.new_trials - self.new_failed],
            [self.old_failed, self.old_trials - self.old_failed],
        ]
        return p_of_more_failures(table) < ALPHA


@dataclass(frozen=True)
class Contrast:
    changes: list[Change]
    failures: list[Failures]
    environment: list[tuple[str, str, str]]
    threshold: float | None
    omissions: list[Observation]  # Of either run.

    @property
    def regressions(self) -> list[Change | Failures]:
        if (threshold := self.threshold) is None:
            return []
        worse = (one for one in self.changes if one.is_regression(threshold))
        return [*worse, *(one for one in self.failures if one.rise > threshold and one.is_sure)]

    @property
    def passes(self) -> bool | None:
        return None if self.threshold is None else not (self.regressions or self.obstacle)

    @property
    def obstacle(self) -> Observation | None:
        """Why nothing was compared, or why the gate can neither pass nor fail."""
        if all(one.is_gone for one in self.changes):
            return Observation("gate.unrelated")
        if self.threshold is None or self.regressions:
            return None
        return self._not_compared(self.threshold) or self._not_sure(self.threshold)

    def _not_compared(self, threshold: float) -> Observation | None:
        own = [one for one in self.changes if not is_reference(one.old.trials[0])]
        gone = [one for one in own if one.is_gone]
        if gone := [one for one in gone if not one.is_side_figure] or gone:
            return Observation("gate.gone", which=gone)
        if unlike := next((o for o in own if o.why_unlike and not o.is_cheap_at_any_rate(threshold)), None):
            return Observation("gate.unlike", which=[unlike], why=unlike.why_unlike)
        if unread := next((one for one in self.omissions if one.kind == "unread"), None):
            return Observation("gate.unread", doubt=unread.facts["doubt"])
        if not any(one.pair and one.pair.n > 1 for one in self.changes):
            return Observation("gate.blind")
        return None

    def _not_sure(self, threshold: float) -> Observation | None:
        worse = [one for one in self.changes if one.pair and one.looks_worse(threshold)]
        if aimless := [
            one for one in worse if not one.comparison.metric.better and one.outcome == "different"
        ]:
            return Observation("gate.direction", which=aimless)
        if excused := [one for one in worse if one.excused > 1 and one.outcome == "worse"]:
            return Observation("gate.rate", which=excused)
        if single := [one for one in worse if one.pair and one.pair.n < 2 and not one.is_side_figure]:
            return Observation("gate.one_trial", which=single)
        doubtful = [
            *(one for one in self.changes if one.looks_far_worse(threshold)),
            *(one for one in self.failures if one.rise > threshold and 2 * one.new_failed >= one.new_trials),
        ]
        return Observation("gate.unsure", which=doubtful) if doubtful else None


def contrast(old: Study, new: Study, threshold: float | None) -> Contrast:
    changes, failures = result_changes(old, new), list(_failures(old, new))
    omitted = [*omissions.of_study(old), *omissions.of_study(new)]
    omitted += (
        one for link in new.links for one in omissions.of_link(new, link) if one.code == "omitted.column"
    )
    return Contrast(changes, failures, environment_changes(old, new), threshold, omitted)


def _failures(old: Study, new: Study) -> Iterator[Failures]:
    """For each target in all, and for each of its workloads: a few failures in each add up."""
    before, after = (
        Counter(
            (t.target, t.link, workload, t.status) for t in study.trials for workload in (None, t.workload)
        )
        for study in (old, new)
    )
    seen = set()
    for key in dict.fromkeys(key[:3] for key in after):
        (was_failed, was_ok), (failed, ok) = (
            [own[*key, s] for s in ("failed", "ok")] for own in (before, after)
        )
        counts = (was_failed, was_failed + was_ok, failed, failed + ok)
        # With one workload, its counts are the target's.
        if was_ok and failed and (key[:2], counts) not in seen and (one := Failures(*key, *counts)).rise > 0:
            seen.add((key[:2], counts))
            yield one
