"""What a run was made with: the facts that may explain why two runs differ."""

from collections.abc import Iterator

from vpnbench.analysis.study import Study


def environment_of(study: Study) -> Iterator[tuple[str, str]]:
    for info in study.runs:
        yield from (("vpnbench", info.vpnbench_version), ("testbed", info.testbed))
        yield from ((str(condition), value) for condition, value in info.conditions.items())
        for host in info.hosts:
            facts = host.model_dump(exclude={"node", "boot_id", "versions"}) | host.versions
            for name, value in facts.items():
                yield f"{host.node} {name}", " ".join(value) if isinstance(value, list) else str(value)
    yield "topology", ", ".join(sorted({trial.topology for trial in study.trials}))
    yield "links", "; ".join(link.link for link in study.links)
    yield "targets", ", ".join(sorted(study.targets))
    for trial in {(t.target, t.workload): t for t in study.trials if t.status == "ok"}.values():
        for fact in ("data_plane", "version", "cipher", "mtu", "path"):
            if observed := trial.observed(fact):
                yield f"{trial.target} {fact}", observed
        for name, value in trial.parameters.items():
            yield (
                f"{trial.workload} {name}",
                f"{value:.4g}" if isinstance(value, float) else str(value).lower(),
            )
