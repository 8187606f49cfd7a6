"""The page of a check: its verdict, and each figure over time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median

from vpnbench.analysis.trend.check import Check
from vpnbench.analysis.trend.figures import Figure
from vpnbench.model.base import grouped
from vpnbench.report.charts.colours import colours_of
from vpnbench.report.charts.vega import (
    Chart,
    Spec,
    axis,
    chart_of,
    colour_scale,
    height_with_legend,
    layer_of,
)
from vpnbench.report.trend import changes_sheet, figures_sheet
from vpnbench.report.writers.page import fill, render
from vpnbench.wording import trend
from vpnbench.wording.names import listing

_MOST_CHARTS, _MOST_DOTS = 40, 250
_ALARM_COLOUR = "#C00000"
# `direct` gets its own chart where it would flatten the VPNs' lines.
_FAR_ABOVE = 2
_LONG_PAUSE, _PIXELS = 4, 400


def build_trend_page(check: Check) -> str:
    colours = colours_of(
        {one.key.target: check.runs[one.places[-1]].vpns[one.key.target] for one in check.figures}
    )
    # What raised an alarm comes first.
    groups = sorted(
        _groups(check.figures), key=lambda own: not any(one.is_regression or one.is_overdue for one in own[0])
    )
    charted = [own for parts in groups for own in parts]
    return fill(
        "trend.html.j2",
        check=check,
        trend=trend,
        sheets=(changes_sheet(check), figures_sheet(check)),
        colours=colours,
        charts=[render(_chart(check, own, colours)) for own in charted[:_MOST_CHARTS]],
        uncharted=len(charted[_MOST_CHARTS:]),
    )


def _groups(figures: Sequence[Figure]) -> Iterator[list[list[Figure]]]:
    for own in grouped(figures, lambda figure: figure.key[:3]).values():
        vpns, direct = ([one for one in own if one.is_direct == is_so] for is_so in (False, True))
        tops = [max(max(one.means.values()) for one in some) for some in (vpns, direct) if some]
        yield [vpns, direct] if tops[-1] > _FAR_ABOVE * tops[0] > 0 else [own]


def _chart(check: Check, figures: Sequence[Figure], colours: Mapping[str, str]) -> Chart:
    times = [1000 * run.started.timestamp() for run in check.runs]
    points, worse, normals = list[Spec](), list[Spec](), list[Spec]()
    for figure in figures:
        target, stretch, last = figure.key.target, 0, None
        marked = set(figure.shift.since if figure.shift and figure.is_regression else ())
        steps = list(pairwise(figure.means)) or [(0, 0)]
        shown = _extremes(figure.means)
        usual_step = median(later - earlier for earlier, later in steps)
        usual_pause = median(times[later] - times[earlier] for earlier, later in steps)
        for place, mean in figure.means.items():
            # A line stops at a run that lacks its target, and where the runs themselves stopped.
            stretch += last is not None and (
                place - last >= 2 * usual_step or times[place] - times[last] > _LONG_PAUSE * usual_pause
            )
            if place in shown:
                points.append(
                    {"target": target, "time": times[place], "value": mean, "stretch": f"{target} {stretch}"}
                )
                worse += points[-1:] * (place in marked)
            last = place
        if marked:
            normals.append({"target": target, "value": figure.normal})
    names, first = [one.key.target for one in figures], figures[0]
    x = {
        "field": "time",
        "type": "temporal",
        "title": "Start of the run (UTC)",
        "scale": {"type": "utc", "padding": 10, "domain": [times[0], times[-1]]},
    }
    x["axis"] = {"format": _time_format(times[-1] - times[0]), "tickCount": 4, "labelOverlap": True}
    y, colour = axis("value", first.metric.unit or first.metric.title), colour_scale(colours, names)
    is_dense = len(times) > _MOST_DOTS
    ring = {
        "type": "point",
        "color": _ALARM_COLOUR,
        "size": 20 if len(times) > 60 else 110,
        "opacity": 1,
        "strokeWidth": 1.5,
    }
    layers = [
        layer_of(normals, {"type": "rule", "strokeDash": [5, 4]}, y=y, color=colour),
        layer_of(
            points, {"type": "line", "strokeWidth": 1.5}, x=x, y=y, color=colour, detail={"field": "stretch"}
        ),
        layer_of(
            [] if is_dense else points,
            {"type": "circle", "size": 10 if len(times) > 60 else 30, "opacity": 1},
            x=x,
            y=y,
            color=colour,
        ),
        layer_of(worse, ring, x=x, y=y),
    ]
    title = trend.name_of(check, first) + ", without a VPN" * all(one.is_direct for one in figures)
    note = "A red ring marks each run since the change. A dashed line is what was normal." * bool(worse)
    if stopped := [one.key.target for one in figures if one.is_overdue]:
        note = f"{note} The latest runs have no figure of {listing(stopped)}.".strip()
    return chart_of(
        title, note, {"layer": [one for one in layers if one["data"]["values"]]}, height_with_legend(names)
    )


def _extremes(means: Mapping[int, float]) -> set[int]:
    """Of a long history, the highest and the lowest run in each pixel."""
    places, step = list(means), math.ceil(len(means) / _PIXELS)
    spans = [places[start : start + step] for start in range(0, len(places), step)]
    return {places[-1], *(pick(span, key=means.__getitem__) for span in spans for pick in (min, max))}


def _time_format(span_ms: float) -> str:
    hours = span_ms / 3_600_000
    return (
        "%H:%M:%S"
        if hours < 0.1
        else "%H:%M"
        if hours < 20
        else "%b %-d %H:%M"
        if hours < 96
        else "%b %-d"
        if hours < 8000
        else "%b %Y"
    )
