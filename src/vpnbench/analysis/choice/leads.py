"""Which VPN is ahead in each leading metric."""

from dataclasses import dataclass

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.statistics.verdict import Pair
from vpnbench.analysis.study import LinkStudy


@dataclass(frozen=True)
class Lead:
    comparison: Comparison
    is_link_limited: bool
    best: str  # By the means.
    against: dict[str, Pair]  # Each other VPN's pair with it, the next best first.

    @property
    def beaten(self) -> list[str]:
        return [other for other, pair in self.against.items() if pair.winner == self.best]

    @property
    def is_clear(self) -> bool:
        return bool(self.against) and len(self.beaten) == len(self.against)

    @property
    def is_level(self) -> bool:
        return {pair.verdict for pair in self.comparison.pairs} == {"equivalent"}


def leads(link: LinkStudy) -> list[Lead]:
    found = []
    for one in (one for one in link.headline if one.rivals[1:] or link.is_link_limited(one)):
        ranked = sorted(one.rivals, key=lambda group: group.mean.value, reverse=one.metric.better != "lower")
        best, pairs = ranked[0].name, {frozenset((pair.a, pair.b)): pair for pair in one.pairs}
        against = {group.name: pairs[frozenset((best, group.name))] for group in ranked[1:] if pairs}
        found.append(Lead(one, link.is_link_limited(one), best, against))
    return found
