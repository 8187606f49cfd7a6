"""`vpnbench run`."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from vpnbench.analysis.questions import Questions
from vpnbench.cli.live import Publishing
from vpnbench.cli.plans import resolve_plan
from vpnbench.cli.precision import (
    ask_for_precision,
    decide_rounds,
    describe_pilot,
    is_undecided,
    longest_plan,
)
from vpnbench.cli.runs import describe_testbed, execute, new_run, remaining, resumable
from vpnbench.cli.settings import Settings
from vpnbench.cli.sites import resolve_site, resumed_settings
from vpnbench.cli.studies import RESULTS
from vpnbench.cli.testbeds import prepare_testbed
from vpnbench.cli.text import notify
from vpnbench.cli.traffic import agree_on_traffic, byte_cap, print_schedule
from vpnbench.errors import RefusalError
from vpnbench.model.run import Run
from vpnbench.runner.budget import Budget, Cap
from vpnbench.runner.exclusive import sole_benchmark
from vpnbench.runner.pinning import pin_ends
from vpnbench.runner.preflight import Skips, preflight
from vpnbench.store.reader import read_run
from vpnbench.store.writer import RunWriter, check_unused
from vpnbench.testbeds.testbed import Needs, Testbed

_PLAN_SETTINGS = (
    *("plan", "vpn", "workload", "rounds", "duration", "warmup", "link", "seed", "testbed"),
    *("precision", "budget"),
)


def run_command(
    settings: Settings, out: Path | None, resume: Path | None, dry_run: bool, yes: bool, questions: Questions
) -> int:
    cap, publishing = byte_cap(settings), Publishing(settings)
    if resume:
        _check_resume(settings, out)
        run, folder = read_run(resume), resume
        settings = resumed_settings(settings, run.info.testbed, run.info.site)
    else:
        run = new_run(resolve_plan(settings), settings)
        ask_for_precision(run.info, settings)
        folder = out or RESULTS / run.info.run_id
        check_unused(folder)
    site, plan = resolve_site(settings), longest_plan(run.info)
    pilots, visits = remaining(plan, run)
    if len(site.spokes) > (peers := Needs.of(plan).peers):
        raise RefusalError(
            f"{len(site.spokes)} spokes are named, and this plan has work for {peers}.",
            "Name fewer, or run the plan `scale`.",
        )
    if dry_run:
        print_schedule(plan, [*pilots, *visits])
        if is_undecided(run.info):
            print(describe_pilot(run.info))
        return 0
    if visits or is_undecided(run.info):
        if site.is_remote:
            cap = agree_on_traffic(plan, [*pilots, *visits], yes, cap)
        with ExitStack() as made:
            if site.uses_this_machine:
                made.enter_context(sole_benchmark(f"writing to {folder.absolute()}"))
            testbed = made.enter_context(prepare_testbed(site, plan))
            skips = preflight(plan, testbed)
            writer = made.enter_context(RunWriter(folder))
            # Look again, now that nobody else can write here.
            if resume:
                writer.mend_last_trial()
                run = read_run(folder)
                run.info.resumed.append(datetime.now(UTC))
            else:
                check_unused(folder)
            describe_testbed(run.info, testbed, site, settings)
            _measure(run, testbed, writer, skips, cap, publishing)
    # Only now, since the libraries behind it are large.
    from vpnbench.cli.report import conclude_run

    conclude_run(folder, questions)
    publishing.finish(folder)
    return int(any(trial.status == "failed" for trial in run.trials))


def _check_resume(settings: Settings, out: Path | None) -> None:
    flags = [settings[key].source for key in _PLAN_SETTINGS if key in settings and settings[key].is_flag]
    if out:
        flags.append("--out")
    if flags:
        raise RefusalError(
            f"--resume finishes a run with its own plan, testbed and folder, so it takes no {flags[0]}.",
            "Leave that out, or start a new run.",
        )


def _measure(
    run: Run, testbed: Testbed, writer: RunWriter, skips: Skips, cap: Cap | None, publishing: Publishing
) -> None:
    pinned = pin_ends(run.info.plan, testbed, skips.targets) if run.info.plan.pin else {}
    for host in run.info.hosts:
        host.pinned_to = pinned.get(host.node, [])
        if host.is_burstable:
            notify(f"The {host.node} is a burstable {host.instance_type}: it slows once out of credit.")
    for name, reason in (*skips.targets.items(), *skips.links.items()):
        notify(f"Skipping {name}: {reason}.")
    writer.save_info(run.info)
    with ExitStack() as made:
        with resumable(run, writer, None):
            publishing.start(run, writer.folder, made)
        budget = Budget(cap, testbed.exits()) if cap else None
        execute(run, testbed, writer, skips, budget, publishing)
        if is_undecided(run.info):
            decide_rounds(run)
            execute(run, testbed, writer, skips, budget, publishing)
