"""`compare --fail-beyond`: it passes only what it has measured in both runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from scipy.stats import fisher_exact

from vpnbench.analysis.answer import subject
from vpnbench.analysis.changes import Change, environment_changes, result_changes
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.study import Study
from vpnbench.analysis.verdict import ALPHA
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

    @property
    def regressions(self) -> list[str]:
        if (threshold := self.threshold) is None:
            return []
        worse = [self._name(one) for one in self.changes if one.is_regression(threshold)]
        return worse + [str(one) for one in self.failures if one.rise > threshold and one.is_sure]

    def check(self) -> None:
        """Refuse where nothing was compared, or where the gate can neither pass nor fail."""
        if all(one.gap in ("missing", "skipped") for one in self.changes):
            raise RefusalError(
                "the two have no link, workload and target in common, so no result was compared.",
                "Give two files one name, as in `compare vpn=OLD vpn=NEW`; "
                "`export` compares different targets.",
            )
        if (threshold := self.threshold) is None or self.regressions:
            return
        gone = (one for one in self.changes if one.gap in ("missing", "skipped") and not one.is_side_figure)
        if names := [f"{self._name(one)} ({one.gap})" for one in gone if not is_reference(one.old.trials[0])]:
            raise RefusalError(
                f"the new run did not measure {_listed(names)}.",
                "Measure that too, or leave it out of both with --where or --metric.",
            )
        if not any(one.pair and one.pair.n > 1 for one in self.changes):
            raise RefusalError(
                "the two share no metric of a target with two trials or more, "
                "so --fail-beyond could never fail.",
                "Compare runs of one plan, with several rounds.",
            )
        single = (one for one in self.changes if one.pair and one.pair.n < 2 and not one.is_side_figure)
        if names := [self._name(one) for one in single if one.looks_worse(threshold)]:
            raise RefusalError(f"this looks worse, but has only one trial: {_listed(names)}.", "Add rounds.")
        names = [self._name(one) for one in self.changes if one.is_loss_apart]
        names += (
            str(one) for one in self.failures if one.rise > threshold and 2 * one.new_failed >= one.new_trials
        )
        if names:
            raise RefusalError(
                f"this looks worse, with too few trials to be sure: {_listed(names)}.", "Add rounds."
            )

    def _name(self, change: Change) -> str:
        has_links = len({one.comparison.scope.link for one in self.changes}) > 1
        link = f", {change.comparison.scope.link}" if has_links else ""
        return f"{change.old.name}, {subject(change.comparison)}{link}"


def contrast(old: Study, new: Study, threshold: float | None) -> Contrast:
    return Contrast(
        result_changes(old, new), list(_failures(old, new)), environment_changes(old, new), threshold
    )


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
