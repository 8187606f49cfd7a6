"""A study as a sequence of sentences and sheets, which the terminal, Markdown and LaTeX all print."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from vpnbench.analysis.answer import answer
from vpnbench.analysis.experiments.catalog import experiments
from vpnbench.analysis.study import Study
from vpnbench.report import tables
from vpnbench.report.limits import limits, limits_in_a_line
from vpnbench.report.overview import details, overview, wants_details
from vpnbench.report.sheet import Sheet


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["alarm", "answer", "plain", "warning"] = "plain"


Block = Line | Sheet


def compose(study: Study, with_statistics: bool) -> Iterator[Block]:
    yield from (Line(str(caveat), "alarm") for caveat in study.caveats if caveat.goes_first)
    for link in study.shown_links:
        yield overview(study, link)
        if wants_details(study):
            yield details(link)
        yield from (Line(sentence, "answer") for sentence in answer(study, link))
        if proven := sorted({trial.target for trial in link.trials if trial.tunnel_verified}):
            yield Line(f"Proven by counters and a capture of the link: {', '.join(proven)}.")
        if with_statistics and (explained := limits(study, link)).rows:
            yield explained
        elif causes := limits_in_a_line(study, link):
            yield Line(causes)
        yield from tables.decisions(study, link)
        if with_statistics:
            yield from tables.statistics(link, tables.rankings(study, link))
    for experiment in experiments(study):
        yield Line(f"{experiment.name}:", "answer")
        yield from (Line(finding) for finding in experiment.findings)
    yield from (Line(f"Warning: {caveat}", "warning") for caveat in study.caveats if not caveat.goes_first)
