"""The parts that the report's Vega-Lite charts are made of."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_WIDTH, _HEIGHT, _LEGEND_ROW = 420, 260, 18
_PANELS_WIDTH, _LABELS_WIDTH = 780, 90
# The layout is made for Arial's letters. A reader without them may get DejaVu Sans, which is this much wider.
_WIDER_BY, _LETTER_WIDTH = 0.18, 6.5
_PADDING, _LEGEND_LETTERS, _LONGEST_LABEL = 8, 56, 28
_CONFIG = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "axis": {
        "labelFontSize": 13,
        "titleFontSize": 13,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "tickCount": 6,
        "labelSeparation": 6,
        "titlePadding": 10,
    },
    "legend": {"labelFontSize": 13, "orient": "bottom", "title": None, "symbolOpacity": 1},
    "view": {"stroke": None},
}
Spec = dict[str, Any]
OFF_SCALE = 3  # `direct` is left off a chart where it is this many times the best VPN.


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    spec: Spec


def axis(field: str, title: str, zero: bool = True) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": zero}}


def layer_of(values: Sequence[Spec], mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def _letters(names: Iterable[object]) -> int:
    return min(max((len(str(name)) for name in names), default=0), _LONGEST_LABEL)


def _room_for(names: Iterable[object]) -> int:
    """What the longest name may grow by in a wider font."""
    return round(_WIDER_BY * _LETTER_WIDTH * _letters(names))


def legend_of(names: Collection[str], share_of_width: float = 1) -> Spec:
    columns = max(int(share_of_width * _LEGEND_LETTERS) // (_letters(names) + 4), 1)
    return {"columns": columns, "columnPadding": _PADDING + _room_for(names), "labelLimit": 190}


def height_with_legend(names: Collection[str], share_of_width: float = 1) -> int:
    columns: int = legend_of(names, share_of_width)["columns"]
    return _HEIGHT + _LEGEND_ROW * math.ceil(len(names) / columns)


def chart_of(title: str, note: str, spec: Spec, height: int, rows: Iterable[object] = ()) -> Chart:
    """`rows` are the names down its left side."""
    size = {
        "padding": dict.fromkeys(("top", "right", "bottom"), _PADDING) | {"left": _PADDING + _room_for(rows)},
        "width": _WIDTH,
        "height": height,
        "autosize": {"type": "fit", "contains": "padding"},
    }
    return Chart(
        title[:1].upper() + title[1:], note.strip(), spec | size | {"config": _CONFIG, "background": "white"}
    )


def panels_of(title: str, note: str, panels: Sequence[Spec], rows: Iterable[str]) -> Chart:
    """Two or three abreast, so that it can still be read on a phone."""
    columns = 3 if len(panels) % 3 == 0 or len(panels) > 4 else 2
    sized = [panel | {"width": _PANELS_WIDTH / columns - _LABELS_WIDTH} for panel in panels]
    spec = {
        "concat": sized,
        "columns": columns,
        "spacing": 20,
        "padding": {"left": _PADDING + _room_for(rows), "right": 8, "top": 4, "bottom": 4},
        "resolve": {"scale": {"color": "independent"}},
    }
    return Chart(title, note.strip(), spec | {"config": _CONFIG, "background": "white"})


def colour_scale(colours: Mapping[str, str], names: Collection[str]) -> Spec:
    domain = [name for name in colours if name in names]
    return {
        "field": "target",
        "type": "nominal",
        "scale": {"domain": domain, "range": [colours[n] for n in domain]},
        "legend": legend_of(domain),
    }
