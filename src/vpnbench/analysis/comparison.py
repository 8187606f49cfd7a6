"""One metric of one workload on one link, across targets."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.groups import Group, Scope, baselines
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.statistics.classical import Tests, post_hoc, run_tests
from vpnbench.analysis.statistics.verdict import Pair, judge
from vpnbench.model.metrics import Metric
from vpnbench.model.trial import ENDS_AT_ROUTER
from vpnbench.workloads.catalog import METRICS

_MOST_PAIRED_GROUPS = 60


@dataclass(frozen=True, eq=False)
class Comparison:
    scope: Scope
    metric: Metric
    groups: list[Group]
    margin: float

    @cached_property
    def rivals(self) -> list[Group]:
        """`direct` and a plain tunnel are references, and no contenders."""
        return [group for group in self.groups if not is_reference(group.trials[0])]

    @property
    def direct(self) -> Group | None:
        return next((group for group in self.groups if group.is_direct), None)

    def group(self, name: str) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    @property
    def lacks_direction(self) -> bool:
        """It is somebody's own figure, and nothing says which way is better."""
        return not self.metric.better and self.metric.name not in METRICS

    @cached_property
    def pairs(self) -> list[Pair]:
        """One that lacks a direction is still tested for a difference."""
        is_tested = not self.no_verdict or (self.lacks_direction and len(self.rivals) <= _MOST_PAIRED_GROUPS)
        couples = list(combinations(self.rivals, 2)) if is_tested else []
        return [judge(a, b, self.metric, self.margin, len(couples)) for a, b in couples]

    @cached_property
    def overheads(self) -> list[Pair]:
        """Each VPN against `direct`."""
        direct = self.direct
        if not direct or not self.metric.better or self.ends_at_router(direct):
            return []
        tunnels = [group for group in self.groups if not group.is_direct]
        return [judge(group, direct, self.metric, self.margin, len(tunnels)) for group in tunnels]

    def ends_at_router(self, group: Group) -> bool:
        return self.metric.is_from_probes and any(ENDS_AT_ROUTER in trial.details for trial in group.trials)

    @cached_property
    def tests(self) -> Tests:
        return run_tests(self.rivals)

    @cached_property
    def post_hoc(self) -> tuple[str, dict[tuple[str, str], float]]:
        return post_hoc(self.rivals, self.tests)

    @property
    def notes(self) -> list[Observation]:
        present = {group.name for group in self.groups}
        absent = {trial.target for trial in self.scope.trials if trial.status != "ok"} - present
        return [*[Observation("absent", targets=absent)] * bool(absent), *filter(None, [self.no_verdict])]

    @cached_property
    def no_verdict(self) -> Observation | None:
        if not self.metric.better:
            return Observation("no_verdict.direction")
        if len(self.rivals) > _MOST_PAIRED_GROUPS:
            return Observation("no_verdict.crowd", most=_MOST_PAIRED_GROUPS)
        if self.metric.has_baseline and len(baselines(self.rivals)) > 1:
            return Observation("no_verdict.baselines")
        return None
