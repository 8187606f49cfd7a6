"""The answers to --need and --cost, each with the question that is behind it."""

from collections.abc import Iterator, Mapping

from vpnbench.analysis.answer import listing
from vpnbench.analysis.choice.cost import costs
from vpnbench.analysis.choice.needs import is_least, judge_needs
from vpnbench.analysis.questions import Prices
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.units import plain_number, significant
from vpnbench.report.sheets.sheet import Figures, Sheet
from vpnbench.workloads.catalog import NEEDS


def weights_in_words(shares: Mapping[str, float]) -> str:
    return listing(
        [f"{'CPU' if role == 'cpu' else role} {100 * share:.3g}%" for role, share in shares.items() if share]
    )


def needs_in_words(needs: Mapping[str, float]) -> str:
    def said(need: str, limit: float) -> str:
        amount = f"{plain_number(limit)} {NEEDS[need][1].unit}".replace(" %", "%")
        return f"a {NEEDS[need][0].noun or need} of at {'least' if is_least(need) else 'most'} {amount}"

    return listing([said(need, limit) for need, limit in needs.items()])


def decisions(study: Study, link: LinkStudy) -> Iterator[Sheet]:
    on = f", link {link.link}" if len(study.shown_links) > 1 else ""
    if needs := judge_needs(link, study.questions.needs):
        rows = [[one.target, one.outcome, "; ".join(one.reasons)] for one in needs]
        note = (
            f"The needs are {needs_in_words(study.questions.needs)}. "
            "A need counts as met only if the whole 95% confidence interval meets it."
        )
        yield Sheet(f"Which are enough{on}", ("target", "verdict", "why"), rows, note, 3)
    if prices := study.questions.prices:
        yield _costs(link, prices, on)


def _costs(link: LinkStudy, prices: Prices, on: str) -> Sheet:
    each = costs(link, prices)
    rows = [
        [
            one.target + (" (beyond its measured rate)" if one.is_beyond_measured else ""),
            _with_margin(one.cores, one.cores_margin, ".3f"),
            one.wire_overhead_pct,
            _with_margin(one.cpu_per_month, one.cpu_per_month_margin),
            _with_margin(one.traffic_per_month, one.traffic_per_month_margin),
            _with_margin(one.total_per_month, one.total_per_month_margin),
        ]
        for one in each
    ]
    columns = ("target", "cores", "wire overhead %", "CPU a month", "traffic a month", "total a month")
    rate, volume = (
        f"{significant(prices.rate_mbps)} Mbit/s",
        f"{prices.payload_gb:,.0f} GB of payload a month",
    )
    notes = [
        f"Traffic is {volume}: that rate, day and night, for 730 hours."
        if prices.gb_per_month is None
        else f"Traffic is {volume}.",
        "No price was given for a core."
        if prices.core_per_month is None
        else f"A core costs {prices.core_per_month:g} a month.",
        "No price was given for traffic."
        if prices.per_gb is None
        else f"A GB on the wire costs {prices.per_gb:g}.",
        f"Cores are the CPU that the VPN adds at both ends together, scaled from the `cpu` workload to {rate}"
        + (
            "."
            if prices.given_rate_mbps is not None
            else ", which is the volume spread evenly over the month."
        ),
        "± is the 95% confidence interval.",
    ]
    if prices.rate_mbps < (least := Prices(None, gb_per_month=prices.payload_gb).rate_mbps) * 0.99:
        notes.append(
            f"That volume takes {significant(least)} Mbit/s day and night, so the rate is too low for it."
        )
    if unmeasured := [one.target for one in each if one.cores is None]:
        notes.append(f"There is no `cpu` trial to scale from for {', '.join(unmeasured)}.")
    if unmeasured := [one.target for one in each if one.wire_overhead_pct is None]:
        notes.append(
            f"The traffic cost needs the wire overhead, which was not measured for {', '.join(unmeasured)}."
        )
    title = (
        "Cost of a monthly volume"
        if prices.given_rate_mbps is None
        else f"Cost at {prices.rate_mbps:g} Mbit/s"
    )
    return Sheet(title + on, columns, rows, " ".join(notes))


def _with_margin(value: float | None, margin: float | None, form: str = ",.2f") -> Figures | None:
    if value is None:
        return None
    return Figures(f"{value:{form}}" + ("" if margin is None else f" ±{margin:{form}}"), value, {"±": margin})
