"""Progress on standard error: on a terminal a bar with the time left, and elsewhere a line for each round."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from rich.progress import BarColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

from vpnbench.cli.terminal import show
from vpnbench.model.plan import Workload
from vpnbench.model.trial import Trial
from vpnbench.model.units import format_duration, significant
from vpnbench.operations.measuring.execution import Watcher
from vpnbench.report.writers.console import make_console
from vpnbench.runner.loop import Observer
from vpnbench.runner.planning.estimate import estimate, trial_seconds
from vpnbench.runner.planning.schedule import Visit
from vpnbench.runner.planning.timing import Timetable
from vpnbench.workloads.catalog import METRICS, headline_of

if TYPE_CHECKING:
    from vpnbench.analysis.conclusions import Conclusions

_MOST_SHOWN = 6


class _TimeLeft(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{format_duration(max(task.fields['ends'] - time.monotonic(), 0))} left")


class Screen(Watcher):
    def watching(self, visits: Sequence[Visit], timetable: Timetable) -> "_Progress":
        return _Progress(visits, timetable)

    def concluded(self, conclusions: "Conclusions") -> None:
        from vpnbench.report.document import last_screen

        show(last_screen(conclusions))


class _Progress(Observer):
    def __init__(self, visits: Sequence[Visit], timetable: Timetable) -> None:
        self._plan = timetable.plan
        self._skipped: set[str] = set()  # Each reason is given once.
        self._console = make_console(stderr=True)
        self._costs = {
            (visit.round, visit.link.name, visit.target.name, one.name): trial_seconds(timetable, visit, one)
            for visit in visits
            for one in visit.workloads
        }
        # Bringing targets up is spread over the trials.
        spread = estimate(visits, timetable).seconds / (sum(self._costs.values()) or 1)
        self._costs = {key: spread * seconds for key, seconds in self._costs.items()}
        self._due = Counter(number for number, *_ in self._costs)
        self._round: list[Trial] = []
        self._total_s = sum(self._costs.values())
        self._done_s = self._timed_s = self._timed_actual_s = 0.0
        self._last, self._pace = time.monotonic(), 1.0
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

    def starting(self, visits: Sequence[Visit], workload: Workload) -> None:
        who = visits[0].target.name if len(visits) == 1 else f"{len(visits)} targets"
        label = self._describe(visits[0].round, visits[0].link.name, who, workload.name)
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
        # Trials that take turns end together, so the pace is taken once a round.
        self._round.append(trial)
        ends_round = len(self._round) == self._due[trial.round or 0]
        if ends_round and trial.round and self._timed_s:
            self._pace = self._timed_actual_s / self._timed_s
        left_s = max(self._total_s - self._done_s, 0) * self._pace
        self._bar.update(self._task, completed=self._done_s, ends=now + left_s)
        if trial.status != "ok" and trial.reason not in self._skipped:
            which = self._describe(trial.round, trial.link, trial.target, trial.workload)
            line, is_terminal = f"{which}: {trial.status}: {trial.reason}", self._console.is_terminal
            self._console.print(line, style="yellow", soft_wrap=not is_terminal)
            self._skipped |= {trial.reason} if trial.status == "skipped" else set()
        if ends_round:
            if not self._console.is_terminal:
                when = f"round {trial.round}/{self._plan.rounds}" if trial.round else "pilot"
                said = f"{when}: {_summary(self._round)} ({format_duration(left_s)} left)"
                self._console.print(said, soft_wrap=True)
            self._round.clear()

    def _describe(self, number: int | None, link: str, target: str, workload: str) -> str:
        where = f"{target} on {link}" if len(self._plan.links) > 1 else target
        return f"round {number}/{self._plan.rounds}, {where}, {workload}" if number else f"pilot, {where}"


def _summary(trials: Sequence[Trial]) -> str:
    """The leading figure of the first workload, for each target."""
    measured = [trial for trial in trials if trial.status == "ok"]
    counted = f"{len(measured)} of {len(trials)} trials measured"
    leads = (
        (trial, name)
        for trial in measured
        for name in headline_of(trial.kind).metrics
        if name in trial.metrics
    )
    if not (lead := next(leads, None)):
        return counted
    first, metric = lead
    alike = [
        t for t in measured if (t.link, t.workload) == (first.link, first.workload) and metric in t.metrics
    ]
    figures = sorted(f"{trial.target} {significant(trial.metrics[metric])}" for trial in alike)
    what = f"{first.workload}: " if first.round else ""
    shown = f"; {what}{', '.join(figures)} {METRICS[metric].unit}".rstrip()
    return counted + shown * (len(figures) <= _MOST_SHOWN)
