"""One target's throughput in one workload, with the evidence around it."""

from dataclasses import dataclass

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.findings.fullness import Fullness
from vpnbench.analysis.groups import Group
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.run import HostFacts, SeveralStreams, shared_host
from vpnbench.model.trial import Trial
from vpnbench.tunnels.catalog import kind_of

ROLES = ("hub", "spoke")


@dataclass(frozen=True)
class Result:
    link: LinkStudy
    comparison: Comparison
    group: Group
    hosts: dict[str, HostFacts]  # By node.

    def __getitem__(self, metric: str) -> float:
        """The median over its trials."""
        return self.group.typical(metric)

    @property
    def trial(self) -> Trial:
        """For what all of them have in common."""
        return self.group.trials[0]

    @property
    def fullness(self) -> Fullness:
        return self.link.fullness(self.comparison)

    @property
    def faster_streams(self) -> SeveralStreams | None:
        return self.fullness.several if self.fullness.needs_several else None

    @property
    def shares_a_host(self) -> bool:
        return bool(shared_host([*self.hosts.values()]))

    @property
    def roles(self) -> dict[str, str]:
        """Each host's role, and its name. Two ends on one are one."""
        return {"hub": "shared host"} if self.shares_a_host else {r: r for r in ROLES if r in self.hosts}

    def heeds(self, setting: str) -> bool:
        """Whether a plan can give this target that setting, and its data plane would follow it."""
        own = () if "config" in self.trial.settings else kind_of(self.trial.vpn).settings
        planes = (None, *(end.data_plane for end in self.trial.ends[:2]))
        return bool(self.trial.ends) and any(one.name == setting and one.only_for in planes for one in own)
