"""A study's statistics for programs."""

import json
from dataclasses import asdict

from vpnbench.analysis.answer import answer
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.correlation import correlations
from vpnbench.analysis.cost import costs
from vpnbench.analysis.experiments.catalog import experiments
from vpnbench.analysis.limits import explain
from vpnbench.analysis.needs import judge_needs
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.report.tables import describe, rankings


def to_json(study: Study) -> str:
    document = {
        "analyses": [_analysis(link, one) for link in study.links for one in link.comparisons],
        "links": [
            {
                "link": link.link,
                "answer": answer(study, link),
                "rankings": {
                    name: asdict(one) | {"is_firm": one.is_firm}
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
    }
    return json.dumps(document, indent=2, default=asdict, allow_nan=False) + "\n"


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
