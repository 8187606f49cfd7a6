"""The comparison table: a row for each target."""

from collections.abc import Iterator, Mapping

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.groups import Scope, baselines
from vpnbench.analysis.study import LinkStudy, Study, main_metrics
from vpnbench.model.plan import DIRECT
from vpnbench.model.source import LOADED_HEADING, TABLE
from vpnbench.model.units import significant
from vpnbench.report.sheets.sheet import Figures, Sheet
from vpnbench.wording.basis import where
from vpnbench.wording.verdicts import format_mean
from vpnbench.workloads.catalog import METRICS, WEIGHED, family, headline_of

_Column = tuple[str, Scope, str]  # Its heading, and where its figures are.
_MOST_COLUMNS = 10  # Beyond that, targets go across and figures down.
_LATENCY_DETAILS = ("rtt_mean_ms", "rtt_sd_ms", "rtt_p99_ms", "loss_pct")
_TRANSFER_DETAILS = (
    *("throughput_mbps", "throughput_peak_mbps", "received_bytes", "retransmits"),
    *("hub_cpu_pct", "hub_cpu_peak_pct", "spoke_cpu_pct", "spoke_cpu_peak_pct"),
)


def overview(study: Study, link: LinkStudy) -> Sheet:
    return figures_of(study, link, _columns(study, link), dict.fromkeys(link.targets, ""))


def figures_of(study: Study, link: LinkStudy, columns: list[_Column], verdicts: Mapping[str, str]) -> Sheet:
    """A row for each target of `verdicts`. A heading may break at its newline, and a cell at its space."""
    has_verdicts = any(verdicts.values())
    planes = {target: set[str]() for target in link.targets}
    for trial in link.trials:
        planes[trial.target].add(trial.observed("data_plane"))
    has_planes = any(found - {""} for found in planes.values())
    rows = [
        [
            target,
            *([verdict] if has_verdicts else []),
            *([", ".join(sorted(planes[target] - {""})) or "-"] if has_planes else []),
            *(_cell(link, scope, metric, target) for _, scope, metric in columns),
        ]
        for target, verdict in verdicts.items()
    ]
    counts = sorted({group.mean.n for one in link.main for group in one.groups}) or [0]
    trials = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    how = {"0": "no figures", "1": "one trial each"}.get(
        trials, f"mean ± {study.confidence:.0%} confidence interval of {trials} trials"
    )
    if DIRECT in verdicts and any(trial.target == DIRECT and trial.is_direct for trial in link.trials):
        how += f"; {DIRECT} means no VPN"
    title = f"{where(study, link) or 'Comparison'}: {how}"
    names = ["target", *(["verdict"] if has_verdicts else []), *(["data\nplane"] if has_planes else [])]
    headings = [*names, *(heading for heading, _, _ in columns)]
    if len(columns) > max(_MOST_COLUMNS, len(rows)):
        turned = zip((heading.replace("\n", " ") for heading in headings), *rows, strict=True)
        return Sheet(title, ["", *next(turned)[1:]], list(turned), means_of=link.link)
    return Sheet(title, headings, rows, text_columns=len(names), means_of=link.link)


def heading_of(scope: Scope, metric: str) -> str:
    plain = {"latency": "idle", "cpu": "CPU", TABLE: ""}.get(scope.label, scope.label)
    unit = METRICS[metric].heading if metric in METRICS else ""
    if metric == WEIGHED["latency"].name and family(scope.kind) == "tcp":
        unit = LOADED_HEADING
    return f"{plain}\n{unit or metric}".strip()


def _columns(study: Study, link: LinkStudy) -> list[_Column]:
    def column(scope: Scope, metric: str) -> _Column:
        return (heading_of(scope, metric), scope, metric)

    if link.chosen_metrics or not study.has_only_runs:
        return [column(one.scope, one.metric.name) for one in link.main]
    bulk, idle, paced = (
        [s for s in link.scopes if family(s.kind) == kind] for kind in ("tcp", "latency", "cpu")
    )
    round_trips = {one.scope: one.metric.name for role in ("latency", "loaded") for one in link.of_role(role)}
    lossy = {one.scope for one in link.find("loss_pct") if any(group.values.any() for group in one.groups)}
    others = [scope for scope in link.scopes if scope not in (*bulk, *idle, *paced)]
    return [
        *(column(scope, "throughput_mbps") for scope in bulk),
        *(column(scope, round_trips.get(scope, WEIGHED["latency"].name)) for scope in idle + bulk),
        *(column(scope, "loss_pct") for scope in idle + bulk if scope in lossy),
        *(column(scope, WEIGHED["cpu"].name) for scope in paced),
        *(
            column(scope, metric)
            for scope in others
            for metric in dict.fromkeys(
                [
                    *(headline_of(scope.kind).columns or main_metrics(scope.kind)[:1]),
                    *["loss_pct"] * (scope in lossy),
                ]
            )
        ),
        *(("hub\nmem MB", scope, "hub_memory_mb") for scope in (bulk + paced + idle)[:1]),
    ]


def details(study: Study, link: LinkStudy) -> Iterator[Sheet]:
    """Where a plan asks: a row for each of the classic test's figures, and a column for each target."""
    if not study.questions.metrics and any(run.plan.details for run in study.runs):
        rows = [
            [scope.label, metric, *(_cell(link, scope, metric, target) for target in link.targets)]
            for scope in link.scopes
            for metric in (_LATENCY_DETAILS if scope.kind == "latency" else _TRANSFER_DETAILS)
        ]
        yield Sheet("Details", ["workload", "metric", *link.targets], rows, text_columns=2)


def _cell(link: LinkStudy, scope: Scope, metric: str, target: str) -> str:
    comparison = next((one for one in link.find(metric) if one.scope is scope), None)
    if comparison and comparison.group(target):
        return mean_cell(comparison, target)
    statuses = {trial.status for trial in scope.trials if trial.target == target}
    return "-" if "ok" in statuses or not statuses else min(statuses)


def mean_cell(comparison: Comparison, target: str) -> str:
    group = comparison.group(target)
    assert group
    mean, is_cost = group.mean, comparison.metric.has_baseline
    text, notes = format_mean(mean), []
    if is_cost and mean.spans_zero:
        text = f"below resolution (<{significant(mean.value + (mean.margin or 0))})"
        notes.append(text)
    if mark := "†" if is_cost and "idle" in baselines([group]) else "*" * comparison.ends_at_router(group):
        notes.append(mark)
    return Figures(text + mark, mean.value, {"±": mean.margin} | ({"note": " ".join(notes)} if notes else {}))
