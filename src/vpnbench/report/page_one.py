"""What the person who decides needs: the recommendation, one small table, and what it rests on."""

from dataclasses import dataclass

from vpnbench.analysis.conclusions import Conclusions, LinkConclusions
from vpnbench.report.sheets.overview import figures_of, heading_of
from vpnbench.report.sheets.sheet import Sheet
from vpnbench.wording.basis import dateline, rests_on
from vpnbench.wording.caveats import Caveat, caveats

TITLE = "Which VPN?"
_MOST_COLUMNS = 6


@dataclass(frozen=True)
class PageOne:
    dateline: str
    alarms: list[Caveat]
    links: list[LinkConclusions]
    table: Sheet
    rests_on: list[str]
    warnings: list[Caveat]


def page_one(conclusions: Conclusions) -> PageOne:
    links, said = conclusions.shown_links, caveats(conclusions)
    # What the result holds for has said that already.
    is_said = conclusions.study.has_only_runs and any(one.recommendation.choose for one in links)
    return PageOne(
        dateline=dateline(conclusions.study),
        alarms=[one for one in said if one.goes_first],
        links=links,
        table=_table(links[0]) if len(links) == 1 else _by_link(links),
        rests_on=list(dict.fromkeys(rests_on(conclusions))),
        warnings=[one for one in said if not one.goes_first and not (is_said and one.kind == "shared_host")],
    )


def _table(concluded: LinkConclusions) -> Sheet:
    link, found, shown = concluded.link, concluded.recommendation, concluded.link.deciding
    shown = shown or ([] if link.only_sent else link.main)
    if shown[_MOST_COLUMNS:]:
        kinds = {(one.metric.name, one in link.headline): one for one in reversed(shown)}
        shown = list(kinds.values())[::-1][:_MOST_COLUMNS]
    columns = [
        (heading_of(one.scope, one.metric.name), one.scope, one.metric.name)
        for one in dict.fromkeys([*link.only_sent, *shown, *link.losses[:1]])
    ]
    order = [*filter(found.verdict_on, found.order), *link.targets]
    return figures_of(concluded.study, link, columns, {target: found.verdict_on(target) for target in order})


def _by_link(links: list[LinkConclusions]) -> Sheet:
    found = (one.recommendation for one in links)
    verdicts = {"choose": "choose", "tied": "tied with", "contender": "contenders", "ruled out": "ruled out"}
    rows = [
        [one.link.link, *(", ".join(n for n in one.order if one.verdict_on(n) == own) for own in verdicts)]
        for one in found
    ]
    return Sheet("The choice on each link", ("link", *verdicts.values()), rows, text_columns=5)
