"""What a reader must know before trusting a study's figures."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from statistics import median_high

from vpnbench.analysis.findings import signs
from vpnbench.analysis.findings.signs import seen_in
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.base import grouped
from vpnbench.model.formulas.settling import WARMUP, is_warmup_short
from vpnbench.model.run import ALPHA, Condition, RunInfo, shared_host
from vpnbench.model.source import LOOPBACK, Source
from vpnbench.model.trial import (
    COUNTERS_LAG,
    CPU_BASELINE,
    ENDS_AT_ROUTER,
    IGNORED_SETTINGS,
    PATH_RTT,
    UNPROVEN,
    Trial,
)
from vpnbench.workloads.catalog import METRICS, load_of

_FEW_ROUNDS = 5


def find_caveats(study: Study) -> Iterator[Observation]:
    for link in reversed(study.links):
        yield from (one.plus(link=link.name_if_several) for one in _of_link(link))
    shown = {(trial.run_id, trial.trial_id) for trial in study.trials}
    for source in study.sources:
        yield from _of_run(source.info, source.trials, shown) if source.info else ()
    yield from _of_files(study.sources)
    if study.runs[1:]:
        yield Observation("pooled", count=len(study.runs))
    own = (one.metric for one in study.comparisons if one.metric.name not in METRICS)
    guessed = {metric.name: metric.better for metric in own if metric.better}
    if guessed and not study.questions.better:
        yield Observation("imported.guess", ways=guessed)


def _of_link(link: LinkStudy) -> Iterator[Observation]:
    transfers = link.find("throughput_mbps", "tcp")
    yield from link.line.caveats(link.of_role("throughput"))
    yield from signs.ramp([group for one in transfers for group in one.groups])
    yield from signs.one_stream([link.fullness(one) for one in transfers])


def _of_files(sources: Sequence[Source]) -> Iterator[Observation]:
    trials = [trial for source in sources if not source.info for trial in source.trials]
    if looped := {trial.run_id for trial in trials if trial.details.get(LOOPBACK)}:
        yield Observation("loopback", files=looped)
    sent = (trial for trial in trials if "sent_mbps" in trial.metrics)
    if unreceived := {trial.run_id for trial in sent if "throughput_mbps" not in trial.metrics}:
        yield Observation("imported.sender", files=unreceived)
    yield from (
        Observation("imported.doubt", doubt=str(doubt))
        for source in sources
        for doubt in source.doubts
        if not doubt.is_unread
    )
    yield from signs.fallback(trials)
    yield from _left_out(trials, is_file=True)
    if trials:
        yield Observation("imported.unproven", is_named=all(source.is_named for source in sources))


def _of_run(
    info: RunInfo, trials: Sequence[Trial], shown: Container[tuple[str, str]]
) -> Iterator[Observation]:
    # The bare link shows drift and noise for every target, whether or not it is selected.
    selected = (one for one in trials if (one.run_id, one.trial_id) in shown or one.is_direct)
    measured = [trial for trial in selected if trial.status == "ok"]
    yield from signs.fallback(measured)
    if len(trials) < info.planned_trials:
        yield Observation("incomplete", count=len(trials), total=info.planned_trials)
    yield from _left_out(trials, is_file=False)
    yield from signs.disturbed("noise", "other_cpu_pct", measured)
    yield from signs.steal(measured)
    yield from seen_in("throttled", [t for t in measured if t.metrics.get("nic_throttled")], measured)
    yield from signs.drift(measured)
    yield from _slow_start(measured, has_links=bool(info.plan.links[1:]))
    yield from _ignored_settings(measured)
    yield from signs.relay(measured)
    for condition in Condition:
        if detail := info.conditions.get(condition):
            yield Observation(f"testbed.{condition}", detail=detail)
    for host in {host.node: host for host in info.hosts if host.is_burstable}.values():
        yield Observation("burstable", host=host)
    yield from _narrower_method(measured)
    yield from _rounds(info)
    if shared := shared_host(info.hosts):
        yield Observation("shared_host", host=shared)


def _left_out(trials: Sequence[Trial], is_file: bool) -> Iterator[Observation]:
    failed, skipped = ([one for one in trials if one.status == status] for status in ("failed", "skipped"))
    for target, own in grouped(failed, lambda trial: trial.target).items():
        (reason, _), *others = Counter(trial.reason for trial in own).most_common()
        yield Observation(
            "failed", target=target, count=len(own), reason=reason, others=others, is_file=is_file
        )
    for reason, some in grouped(skipped, lambda trial: trial.reason.rstrip(".")).items():
        yield from seen_in("skipped", some, trials, reason=reason, is_file=is_file)


def _slow_start(trials: Sequence[Trial], has_links: bool) -> Iterator[Observation]:
    """Each trial is held to its own round trip. A slice settles by itself."""
    short: dict[str, list[float]] = {}
    for trial in trials:
        rtt_s, warmup = trial.details.get(PATH_RTT), trial.number("warmup")
        is_tcp = "throughput_mbps" in trial.metrics and load_of(trial.kind).protocol == "tcp"
        if is_tcp and (trial.slices or 1) == 1 and isinstance(rtt_s, float) and warmup is not None:
            short.setdefault(trial.link, []).append(rtt_s * is_warmup_short(warmup, rtt_s))
    for link, round_trips_s in short.items():
        if rtt_s := median_high(round_trips_s):
            yield Observation(
                "slow_start", rtt_ms=1000 * rtt_s, link=link * has_links, least_s=WARMUP.seconds(rtt_s)
            )


def _ignored_settings(trials: Sequence[Trial]) -> Iterator[Observation]:
    for target, settings in {trial.target: trial.details.get(IGNORED_SETTINGS) for trial in trials}.items():
        for name, nodes in settings.items() if isinstance(settings, dict) else ():
            yield Observation("ignored_setting", target=target, setting=name, nodes=nodes)


def _narrower_method(trials: Sequence[Trial]) -> Iterator[Observation]:
    if routers := {str(t.details[ENDS_AT_ROUTER]) for t in trials if ENDS_AT_ROUTER in t.details}:
        yield Observation("nat_router", routers=routers)
    yield from seen_in("idle_baseline", [t for t in trials if t.details.get(CPU_BASELINE) == "idle"], trials)
    uncounted = [t for t in trials if t.tunnel_verified and t.evidence and t.evidence.tunnel_bytes is None]
    yield from seen_in("partial_proof.tunnel", uncounted, trials)
    if cards := {str(t.details[COUNTERS_LAG]) for t in trials if COUNTERS_LAG in t.details}:
        yield Observation("partial_proof.link", cards=cards)
    yield from seen_in("partial_proof.gateways", [t for t in trials if UNPROVEN in t.details], trials)


def _rounds(info: RunInfo) -> Iterator[Observation]:
    asked, rounds = info.precision, info.plan.rounds
    if info.resumed:
        yield Observation("resumed")
    if info.risk > ALPHA:
        yield Observation("extended", rounds=info.extended_from, confidence=1 - info.risk)
    if rounds < _FEW_ROUNDS:
        yield Observation(
            "few_rounds.one" if rounds == 1 else "few_rounds", rounds=rounds, enough=_FEW_ROUNDS
        )
    if asked and (asked.needed_rounds or 0) > rounds:
        yield Observation("imprecise", pct=100 * asked.share, needed=asked.needed_rounds, rounds=rounds)
