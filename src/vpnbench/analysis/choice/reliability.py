"""Whether a VPN fails more often than another. No speed makes up for that."""

from collections.abc import Sequence
from dataclasses import dataclass

import scipy

from vpnbench.analysis.study import LinkStudy
from vpnbench.model.base import grouped
from vpnbench.model.run import ALPHA

# A VPN that fails this much more of its trials is passed over on weaker evidence: two rounds against none.
_TELLING_SHARE, _WEAK_P = 0.1, 0.25


@dataclass(frozen=True)
class Failures:
    """A round counts once, since its trials share one tunnel. Without rounds, each trial counts."""

    target: str
    failed: int
    made: int
    share: float  # Of its trials.
    has_rounds: bool


@dataclass(frozen=True)
class Excess:
    own: Failures
    other: Failures
    p: float  # By Fisher's exact test.

    @property
    def is_large(self) -> bool:
        return self.own.share - self.other.share >= _TELLING_SHARE

    @property
    def is_clear(self) -> bool:
        return round(self.p, 9) <= ALPHA or (self.is_large and self.p < _WEAK_P)


def excesses(link: LinkStudy, ranked: Sequence[str]) -> dict[str, Excess]:
    """For each of these that failed at all, how it stands to the one that failed least."""
    tried = grouped((one for one in link.trials if one.status != "skipped"), lambda trial: trial.target)
    counted = []
    for name in ranked:
        own = tried[name]
        rounds = grouped(own, lambda trial: (trial.run_id, trial.round or id(trial))).values()
        failed = sum(any(trial.is_own_failure for trial in trials) for trials in rounds)
        share = sum(trial.is_own_failure for trial in own) / len(own)
        counted.append(Failures(name, failed, len(rounds), share, bool(own[0].round)))
    return {
        own.target: min((Excess(own, other, _p(own, other)) for other in counted), key=lambda one: one.p)
        for own in counted
        if own.failed
    }


def _p(own: Failures, other: Failures) -> float:
    table = [[one.failed, one.made - one.failed] for one in (own, other)]
    return float(scipy.stats.fisher_exact(table, alternative="greater").pvalue)
