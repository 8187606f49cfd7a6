"""The answers to --need and --cost, each with the question that is behind it."""

from collections.abc import Iterator

from vpnbench.analysis.conclusions import Conclusions, LinkConclusions
from vpnbench.analysis.questions import Prices
from vpnbench.report.sheets.sheet import Figures, Sheet
from vpnbench.wording.asked import DOUBTS, needs_in_words, note_on_costs


def decisions(conclusions: Conclusions, concluded: LinkConclusions) -> Iterator[Sheet]:
    study, on = conclusions.study, f", link {concluded.link.link}" if conclusions.shown_links[1:] else ""
    if needs := concluded.needs:
        rows = [[one.target, one.outcome, "; ".join(map(DOUBTS.say, one.reasons))] for one in needs]
        note = (
            f"The needs are {needs_in_words(study.questions.needs)}. "
            f"A need counts as met only if the whole {study.confidence:.0%} confidence interval meets it."
        )
        yield Sheet(f"Which are enough{on}", ("target", "verdict", "why"), rows, note, 3)
    if prices := study.questions.prices:
        yield _costs(concluded, prices, on)


def _costs(concluded: LinkConclusions, prices: Prices, on: str) -> Sheet:
    rows = [
        [
            one.target + (" (beyond its measured rate)" if one.is_beyond_measured else ""),
            _with_margin(one.cores, one.cores_margin, ".3f"),
            one.wire_overhead_pct,
            _with_margin(one.cpu_per_month, one.cpu_per_month_margin),
            _with_margin(one.traffic_per_month, one.traffic_per_month_margin),
            _with_margin(one.total_per_month, one.total_per_month_margin),
        ]
        for one in concluded.costs
    ]
    columns = ("target", "cores", "wire overhead %", "CPU a month", "traffic a month", "total a month")
    title = (
        "Cost of a monthly volume"
        if prices.given_rate_mbps is None
        else f"Cost at {prices.rate_mbps:g} Mbit/s"
    )
    return Sheet(title + on, columns, rows, note_on_costs(concluded.costs, prices))


def _with_margin(value: float | None, margin: float | None, form: str = ",.2f") -> Figures | None:
    if value is None:
        return None
    return Figures(f"{value:{form}}" + ("" if margin is None else f" ±{margin:{form}}"), value, {"±": margin})
