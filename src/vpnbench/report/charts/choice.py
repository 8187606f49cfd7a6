"""The one chart of page one: what was weighed, with the choice standing out."""

from collections.abc import Mapping, Sequence

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.conclusions import LinkConclusions, Recommendation
from vpnbench.model.units import significant
from vpnbench.report.charts.vega import Chart, Spec, colour_scale, panels_of
from vpnbench.wording.names import topic

_MOST_PANELS, _MOST_BARS = 6, 8
_NOTE = "The recommended VPN is in full colour."


def choice_chart(links: Sequence[LinkConclusions], colours: Mapping[str, str]) -> Chart | None:
    found = [one.recommendation for one in links]
    if len(found) > 1:
        panels = [_panel([one.link.link], _indices(one), colours) for one in found if one.ranking]
        title, note = (
            "The weighted index on each link",
            f"{_NOTE} The index ignores failures and needs, and the highest is 1.",
        )
    else:
        (one,) = found
        weighed = list(
            dict.fromkeys([*one.link.deciding, *one.link.losses[:1] * ("loss_pct" in one.gives_up)])
        )
        if len(weighed) > _MOST_PANELS and one.ranking:
            panels = [_panel(["Weighted index", "the highest is 1"], _indices(one), colours)]
            title, note = f"The {len(weighed)} figures, weighed", _NOTE
        else:
            panels = [
                _panel(_heading(c), _means(one, c), colours) for c in weighed[:_MOST_PANELS] if c.rivals
            ]
            title = "What was weighed" if one.choose else "What was measured"
            lines = f"lines show {links[0].study.confidence:.0%} confidence intervals"
            note = f"{_NOTE if one.choose else ''} Bars show means, and {lines}."
    rows = (name for one in found for name in one.order[:_MOST_BARS])
    return panels_of(title, note, panels[: 2 * _MOST_PANELS], rows) if panels else None


def _heading(comparison: Comparison) -> list[str]:
    metric = comparison.metric
    return [
        topic(comparison),
        ", ".join(filter(None, (metric.unit, f"{metric.better} is better"))),
    ]


def _bar(found: Recommendation, target: str, value: float, low: float, high: float) -> Spec:
    opacity = 1 if found.choose in (None, target) else 0.4
    return {
        "target": target,
        "value": value,
        "low": low,
        "high": high,
        "text": significant(value),
        "opacity": opacity,
    }


def _means(found: Recommendation, comparison: Comparison) -> list[Spec]:
    groups = filter(None, map(comparison.group, found.order[:_MOST_BARS]))
    return [_bar(found, group.name, group.mean.value, *group.drawn_interval) for group in groups]


def _indices(found: Recommendation) -> list[Spec]:
    indices = {one.target: one.index for one in found.ranking.standings} if found.ranking else {}
    return [_bar(found, name, *[indices[name]] * 3) for name in found.order[:_MOST_BARS] if name in indices]


def _panel(title: list[str], bars: list[Spec], colours: Mapping[str, str]) -> Spec:
    names = [bar["target"] for bar in bars]
    low, high = min(0, *(bar["low"] for bar in bars)), max(0, *(bar["high"] for bar in bars))
    # Room for the figure beside the longest bar.
    x: Spec = {
        "type": "quantitative",
        "axis": None,
        "scale": {"domain": [low, high + (high - low or 1) * 0.35]},
    }
    plain = {"domain": False, "ticks": False, "labelLimit": 130, "labelPadding": 6}
    return {
        "title": {"text": title[0], "subtitle": title[1:], "anchor": "start", "fontSize": 13, "limit": 230},
        "data": {"values": bars},
        "height": 24 * len(bars),
        "encoding": {
            "y": {"field": "target", "type": "nominal", "sort": names, "title": None, "axis": plain}
        },
        "layer": [
            {
                "mark": {"type": "bar", "height": 16},
                "encoding": {
                    "x": x | {"field": "value"},
                    "color": colour_scale(colours, names) | {"legend": None},
                    "opacity": {"field": "opacity", "type": "quantitative", "scale": None},
                },
            },
            {
                "mark": {"type": "rule", "strokeWidth": 1.5},
                "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}},
            },
            {
                "mark": {"type": "text", "align": "left", "dx": 4, "fontSize": 13},
                "encoding": {"x": x | {"field": "high"}, "text": {"field": "text"}},
            },
        ],
    }
