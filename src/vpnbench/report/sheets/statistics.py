"""A study's statistics as sheets."""

from collections.abc import Iterable

import numpy as np

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.conclusions import LinkConclusions
from vpnbench.analysis.groups import Group
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.statistics.classical import Test, shapiro
from vpnbench.analysis.statistics.verdict import Pair
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.units import significant
from vpnbench.report.sheets.sheet import Figures, Sheet
from vpnbench.wording.asked import weights_in_words
from vpnbench.wording.names import subject, topic
from vpnbench.wording.verdicts import note, verdict_on

_PERCENTILES = (5, 25, 75, 95, 99)


def describe(group: Group) -> dict[str, object]:
    mean, values, normality = group.mean, group.values, shapiro(group.values)
    return {
        "name": group.name,
        "n": mean.n,
        "mean": mean.value,
        "sd": float(np.std(values - values[0], ddof=1)) if mean.n > 1 else None,
        "ci95": mean.interval,
        "median": float(np.median(values)),
        "min": float(values.min()),
        **dict(
            zip((f"p{p}" for p in _PERCENTILES), np.percentile(values, _PERCENTILES).tolist(), strict=True)
        ),
        "max": float(values.max()),
        "shapiro_w": normality and normality.statistic,
        "shapiro_p": normality and normality.p,
    }


def summary(comparisons: Iterable[Comparison]) -> Sheet:
    """A row for each metric of each target."""
    figures = ("n", "mean", "sd", "ci95_low", "ci95_high", "median", "min", *(f"p{p}" for p in _PERCENTILES))
    figures += ("max", "shapiro_p")
    rows = []
    for one in comparisons:
        for group in one.groups:
            facts = describe(group)
            if ends := group.mean.interval:
                facts["ci95_low"], facts["ci95_high"] = ends
            names = [one.scope.link, one.scope.label, one.metric.name, one.metric.unit, group.name]
            rows.append([*names, *map(facts.get, figures)])
    return Sheet("Summary", ("link", "workload", "metric", "unit", "target", *figures), rows, text_columns=5)


def p_value(p: float | None) -> str:
    return "-" if p is None else Figures("<0.0001" if p < 1e-4 else f"{p:.4f}", p)


def anova(comparisons: Iterable[Comparison]) -> Sheet:
    rows: list[list[object]] = []
    reasons: dict[str, tuple[Observation, list[str]]] = {}
    for one in comparisons:
        if table := one.tests.anova:
            effect = [table.f, p_value(table.p), table.eta_squared, table.omega_squared]
            rows.append(
                [subject(one), "between", table.ss_between, table.df_between, table.ms_between, *effect]
            )
            rows.append(["", "within", table.ss_within, table.df_within, table.ms_within, "", "", "", ""])
        for seen in (*one.tests.notes, *one.notes):
            reasons.setdefault(note(seen), (seen, []))[1].append(topic(one))
    notes = [note(seen, about) for seen, about in reasons.values()]
    columns = ("metric", "source", "SS", "df", "MS", "F", "p", "eta sq.", "omega sq.")
    return Sheet("One-way ANOVA, without direct", columns, rows, " ".join(notes), 2)


def other_tests(comparisons: Iterable[Comparison]) -> Sheet:
    def cells(test: Test | None) -> list[object]:
        return [test and test.statistic, p_value(test.p if test else None)]

    rows = []
    for one in (one for one in comparisons if one.tests.anova):
        normality = [test.p for group in one.rivals if (test := shapiro(group.values))]
        tests = one.tests
        checks = [cells(tests.levene)[1], p_value(min(normality, default=None))]
        rows.append([subject(one), *cells(tests.welch), *cells(tests.kruskal), *checks])
    columns = ("metric", "Welch F", "Welch p", "Kruskal H", "Kruskal p", "Levene p", "least Shapiro p")
    return Sheet("Other tests", columns, rows)


def effect(pair: Pair) -> str:
    def form(value: float) -> str:
        return (
            f"x{significant(value, 4)}"
            if pair.scale == "ratio"
            else f"{'+' * (value > 0)}{significant(value)}"
        )

    ends = f" ({form(pair.interval[0])} to {form(pair.interval[1])})" if pair.interval else ""
    low, high = pair.interval or (None, None)
    return Figures(form(pair.estimate) + ends, pair.estimate, {"low": low, "high": high, "scale": pair.scale})


def verdicts(comparisons: Iterable[Comparison]) -> Sheet:
    rows = []
    for one in comparisons:
        method, found = one.post_hoc
        for pair in one.pairs:
            p = found.get((pair.a, pair.b))
            beside = "-" if p is None else Figures(f"{p_value(p)} {method}", p, {"method": method})
            rows.append(
                [
                    subject(one),
                    pair.a,
                    pair.b,
                    verdict_on(pair),
                    effect(pair),
                    p_value(pair.p_adjusted),
                    beside,
                ]
            )
    columns = ("metric", "a", "b", "verdict", "a against b (interval)", "Bonferroni p", "post hoc p")
    remark = (
        "Each verdict is about one metric, and is corrected for the number of pairs compared. "
        "The recommendation combines the metrics and only asks which VPNs are worse than the best, "
        "so it can be settled in fewer rounds."
    )
    return Sheet("Verdicts", columns, rows, remark, 4)


def overheads(link: LinkStudy) -> Sheet:
    rows = [[subject(one), pair.a, effect(pair)] for one in link.main for pair in one.overheads]
    return Sheet("Overhead", ("metric", "target", "against direct (interval)"), rows, text_columns=2)


def ranking(concluded: LinkConclusions) -> Sheet:
    rows: list[list[object]] = []
    for name, one in concluded.rankings.items():
        level = one.level_with_best(one.order)
        for place, standing in enumerate(one.standings):
            names = ["", ""] if place else [name, weights_in_words(one.weights)]
            if standing.target in level:
                status = "tied" if level[1:] else "leads"
            else:
                status = "surely behind" if one.is_beaten(standing.target, one.order) else "may lead"
            rows.append([*names, standing.target, status, standing.index])
    remark = (
        "The index is a weighted product of each figure's ratio to that of the leader, which so has 1. "
        "The weights in use are listed first."
    )
    if concluded.study.questions.needs or concluded.link.failures:
        remark += " The index ignores failures and needs, but the recommendation checks them first."
    columns = ("use", "weights", "target", "by the index", "index")
    return Sheet("Efficiency index", columns, rows, remark if rows else "", 4)


def correlation(concluded: LinkConclusions) -> Sheet:
    rows = [
        [subject(one.a), subject(one.b), one.n, one.pearson, one.spearman, p_value(one.p)]
        for one in concluded.correlations
    ]
    remark = "These pool the trials of all VPNs, so differences between VPNs affect them too." if rows else ""
    return Sheet("Correlations", ("a", "b", "n", "Pearson", "Spearman", "Spearman p"), rows, remark, 2)


def statistics(concluded: LinkConclusions, has_ranking: bool = True) -> list[Sheet]:
    link = concluded.link
    first, ranked = anova(link.main), [ranking(concluded)] if has_ranking else []
    rest = (other_tests(link.main), verdicts(link.main), overheads(link), *ranked, correlation(concluded))
    return [*[first] * bool(first.rows or first.note), *(sheet for sheet in rest if sheet.rows)]
