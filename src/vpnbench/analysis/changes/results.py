"""What changed between two runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from vpnbench.analysis.changes.environment import environment_of
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group, baselines
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.statistics.verdict import Pair, judge
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.metrics import FELT_LOSS_PCT
from vpnbench.workloads.catalog import APPLICATIONS

# They decide no ranking, but a tunnel that got worse in them has regressed.
_SIDE_FIGURES = ("loss_pct", "jitter_ms")
_FELT_JITTER_MS = 0.1
_SAME_RATE_SHARE = 0.05
# The cost of a GB depends on the rate, and `cpu` takes its rate from each run's own pilot.
LIKE_RATE_SHARE = 0.25
_OUTCOMES = {"a_better": "better", "b_better": "worse"}

Gap = Literal["now fails", "skipped", "missing", "not comparable"]


@dataclass(frozen=True)
class Change:
    comparison: Comparison
    old: Group
    new: Group | None
    is_side_figure: bool
    pair: Pair | None = None  # a is new and b old.
    gap: Gap | None = None  # Why there is no pair.
    why_unlike: Observation | None = None

    @property
    def outcome(self) -> str:
        if not self.pair:
            return str(self.gap)
        return "worse" if self._is_loss_sure else _OUTCOMES.get(self.pair.verdict, self.pair.verdict)

    @property
    def is_gone(self) -> bool:
        return self.gap in ("missing", "skipped")

    @property
    def excused(self) -> float:
        """A GB costs more at a lower rate, though never by more than the rate is lower."""
        assert self.new
        before, after = _rates(self.old, self.new)
        return max(before / after, 1) if self.comparison.metric.has_baseline else 1

    def is_cheap_at_any_rate(self, threshold: float) -> bool:
        """Of a cost at another rate: it is within the threshold whatever a higher rate has saved."""
        if not (self.new and self.why_unlike and self.why_unlike.code == "unlike.rate"):
            return False
        before, after = _rates(self.old, self.new)
        most = self.new.mean.value * max(after / before, 1)
        return self.comparison.metric.has_baseline and most <= (1 + threshold) * self.old.mean.value

    def looks_worse(self, threshold: float) -> bool:
        """By the estimate alone."""
        assert self.pair
        pair, old, metric = self.pair, abs(self.old.mean.value), self.comparison.metric
        if metric.name == "jitter_ms" and pair.difference < _FELT_JITTER_MS:
            return False
        change = pair.estimate - 1 if pair.scale == "ratio" else pair.estimate / max(old, 1e-12)
        return {"lower": change, "higher": -change, None: abs(change)}[metric.better] > threshold

    def is_regression(self, threshold: float) -> bool:
        """Surely worse, and by the estimate worse than the threshold."""
        if not self.comparison.metric.better:
            return False
        if not (pair := self.pair):
            return self.gap == "now fails" and not self.is_side_figure
        never_varies = pair.n > 1 and not pair.interval and pair.verdict != "equivalent"
        return (pair.winner is not None or never_varies or self._is_loss_sure) and self.looks_worse(
            (1 + threshold) * self.excused - 1
        )

    def looks_far_worse(self, threshold: float) -> bool:
        """Too much so to pass, whatever the test says: a collapse is erratic, which blunts a t test."""
        if not (self.pair and self.new):
            return False
        if self.comparison.metric.name == "loss_pct":
            return self._is_loss_above_old(median(self.new.values))
        if not self.looks_worse(threshold):
            return False
        new, old = self.new.values, self.old.values
        if self.comparison.metric.better == "lower":
            is_apart, larger, smaller = new.min() > (1 + threshold) * old.max(), new, old
        else:
            is_apart, larger, smaller = new.max() < (1 - threshold) * old.min(), old, new
        # Jitter can double by chance.
        return bool(is_apart or (not self.is_side_figure and median(larger) > 2 * median(smaller)))

    def _is_loss_above_old(self, loss_pct: float) -> bool:
        assert self.pair
        return bool(loss_pct > 2 * self.old.values.max() and self.pair.difference > FELT_LOSS_PCT)

    @property
    def _is_loss_sure(self) -> bool:
        """Every new trial lost far more than any old one."""
        if not (self.pair and self.new and self.comparison.metric.name == "loss_pct"):
            return False
        return self.pair.n > 2 and self._is_loss_above_old(self.new.values.min())


def result_changes(old: Study, new: Study) -> list[Change]:
    """Each side figure is a family of its own, so that it makes no other test less sharp."""
    headline = [_as_in_both(link, one, new) for link in old.links for one in link.headline]
    changes = list(_family(headline, new, False))
    for name in _SIDE_FIGURES:
        changes += _family(
            [c for c in old.comparisons if c.metric.name == name and c not in headline], new, True
        )
    aimless = [one for one in old.comparisons if one.lacks_direction]
    return [*changes, *_family(aimless, new, False)]


def _key(one: Comparison) -> tuple[str, str, str]:
    return one.scope.link, one.scope.label, one.metric.name


def _as_in_both(link: LinkStudy, comparison: Comparison, new: Study) -> Comparison:
    """Its stand-in, where the later run has that for more targets."""
    counts = {_key(one): len(one.groups) for one in new.comparisons}
    own = (one for one in link.comparisons if one.scope is comparison.scope)
    stand_ins = [one for one in own if one.metric.stands_in_for == comparison.metric.name]
    return max([comparison, *stand_ins], key=lambda one: counts.get(_key(one), 0))


def _family(comparisons: list[Comparison], new: Study, is_side_figure: bool) -> Iterator[Change]:
    later = {_key(one): one for one in new.comparisons}
    statuses = {(t.link, t.workload, t.target, t.status) for t in new.trials}
    changes = [
        Change(one, group, later[_key(one)].group(group.name) if _key(one) in later else None, is_side_figure)
        for one in comparisons
        for group in one.groups
    ]
    size = sum(bool(change.new) for change in changes)
    for change in changes:
        one, place = change.comparison, (change.comparison.scope.link, change.comparison.scope.workload)
        if not change.new:
            seen = [
                status for status in ("failed", "skipped") if (*place, change.old.name, status) in statuses
            ]
            yield replace(change, gap="now fails" if "failed" in seen else "skipped" if seen else "missing")
        elif why := _why_unlike(one, change.old, change.new):
            yield replace(change, gap="not comparable", why_unlike=why)
        else:
            unpaired = replace(
                change.new, trials=[t.model_copy(update={"round": None}) for t in change.new.trials]
            )
            yield replace(change, pair=judge(unpaired, change.old, one.metric, one.margin, size))


def _rates(*groups: Group) -> list[float]:
    """At which they were sent, where each has one."""
    rates = [group.trials[0].number("rate_mbps") or 0 for group in groups]
    return rates if all(rates) else [1] * len(rates)


def _why_unlike(comparison: Comparison, old: Group, new: Group) -> Observation | None:
    earlier, later = old.trials[0], new.trials[0]
    if earlier.topology != later.topology:
        return Observation("unlike.topology", was=earlier.topology, now=later.topology)
    for name in old.work | new.work if earlier.kind in APPLICATIONS else ():
        if (was := old.work.get(name, "none")) != (now := new.work.get(name, "none")):
            return Observation("unlike.work", was=(name, was), now=(name, now))
    before, after = _rates(old, new)
    if not math.isclose(
        before, after, rel_tol=LIKE_RATE_SHARE if earlier.kind == "cpu" else _SAME_RATE_SHARE
    ):
        return Observation("unlike.rate", was=before, now=after)
    if comparison.metric.has_baseline and len(baselines([old, new])) > 1:
        return Observation("unlike.baseline")
    return None


def environment_changes(old: Study, new: Study) -> list[tuple[str, str, str]]:
    before, after = dict(environment_of(old)), dict(environment_of(new))
    differing = (key for key in before | after if before.get(key) != after.get(key))
    return [(key, before.get(key) or "-", after.get(key) or "-") for key in differing]
