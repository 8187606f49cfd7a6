"""A study's statistics for programs."""

import json
from dataclasses import asdict

from vpnbench.analysis.answer import answer
from vpnbench.analysis.choice.cost import costs
from vpnbench.analysis.choice.needs import judge_needs
from vpnbench.analysis.choice.recommendation import recommend
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.experiments.catalog import experiments
from vpnbench.analysis.findings.limits import explain
from vpnbench.analysis.findings.line import DIRECTIONS
from vpnbench.analysis.reasons import because, holds_for
from vpnbench.analysis.statistics.correlation import correlations
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.report.sheets.statistics import describe, rankings


def to_json(study: Study) -> str:
    document = {
        "analyses": [_analysis(link, one) for link in study.links for one in link.comparisons],
        "links": [
            {
                "link": link.link,
                "recommendation": _recommendation(study, link),
                **_line(link),
                "answer": answer(study, link),
                "rankings": {
                    name: {"weights": one.weights, "standings": one.standings, "is_firm": one.is_firm}
                    for name, one in rankings(study, link).items()
                },
                "correlations": correlations(link),
                "limits": explain(study, link),
                "needs": judge_needs(link, study.questions.needs),
                "costs": costs(link, study.questions.prices),
            }
            for link in study.links
        ],
        "experiments": [
            {"name": one.name, "findings": one.findings, "figures": one.figures} for one in experiments(study)
        ],
        "warnings": study.caveats,
        "question": study.questions.asked,
    }
    return json.dumps(document, indent=2, default=asdict, allow_nan=False) + "\n"


def _line(link: LinkStudy) -> dict[str, object]:
    rates = {f"{way}_mbps": link.line.mbps(way) for way in DIRECTIONS}
    through = {"through": link.line.through} if link.line.through else {}
    return {"line": rates | through} if link.line.transfers else {}


def _recommendation(study: Study, link: LinkStudy) -> dict[str, object]:
    found = recommend(link, study.questions)
    return {
        "choose": found.choose,
        "contenders": found.contenders,
        "ruled_out": found.ruled_out,
        "because": because(found),
        "gives_up": {metric: shortfall.share for metric, shortfall in found.gives_up.items()},
        "weights": found.ranking.weights if found.ranking else {},
        "holds_for": holds_for(study, [link]),
    }


def _analysis(link: LinkStudy, comparison: Comparison) -> dict[str, object]:
    scope, tests, (method, found) = comparison.scope, comparison.tests, comparison.post_hoc
    return {
        "metric": comparison.metric.name,
        "unit": comparison.metric.unit,
        "better": comparison.metric.better,
        "where": {"workload": scope.workload, "link": scope.link, **scope.variant},
        "link_limited": link.is_link_limited(comparison),
        "groups": [describe(group) for group in comparison.groups],
        "anova": tests.anova,
        "welch": tests.welch,
        "kruskal": tests.kruskal,
        "levene": tests.levene,
        "pairs": [
            asdict(pair) | {"post_hoc": method, "post_hoc_p": found.get((pair.a, pair.b))}
            for pair in comparison.pairs
        ],
        "against_direct": comparison.overheads,
        "notes": [*tests.notes, *comparison.notes],
    }
