"""What limited each result. A finding's kind is its cause."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from vpnbench.analysis.derived import is_fragmenting, is_reference
from vpnbench.analysis.findings import cpu, signs
from vpnbench.analysis.findings.fullness import (
    LOSS_PCT,
    MOSTLY,
    is_bbr,
    is_lossy,
    is_on_long_path,
    pct_of_segments,
    waits_for_window,
)
from vpnbench.analysis.findings.result import Result
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.trial import Trial
from vpnbench.tunnels.catalog import kind_of
from vpnbench.workloads.catalog import load_of

_DROP_PCT = 0.05


@dataclass(frozen=True)
class Explanation:
    target: str
    workload: str
    findings: list[Observation]  # The limit first.


def explain(study: Study, link: LinkStudy) -> list[Explanation]:
    """Only runs hold the evidence, and only a workload that goes flat out has a limit."""
    hosts = {run.run_id: {host.node: host for host in run.hosts} for run in study.runs}
    return [
        Explanation(group.name, one.scope.label, _findings(Result(link, one, group, hosts[run_id])))
        for one in link.find("throughput_mbps")
        if load_of(one.scope.kind).has_limit and not one.scope.is_paced
        for group in one.groups
        if (run_id := group.trials[0].run_id) in hosts
    ]


def _findings(result: Result) -> list[Observation]:
    limit = next((finding for check in _LIMITS for finding in check(result)), Observation("unclear"))
    # Behind a full link nothing else makes a difference, except what wastes that link.
    checks = (_fragmentation, _drift) if limit.kind == "link_rate" else _BURDENS
    burdens = (finding for check in checks for finding in check(result) if finding.kind != limit.kind)
    resent = pct_of_segments(result.group, "retransmits")
    return [limit.plus(resent=resent, faster=result.faster_streams), *burdens]


def _mostly(
    sign: Callable[[Sequence[Trial]], Iterator[Observation]], result: Result
) -> Iterator[Observation]:
    return (one for one in sign(result.group.trials) if one.facts["share"] >= MOSTLY)


def _link_rate(result: Result) -> Iterator[Observation]:
    fullness, group = result.fullness, result.group
    is_like_all = result.link.is_link_limited(result.comparison) and not is_reference(result.trial)
    evidence = [fullness.by_rate(group)]
    if is_like_all or (group.is_direct and fullness.by_likeness()):
        evidence += [fullness.by_signs(group), fullness.by_likeness()]
    elif fullness.is_surely_full:
        evidence.append(fullness.by_signs(group))
    return filter(None, evidence)


def _window(result: Result) -> Iterator[Observation]:
    if waits_for_window(result.group):
        kb_per_mbps, rate = result["rtt_mean_ms"] / 8, result.fullness.rate_mbps
        yield Observation(
            "tcp_window",
            waited=result["window_limited_pct"],
            flying_kb=result["throughput_mbps"] * kb_per_mbps,
            product_kb=rate and rate * kb_per_mbps,
        )


def _relay(result: Result) -> Iterator[Observation]:
    """It drops what it cannot pass on in time, which TCP takes for loss on the path."""
    return (one.plus(is_forced="path" in result.trial.settings) for one in _mostly(signs.relay, result))


def _lost_in_fragments(result: Result) -> Iterator[Observation]:
    """The path itself loses nothing."""
    if (direct := result.comparison.direct) and is_lossy(result.group) and not is_lossy(direct):
        yield from _fragmentation(result)


def _loss(result: Result) -> Iterator[Observation]:
    # A plain link inside one host has no hop to lose packets. Several streams overrun its receiver.
    is_clean = result.shares_a_host and (link := result.link.planned) and not link.is_shaped
    if is_lossy(result.group) and not is_clean:
        yield Observation("loss")


def _drops_on_a_long_path(result: Result) -> Iterator[Observation]:
    """Cubic takes seconds to recover from each, and waits for its window while it repairs them."""
    is_slow_to_recover = is_on_long_path(result.group) and not is_bbr(result.trial)
    if is_slow_to_recover and result.fullness.is_behind_direct(result.group):
        yield from _drops(result)


def _drops(result: Result, least_pct: float = _DROP_PCT) -> Iterator[Observation]:
    found = (
        Observation("tun_drops", count=result["tun_drops"], is_settable=result.heeds("queue_length")),
        Observation("udp_drops", count=result["udp_drops"], is_settable=result.heeds("socket_buffer")),
    )
    for one in sorted(found, key=lambda one: -one.facts["count"]):
        if pct_of_segments(result.group, one.kind) >= least_pct:
            yield one


def _fragmentation(result: Result) -> Iterator[Observation]:
    if all(map(is_fragmenting, result.group.trials)):
        yield Observation("fragmentation", count=result["fragments"])


def _implementation(result: Result) -> Iterator[Observation]:
    yield from _mostly(signs.fallback, result)
    if advice := next(filter(None, map(kind_of(result.trial.vpn).advice, result.trial.ends[:2])), None):
        yield Observation("known_to_vpn", advice=advice)


def _steal(result: Result) -> Iterator[Observation]:
    return (one.plus(typical=result["steal_pct"]) for one in _mostly(signs.steal, result))


def _drift(result: Result) -> Iterator[Observation]:
    return signs.drift([t for t in result.comparison.scope.trials if t.run_id == result.trial.run_id])


_Checks = Sequence[Callable[[Result], Iterator[Observation]]]
# The first that holds is the limit. A slow receiver also closes its window, so CPU goes before that.
_LIMITS: _Checks = (
    _link_rate,
    cpu.iperf3,
    cpu.all_cores,
    cpu.one_core,
    lambda result: signs.ramp([result.group]),
    lambda result: filter(None, [result.fullness.by_signs(result.group)]),
    _drops_on_a_long_path,
    _window,
    _relay,
    _lost_in_fragments,
    _loss,
    lambda result: _drops(result, LOSS_PCT),  # As many as would hold TCP back if the path had lost them.
    lambda result: signs.one_stream([result.fullness]),
)
# These make a limit lower than it need be.
_BURDENS: _Checks = (_drops, _fragmentation, _implementation, cpu.no_aes, _steal, _drift)
