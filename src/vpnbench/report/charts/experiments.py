"""An experiment's curves as charts."""

from collections.abc import Mapping
from dataclasses import asdict

from vpnbench.model.plan import DIRECT
from vpnbench.model.units import significant
from vpnbench.report.charts.vega import (
    OFF_SCALE,
    Chart,
    Spec,
    axis,
    chart_of,
    colour_scale,
    height_with_legend,
    layer_of,
    legend_of,
)
from vpnbench.wording.experiments.base import Curve, Point


def draw(curve: Curve, colours: Mapping[str, str]) -> Chart:
    points, note = _on_one_scale(curve)
    rows, fitted = ([_row(point, curve.is_log) for point in some] for some in (points, curve.fitted))
    names = list(dict.fromkeys(point.target for point in points))
    value = axis("value", curve.y_title) | ({"scale": {"type": "log"}} if curve.is_log else {})
    places = list(dict.fromkeys(point.x for point in points)) if curve.x_scale == "names" else []
    legend_share = 0.5 if places else 1
    colour = colour_scale(colours, names) | {"legend": legend_of(names, legend_share)}
    dot, bar = {"type": "circle", "size": 55, "opacity": 0.9}, {"type": "rule", "strokeWidth": 2}
    height = height_with_legend(names, legend_share)
    if places:
        # Names read best down the side, with each target in a lane of its own.
        shared: Spec = {"y": {"field": "x", "type": "nominal", "sort": places, "title": None}}
        shared["y"]["axis"] = {"grid": True, "tickBand": "extent", "gridColor": "#bbb", "labelLimit": 220}
        if places == names:
            colour["legend"] = None
        else:
            shared["yOffset"] = {"field": "target", "type": "nominal", "sort": names}
        lanes = len(places) * max(len({p.target for p in points if p.x == place}) for place in places)
        height += max(8 * lanes - 200, 0)
        layers = [
            layer_of(rows, bar, x=value | {"field": "low"}, x2={"field": "high"}),
            layer_of(rows, dot, x=value),
        ]
    else:
        shared = {"x": axis("x", curve.x_title)}
        if curve.x_scale == "log":
            ticks = sorted({point.x for point in points})
            shared["x"] |= {"scale": {"type": "log", "nice": False, "padding": 10}, "axis": {"values": ticks}}
        edges: dict[str, Spec] = {"y": value | {"field": "low"}, "y2": {"field": "high"}}
        layers = [
            layer_of(fitted, {"type": "area", "opacity": 0.15}, **edges)
            if fitted
            else layer_of(rows, bar, **edges),
            layer_of(fitted or rows, {"type": "line", "strokeWidth": 1.5}, y=value),
            layer_of(rows, dot | {"size": 55 if len(rows) < 100 else 10}, y=value),
        ]
    if any(point.margin for point in points):
        note = f"Bars are 95% confidence intervals. {note}"
    spec = {"encoding": shared | {"color": colour}, "layer": layers}
    return chart_of(curve.title, f"{curve.note} {note}", spec, height, places)


def _row(point: Point, is_log: bool) -> Spec:
    low, high = point.value - (point.margin or 0), point.value + (point.margin or 0)
    # A wide interval must not pass zero, which a log axis does not even have.
    least = point.value / 10 if is_log else 0 if point.value >= 0 else low
    return asdict(point) | {"low": max(low, least), "high": high}


def _on_one_scale(curve: Curve) -> tuple[list[Point], str]:
    others = [point for point in curve.points if point.target != DIRECT]
    top = max((point.value for point in curve.points if point.target == DIRECT), default=0)
    if not curve.is_log and others and top > OFF_SCALE * max(point.value for point in others) > 0:
        return others, f"{DIRECT} is off the scale, at up to {significant(top)}."
    return curve.points, ""
