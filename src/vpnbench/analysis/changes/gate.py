"""`compare --fail-beyond`: it passes only what it has measured in both runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from scipy.stats import fisher_exact

from vpnbench.analysis.answer import subject
from vpnbench.analysis.changes.results import Change, environment_changes, result_changes
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.statistics.verdict import ALPHA
from vpnbench.analysis.study import Study
from vpnbench.errors import RefusalError

_MOST_NAMED = 8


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
        return bool(fisher_exact(table, alternative="greater").pvalue < ALPHA)

    def __str__(self) -> str:
        where = f" of {self.workload}" if self.workload else ""
        now, before = f"{self.new_failed} of {self.new_trials}", f"{self.old_failed} of {self.old_trials}"
        return f"{self.target} now fails {now} trials{where}, and failed {before}"


@dataclass(frozen=True)
class Contrast:
    changes: list[Change]
    failures: list[Failures]
    environment: list[tuple[str, str, str]]
    threshold: float | None
    are_metrics_named: bool

    @property
    def regressions(self) -> list[str]:
        if (threshold := self.threshold) is None:
            return []
        worse = [self._name(one) for one in self.changes if one.is_regression(threshold)]
        return worse + [str(one) for one in self.failures if one.rise > threshold and one.is_sure]

    @property
    def passes(self) -> bool | None:
        return None if self.threshold is None else not (self.regressions or self._refusal())

    def check(self) -> None:
        """Refuse where nothing was compared, or where the gate can neither pass nor fail."""
        if refusal := self._refusal():
            raise refusal

    def _refusal(self) -> RefusalError | None:
        if all(one.gap in ("missing", "skipped") for one in self.changes):
            return RefusalError(
                "the two have no link, workload and target in common, so no result was compared.",
                "Give two files one name, as in `compare vpn=OLD vpn=NEW`; "
                "`export` compares different targets.",
            )
        if self.threshold is None or self.regressions:
            return None
        return self._not_compared() or self._not_sure(self.threshold)

    def _not_compared(self) -> RefusalError | None:
        own = [one for one in self.changes if not is_reference(one.old.trials[0])]
        gone = [one for one in own if one.gap in ("missing", "skipped")]
        if gone := [one for one in gone if not one.is_side_figure] or gone:
            return RefusalError(
                f"the new run did not measure {_listed([f'{self._name(one)} ({one.gap})' for one in gone])}.",
                "Measure that too, or leave it out of both with --where or --metric.",
            )
        if self.are_metrics_named and (unlike := next((one for one in own if one.why_unlike), None)):
            return RefusalError(f"{self._name(unlike)} was asked for, but {unlike.why_unlike}")
        if not any(one.pair and one.pair.n > 1 for one in self.changes):
            return RefusalError(
                "the two share no metric of a target with two trials or more, "
                "so --fail-beyond could never fail.",
                "Compare runs of one plan, with several rounds.",
            )
        return None

    def _not_sure(self, threshold: float) -> RefusalError | None:
        single = (one for one in self.changes if one.pair and one.pair.n < 2 and not one.is_side_figure)
        if names := [self._name(one) for one in single if one.looks_worse(threshold)]:
            return RefusalError(f"this looks worse, but has only one trial: {_listed(names)}.", "Add rounds.")
        names = [self._name(one) for one in self.changes if one.looks_far_worse(threshold)]
        names += (
            str(one) for one in self.failures if one.rise > threshold and 2 * one.new_failed >= one.new_trials
        )
        if names:
            return RefusalError(
                f"this looks worse, with too few trials to be sure: {_listed(names)}.", "Add rounds."
            )
        return None

    def _name(self, change: Change) -> str:
        has_links = len({one.comparison.scope.link for one in self.changes}) > 1
        link = f", {change.comparison.scope.link}" if has_links else ""
        return f"{change.old.name}, {subject(change.comparison)}{link}"


def contrast(old: Study, new: Study, threshold: float | None, are_metrics_named: bool) -> Contrast:
    changes, failures = result_changes(old, new), list(_failures(old, new))
    return Contrast(changes, failures, environment_changes(old, new), threshold, are_metrics_named)


def _listed(names: list[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more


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
