"""What changed between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.study import Study
from vpnbench.analysis.verdict import Pair, judge

UNPAIRED = "Runs made at different times are not paired, so drift in the hosts or the path counts as change."


@dataclass(frozen=True)
class Change:
    comparison: Comparison
    old: Group
    new: Group | None  # None where every new trial failed.
    pair: Pair | None  # a is new and b old.

    def looks_worse(self, threshold: float) -> bool:
        """By the estimate alone."""
        if not self.pair:
            return True
        pair, old = self.pair, abs(self.old.mean.value)
        change = pair.estimate - 1 if pair.scale == "ratio" else pair.estimate / max(old, 1e-12)
        return (change if self.comparison.metric.better == "lower" else -change) > threshold

    def is_regression(self, threshold: float) -> bool:
        """Surely worse, and by the estimate worse than the threshold."""
        if not (pair := self.pair):
            return True
        never_varies = pair.n > 1 and not pair.interval and pair.verdict != "equivalent"
        return (pair.winner is not None or never_varies) and self.looks_worse(threshold)


def result_changes(old: Study, new: Study) -> list[Change]:
    def key(one: Comparison) -> tuple[str, str, str]:
        return (one.scope.link, one.scope.label, one.metric.name)

    later = {key(one): one for one in new.comparisons}
    failed = {(t.link, t.workload, t.target) for t in new.trials if t.status == "failed"}
    matched: list[tuple[Comparison, Group, Group | None]] = []
    for one in (one for link in old.links for one in link.headline):
        for group in one.groups:
            counterpart = later[key(one)].group(group.name) if key(one) in later else None
            if counterpart or (one.scope.link, one.scope.workload, group.name) in failed:
                matched.append((one, group, counterpart))

    def unpaired(group: Group) -> Group:
        return replace(group, trials=[trial.model_copy(update={"round": None}) for trial in group.trials])

    return [
        Change(
            one,
            before,
            after,
            judge(unpaired(after), before, one.metric, one.margin, len(matched)) if after else None,
        )
        for one, before, after in matched
    ]


def environment_changes(old: Study, new: Study) -> list[tuple[str, str, str]]:
    before, after = dict(_environment(old)), dict(_environment(new))
    differing = (key for key in before | after if before.get(key) != after.get(key))
    return [(key, before.get(key) or "-", after.get(key) or "-") for key in differing]


def _environment(study: Study) -> Iterator[tuple[str, str]]:
    for info in (source.info for source in study.sources if source.info):
        yield from (("vpnbench", info.vpnbench_version), ("testbed", info.testbed))
        yield from ((str(condition), value) for condition, value in info.conditions.items())
        for host in info.hosts:
            facts = host.model_dump(exclude={"node", "boot_id", "versions"}) | host.versions
            for name, value in facts.items():
                yield f"{host.node} {name}", " ".join(value) if isinstance(value, list) else str(value)
    yield "links", "; ".join(link.link for link in study.links)
    yield "targets", ", ".join(sorted(study.targets))
    for trial in {(t.target, t.workload): t for t in study.trials if t.status == "ok"}.values():
        for fact in ("data_plane", "version", "cipher", "mtu"):
            if observed := trial.observed(fact):
                yield f"{trial.target} {fact}", observed
        for name, value in trial.parameters.items():
            yield f"{trial.workload} {name}", f"{value:.4g}" if isinstance(value, float) else str(value)
