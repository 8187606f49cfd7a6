"""Where a study's figures came from, and what they leave out."""

import shlex
from collections import Counter
from collections.abc import Iterator

import tomli_w

from vpnbench.analysis.study import Study
from vpnbench.model.base import grouped
from vpnbench.model.topology import link_label
from vpnbench.model.trial import UNPROVEN
from vpnbench.model.units import format_bytes
from vpnbench.report.sheets.sheet import Sheet

_MOST_FAILURES = 100
_VARIABLES = {"hub_address": "HUB_ADDRESS", "ssh_port": "SSH_PORT"}


def evidence(study: Study) -> Sheet:
    proofs = {
        (proof.target, link_label(proof.link, info.plan.topology)): proof
        for info in study.runs
        for proof in info.proofs
    }
    names = ["received_bytes", "tunnel_bytes", "link_bytes"]
    has_sites = any(trial.evidence and trial.evidence.forwarded_bytes for trial in study.trials)
    names += ["forwarded_bytes"] * has_sites
    rows = []
    for key, trials in grouped(study.trials, lambda trial: (trial.target, trial.link)).items():
        counts = [trial.evidence for trial in trials if trial.evidence and trial.status == "ok"]
        if not (proof := proofs.get((key[0], link_label(key[1], trials[0].topology)))) and not counts:
            continue
        sums = [[getattr(one, name) for one in counts] for name in names]
        marker = proof and (
            proof.fault or f"arrived; {'seen' if proof.marker_on_link else 'not seen'} on the link"
        )
        if any(UNPROVEN in trial.details for trial in trials):
            marker = "arrived; vpnbench could not capture the link between your gateways"
        totals = (format_bytes(sum(part)) if part and None not in part else None for part in sums)
        rows.append(
            [*key, marker, proof and proof.tunnel_packets, f"{len(counts)} of {len(trials)}", *totals]
        )
    columns = (
        "target",
        "link",
        "marker",
        "tunnel packets captured",
        "trials passed",
        "arrived",
        "tunnel counted",
        "link counted",
        *["gateways forwarded"] * has_sites,
    )
    note = (
        "The marker is known data that vpnbench sends while it captures the link. It must arrive, "
        "and must be readable on the link only where the target does not encrypt."
        if rows
        else "Files hold no evidence of the path that traffic took."
    )
    return Sheet("Evidence", columns, rows, note, 3)


def failures(study: Study) -> Sheet:
    counted = Counter(
        (t.target, t.link, t.workload, t.status, t.reason) for t in study.trials if t.status != "ok"
    )
    rows = [[*key, count] for key, count in counted.most_common(_MOST_FAILURES)]
    note = (
        f"No trial{' in this selection' * bool(study.selection.where)} failed or was skipped."
        if not rows
        else "The CSV lists the rest."
        if len(counted) > len(rows)
        else ""
    )
    return Sheet("Failures", ("target", "link", "workload", "status", "reason", "trials"), rows, note, 5)


def hosts(study: Study) -> Sheet:
    rows = dict.fromkeys(
        (
            host.node,
            f"{host.system}, Linux {host.kernel}, {host.congestion_control}",
            f"{host.cores} cores, {host.cpu_model or host.architecture} ({' '.join(host.cpu_flags)})"
            + (f", {host.governor} governor" if host.governor else ""),
            " ".join(filter(None, (host.hypervisor or "none", host.instance_type))),
            ", ".join(f"{name} {version}" for name, version in host.versions.items()),
        )
        for info in study.runs
        for host in info.hosts
    )
    return Sheet("Hosts", ("node", "system", "CPU", "hypervisor", "tools"), list(rows), text_columns=5)


def implementations(study: Study) -> Sheet:
    rows = dict.fromkeys(
        (
            trial.target,
            end.node,
            ", ".join(filter(None, (end.data_plane, end.path))),
            f"{end.implementation} {end.version}",
            end.cipher,
            end.mtu,
        )
        for trial in study.trials
        for end in trial.ends[:2]
        if not trial.is_direct
    )
    columns = ("target", "end", "data plane", "implementation", "cipher", "MTU")
    return Sheet("Tunnels, as observed", columns, list(rows), text_columns=5)


def repeat_commands(study: Study) -> Iterator[tuple[str, str]]:
    """For each run, its whole plan as a file, and the command that runs it in the same order."""
    for info in study.runs:
        plan = info.plan.model_dump(mode="json", exclude_none=True)
        machines = dict(info.machines)
        if "spoke_user" in machines and "@" not in machines.get("spoke", "@"):
            machines["spoke"] = f"{machines['spoke_user']}@{machines['spoke']}"
        names = _VARIABLES | {key: key.upper() for key in machines if key.endswith("_port")}
        variables = [f"{name}={shlex.quote(machines[key])}" for key, name in names.items() if key in machines]
        flags = [
            word for role in ("hub", "spoke") if role in machines for word in (f"--{role}", machines[role])
        ]
        flags += (
            word for name, text in info.question.items() for word in (f"--{name.replace('_', '-')}", text)
        )
        command = shlex.join(["./start.sh", "run", "repeat.toml", "--testbed", info.testbed, *flags])
        yield tomli_w.dumps(plan), " ".join([*variables, command])
