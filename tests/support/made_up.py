"""Runs with chosen figures, for the tests of what reads them."""

from datetime import UTC, datetime
from pathlib import Path

from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.model.plan import Plan, Target
from vpnbench.model.run import Run, RunInfo
from vpnbench.model.source import Source
from vpnbench.model.trial import EndFacts, Trial
from vpnbench.store.writer import RunWriter

VPNS = ("wireguard", "openvpn", "ipsec", "nebula", "tailscale")


def trial(target="wireguard", number=1, workload="tcp-up", metrics=None, **fields):
    defaults = {
        "run_id": "run",
        "trial_id": f"r{number}-{workload}",
        "vpn": target,
        "kind": workload,
        "link": "unshaped",
        "status": "ok",
    }
    return Trial(round=number, target=target, workload=workload, metrics=metrics or {}, **defaults | fields)


def run(trials, **fields):
    plan = Plan(
        seed=1,
        rounds=max(t.round for t in trials),
        targets=[{"name": name, "vpn": vpn} for name, vpn in {t.target: t.vpn for t in trials}.items()],
        workloads=list(dict.fromkeys(t.workload for t in trials)),
        links=[{"name": name} for name in dict.fromkeys(t.link for t in trials)],
    )
    started = datetime(2026, 1, 1, tzinfo=UTC)
    info = RunInfo(
        run_id="run", vpnbench_version="0", started=started, command=[], testbed="lab", plan=plan, **fields
    )
    return Run(info, trials)


def save(made, folder):
    with RunWriter(folder) as writer:
        writer.save_info(made.info)
        for one in made.trials:
            writer.add_trial(one, [], {})
    return folder


def study(trials, **questions):
    return Study([Source("made up", trials)], trials, Questions(**questions))


def study_of_run(made):
    return Study([Source("made up", made.trials, info=made.info)], made.trials, Questions())


def rounds(workload="tcp-up", metric="throughput_mbps", paired=True, **values):
    """One trial for each value of each named target."""
    return [
        trial(target, number if paired else None, workload, {metric: float(value)}, trial_id=f"{number}")
        for target, own in values.items()
        for number, value in enumerate(own, 1)
    ]


def saved(*targets, rounds=3, folder="run", version="", **fields):
    """A run that proved these targets. The first is the fastest."""
    planned = [Target.model_validate(target) for target in targets or VPNS]
    ends = [
        EndFacts(node=node, data_plane="userspace", mtu=1344, version=version) for node in ("hub", "spoke")
    ]
    trials = [
        trial(
            one.name,
            n,
            metrics={"throughput_mbps": 900 / place + n},
            trial_id=f"r{n}-t{place}",
            vpn=one.vpn,
            ends=ends,
            tunnel_verified=True,
        )
        for place, one in enumerate(planned, 1)
        for n in range(1, rounds + 1)
    ]
    made = run(trials, **fields)
    made.info.plan = made.info.plan.model_copy(
        update={"targets": (*planned, Target.model_validate("direct"))}
    )
    return save(made, Path(folder).absolute())
