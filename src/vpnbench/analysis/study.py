"""The selected trials, sorted into what may be compared on each link."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vpnbench.analysis.column_metrics import metric_named
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.findings.fullness import Fullness, idle_round_trip_s, is_bbr, is_on_long_path
from vpnbench.analysis.findings.line import Line
from vpnbench.analysis.groups import (
    Group,
    Scope,
    split_into_scopes,
    with_distinct_links,
    with_distinct_targets,
)
from vpnbench.analysis.questions import Questions
from vpnbench.model.base import grouped
from vpnbench.model.formulas.settling import BBR_PERIOD_S, bbr_dip_s
from vpnbench.model.line import PAYLOAD_SHARE, limit_bps
from vpnbench.model.link import Link
from vpnbench.model.metrics import Metric
from vpnbench.model.run import ALPHA, RunInfo, SeveralStreams
from vpnbench.model.selection import Selection
from vpnbench.model.source import Source, unread_in
from vpnbench.model.topology import link_label
from vpnbench.model.trial import Trial
from vpnbench.model.units import BITS_PER_MBIT, unit_factor
from vpnbench.workloads.catalog import APPLICATIONS, METRICS, WEIGHED, WORKLOADS, family, headline_of, load_of

# These three families give the answer's throughput, latency and CPU. Any other workload brings its own lead.
_CLASSIC = ("tcp", "latency", "cpu")


def main_metrics(kind: str) -> Sequence[str]:
    """What is tested and charted unless --metric says otherwise. The one that stands for it is first."""
    return headline_of(kind).metrics


def _order(scope: Scope, listed: Sequence[str]) -> tuple[int, bool, int]:
    in_plan = listed.index(scope.workload) if scope.workload in listed else len(listed)
    return headline_of(scope.kind).place, scope.kind not in WORKLOADS, in_plan


def _margin(metric: str, groups: list[Group], questions: Questions) -> float:
    """Whether one of BBR's dips falls in a trial is chance, so a difference of one dip decides nothing."""
    trial, duration = groups[0].trials[0], groups[0].trials[0].number("duration")
    dips = metric == "throughput_mbps" and is_bbr(trial) and is_on_long_path(groups[0])
    if dips and duration and (trial.number("warmup") or 0) + duration > BBR_PERIOD_S:
        dip = round(bbr_dip_s(idle_round_trip_s(groups[0])) / duration, 2)
        return max(questions.margin, dip) if questions.margin == Questions().margin else questions.margin
    return questions.margin


def _size(comparison: Comparison) -> int:
    return sum(len(group.values) for group in comparison.groups)


