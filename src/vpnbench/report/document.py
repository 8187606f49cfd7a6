"""A study as a sequence of sentences and sheets, which the terminal, Markdown and LaTeX all print."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from vpnbench.analysis.answer import answer
from vpnbench.analysis.experiments.catalog import experiments
from vpnbench.analysis.reasons import qualifications, sentences
from vpnbench.analysis.study import Study
from vpnbench.report.page_one import TITLE, PageOne, page_one
from vpnbench.report.sheets import statistics as tables
from vpnbench.report.sheets.asked import decisions
from vpnbench.report.sheets.limits import limits, limits_in_a_line
from vpnbench.report.sheets.overview import details, overview, wants_details
from vpnbench.report.sheets.sheet import Sheet


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["title", "alarm", "answer", "plain", "warning"] = "plain"


Block = Line | Sheet


def compose(study: Study, has_title: bool = False) -> Iterator[Block]:
    """Page one, and then all the rest."""
    yield from opening(study, has_title)
    yield from particulars(study)


def opening(study: Study, has_title: bool) -> Iterator[Block]:
    page = page_one(study)
    if has_title:
        yield from (Line(TITLE, "title"), Line(page.dateline))
    yield from _decision(page)
    yield from _grounds(page)


def particulars(study: Study) -> Iterator[Block]:
    for link in study.shown_links:
        yield from decisions(study, link)
    yield from _experiments(study)
    for link in study.shown_links:
        yield overview(study, link)
        if wants_details(study):
            yield details(link)
        yield from (Line(sentence) for sentence in answer(study, link))
        if (explained := limits(study, link)).rows:
            yield explained
        yield from tables.statistics(link, tables.rankings(study, link), study.questions)


def last_screen(study: Study) -> Iterator[Block]:
    """Page one goes last, where it stays in sight. Before it comes only what it has no room for."""
    page, links = page_one(study), study.shown_links
    for link in links:
        if len(links) > 1 or experiments(study):
            yield overview(study, link)
        if wants_details(study):
            yield details(link)
        yield from decisions(study, link)
    yield from _experiments(study)
    yield from _decision(page)
    yield from (
        Line(causes) for link in links[:1] if len(links) == 1 and (causes := limits_in_a_line(study, link))
    )
    yield from _grounds(page)


def _decision(page: PageOne) -> Iterator[Block]:
    yield from (Line(str(caveat), "alarm") for caveat in page.alarms)
    for found in page.recommendations:
        on = f"Link {found.link.link}. " if len(page.recommendations) > 1 else ""
        yield Line(on + " ".join(sentences(found)), "answer")
        yield from (Line(note, "warning") for note in qualifications(found))
    yield page.table


def _grounds(page: PageOne) -> Iterator[Block]:
    yield from map(Line, page.rests_on)
    yield from (Line(f"Warning: {caveat}", "warning") for caveat in page.warnings)


def _experiments(study: Study) -> Iterator[Block]:
    for experiment in experiments(study):
        if experiment.findings:
            yield Line(f"{experiment.name}:", "answer")
            yield from map(Line, experiment.findings)
