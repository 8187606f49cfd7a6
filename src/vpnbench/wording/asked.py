"""The user's own questions, and their answers: --need, --weights and --cost."""

from collections.abc import Mapping, Sequence

from vpnbench.analysis.choice.cost import Cost
from vpnbench.analysis.conclusions import Conclusions
from vpnbench.analysis.questions import Prices
from vpnbench.model.units import plain_number, significant
from vpnbench.wording.names import listing
from vpnbench.wording.phrasebook import Phrasebook
from vpnbench.workloads.catalog import NEEDS

DOUBTS = Phrasebook(
    {
        "need.nowhere": "{need} was not measured{workload:? (`@` measures it)}"
        "{hidden:?, or --metric leaves it out}",
        "need.failed": "{need}{scope:place}: {count} of its trials failed",
        "need.unmeasured": "{need}{scope:place} was not measured",
        "need.no_unit": "the name {column!r} does not give its unit",
        "need.burst": "{need}{scope:place} is at most {value:sig} {unit} once the line's burst is over",
        "need.one_trial": "{need}{scope:place} is {value:sig} {unit}, from one trial",
        "need.interval": "{need}{scope:place} is {value:sig} ±{margin:sig} {unit}",
        "need.unsustained": "{need}{scope:place} is {value:sig} {unit} in short trials, "
        "but the line may sustain less",
    }
)


def unmet_needs(conclusions: Conclusions) -> list[str]:
    """A sentence for each link on which no VPN is surely enough. An unread result may be any VPN's."""
    said = [f"It is not sure that a VPN meets --need. {doubt}" for doubt in conclusions.study.unread[:1]]
    for concluded in conclusions.links:
        if not concluded.meets_needs:
            on = (name := concluded.link.name_if_several) and f" on {name}"
            why = "; ".join(f"{one.target}: {DOUBTS.say(one.reasons[0])}" for one in concluded.needs)
            rounds = " More rounds may settle it." * any(one.is_open for one in concluded.needs)
            bare = " The bare link misses it too." * any(
                one.code == "unmet.bare" for one in concluded.grounds.reservations
            )
            said.append(f"No VPN surely meets --need{on} ({why or 'no VPN was measured'}).{bare or rounds}")
    return said if conclusions.links else ["No VPN meets --need, since nothing was measured."]


def weights_in_words(shares: Mapping[str, float]) -> str:
    weighed = ((role, share) for role, share in shares.items() if share)
    return listing(f"{'CPU' if role == 'cpu' else role} {100 * share:.3g}%" for role, share in weighed)


def needs_in_words(needs: Mapping[str, float]) -> str:
    def said(name: str, limit: float) -> str:
        need, metric = NEEDS[name]
        amount = plain_number(limit) + ("%" if metric.unit == "%" else f" {metric.unit}")
        return f"a {need.noun or name} of at {'least' if metric.better == 'higher' else 'most'} {amount}"

    return listing(said(name, limit) for name, limit in needs.items())


def note_on_costs(costs: Sequence[Cost], prices: Prices) -> str:
    core, gb = prices.core_per_month, prices.per_gb
    all_month = ": that rate, day and night, for 730 hours" * (prices.gb_per_month is None)
    spread = ", which is the volume spread evenly over the month" * (prices.given_rate_mbps is None)
    notes = [
        f"Traffic is {prices.payload_gb:,.0f} GB of payload a month{all_month}.",
        "No price was given for a core." if core is None else f"A core costs {core:g} a month.",
        "No price was given for traffic." if gb is None else f"A GB on the wire costs {gb:g}.",
        "Cores are the CPU that the VPN adds at both ends together, "
        f"scaled from the `cpu` workload to {significant(prices.rate_mbps)} Mbit/s{spread}.",
        "± is the 95% confidence interval.",
    ]
    if prices.rate_mbps < (least := Prices(None, gb_per_month=prices.payload_gb).rate_mbps) * 0.99:
        notes.append(
            f"That volume takes {significant(least)} Mbit/s day and night, so the rate is too low for it."
        )
    if unmeasured := [one.target for one in costs if one.cores is None]:
        notes.append(f"There is no `cpu` trial to scale from for {', '.join(unmeasured)}.")
    if unmeasured := [one.target for one in costs if one.wire_overhead_pct is None]:
        notes.append(
            f"The traffic cost needs the wire overhead, which was not measured for {', '.join(unmeasured)}."
        )
    return " ".join(notes)
