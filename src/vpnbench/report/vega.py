"""The parts that the report's Vega-Lite charts are made of."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_WIDTH, _HEIGHT = 420, 280
_PANELS_WIDTH, _LABELS_WIDTH = 780, 90
_CONFIG = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "axis": {
        "labelFontSize": 13,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "tickCount": 6,
    },
    "legend": {"labelFontSize": 13, "orient": "bottom", "title": None, "columns": 4, "symbolOpacity": 1},
    "view": {"stroke": None},
}
Spec = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    spec: Spec


def axis(field: str, title: str, zero: bool = True) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": zero}}


def layer_of(values: Sequence[Spec], mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def chart_of(title: str, note: str, spec: Spec, height: int = _HEIGHT) -> Chart:
    size = {
        "padding": 8,
        "width": _WIDTH,
        "height": height,
        "autosize": {"type": "fit", "contains": "padding"},
    }
    return Chart(
        title[:1].upper() + title[1:], note.strip(), spec | size | {"config": _CONFIG, "background": "white"}
    )


def panels_of(title: str, note: str, panels: Sequence[Spec]) -> Chart:
    """Two or three abreast, so that it can still be read on a phone."""
    columns = 3 if len(panels) % 3 == 0 or len(panels) > 4 else 2
    sized = [panel | {"width": _PANELS_WIDTH / columns - _LABELS_WIDTH} for panel in panels]
    spec = {
        "concat": sized,
        "columns": columns,
        "spacing": 20,
        "padding": {"left": 14, "right": 8, "top": 4, "bottom": 4},
        "resolve": {"scale": {"color": "independent"}},
    }
    return Chart(title, note.strip(), spec | {"config": _CONFIG, "background": "white"})


def colour_scale(colours: Mapping[str, str], names: Collection[str]) -> Spec:
    domain = [name for name in colours if name in names]
    return {
        "field": "target",
        "type": "nominal",
        "scale": {"domain": domain, "range": [colours[n] for n in domain]},
    }
