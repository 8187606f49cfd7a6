"""The report's charts, as Vega-Lite specifications."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.analysis.groups import Group, Scope
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.source import series_readers
from vpnbench.model.trial import Sample, Trial
from vpnbench.model.units import significant
from vpnbench.report.charts.colours import colours
from vpnbench.report.charts.vega import (
    OFF_SCALE,
    Chart,
    Spec,
    axis,
    chart_of,
    colour_scale,
    height_with_legend,
    layer_of,
)
from vpnbench.wording.names import subject
from vpnbench.workloads.catalog import family

_MOST_DOTS, _MOST_LINES, _MOST_POINTS, _MOST_PROBED_TRIALS, _MOST_TARGETS = 200, 5, 150, 30, 24
_KEPT_SERIES = 24
_EDGE_S = 0.08
_Item = TypeVar("_Item")


class Charts:
    def __init__(self, study: Study, link: LinkStudy) -> None:
        self._link, self._colours = link, colours(study)
        readers = series_readers(study.sources)
        trials = {id(trial): trial for trial in link.trials}
        # Several charts draw the same few trials, one after another.
        self._samples = lru_cache(_KEPT_SERIES)(lambda key: list(readers[trials[key].run_id](trials[key])))

    def dots(self) -> Iterator[Chart]:
        for one in dict.fromkeys([*self._link.headline, *self._link.main]):
            groups, note = _on_one_scale(one)
            if not any(group.values.any() for group in groups) or len(groups) > _MOST_TARGETS:
                continue
            if any(len(group.values) > _MOST_DOTS for group in groups):
                note += f" {_MOST_DOTS} evenly spaced trials per target are drawn; intervals use all trials."
            dots = [
                {"target": group.name, "value": value, "lane": (number * 0.618) % 1 * 0.45 + 0.05}
                for group in groups
                for number, value in enumerate(_thinned(group.values.tolist(), _MOST_DOTS))
            ]
            means = [{"target": group.name, "lane": 0.75, **_interval(group, "value")} for group in groups]
            x = axis("value", f"{one.metric.title}{f' ({one.metric.unit})' if one.metric.unit else ''}")
            names = [group.name for group in groups]
            shared = {
                "y": {"field": "target", "type": "nominal", "sort": names, "title": None},
                "yOffset": {"field": "lane", "type": "quantitative", "scale": {"domain": [0, 1]}},
                "color": self._colour(groups, legend=None),
            }
            layers = [
                layer_of(dots, {"type": "circle", "size": 38, "opacity": 0.55}, x=x),
                layer_of(
                    means,
                    {"type": "rule", "strokeWidth": 3},
                    x=x | {"field": "value_low"},
                    x2={"field": "value_high"},
                ),
                layer_of(
                    means,
                    {"type": "point", "shape": "diamond", "filled": True, "size": 130, "opacity": 1},
                    x=x,
                ),
            ]
            spec = {"encoding": shared, "layer": layers}
            yield chart_of(subject(one), note, spec, 60 + 46 * len(groups), names)

    def over_time(self) -> Iterator[Chart]:
        for scope in (scope for scope in self._link.scopes if family(scope.kind) in ("tcp", "udp")):
            for title, unit, metric, node in (
                ("Throughput", "Received (Mbit/s)", "throughput_mbps", None),
                ("Sending rate", "Sent (Mbit/s)", "sent_mbps", None),
                ("The hub's host CPU", "Busy (% of one core)", "host_cpu_pct", "hub"),
            ):
                groups, note = self._groups(scope, drops_direct=node is None)
                points = [
                    {
                        "target": group.name,
                        "trial": f"{group.name} {number}",
                        "t": sample.t,
                        "value": sample.value,
                    }
                    for group in groups
                    for number, trial in enumerate(_thinned(group.trials, _MOST_LINES))
                    for sample in _thinned(self._series(trial, metric, node), _MOST_POINTS)
                ]
                if points:
                    axes = {
                        "x": axis("t", "Time after the warm-up (s)", zero=False),
                        "y": axis("value", unit),
                    }
                    is_sliced = any((trial.slices or 1) > 1 for trial in scope.trials)
                    note += (
                        " Each point is a short slice of a trial. Other targets ran in between." * is_sliced
                    )
                    line = {"type": "line", "strokeWidth": 1.5, "opacity": 0.75, "point": is_sliced}
                    layer = layer_of(
                        points, line, **axes, detail={"field": "trial"}, color=self._colour(groups)
                    )
                    note = f"Each line is one trial, with up to {_MOST_LINES} for each target. {note}"
                    yield chart_of(f"{title}, {scope.label}", note, layer, _height(groups))

    def latency(self) -> Iterator[Chart]:
        idle = [scope for scope in self._link.scopes if scope.kind == "latency"][:1]
        loaded = [one.scope for one in self._link.find("rtt_mean_ms", "tcp")]
        shares = np.linspace(0, 100, 101)
        for scopes in [[*idle, scope] for scope in loaded] or [idle]:
            points, drawn = [], []
            for scope in scopes:
                for group in scope.groups("rtt_mean_ms", self._link.targets)[:_MOST_TARGETS]:
                    trials = _thinned(group.trials, _MOST_PROBED_TRIALS)
                    if probes := [
                        s.value for trial in trials for s in self._series(trial, "rtt_ms", None) if s.value
                    ]:
                        drawn.append(group)
                        names = {"target": group.name, "load": "idle" if scope in idle else "loaded"}
                        ranked = zip(np.percentile(probes, shares).tolist(), shares.tolist(), strict=True)
                        points += [{**names, "rtt": rtt, "share": share} for rtt, share in ranked]
            if points:
                layer = layer_of(
                    points,
                    {"type": "line", "strokeWidth": 2},
                    x=axis("rtt", "Round trip (ms)") | {"scale": {"type": "log", "nice": False}},
                    y=axis("share", "Replies this fast or faster (%)"),
                    color=self._colour(drawn),
                    strokeDash={
                        "field": "load",
                        "legend": None,
                        "scale": {"domain": ["loaded", "idle"], "range": [[1, 0], [5, 3]]},
                    },
                    order={"field": "share"},
                )
                yield chart_of(
                    " against ".join("idle" if s.label == "latency" else s.label for s in scopes),
                    "Dashed lines show the idle link, and solid lines the link under load."
                    if len(scopes) > 1
                    else "",
                    layer,
                    _height(drawn),
                )

    def efficiency(self) -> Iterator[Chart]:
        for rate, cost in zip(self._link.of_role("throughput"), self._link.of_role("cpu"), strict=False):
            groups = [group for group in rate.rivals if cost.group(group.name)]
            points = [
                {"target": group.name, **_interval(group, "rate"), **_interval(own, "cost")}
                for group in groups
                if (own := cost.group(group.name))
            ]
            x, y = (
                axis(field, f"{subject(c)} ({c.metric.unit})".removesuffix(" ()"))
                for field, c in (("cost", cost), ("rate", rate))
            )
            rule = {"type": "rule", "strokeWidth": 2}
            layers = [
                layer_of(points, rule, x=x | {"field": "cost_low"}, x2={"field": "cost_high"}, y=y),
                layer_of(points, rule, x=x, y=y | {"field": "rate_low"}, y2={"field": "rate_high"}),
                layer_of(points, {"type": "circle", "size": 120, "opacity": 1}, x=x, y=y),
            ]
            if points:
                spec = {"encoding": {"color": self._colour(groups)}, "layer": layers}
                yield chart_of(
                    "Throughput against CPU cost",
                    "Up and to the left is better. Bars are 95% confidence intervals.",
                    spec,
                    _height(groups),
                )

    def radar(self, concluded: LinkConclusions) -> Iterator[Chart]:
        ranking = next(iter(concluded.rankings.values()), None)
        if not ranking or len(roles := list(ranking.weights)) < 3:
            return

        def corner(number: int, radius: float) -> Spec:
            angle = 2 * math.pi * number / len(roles)
            return {"x": radius * math.sin(angle), "y": radius * math.cos(angle), "order": number}

        ring = range(len(roles) + 1)
        web = [corner(n, radius) | {"ring": radius} for radius in (0.25, 0.5, 0.75, 1) for n in ring]
        shapes = [
            corner(n, s.scores[roles[n % len(roles)]]) | {"target": s.target}
            for s in ranking.standings
            for n in ring
        ]
        labels = [corner(n, 1.3) | {"text": role.replace("cpu", "CPU")} for n, role in enumerate(roles)]
        labels += [corner(0, radius) | {"text": f"{radius:.0%}"} for radius in (0.5, 1)]
        names = [standing.target for standing in ranking.standings]
        layers = [
            layer_of(
                web,
                {"type": "line", "color": "#ccc", "strokeWidth": 1},
                detail={"field": "ring"},
                order={"field": "order"},
            ),
            layer_of(
                shapes,
                {"type": "line", "point": True},
                order={"field": "order"},
                color=colour_scale(self._colours, names),
            ),
            layer_of(labels, {"type": "text", "fontSize": 13, "dy": -6}, text={"field": "text"}),
        ]
        low = 1.3 * math.cos(2 * math.pi * (len(roles) // 2) / len(roles)) - 0.15
        half = 1.7 * (1.45 - low) / 2.25
        axes = {
            name: {"field": name, "type": "quantitative", "axis": None, "scale": {"domain": domain}}
            for name, domain in (("x", [-half, half]), ("y", [low, 1.45]))
        }
        note = "Each axis is a share of the best VPN's result, so further out is better."
        yield chart_of("Radar", note, {"encoding": axes, "layer": layers}, height_with_legend(names))

    def _groups(self, scope: Scope, drops_direct: bool) -> tuple[list[Group], str]:
        found = [
            one
            for metric in ("throughput_mbps", "sent_mbps")
            for one in self._link.find(metric)
            if one.scope is scope
        ]
        if not found or len(found[0].groups) > _MOST_TARGETS:
            return [], ""
        return _on_one_scale(found[0]) if drops_direct else (found[0].groups, "")

    def _series(self, trial: Trial, metric: str, node: str | None) -> list[Sample]:
        samples = self._samples(id(trial))
        # A sample at 0 describes the last step of the warm-up; a probe's time is when it left.
        first = 0 if metric == "rtt_ms" else _EDGE_S
        return [s for s in samples if s.metric == metric and node in (None, s.node) and s.t >= first]

    def _colour(self, groups: Sequence[Group], **options: None) -> Spec:
        return colour_scale(self._colours, [group.name for group in groups]) | options


def _height(groups: Sequence[Group]) -> int:
    return height_with_legend({group.name for group in groups})


def _on_one_scale(comparison: Comparison) -> tuple[list[Group], str]:
    direct, top = comparison.direct, max((group.mean.value for group in comparison.rivals), default=0)
    if direct and direct.mean.value > OFF_SCALE * top > 0:
        figure = f"{significant(direct.mean.value)} {comparison.metric.unit}"
        return comparison.rivals, f"{direct.name} is off the scale, at {figure}."
    return comparison.groups, ""


def _interval(group: Group, field: str) -> Spec:
    low, high = group.drawn_interval
    return {field: group.mean.value, f"{field}_low": low, f"{field}_high": high}


def _thinned(items: list[_Item], most: int) -> list[_Item]:
    return items if len(items) <= most else [items[number * len(items) // most] for number in range(most)]
