"""Progress on standard error: a line for each trial, and on a terminal a bar with the time left."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

from vpnbench.cli.terminal import show
from vpnbench.model.plan import Plan, Workload
from vpnbench.model.trial import Trial
from vpnbench.model.units import format_duration, significant
from vpnbench.operations.measuring import Watcher
from vpnbench.report.console import make_console
from vpnbench.runner.estimate import estimate, trial_seconds
from vpnbench.runner.loop import Observer
from vpnbench.runner.schedule import Visit
from vpnbench.workloads.catalog import METRICS, headline_of

if TYPE_CHECKING:
    from vpnbench.analysis.study import Study


class _TimeLeft(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{format_duration(max(task.fields['ends'] - time.monotonic(), 0))} left")


class Screen(Watcher):
    def watching(self, plan: Plan, visits: Sequence[Visit]) -> "_Progress":
        return _Progress(plan, visits)

    def concluded(self, study: "Study") -> None:
        from vpnbench.report.document import compose

        show(compose(study, with_statistics=False))


class _Progress(Observer):
    def __init__(self, plan: Plan, visits: Sequence[Visit]) -> None:
        self._plan = plan
        self._skipped: set[str] = set()  # Each reason is given once.
        self._console = make_console(stderr=True)
        self._costs = {
            (visit.round, visit.link.name, visit.target.name, workload.name): estimate([visit], plan).seconds
            * trial_seconds(workload)
            / sum(map(trial_seconds, visit.workloads))
            for visit in visits
            for workload in visit.workloads
        }
        self._total_s = sum(self._costs.values())
        self._done_s = self._timed_s = self._timed_actual_s = 0.0
        self._last = time.monotonic()
        # Drawn once a second, so that it takes no CPU worth measuring.
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            _TimeLeft(),
            console=self._console,
            refresh_per_second=1,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=self._total_s, ends=self._last + self._total_s)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def starting(self, visit: Visit, workload: Workload) -> None:
        label = self._describe(visit.round, visit.link.name, visit.target.name, workload.name)
        self._bar.update(self._task, description=label)

    def finished(self, trial: Trial) -> None:
        # What was known to be skipped has been announced, and has no share of the time.
        if (cost := self._costs.get((trial.round or 0, trial.link, trial.target, trial.workload))) is None:
            return
        now = time.monotonic()
        self._done_s += cost
        if trial.status == "ok":
            self._timed_s += cost
            self._timed_actual_s += now - self._last
        self._last = now
        # Trials that run together end together, which says nothing of the pace.
        pace = self._timed_actual_s / self._timed_s if self._timed_s and not self._plan.together else 1
        left_s = max(self._total_s - self._done_s, 0) * pace
        self._bar.update(self._task, completed=self._done_s, ends=now + left_s)
        line = f"{self._describe(trial.round, trial.link, trial.target, trial.workload)}: {_result(trial)}"
        if trial.status == "skipped":
            if trial.reason in self._skipped:
                return
            self._skipped.add(trial.reason)
        if not self._console.is_terminal:
            self._console.print(f"{line} ({format_duration(left_s)} left)", soft_wrap=True)
        elif trial.status != "ok":
            self._console.print(line, style="yellow")

    def _describe(self, number: int | None, link: str, target: str, workload: str) -> str:
        where = f"{target} on {link}" if len(self._plan.links) > 1 else target
        return f"round {number}/{self._plan.rounds}, {where}, {workload}" if number else f"pilot, {where}"


def _result(trial: Trial) -> str:
    if trial.status != "ok":
        return f"{trial.status}: {trial.reason}"
    measured = [metric for name, metric in METRICS.items() if name in trial.metrics]
    figures = [metric.brief.format(trial.metrics[metric.name]) for metric in measured if metric.brief]
    leads = (metric for metric in measured if metric.name in headline_of(trial.kind).metrics[:1])
    return ", ".join(figures or (f"{significant(trial.metrics[one.name])} {one.unit}" for one in leads))
