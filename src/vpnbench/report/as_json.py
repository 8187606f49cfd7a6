"""A study's statistics for programs."""

import json
from dataclasses import asdict

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.conclusions import Conclusions, LinkConclusions
from vpnbench.analysis.statistics.verdict import Pair
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.line import DIRECTIONS
from vpnbench.report.sheets.statistics import describe
from vpnbench.wording.asked import DOUBTS
from vpnbench.wording.basis import holds_for
from vpnbench.wording.caveats import caveats
from vpnbench.wording.experiments.catalog import experiments
from vpnbench.wording.findings import finding
from vpnbench.wording.names import subject
from vpnbench.wording.recommendation import because
from vpnbench.wording.verdicts import answer, note, note_on


def to_json(conclusions: Conclusions) -> str:
    study = conclusions.study
    document = {
        "analyses": [_analysis(link, one) for link in study.links for one in link.comparisons],
        "links": list(map(_link, conclusions.links)),
        "experiments": [
            {"name": one.name, "findings": one.findings, "figures": one.figures} for one in experiments(study)
        ],
        "warnings": caveats(conclusions),
        "question": study.questions.asked,
    }
    return json.dumps(document, indent=2, default=asdict, allow_nan=False) + "\n"


def _link(concluded: LinkConclusions) -> dict[str, object]:
    link, found = concluded.link, concluded.recommendation
    rates = {f"{way}_mbps": link.line.mbps(way) for way in DIRECTIONS}
    through = {"through": link.line.through} if link.line.through else {}
    return {
        "link": link.link,
        "recommendation": {
            "choose": found.choose,
            "tie": found.is_tie,
            "tied": found.best[1:],
            "settled": found.is_settled,
            "contenders": found.contenders,
            "ruled_out": found.ruled_out,
            "because": because(concluded),
            "gives_up": {metric: shortfall.share for metric, shortfall in found.gives_up.items()},
            "weights": found.ranking.weights if found.ranking else {},
            "holds_for": holds_for(concluded.study, [link]),
        },
        **({"line": rates | through} if link.line.transfers else {}),
        "answer": answer(concluded),
        "rankings": {
            name: {"weights": one.weights, "standings": one.standings, "is_firm": one.is_firm}
            for name, one in concluded.rankings.items()
        },
        "correlations": [
            vars(one) | {"a": subject(one.a), "b": subject(one.b)} for one in concluded.correlations
        ],
        "limits": [vars(one) | {"findings": [*map(finding, one.findings)]} for one in concluded.explanations],
        "needs": [vars(one) | {"reasons": [*map(DOUBTS.say, one.reasons)]} for one in concluded.needs],
        "costs": concluded.costs,
    }


def _pair(pair: Pair) -> dict[str, object]:
    return asdict(pair) | {"note": note_on(pair)}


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
            _pair(pair) | {"post_hoc": method, "post_hoc_p": found.get((pair.a, pair.b))}
            for pair in comparison.pairs
        ],
        "against_direct": list(map(_pair, comparison.overheads)),
        "notes": list(map(note, (*tests.notes, *comparison.notes))),
    }
