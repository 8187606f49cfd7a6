"""What the conclusions rest on, what they hold for, and what they leave out."""

import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from statistics import fmean

from vpnbench.analysis.conclusions import Conclusions
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.line import DIRECTIONS
from vpnbench.model.link import UNSHAPED
from vpnbench.model.machines import LOCAL
from vpnbench.model.run import RunInfo
from vpnbench.model.topology import HOST_TO_HOST, SITE_TO_SITE
from vpnbench.wording.asked import needs_in_words, weights_in_words
from vpnbench.wording.caveats import each_way
from vpnbench.wording.names import listing, rate_of
from vpnbench.workloads.catalog import WORKLOADS, headline_of, load_of

_MOST_SOURCES = 4
_SAME_RATE = 1.05


def dateline(study: Study) -> str:
    named = [
        f"{info.started:%Y-%m-%d %H:%M} UTC, run {info.run_id}, plan {info.plan.name}, {info.testbed}."
        if (info := source.info)
        else f"{source.name}."
        for source in study.sources[:_MOST_SOURCES]
    ]
    if (rest := len(study.sources) - len(named)) > 0:
        named.append(f"{rest} more sources.")
    if not study.has_only_runs:
        named.append(f"Read on {datetime.now(UTC):%Y-%m-%d}.")
    return " ".join([*named, f"{len(study.trials)} trials."])


def where(study: Study, link: LinkStudy) -> str:
    """The machines and what joins them, for a title. Empty for a file's only link."""
    if not study.runs:
        return f"Link {link.link}" * bool(study.links[1:])
    machines = listing(dict.fromkeys(map(_machines, study.runs)), _MOST_SOURCES, "; ")
    named = f", link {link.link}" * (link.link != UNSHAPED)
    transfers = {load_of(one.scope.kind).direction: one for one in reversed(link.of_role("throughput"))}
    rates = {way: mbps for way in DIRECTIONS if way in transfers and (mbps := link.bare_mbps(transfers[way]))}
    said = listing(f"{rate_of(mbps)} {way}" for way, mbps in rates.items())
    if rates and max(rates.values()) <= _SAME_RATE * min(rates.values()):
        said = rate_of(fmean(rates.values()))
    joint = ", which carries" if named else f", over a {'line' if study.runs[0].is_on_a_line else 'link'} of"
    return machines + named + (said and f"{joint} {said}")


def _machines(info: RunInfo) -> str:
    if not info.is_on_a_line:
        return f"Two {'namespaces' if info.testbed == 'lab' else 'containers'} on one machine"
    spoke, hub = (
        info.machines.get(role, LOCAL).split(",")[0].rpartition("@")[2] for role in ("spoke", "hub")
    )
    spoke, hub = ("the controller" if name == LOCAL else name for name in (spoke, hub))
    return f"From {spoke} (spoke) to {hub} (hub)"


def holds_for(study: Study, links: list[LinkStudy]) -> str:
    if not study.has_only_runs:
        return "This result applies to the hosts and path behind these files, which vpnbench did not see."
    measured = [t for link in links for t in link.trials if t.target in link.rivals and t.status == "ok"]
    planes = sorted({str(end.data_plane) for trial in measured for end in trial.ends})
    what = f"{listing(planes)} data planes" if planes else "these VPNs"
    set_links = {link.name for info in study.runs for link in info.plan.links if not link.is_plain}
    shaped = f", over the link {links[0].link}" if len(links) == 1 and links[0].link in set_links else ""
    what += ", site to site," * ({trial.topology for trial in measured} == {SITE_TO_SITE})
    if any(len(trial.hosts) == 1 for trial in measured):
        return (
            f"This result applies to {what} with both ends on one machine{shaped}. "
            "For your real link, use --spoke USER@HOST."
        )
    return f"This result applies to {what} on these hosts and their path{shaped}, at the time of the run."


def rests_on(conclusions: Conclusions) -> Iterator[str]:
    study, found = conclusions.study, [one.recommendation for one in conclusions.shown_links]
    if chosen := [one for one in found if one.choose]:
        yield holds_for(study, [one.link for one in found])
    for one in (one.link for one in found):
        if (rates := each_way(one.line.rates)) and not any(
            map(one.line.outrun_by, one.of_role("throughput"))
        ):
            on = f" on {one.link}" * bool(found[1:])
            how = f"Through {one.line.through}" if one.line.through else "With no VPN"
            yield f"{how}, the line{on} sustained {rates} for {one.line.lasted_s:.0f} s."
    weights = {
        one.link.link: weights_in_words(one.ranking.weights)
        for one in found
        if one.ranking and one.ranking.targets[1:]
    }
    for link, words in weights.items():
        on = f" on {link}" * (len(set(weights.values())) > 1)
        yield f"The ranking{on} uses the weights {words}" + (
            ". Change them with --weights." if found[0].scores.has_roles else "."
        )
    if needs := study.questions.needs:
        yield f"The needs are {needs_in_words(needs)}. A VPN must meet them in every workload."
    if len(study.runs) == 1 and (run := study.runs[0]).is_settled_early and conclusions.is_settled:
        yield f"The result was settled after {run.plan.rounds} rounds. For narrower intervals, give --rounds."
    if proven := sorted({trial.target for trial in study.trials if trial.tunnel_verified}):
        is_forwarded = all(trial.topology == SITE_TO_SITE for trial in study.trials if trial.tunnel_verified)
        how = (
            "counters, a packet capture and the gateways' forwarding"
            if is_forwarded
            else "counters and a packet capture"
        )
        yield f"Tunnel use was proven by {how}: {', '.join(proven)}."
    if len(study.runs) == len(study.sources) == 1 and any(
        one.contenders and not one.is_settled for one in chosen
    ):
        more = (
            "run",
            "--resume",
            study.sources[0].name,
            "--rounds",
            str(2 * max(trial.round or 0 for trial in study.sources[0].trials)),
        )
        if not (study.sources[0].published or any(one.kind == "few_rounds" for one in conclusions.caveats)):
            yield f"For a more certain result, add rounds: vpnbench {shlex.join(more)}"


def not_measured(study: Study) -> Iterator[str]:
    kinds = {trial.kind for trial in study.trials if trial.status == "ok"}
    if all(trial.topology == HOST_TO_HOST for trial in study.trials):
        yield f"Forwarding for a whole site: --topology {SITE_TO_SITE} measures that."
    yield "How secure each VPN is, how easy it is to run, and ciphers or settings other than those shown."
    if study.runs:
        if not any("streams" in trial.parameters for trial in study.trials):
            yield "Parallel streams: the plan streams measures that."
        covered = {"", *(headline_of(kind).topic for kind in kinds)}
        absent = {
            load.headline.topic: load for load in WORKLOADS.values() if load.headline.topic not in covered
        }
        for topic, load in sorted(absent.items(), key=lambda item: not item[1].headline.plan):
            plan = load.headline.plan
            yield (
                f"{topic}: the plan {plan} measures that."
                if plan
                else f"{topic}: there is no `{load.kind}` trial."
            )
    if any(info.testbed == "lab" for info in study.runs):
        yield "A real network: the link was emulated by a router in a network namespace."
