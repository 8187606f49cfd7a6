"""The report: one page that holds everything."""

from dataclasses import dataclass

from vpnbench.analysis.conclusions import Conclusions, LinkConclusions
from vpnbench.report.charts.choice import choice_chart
from vpnbench.report.charts.colours import colours
from vpnbench.report.charts.experiments import draw
from vpnbench.report.charts.trials import Charts
from vpnbench.report.page_one import TITLE, page_one
from vpnbench.report.sheets import provenance, statistics
from vpnbench.report.sheets.asked import decisions
from vpnbench.report.sheets.limits import limits
from vpnbench.report.sheets.overview import details, overview
from vpnbench.report.writers.page import Picture, fill, render
from vpnbench.wording.basis import not_measured
from vpnbench.wording.experiments.catalog import experiments
from vpnbench.wording.recommendation import qualifications, sentences
from vpnbench.wording.verdicts import answer

_MOST_CHARTED_SCOPES = 6


@dataclass(frozen=True)
class Report:
    html: str
    figures: list[Picture]


def build_report(conclusions: Conclusions) -> Report:
    figures: list[Picture] = []
    page, study = page_one(conclusions), conclusions.study
    shown = [
        {
            "name": one.name,
            "findings": one.findings,
            "figures": [render(draw(c, colours(study))) for c in one.curves],
        }
        for one in experiments(study)
    ]
    figures += (figure for one in shown for figure in one["figures"] if isinstance(figure, Picture))
    links = [_link_section(conclusions, one, figures) for one in page.links]
    chart = choice_chart(page.links, colours(study))
    choice = render(chart) if chart else None
    html = fill(
        "report.html.j2",
        sentences=sentences,
        qualifications=qualifications,
        study=study,
        title=TITLE,
        page=page,
        choice=choice,
        links=links,
        experiments=shown,
        colours=colours(study),
        evidence=provenance.evidence(study),
        failures=provenance.failures(study),
        setup=[sheet for sheet in (provenance.implementations(study), provenance.hosts(study)) if sheet.rows],
        not_measured=list(not_measured(study)),
        repeats=list(provenance.repeat_commands(study)),
    )
    return Report(html, [*figures, *filter(None, [choice])])


def _link_section(
    conclusions: Conclusions, concluded: LinkConclusions, figures: list[Picture]
) -> dict[str, object]:
    study, link = concluded.study, concluded.link
    charts = Charts(study, link)
    drawn = {
        "dots": charts.dots(),
        "over_time": charts.over_time(),
        "latency": charts.latency(),
        "trade_offs": (*charts.efficiency(), *charts.radar(concluded)),
    }
    # A matrix has its experiment's own charts, and would bury them under these.
    is_matrix = experiments(study) and sum(len(one.scopes) for one in study.links) > _MOST_CHARTED_SCOPES
    rendered = {name: [] if is_matrix else [render(chart) for chart in some] for name, some in drawn.items()}
    figures += (figure for some in rendered.values() for figure in some)
    return {
        "name": link.link,
        "answer": answer(concluded),
        "overview": [overview(study, link), *details(study, link)],
        "limits": limits(concluded),
        "decisions": list(decisions(conclusions, concluded)),
        "ranking": statistics.ranking(concluded),
        "statistics": statistics.statistics(concluded, has_ranking=False),
        "summary": statistics.summary(link.main),
        **rendered,
    }
