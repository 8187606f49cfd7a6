"""A check in words: for the terminal, the page and the dashboard."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from vpnbench.analysis.trend.attendance import Attendance
from vpnbench.analysis.trend.check import Check, Finding
from vpnbench.analysis.trend.figures import Figure
from vpnbench.analysis.trend.normal import FEWEST_RUNS
from vpnbench.analysis.trend.outages import Outage
from vpnbench.model.link import UNSHAPED
from vpnbench.model.units import significant
from vpnbench.wording.names import listing, title_of
from vpnbench.wording.omissions import OMISSIONS
from vpnbench.wording.phrasebook import Phrasebook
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


def _on_link(link: str, target: str) -> str:
    return target if link == UNSHAPED else f"{target} on {link}"


def _figures(figures: Iterable[Figure]) -> str:
    named = dict.fromkeys(f"{_on_link(*one.key.subject)} ({_subject(one)})" for one in figures)
    return listing(named, _MOST_GONE, ", ")


GAPS = Phrasebook(
    {
        "gap.run": "The run of {started:when} is not judged: {cause:clause}.",
        "gap.future": "The run {run} is dated in the future ({started:when}), so it is not judged. "
        "Correct its date or the clock, or move it away.",
        "gap.figures": "The latest runs lack {figures:figures}. If that is intended, add --since {run}",
        "gap.unfinished": "The newest run is not finished, and lacks {figures:figures}. Make another run.",
        "gap.unlike": "These are worse than before their rate or parameters changed, which may be why: "
        "{figures:figures}. To accept that, add --since {run}",
        "gap.lost": "{count} pruned runs are missing from {file}, and may show what was normal. Restore that "
        "file from a copy, or start anew with --since.",
        "gap.direction": "Nothing says whether higher or lower is better in {names:some}, so a change there "
        "cannot be judged. Say so with --metric and --better, or name the other columns with --metric.",
        "gap.unread": "A result may be missing. {doubt}",
        "gap.pruned": "This selection needs more than is kept of {count} pruned runs. Select by link, "
        "target, vpn or workload, or add --since {run}",
        "gap.failed": "The last check of `watch` gave no result: {cause}",
        "aside.elsewhere": "Left out: {count} of the runs, which were made on another testbed, "
        "topology, link or pair of machines.",
        "aside.since": "Left out: {count} of the runs, by --since {since}.",
        "aside.gone": "Earlier runs measured these, and the latest did not: {figures:figures}.",
    },
    when=when,
    figures=_figures,
)


def headline(check: Check) -> str:
    if check.unreached:
        return "Alarm: the link could not be measured."
    within = check.selection and f" This covers only {check.selection}."
    if check.status == "incomplete":
        return f"The check is incomplete, so it cannot say that all is well.{within}"
    return _verdict(check) + within


def _verdict(check: Check) -> str:
    run = f"the newest run ({when(check.runs[-1].started)})" if check.runs else "the newest run"
    earlier = check.earlier_runs
    if check.outages:
        names = dict.fromkeys(one.target for one in check.outages)
        if all((one.link, one.target) in check.runs[-1].subjects for one in check.outages):
            return f"Alarm: {run} could not measure {', '.join(names)}."
        gone = dict.fromkeys(_on_link(one.link, one.target) for one in check.outages)
        return f"Alarm: there are no figures of {', '.join(gone)}, as of {run}."
    if regressions := check.regressions:
        names = dict.fromkeys(one.figure.key.target for one in regressions)
        return f"Alarm: {', '.join(names)} {'have' if len(names) > 1 else 'has'} become worse, as of {run}."
    if check.status == "alarm":
        return f"Alarm: {run} is not as it should be."
    if check.status != "ok":
        return (
            f"There is too little history to judge {run}: that takes {FEWEST_RUNS} earlier runs with the "
            f"same targets and workloads, and there {'is' if earlier == 1 else 'are'} {earlier}."
        )
    said = f"No alarm: {run} is no worse than the {earlier} before it, beyond their usual drift."
    if own := [one for one in check.watched if one.track.normal and one.key not in check.runs[-1].points]:
        oldest = check.runs[min(one.places[-1] for one in own)]
        names = dict.fromkeys(_on_link(*one.key.subject) for one in own)
        said += f" Nor are the latest runs of {listing(names, _MOST_GONE)}, from {when(oldest.started)} on."
    if short := [one for one in check.watched if not one.track.normal]:
        said += f" These have too little history, and are not judged: {_figures(short)}."
    return said


def alarms(check: Check, most: int | None = None) -> list[str]:
    if check.unreached:
        return [f"Since {when(check.unreached.since)}: {check.unreached.reason}"]
    said = [*(outage_in_words(check, one) for one in check.outages), *check.unmet]
    said += (finding_in_words(check, one) for one in check.regressions)
    return [*said[:most], f"The table shows {len(said) - most} more."] if most and said[most:] else said


def gaps(check: Check) -> list[str]:
    return [] if check.unreached else list(map(GAPS.say, check.gaps))


def advice(check: Check) -> Iterator[str]:
    starts = [*(one.since for one in check.regressions), *(o.since for o in check.outages if o.is_missing)]
    if starts and not check.unreached:
        first = check.runs[max(starts)]
        yield f"The alarm stays for as long as this lasts. To accept the change, add --since {first.run_id}"


def notes(check: Check) -> Iterator[str]:
    yield from check.remarks
    runs = [one for one in check.asides if one.code == "gap.run"]
    for one in (one for one in check.asides if one not in runs[:-_MOST_CHANGES]):
        yield (OMISSIONS if one.kind == "omitted" else GAPS).say(one)
    if runs[_MOST_CHANGES:]:
        yield f"{len(runs) - _MOST_CHANGES} more runs are not judged."
    for target, own in check.troubled:
        total = own.ok + own.failed + own.skipped
        what = f"{own.failed} of {total} trials failed" if own.failed else "every trial was skipped"
        yield f"{target}: {what} in the newest run: {own.reason.rstrip('.')}."
    if columns := {
        one.metric.name: one.metric.better for one in check.figures if one.metric.name not in METRICS
    }:
        ways = "; ".join(
            f"{name}: {f'{way} is better' if way else 'not known'}" for name, way in columns.items()
        )
        yield f"In the table's own columns ({ways}), --metric and --better set the direction."
    bare = [one for one in check.findings if one.figure.is_direct and one.figure.verdict == "worse"]
    if bare and check.status == "ok":
        subjects = "; ".join(_subject(one.figure) for one in bare)
        yield f"The link without a VPN has become worse ({subjects}), but no VPN has."


def finding_in_words(check: Check, finding: Finding) -> str:
    figure, blame = finding.figure, finding.blame
    assert figure.shift and figure.normal is not None
    verb = ("rose" if figure.now > figure.normal else "fell") + " gradually" * (figure.shift.shape == "slide")
    share = "" if figure.change is None or figure.metric.role == "loss" else f" ({figure.change:+.0%})"
    moved = f"{verb} {_span(figure, figure.normal, figure.now)}{share}"
    since = _since(check, finding.since, figure.places)
    said = f"{figure.key.target}: {name_of(check, figure)}: it {moved}, {since}."
    if blame.direct:
        return f"{said} {_CAUSES[blame.cause].format(f'went {_span(figure, *blame.direct)}')}"
    if blame.cause == "unknown":
        return f"{said} There is no figure of `direct` to tell the link from the VPN."
    return said


def outage_in_words(check: Check, outage: Outage) -> str:
    own, of = outage.outcomes, f" of {outage.workload}" if outage.workload else ""
    on = f" on {outage.link}" if check.has_links else ""
    places = Attendance(check.runs).places_of(outage.link, outage.target)
    if outage.is_missing:
        last = when(check.runs[places[-1]].started)
        return f"{outage.target}{on}: it has gone missing, and was last measured at {last}."
    what = (
        f"{own.failed} of {own.failed + own.ok} trials{of} failed"
        if own.failed
        else f"every trial{of} was skipped"
    )
    cause = _OUTAGE_CAUSES.get(outage.cause, "")
    since = _since(check, outage.since, places)
    return f"{outage.target}{on}: {what}, {since}: {own.reason.rstrip('.')}.{cause}"


def name_of(check: Check, figure: Figure) -> str:
    return _subject(figure) + (f", {figure.key.link}" if check.has_links else "")


def _subject(figure: Figure) -> str:
    return title_of(figure.metric, figure.kind, figure.key.workload)


def _span(figure: Figure, old: float, new: float) -> str:
    return f"from {significant(old)} to {significant(new)} {figure.metric.unit}".rstrip()


def _since(check: Check, place: int, places: Sequence[int]) -> str:
    count, time = sum(own >= place for own in places), when(check.runs[place].started)
    if count > 1:
        return f"since {time} ({count} runs)"
    return "in the newest run" if place == len(check.runs) - 1 else f"in its latest run ({time})"


def changes_in_a_line(check: Check) -> str:
    if check.unreached or not (check.regressions or any(not one.is_missing for one in check.outages)):
        return ""
    if not (found := check.all_coincidences):
        return "No recorded version, setting or route changed at that time."
    listed = "; ".join(f"{one.what}, from {one.old} to {one.new}" for one in found[:_MOST_CHANGES])
    return f"What else changed at that time: {listed}{'; and more' * bool(found[_MOST_CHANGES:])}."
