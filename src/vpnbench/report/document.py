"""A study as a sequence of sentences and sheets, which the terminal, Markdown and LaTeX all print."""

from collections.abc import Iterator

from vpnbench.analysis.conclusions import Conclusions
from vpnbench.analysis.study import Study
from vpnbench.report.page_one import TITLE, PageOne, page_one
from vpnbench.report.sheets.asked import decisions
from vpnbench.report.sheets.limits import limits
from vpnbench.report.sheets.overview import details, overview
from vpnbench.report.sheets.sheet import Block, Line
from vpnbench.report.sheets.statistics import statistics
from vpnbench.wording.experiments.catalog import experiments
from vpnbench.wording.findings import limits_in_a_line
from vpnbench.wording.recommendation import qualifications, sentences
from vpnbench.wording.verdicts import answer


def compose(conclusions: Conclusions, has_title: bool = False) -> Iterator[Block]:
    """Page one, and then all the rest."""
    yield from opening(conclusions, has_title)
    yield from particulars(conclusions)


def opening(conclusions: Conclusions, has_title: bool) -> Iterator[Block]:
    page = page_one(conclusions)
    if has_title:
        yield from (Line(TITLE, "title"), Line(page.dateline))
    yield from _decision(page)
    yield from _grounds(page)


def particulars(conclusions: Conclusions) -> Iterator[Block]:
    study = conclusions.study
    for concluded in conclusions.shown_links:
        yield from decisions(conclusions, concluded)
    yield from _experiments(study)
    for concluded in conclusions.shown_links:
        yield overview(study, concluded.link)
        yield from details(study, concluded.link)
        yield from map(Line, answer(concluded))
        if (explained := limits(concluded)).rows:
            yield explained
        yield from statistics(concluded)


def last_screen(conclusions: Conclusions) -> Iterator[Block]:
    """Page one goes last, where it stays in sight. Before it comes only what it has no room for."""
    page, study = page_one(conclusions), conclusions.study
    for concluded in page.links:
        if page.links[1:] or experiments(study):
            yield overview(study, concluded.link)
        yield from details(study, concluded.link)
        yield from decisions(conclusions, concluded)
    yield from _experiments(study)
    yield from _decision(page)
    if len(page.links) == 1 and (causes := limits_in_a_line(page.links[0])):
        yield Line(causes)
    yield from _grounds(page)


def _decision(page: PageOne) -> Iterator[Block]:
    yield from (Line(str(caveat), "alarm") for caveat in page.alarms)
    for concluded in page.links:
        on = f"Link {concluded.link.link}. " if page.links[1:] else ""
        yield Line(on + " ".join(sentences(concluded)), "answer")
        yield from (Line(note, "warning") for note in qualifications(concluded))
    yield page.table


def _grounds(page: PageOne) -> Iterator[Block]:
    yield from map(Line, page.rests_on)
    yield from (Line(f"Warning: {caveat}", "warning") for caveat in page.warnings)


def _experiments(study: Study) -> Iterator[Block]:
    for experiment in experiments(study):
        if experiment.findings:
            yield Line(f"{experiment.name}:", "answer")
            yield from map(Line, experiment.findings)
