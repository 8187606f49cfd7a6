"""The columns of the trials and of the time series."""

from collections.abc import Callable, Sequence

from vpnbench.model.source import Source, series_readers
from vpnbench.model.trial import CPU_BASELINE, ENCRYPTED, ENDS_AT_ROUTER, RISK, Sample, Trial
from vpnbench.report.sheets.sheet import Sheet
from vpnbench.workloads.catalog import METRICS, OPTIONS

_IDENTITY = ("run_id", "trial_id", "round", "target", "workload", "link", "status")


def _field(name: str) -> Callable[[Trial], object]:
    return lambda trial: getattr(trial, name)


def _observed(fact: str) -> Callable[[Trial], object]:
    return lambda trial: trial.observed(fact)


def _parameter(name: str) -> Callable[[Trial], object]:
    return lambda trial: trial.parameters.get(name)


def _detail(key: str) -> Callable[[Trial], object]:
    return lambda trial: trial.details.get(key)


def _metric(name: str) -> Callable[[Trial], object]:
    return lambda trial: trial.metrics.get(name)


COLUMNS: dict[str, Callable[[Trial], object]] = {
    **{name: _field(name) for name in ("run_id", "round", "target")},
    "data_plane": _observed("data_plane"),
    **{name: _field(name) for name in ("workload", "link", "status", "reason", "tunnel_verified")},
    **{name: _field(name) for name in ("trial_id", "vpn", "started", "topology", "slices")},
    **{fact: _observed(fact) for fact in ("implementation", "version", "cipher", "mtu", "path")},
    "warmup_s": _parameter("warmup"),
    "duration_s": _parameter("duration"),
    "rate_mbps": _parameter("rate_mbps"),
    **{name: _parameter(name) for name in OPTIONS},
    "checks": lambda trial: "; ".join(trial.checks),
    **{key: _detail(key) for key in (CPU_BASELINE, ENDS_AT_ROUTER)},
    **{name: _metric(name) for name in METRICS},
}


def trials_sheet(trials: Sequence[Trial]) -> Sheet:
    """A table's own metrics come last."""
    own = dict.fromkeys(name for trial in trials for name in trial.metrics if name not in COLUMNS)
    columns = COLUMNS | {name: _metric(name) for name in own}
    # So that a plain tunnel is still one when the table is read back.
    if any(ENCRYPTED in trial.settings for trial in trials):
        columns[ENCRYPTED] = lambda trial: trial.settings.get(ENCRYPTED)
    # And so that its intervals are as wide as the run's.
    if any(RISK in trial.details for trial in trials):
        columns[RISK] = _detail(RISK)
    return Sheet("Trials", list(columns), ([value(trial) for value in columns.values()] for trial in trials))


def series_sheet(sources: Sequence[Source], trials: Sequence[Trial]) -> Sheet:
    readers = series_readers(sources)
    rows = (
        [*(getattr(trial, name) for name in _IDENTITY), *(value for _, value in sample)]
        for trial in trials
        for sample in readers[trial.run_id](trial)
    )
    return Sheet("Series", [*_IDENTITY, *Sample.model_fields], rows)
