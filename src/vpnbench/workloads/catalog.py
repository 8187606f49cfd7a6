"""Every workload that a plan can name, and what they declare. Each is found by its module here."""

from collections.abc import Collection, Iterable

from vpnbench.model.metrics import COMMON_METRICS
from vpnbench.model.plan import Workload
from vpnbench.plugins import classes_in
from vpnbench.workloads.keys import RATE, TIMES
from vpnbench.workloads.load import APPLICATIONS, Headline, Load

# Columns keep the order in which they were released. New ones follow, and need no entry here.
_RELEASED_ORDER = """
    streams congestion window size peers event outage
    connect_ms recover_ms outage_ms lost_packets up_mbps down_mbps packets_per_s reordered_pct path_mtu
    link_packets link_packets_per_mb fragments udp_drops tun_drops peer_mbps slowest_peer_mbps fairness
    hub_cpu_per_peer_pct hub_memory_per_peer_mb stalls stalled_s rekeys reconnects
    rise_pct
""".split()  # noqa: SIM905
_RELEASED_LATER = """
    objects load mos mouth_to_ear_ms loss_up_pct jitter_up_ms loss_down_pct jitter_down_ms late_pct
    load_mbps page_ms page_p95_ms ttfb_ms pages transfer_s
""".split()  # noqa: SIM905


def _in_order(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*(name for name in _RELEASED_ORDER if name in names), *names]))


_KINDS: list[type[Load]] = sorted(
    (kind for kind in classes_in(__package__, Load) if "kind" in vars(kind)),
    key=lambda kind: (kind.headline.place, kind.kind),
)
WORKLOADS = {kind.kind: kind for kind in _KINDS}
KEYS = {key.name: key for kind in reversed(_KINDS) for key in kind.keys}
# The keys that are columns of an export under their own names.
OPTIONS = _in_order([name for name, key in KEYS.items() if key not in (*TIMES, RATE)])
_OF_ALL = {metric.name: metric for metric in COMMON_METRICS}
_FIRST = [name for name in _OF_ALL if name not in _RELEASED_ORDER]
_OF_ALL |= {metric.name: metric for kind in _KINDS for metric in kind.metrics}
METRICS = {name: _OF_ALL[name] for name in (*_FIRST, *_in_order(_OF_ALL))}
_APPLICATION_LEADS = {
    one.kind: one.headline.metrics[0] for one in _KINDS if one.headline.topic == APPLICATIONS
}
# Their columns come after all that were released before them.
_LATER = [name for name in (*OPTIONS, *METRICS) if name not in (*_FIRST, *_RELEASED_ORDER)]
LATER_COLUMNS = sorted(_LATER, key=lambda name: name not in _RELEASED_LATER)


def needs_pilot(workload: Workload) -> bool:
    return WORKLOADS[workload.kind].needs_fixed_rate and not RATE.of(workload)


def load_of(kind: str) -> type[Load]:
    """For reading results, which may name any workload. The base class declares nothing."""
    return WORKLOADS.get(kind, Load)


def kind_in_table(workload: str, metrics: Collection[str], is_exported: bool) -> str:
    """A table names only its workloads. Ours show an application by its leading metric, and in anybody
    else's, `web` or `file` may be anything."""
    if is_exported and (
        kind := next((kind for kind, lead in _APPLICATION_LEADS.items() if lead in metrics), None)
    ):
        return kind
    return f"their {workload}" if family(workload) in _APPLICATION_LEADS else workload


def family(kind: str) -> str:
    return kind.partition("-")[0]


def headline_of(kind: str) -> Headline:
    """A file may hold a kind that no plan can name, such as `udp-down`. It is read as its family is."""
    relatives = (one for one in _KINDS if family(one.kind) == family(kind))
    return (WORKLOADS.get(kind) or next(relatives, Load)).headline
