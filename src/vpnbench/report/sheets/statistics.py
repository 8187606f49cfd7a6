"""A study's statistics as sheets."""

from collections.abc import Iterable

import numpy as np

from vpnbench.analysis.answer import subject, what_would_settle
from vpnbench.analysis.choice.ranking import Ranker, Ranking
from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Group
from vpnbench.analysis.questions import READY_WEIGHTS, Questions
from vpnbench.analysis.statistics.classical import Test, shapiro
from vpnbench.analysis.statistics.correlation import correlations
from vpnbench.analysis.statistics.verdict import Pair
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.units import significant, with_sizes
from vpnbench.report.sheets.asked import weights_in_words
from vpnbench.report.sheets.sheet import Figures, Sheet

_PERCENTILES = (5, 25, 75, 95, 99)


def describe(group: Group) -> dict[str, object]:
    mean, values, normality = group.mean, group.values, shapiro(group.values)
    return {
        "name": group.name,
        "n": mean.n,
        "mean": mean.value,
        "sd": float(np.std(values - values[0], ddof=1)) if mean.n > 1 else None,
        "ci95": None if mean.margin is None else [mean.value - mean.margin, mean.value + mean.margin],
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
            if isinstance(ends := facts["ci95"], list):
                facts["ci95_low"], facts["ci95_high"] = ends
            names = [one.scope.link, one.scope.label, one.metric.name, one.metric.unit, group.name]
            rows.append([*names, *map(facts.get, figures)])
    return Sheet("Summary", ("link", "workload", "metric", "unit", "target", *figures), rows, text_columns=5)


def p_value(p: float | None) -> str:
    return "-" if p is None else Figures("<0.0001" if p < 1e-4 else f"{p:.4f}", p)


def anova(comparisons: Iterable[Comparison]) -> Sheet:
    rows: list[list[object]] = []
    reasons: dict[str, list[str]] = {}
    for one in comparisons:
        if table := one.tests.anova:
            effect = [table.f, p_value(table.p), table.eta_squared, table.omega_squared]
            rows.append(
                [subject(one), "between", table.ss_between, table.df_between, table.ms_between, *effect]
            )
            rows.append(["", "within", table.ss_within, table.df_within, table.ms_within, "", "", "", ""])
        for note in (*one.tests.notes, *one.notes):
            reasons.setdefault(note, []).append(with_sizes(subject(one)))
    notes = [f"{note[:-1]} ({'; '.join(names)})." for note, names in reasons.items()]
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


def in_words(pair: Pair) -> str:
    if pair.winner:
        return f"{pair.winner} is better"
    if pair.verdict == "equivalent":
        return "equivalent" + (", with no variance" if pair.note else "")
    if pair.n < 2:
        return "none: one trial"
    return "inconclusive: " + what_would_settle(pair).removeprefix(f"{pair.a} against {pair.b} ")


def verdicts(comparisons: Iterable[Comparison]) -> Sheet:
    rows = []
    for one in comparisons:
        method, found = one.post_hoc
        for pair in one.pairs:
            p = found.get((pair.a, pair.b))
            beside = "-" if p is None else Figures(f"{p_value(p)} {method}", p, {"method": method})
            rows.append(
                [subject(one), pair.a, pair.b, in_words(pair), effect(pair), p_value(pair.p_adjusted), beside]
            )
    columns = ("metric", "a", "b", "verdict", "a against b (interval)", "Bonferroni p", "post hoc p")
    note = (
        "Each verdict is about one metric, and is corrected for the number of pairs compared. "
        "The recommendation combines the metrics and only asks which VPNs are worse than the best, "
        "so it can be settled in fewer rounds."
    )
    return Sheet("Verdicts", columns, rows, note, 4)


def overheads(link: LinkStudy) -> Sheet:
    rows = [[subject(one), pair.a, effect(pair)] for one in link.main for pair in one.overheads]
    return Sheet("Overhead", ("metric", "target", "against direct (interval)"), rows, text_columns=2)


def rankings(study: Study, link: LinkStudy) -> dict[str, Ranking]:
    """The user's weights come first."""
    ranker, chosen = Ranker(link), study.questions.weights
    own = next((name for name, weights in READY_WEIGHTS.items() if weights == chosen), "yours")
    ranked = {name: ranker.rank(weights) for name, weights in {own: chosen, **READY_WEIGHTS}.items()}
    return {name: ranking for name, ranking in ranked.items() if ranking and len(ranking.standings) > 1}


def ranking(ranked: dict[str, Ranking], questions: Questions) -> Sheet:
    rows: list[list[object]] = []
    for name, one in ranked.items():
        for place, standing in enumerate(one.standings):
            names = ["", ""] if place else [name, weights_in_words(one.weights)]
            status = "surely behind" if one.beaten_by[standing.target] else "may lead" if place else "leads"
            rows.append([*names, standing.target, status, standing.index])
    note = (
        "An index of 1 means that a VPN is the best, or within the margin of the best, in every metric. "
        "The weights in use are listed first."
    )
    if questions.needs:
        note += " The index ignores the needs, but the recommendation checks them first."
    columns = ("use", "weights", "target", "by the index", "index")
    return Sheet("Efficiency index", columns, rows, note if rows else "", 4)


def correlation(link: LinkStudy) -> Sheet:
    rows = [[one.a, one.b, one.n, one.pearson, one.spearman, p_value(one.p)] for one in correlations(link)]
    note = "These pool the trials of all VPNs, so differences between VPNs affect them too." if rows else ""
    return Sheet("Correlations", ("a", "b", "n", "Pearson", "Spearman", "Spearman p"), rows, note, 2)


def statistics(link: LinkStudy, ranked: dict[str, Ranking], questions: Questions) -> list[Sheet]:
    sheets = [
        anova(link.main),
        other_tests(link.main),
        verdicts(link.main),
        overheads(link),
        ranking(ranked, questions),
    ]
    return [
        sheet for sheet in (*sheets, correlation(link)) if sheet.rows or (sheet is sheets[0] and sheet.note)
    ]
