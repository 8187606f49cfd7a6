"""The steps of a run that `run` and `tune` share."""

import secrets
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from vpnbench import __version__
from vpnbench.cli.clusters import site_name
from vpnbench.cli.progress import RunProgress
from vpnbench.cli.settings import Settings
from vpnbench.cli.sites import site_record
from vpnbench.cli.text import notify, program_name
from vpnbench.errors import RefusalError
from vpnbench.model.plan import Plan
from vpnbench.model.run import Run, RunInfo
from vpnbench.model.site import LOCAL, Site
from vpnbench.model.units import format_duration
from vpnbench.runner.budget import Budget
from vpnbench.runner.estimate import estimate, pilot_visits
from vpnbench.runner.loop import Companion, Runner
from vpnbench.runner.preflight import Skips
from vpnbench.runner.reading import units_of
from vpnbench.runner.schedule import Visit, schedule
from vpnbench.store.writer import RunWriter
from vpnbench.testbeds.testbed import Testbed


def new_run(plan: Plan, settings: Settings) -> Run:
    now = datetime.now(UTC)
    info = RunInfo(
        run_id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        vpnbench_version=__version__,
        started=now,
        command=[word.encode(errors="replace").decode() for word in sys.argv[1:]],
        testbed="",
        site_name=site_name(settings),
        plan=plan,
    )
    return Run(info, [])


def remaining(plan: Plan, run: Run) -> tuple[list[Visit], list[Visit]]:
    visits = schedule(plan, run.trials)
    return (pilot_visits(plan, (pilot.link for pilot in run.info.pilots)) if visits else []), visits


def describe_testbed(info: RunInfo, testbed: Testbed, site: Site, settings: Settings) -> None:
    info.testbed = testbed.name
    info.site = site_record(settings) if site.testbed != "lab" else {}
    if testbed.name == "ssh":
        info.site.setdefault("hub", LOCAL)
    info.conditions |= testbed.conditions
    known = {(host.node, host.boot_id) for host in info.hosts}
    info.hosts += [host for host in testbed.facts() if (host.node, host.boot_id) not in known]


def execute(
    run: Run,
    testbed: Testbed,
    writer: RunWriter,
    skips: Skips,
    budget: Budget | None,
    companion: Companion | None = None,
) -> None:
    info, (pilots, visits) = run.info, remaining(run.info.plan, run)
    writer.save_info(info)
    if not visits:
        return
    control_s = sum(units_of(end.tools).round_trip_s for end in testbed.ends(info.plan.direct))
    due = [visit for visit in (*pilots, *visits) if not skips.of_visit(visit)]
    seconds = estimate(due, info.plan, control_s).seconds
    notify(f"Run {info.run_id} on the {testbed.name} testbed: about {format_duration(seconds)}.")
    with resumable(run, writer, budget), RunProgress(info.plan, due) as progress:
        Runner(run, testbed, writer, skips, progress, budget, companion).execute(pilots, visits)


@contextmanager
def resumable(run: Run, writer: RunWriter, budget: Budget | None) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, RefusalError) as stop:
        capped = ("--max-bytes", str(budget.cap.bytes)) if budget and budget.cap.is_hard else ()
        command = shlex.join([program_name(), "run", "--resume", str(writer.folder), *capped])
        stop.add_note(f"{len(run.trials)} of {run.info.planned_trials} trials are kept in {writer.folder}.")
        stop.add_note(f"Finish the run with: {command}")
        raise