def _one_of_each_kind(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Of a metric and its stand-in, the one that more trials have, or else the metric itself."""
    alike = grouped(comparisons, lambda one: (one.scope, one.metric.stands_in_for or one.metric.name))
    return [max(own, key=lambda one: (_size(one), not one.metric.stands_in_for)) for own in alike.values()]


@dataclass(frozen=True, eq=False)
class LinkStudy:
    """Everything measured on one link. Nothing is ever pooled across links."""

    link: str
    planned: Link | None
    targets: list[str]
    scopes: list[Scope]
    comparisons: list[Comparison]
    chosen_metrics: Sequence[str]
    several_streams: Mapping[tuple[str, str], SeveralStreams]  # By run and kind.
    line: Line
    black_holes: list[str]  # The targets through which TCP hung.
    name_if_several: str  # Empty for a study's only link, which needs no naming.

    @cached_property
    def trials(self) -> list[Trial]:
        return [trial for scope in self.scopes for trial in scope.trials]

    @cached_property
    def rivals(self) -> list[str]:
        return [
            name for name in self.targets if any(g.name == name for c in self.comparisons for g in c.rivals)
        ]

    @cached_property
    def failures(self) -> dict[str, tuple[int, int]]:
        """For each target that had any, how many of its trials failed, and of how many."""
        made = Counter(trial.target for trial in self.trials)
        failed = Counter(trial.target for trial in self.trials if trial.status == "failed")
        return {target: (count, made[target]) for target, count in failed.items()}

    @cached_property
    def broken(self) -> list[str]:
        """The VPNs that failed, and have no result at all."""
        others = {trial.target for trial in self.trials if trial.status == "ok" or is_reference(trial)}
        return [name for name in self.failures if name not in others]

    @property
    def is_of_one_vpn(self) -> bool:
        """So there is nothing to choose."""
        return len(self.rivals) == 1 and not self.broken

    def find(self, metric: str, *families: str) -> list[Comparison]:
        return [
            one
            for one in self.comparisons
            if one.metric.name == metric and (not families or family(one.scope.kind) in families)
        ]

    def find_best(self, metric: Metric, *families: str) -> list[Comparison]:
        """As `find`, with its stand-in wherever that has more trials."""
        names = [metric.name, *(one.name for one in METRICS.values() if one.stands_in_for == metric.name)]
        found = [one for name in names for one in self.find(name, *families)]
        return _one_of_each_kind([one for one in self.comparisons if one in found])

    @cached_property
    def main(self) -> list[Comparison]:
        if self.chosen_metrics:
            return self.comparisons
        loaded = self.of_role("loaded")
        return [
            one
            for one in self.comparisons
            if one.metric.name not in METRICS
            or one.metric.name in (main_metrics(one.scope.kind) or METRICS)
            or one in loaded
        ]

    def of_role(self, role: str) -> list[Comparison]:
        """Those that stand for throughput, latency (idle), loaded latency, cpu or an application."""
        if any(one.role == role for one in APPLICATIONS.values()):
            return [one for one in self.leads if one.metric.role == role]
        own = {
            # A flood shows what survives overload, and a set rate only that rate.
            "throughput": [
                one
                for one in self.find("throughput_mbps", "tcp", "udp")
                if not load_of(one.scope.kind).overloads
                and not (one.scope.is_paced and one.scope.trials[0].round)
            ],
            "latency": self.find_best(WEIGHED["latency"], "latency"),
            "loaded": self.find_best(WEIGHED["latency"], "tcp"),
            "cpu": self.find(WEIGHED["cpu"].name, "cpu"),
        }[role]
        others = (
            c for c in self.comparisons if c.metric.name not in METRICS or not main_metrics(c.scope.kind)
        )
        return own + _one_of_each_kind(one for one in others if one.metric.role == role)

    @cached_property
    def losses(self) -> list[Comparison]:
        """Where any packet was lost. An idle path or a call goes first, since TCP overfills queues."""
        found = [
            one
            for one in self.comparisons
            if one.metric.role == "loss" and not load_of(one.scope.kind).overloads
        ]
        idle = [one for one in found if family(one.scope.kind) in ("latency", "call")]
        kept = [one for one in found if one in idle or not (idle and family(one.scope.kind) == "tcp")]
        return [one for one in dict.fromkeys([*idle, *kept]) if any(g.values.any() for g in one.groups)]

    @cached_property
    def leads(self) -> list[Comparison]:
        """For each workload beyond the classic four, the one comparison that stands for it."""
        return [
            one
            for one in self.comparisons
            if family(one.scope.kind) not in _CLASSIC and one.metric.name in main_metrics(one.scope.kind)[:1]
        ]

    @cached_property
    def headline(self) -> list[Comparison]:
        """The comparisons that the answer names."""
        by_role = [one for role in WEIGHED for one in self.of_role(role)]
        by_role += (one for one in self.leads if one not in by_role)
        return [
            one for one in (self.main if self.chosen_metrics or not by_role else by_role) if one.metric.better
        ]

    @cached_property
    def deciding(self) -> list[Comparison]:
        """The headline, and after idle latency the workload under whose load a VPN's round trip is worst."""
        loaded = [one for one in self.of_role("loaded") if one.rivals and one not in self.headline]
        worst = sorted(loaded, key=lambda one: max(group.mean.value for group in one.rivals))[-1:]
        after = sum(one.metric.role in ("throughput", "latency") for one in self.headline)
        return [*self.headline[:after], *worst, *self.headline[after:]]

    @cached_property
    def only_sent(self) -> list[Comparison]:
        """Where nothing says what arrived. The slowest VPN would then win, on its retransmits."""
        is_all = not self.chosen_metrics and all(one.metric.name == "retransmits" for one in self.headline)
        return self.find("sent_mbps") if is_all else []

    def bare_mbps(self, comparison: Comparison) -> float | None:
        """What a long transfer gets with no VPN, in this workload's direction."""
        direction, direct = load_of(comparison.scope.kind).direction, comparison.direct
        if comparison.metric.name != "throughput_mbps":
            factor = unit_factor(comparison.metric.name, "Mbit/s")
            return direct.mean.value * factor if direct and factor else None
        sustained = None if self.line.through else self.line.mbps(direction)
        measured = max(sustained or 0, direct.mean.value if direct else 0)
        stated_bps = self.planned and self.planned.limit_bps(direction)
        stated = stated_bps and stated_bps * PAYLOAD_SHARE / BITS_PER_MBIT
        return self.line.outrun_by(comparison) or measured or stated or None

    def lasting(self, comparison: Comparison, group: Group) -> float:
        """Its mean, or what a long transfer gets where its trials outran the line."""
        return min(group.mean.value, self.line.ceiling(comparison, group) or math.inf)

    def fullness(self, comparison: Comparison) -> Fullness:
        trial = comparison.scope.trials[0]
        direction = load_of(trial.kind).direction
        given_bps = limit_bps(self.planned, direction, ()) if self.planned else None
        several = self.several_streams.get((trial.run_id, trial.kind))
        return Fullness(comparison, given_bps and given_bps / 1e6, several, self.line.rate_mbps(comparison))

    def is_link_limited(self, comparison: Comparison) -> bool:
        is_tcp = comparison.metric.name == "throughput_mbps" and family(comparison.scope.kind) == "tcp"
        return is_tcp and self.fullness(comparison).is_filled_by_all


class Study:
    def __init__(
        self,
        sources: Sequence[Source],
        chosen: Sequence[Trial],
        questions: Questions,
        selection: Selection | None = None,
    ) -> None:
        """`chosen` are the sources' trials that the user selected, with their derived metrics."""
        self.sources, self.questions, self.selection = sources, questions, selection or Selection()
        self.unread = unread_in(sources)
        self.trials = with_distinct_targets(with_distinct_links(chosen))
        self.given_names = {one.target: given.target for one, given in zip(self.trials, chosen, strict=True)}
        self.runs = [source.info for source in sources if source.info]
        self.has_only_runs = len(self.runs) == len(sources)
        plans = [run.plan for run in self.runs]
        present = dict.fromkeys(trial.target for trial in self.trials)
        planned = [target.name for plan in plans for target in plan.targets if target.name in present]
        direct = {trial.target for trial in self.trials if trial.is_direct}
        self.targets = sorted(dict.fromkeys([*planned, *present]), key=lambda name: name in direct)
        planned_links = {
            name: link
            for plan in plans
            for link in plan.links
            for name in (link.name, link_label(link.name, plan.topology))
        }
        scopes = split_into_scopes(self.trials)
        listed = list(dict.fromkeys(workload.name for plan in plans for workload in plan.workloads))
        scopes.sort(key=lambda scope: _order(scope, listed))
        names = dict.fromkeys([*planned_links, *(scope.link for scope in scopes)])
        has_several = len({scope.link for scope in scopes}) > 1
        self.links = [
            self._study_link(name, planned_links.get(name), own, has_several)
            for name in names
            if (own := [scope for scope in scopes if scope.link == name])
        ]

    def _study_link(
        self, link: str, planned: Link | None, scopes: list[Scope], has_several: bool
    ) -> LinkStudy:
        questions, comparisons = self.questions, []
        present = {trial.target for scope in scopes for trial in scope.trials}
        targets = [name for name in self.targets if name in present]
        for scope in scopes:
            own = scope.metric_names
            for name in dict.fromkeys([*(name for name in METRICS if name in own), *own]):
                if (not questions.metrics or name in questions.metrics) and (
                    groups := scope.groups(name, targets)
                ):
                    metric = metric_named(name, questions.better)
                    comparisons.append(Comparison(scope, metric, groups, _margin(name, groups, questions)))

        def is_here(name: str, run: RunInfo) -> bool:
            return link in (name, link_label(name, run.plan.topology))

        several = {
            (run.run_id, one.kind): one
            for run in self.runs
            for one in run.several_streams
            if is_here(one.link, run)
        }
        line = Line([one for run in self.runs for one in run.sustained if is_here(one.link, run)])
        proofs = (one for run in self.runs for one in run.proofs if is_here(one.link, run))
        holes = list(
            dict.fromkeys(one.target for one in proofs if one.is_black_hole and one.target in present)
        )
        return LinkStudy(
            link,
            planned,
            targets,
            scopes,
            comparisons,
            questions.metrics,
            several,
            line,
            holes,
            link * has_several,
        )

    @property
    def confidence(self) -> float:
        """With which its intervals hold."""
        return 1 - max((run.risk for run in self.runs), default=ALPHA)

    @property
    def comparisons(self) -> list[Comparison]:
        return [one for link in self.links for one in link.comparisons]
