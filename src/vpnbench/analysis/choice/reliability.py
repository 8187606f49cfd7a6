"""Whether a VPN fails more often than another. No speed makes up for that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vpnbench.analysis.groups import Scope
from vpnbench.analysis.statistics.classical import p_of_more_failures
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.run import ALPHA
from vpnbench.workloads.catalog import load_of

_NOTABLE_SHARE = 0.1
# A VPN that fails this much more of its trials is passed over on weaker evidence: two rounds against none.
_TELLING_SHARE, _WEAK_P = 0.2, 0.3


@dataclass(frozen=True)
class Excess:
    """Of one VPN's failures over another's."""

    other: str
    p: float  # By Fisher's exact test, in the workload that shows it best. Its trials each had a new tunnel.
    share: float  # Of the trials in all workloads.

    @property
    def is_notable(self) -> bool:
        return self.share >= _NOTABLE_SHARE

    @property
    def is_clear(self) -> bool:
        return self.p <= ALPHA or (self.share >= _TELLING_SHARE and self.p <= _WEAK_P)


def shows_outages(scope: Scope) -> bool:
    """A cost's trial fails for much that leaves the tunnel sound, such as a counter that is read late."""
    return not load_of(scope.kind).needs_fixed_rate


def excesses(link: LinkStudy, ranked: Sequence[str]) -> dict[str, Excess]:
    """For each VPN that fails more than a ranked one, its clearest excess."""
    scopes, found = list(filter(shows_outages, link.scopes)), {}
    for name in (name for name in link.rivals if name in link.failures):
        if every := [one for other in ranked if (one := _excess(scopes, name, other))]:
            found[name] = min(every, key=lambda one: (not one.is_clear, one.p))
    return found


def _excess(scopes: Sequence[Scope], name: str, other: str) -> Excess | None:
    tables = np.array([[_counts(scope, name), _counts(scope, other)] for scope in scopes]).reshape(-1, 2, 2)
    if not len(tables := tables[tables.sum(axis=2).all(axis=1)]):
        return None
    mine, theirs = (failed / (failed + rest) for failed, rest in tables.sum(axis=0).tolist())
    p = min(map(p_of_more_failures, tables))
    return Excess(other, round(p, 9), round(mine - theirs, 9)) if mine > theirs else None


def _counts(scope: Scope, name: str) -> tuple[int, int]:
    """Its trials that failed, and the rest."""
    made = sum(trial.target == name and trial.status != "skipped" for trial in scope.trials)
    return scope.failed(name), made - scope.failed(name)
