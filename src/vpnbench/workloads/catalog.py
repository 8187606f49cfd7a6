"""Every workload that a plan can name, and what they declare. Each is found by its module here."""

from collections.abc import Collection

from vpnbench.model.metrics import COMMON_METRICS
from vpnbench.model.plan import Workload
from vpnbench.plugins import classes_in
from vpnbench.workloads.keys import RATE, TIMES
from vpnbench.workloads.load import Headline, Load

_KINDS: list[type[Load]] = sorted(
    (kind for kind in classes_in(__package__, Load) if "kind" in vars(kind)),
    key=lambda kind: (kind.headline.place, kind.kind),
)
WORKLOADS = {kind.kind: kind for kind in _KINDS}
KEYS = {key.name: key for kind in reversed(_KINDS) for key in kind.keys}
# The keys that are columns of an export under their own names.
OPTIONS = list(dict.fromkeys(key.name for kind in _KINDS for key in kind.keys if key not in (*TIMES, RATE)))
METRICS = {one.name: one for own in (COMMON_METRICS, *(kind.metrics for kind in _KINDS)) for one in own}
NEEDS = {one.need.name: (one.need, one) for one in METRICS.values() if one.need}
WEIGHED = {one.role: one for one in METRICS.values() if one.weights}
# The workloads that stand for a use of their own, and the metric that leads each.
APPLICATIONS = {kind.kind: one for kind in _KINDS for one in kind.metrics if one.weights}


def needs_pilot(workload: Workload) -> bool:
    return WORKLOADS[workload.kind].needs_fixed_rate and not RATE.of(workload)


def load_of(kind: str) -> type[Load]:
    """For reading results, which may name any workload. The base class declares nothing."""
    return WORKLOADS.get(kind, Load)


def kind_in_table(workload: str, metrics: Collection[str], is_exported: bool) -> str:
    """A table names only its workloads. Ours show an application by its leading metric, and in anybody
    else's, `web` or `file` may be anything."""
    if is_exported and (
        kind := next((kind for kind, lead in APPLICATIONS.items() if lead.name in metrics), None)
    ):
        return kind
    return f"their {workload}" if family(workload) in APPLICATIONS else workload


def family(kind: str) -> str:
    return kind.partition("-")[0]


def headline_of(kind: str) -> Headline:
    """A file may hold a kind that no plan can name, such as `udp-down`. It is read as its family is."""
    relatives = (one for one in _KINDS if family(one.kind) == family(kind))
    return (WORKLOADS.get(kind) or next(relatives, Load)).headline
