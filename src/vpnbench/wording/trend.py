"""A check in words: for the terminal, the page and the dashboard."""

from collections.abc import Iterator
from datetime import datetime

from vpnbench.analysis.trend.check import Check, Finding
from vpnbench.analysis.trend.figures import Figure
from vpnbench.analysis.trend.normal import FEWEST_RUNS
from vpnbench.analysis.trend.outages import Outage
from vpnbench.model.units import significant
from vpnbench.wording.names import listing, title_of
from vpnbench.workloads.catalog import METRICS

_MOST_CHANGES, _MOST_GONE = 4, 6
_CAUSES = {
    "link": "The link is the likely cause: without a VPN, it {}.",
    "vpn": "The VPN is the likely cause, because the link did not follow: without a VPN, it {}.",
    "both": "The link and the VPN both play a part: without a VPN, it {}.",
    "unknown": "It is not clear whether the link or the VPN is the cause: without a VPN, it {}.",
}
_OUTAGE_CAUSES = {
    "link": " The link fails without a VPN too.",
    "vpn": " The link works without a VPN, so look at the VPN.",
}


def when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def headline(check: Check) -> str:
    if check.unreached:
        return "Alarm: the link could not be measured."
    newest, earlier = check.runs[-1], check.earlier_runs
    run = f"the newest run ({when(newest.started)})"
    if check.outages:
        names = dict.fromkeys(one.target for one in check.outages)
        return f"Alarm: {run} could not measure {', '.join(names)}."
    if regressions := check.regressions:
        names = dict.fromkeys(one.figure.key.target for one in regressions)
        return f"Alarm: {', '.join(names)} {'have' if len(names) > 1 else 'has'} become worse, as of {run}."
    if check.status == "alarm":
        return f"Alarm: {run} is not as it should be."
    if check.status == "ok":
        return f"No alarm: {run} is no worse than the {earlier} before it, beyond their usual drift."
    return (
        f"There is too little history to judge {run}: that takes {FEWEST_RUNS} earlier runs with the same "
        f"targets and workloads, and there {'is' if earlier == 1 else 'are'} {earlier}."
    )


def alarms(check: Check, most: int | None = None) -> list[str]:
    if check.unreached:
        return [f"Since {when(check.unreached.since)}: {check.unreached.reason}"]
    said = [*(outage_in_words(check, one) for one in check.outages), *check.unmet]
    said += (finding_in_words(check, one) for one in check.regressions)
    return [*said[:most], f"The table shows {len(said) - most} more."] if most and said[most:] else said


def advice(check: Check) -> Iterator[str]:
    if check.regressions and not check.unreached:
        first = check.runs[max(one.since for one in check.regressions)]
        yield f"The alarm stays for as long as this lasts. To accept the change, add --since {first.run_id}"


def notes(check: Check) -> Iterator[str]:
    yield from check.remarks
    if check.left_out:
        yield (
            f"Left out: {check.left_out} of the runs, because they were made on another testbed, topology, "
            "link or pair of machines than the newest one."
        )
    for target, own in check.troubled:
        total = own.ok + own.failed + own.skipped
        what = f"{own.failed} of {total} trials failed" if own.failed else "every trial was skipped"
        yield f"{target}: {what} in the newest run: {own.reason.rstrip('.')}."
    if gone := dict.fromkeys(
        key.target
        + f" ({title_of(point.metric, point.kind, key.workload)})" * (key.target in check.runs[-1].vpns)
        for key, point in check.gone.items()
    ):
        yield f"The run before measured these, and the newest did not: {listing(gone, _MOST_GONE, ', ')}."
    if columns := {
        one.metric.name: one.metric.better for one in check.figures if one.metric.name not in METRICS
    }:
        ways = "; ".join(f"{name}: {better} is better" for name, better in columns.items())
        yield f"In the table's own columns ({ways}), --metric and --better set the direction."
    if check.status == "ok":
        if bare := [one for one in check.findings if one.figure.is_direct and one.figure.verdict == "worse"]:
            subjects = "; ".join(_subject(one.figure) for one in bare)
            yield f"The link without a VPN has become worse ({subjects}), but no VPN has."
        if short := [one for one in check.figures if one.may_alarm and not one.track.normal]:
            yield f"{len(short)} of the figures have under {FEWEST_RUNS} earlier runs, and are not judged."


def finding_in_words(check: Check, finding: Finding) -> str:
    figure, blame = finding.figure, finding.blame
    assert figure.shift and figure.normal is not None
    verb = ("rose" if figure.now > figure.normal else "fell") + " gradually" * (figure.shift.shape == "slide")
    share = "" if figure.change is None or figure.metric.role == "loss" else f" ({figure.change:+.0%})"
    moved = f"{verb} {_span(figure, figure.normal, figure.now)}{share}"
    said = f"{figure.key.target}: {name_of(check, figure)}: it {moved}, {_since(check, finding.since)}."
    if blame.direct:
        return f"{said} {_CAUSES[blame.cause].format(f'went {_span(figure, *blame.direct)}')}"
    if blame.cause == "unknown":
        return f"{said} There is no figure of `direct` to tell the link from the VPN."
    return said


def outage_in_words(check: Check, outage: Outage) -> str:
    own, of = outage.outcomes, f" of {outage.workload}" if outage.workload else ""
    on = f" on {outage.link}" if check.runs[-1].links[1:] else ""
    what = (
        f"{own.failed} of {own.failed + own.ok} trials{of} failed"
        if own.failed
        else f"every trial{of} was skipped"
    )
    cause = _OUTAGE_CAUSES.get(outage.cause, "")
    return f"{outage.target}{on}: {what}, {_since(check, outage.since)}: {own.reason.rstrip('.')}.{cause}"


def name_of(check: Check, figure: Figure) -> str:
    return _subject(figure) + (f", {figure.key.link}" if check.runs[-1].links[1:] else "")


def _subject(figure: Figure) -> str:
    return title_of(figure.metric, figure.kind, figure.key.workload)


def _span(figure: Figure, old: float, new: float) -> str:
    return f"from {significant(old)} to {significant(new)} {figure.metric.unit}".rstrip()


def _since(check: Check, place: int) -> str:
    count = len(check.runs) - place
    return "in the newest run" if count == 1 else f"since {when(check.runs[place].started)} ({count} runs)"


def changes_in_a_line(check: Check) -> str:
    if check.unreached or not (check.regressions or check.outages):
        return ""
    if not (found := check.all_coincidences):
        return "No recorded version, setting or route changed at that time."
    listed = "; ".join(f"{one.what}, from {one.old} to {one.new}" for one in found[:_MOST_CHANGES])
    return f"What else changed at that time: {listed}{'; and more' * bool(found[_MOST_CHANGES:])}."
