"""What the person who decides needs: the recommendation, one small table, and what it rests on."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from vpnbench.analysis.choice.recommendation import Recommendation, recommend
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.findings.caveats import Caveat, Kind
from vpnbench.analysis.reasons import holds_for
from vpnbench.analysis.study import Study
from vpnbench.model.topology import SITE_TO_SITE
from vpnbench.report.sheets.asked import needs_in_words, weights_in_words
from vpnbench.report.sheets.overview import figures_of, heading_of
from vpnbench.report.sheets.sheet import Sheet

TITLE = "Which VPN?"
_MOST_COLUMNS, _MOST_SOURCES = 6, 4


@dataclass(frozen=True)
class PageOne:
    dateline: str
    alarms: list[Caveat]
    recommendations: list[Recommendation]
    table: Sheet
    rests_on: list[str]
    warnings: list[Caveat]


def page_one(study: Study) -> PageOne:
    found = [recommend(link, study.questions) for link in study.shown_links]
    # `holds_for` has said that already.
    is_said = any(one.choose for one in found) and all(source.info for source in study.sources)
    warnings = [c for c in study.caveats if not c.goes_first and not (is_said and c.kind == Kind.SHARED_HOST)]
    return PageOne(
        dateline=_dateline(study),
        alarms=[caveat for caveat in study.caveats if caveat.goes_first],
        recommendations=found,
        table=_table(study, found[0]) if len(found) == 1 else _by_link(found),
        rests_on=list(dict.fromkeys(_rests_on(study, found))),
        warnings=warnings,
    )


def _dateline(study: Study) -> str:
    named = [
        f"{info.started:%Y-%m-%d %H:%M} UTC, run {info.run_id}, plan {info.plan.name}, {info.testbed}."
        if (info := source.info)
        else f"{source.name}."
        for source in study.sources[:_MOST_SOURCES]
    ]
    if (rest := len(study.sources) - len(named)) > 0:
        named.append(f"{rest} more sources.")
    if not all(source.info for source in study.sources):
        named.append(f"Read on {datetime.now(UTC):%Y-%m-%d}.")
    return " ".join([*named, f"{len(study.trials)} trials."])


def _table(study: Study, found: Recommendation) -> Sheet:
    link = found.link
    order = [*filter(None, [found.choose]), *found.contenders, *found.ruled_out, *link.targets]
    shown = link.headline if len(link.headline) <= _MOST_COLUMNS else _one_for_each_metric(found)
    columns = [
        (one.scope, one.metric.name) for one in dict.fromkeys([*link.only_sent, *shown, *link.losses[:1]])
    ]
    verdicts = {target: found.verdict_on(target) for target in dict.fromkeys(order)}
    return figures_of(study, link, [(heading_of(*column), *column) for column in columns], verdicts)


def _one_for_each_metric(found: Recommendation) -> list[Comparison]:
    return list({one.metric.name: one for one in reversed(found.link.headline)}.values())[::-1][
        :_MOST_COLUMNS
    ]


def _by_link(found: list[Recommendation]) -> Sheet:
    rows = [[one.link.link, one.choose, ", ".join(one.contenders), ", ".join(one.ruled_out)] for one in found]
    return Sheet(
        "The choice on each link", ("link", "choose", "contenders", "ruled out"), rows, text_columns=4
    )


def _rests_on(study: Study, found: list[Recommendation]) -> Iterator[str]:
    if chosen := [one for one in found if one.choose]:
        yield holds_for(study, [one.link for one in found])
    for one in (one.link for one in found):
        if (rates := one.line.in_words()) and not any(map(one.line.outrun_by, one.of_role("throughput"))):
            where = f" on {one.link}" * bool(found[1:])
            how = f"Through {one.line.through}" if one.line.through else "With no VPN"
            yield f"{how}, the line{where} sustained {rates} for {one.line.lasted_s:.0f} s."
    weights = {
        one.link.link: weights_in_words(one.ranking.weights)
        for one in found
        if one.ranking and len(one.ranking.standings) > 1
    }
    for link, words in weights.items():
        where = f" on {link}" * (len(set(weights.values())) > 1)
        yield f"The ranking{where} uses the weights {words}" + (
            ". Change them with --weights." if found[0].ranker.has_roles else "."
        )
    if needs := study.questions.needs:
        yield f"The needs are {needs_in_words(needs)}. A VPN must meet them in every workload."
    if proven := sorted({trial.target for trial in study.trials if trial.tunnel_verified}):
        is_forwarded = all(trial.topology == SITE_TO_SITE for trial in study.trials if trial.tunnel_verified)
        how = (
            "counters, a packet capture and the gateways' forwarding"
            if is_forwarded
            else "counters and a packet capture"
        )
        yield f"Tunnel use was proven by {how}: {', '.join(proven)}."
    runs = [source for source in study.sources if source.info]
    if len(runs) == len(study.sources) == 1 and runs[0].info and any(one.contenders for one in chosen):
        more = ("run", "--resume", runs[0].name, "--rounds", str(2 * runs[0].info.plan.rounds))
        if not (runs[0].published or any(caveat.kind == Kind.FEW_ROUNDS for caveat in study.caveats)):
            yield f"For a more certain result, add rounds: vpnbench {shlex.join(more)}"
