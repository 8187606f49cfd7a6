"""Metrics that follow from others. Runs store only observations, so these are worked out on reading."""

from collections.abc import Mapping, Sequence

from vpnbench.model.link import ETHERNET_HEADER, TCP_HEADERS
from vpnbench.model.metrics import CPU_COST
from vpnbench.model.plan import DIRECT, OWN
from vpnbench.model.trial import (
    COUNTERS_LAG,
    CPU_BASELINE,
    ENCRYPTED,
    RELAYED_PATH,
    TUNNEL_AGE,
    WIRE_BYTES,
    WIRE_PAYLOAD_BYTES,
    Trial,
)
from vpnbench.model.units import BYTES_PER_MB
from vpnbench.tunnels.catalog import KINDS, kind_of
from vpnbench.workloads.catalog import load_of

_OUTER_HEADERS = ETHERNET_HEADER + 20 + 8  # And IPv4 and UDP.
_OBSERVED = "host_cpu_s_per_gb"
_LEAST_COUNTED = 0.8
_FRAGMENT_SHARE = 0.1
_IDLE, _OTHERS, _DAEMONS = "idle_cpu_s_per_gb", "other_cpu_s_per_gb", "daemon_cpu_s_per_gb"


def net_cpu(metrics: Mapping[str, float]) -> float:
    """The hosts' time per GB, without that of programs outside the run."""
    return metrics.get(_OBSERVED, 0) - metrics.get(_OTHERS, 0)


def with_cpu_cost(trials: Sequence[Trial]) -> list[Trial]:
    """Add `cpu_s_per_gb` wherever there is a baseline, and name the baseline.

    Where daemons move the packets, it is at least their own time. Elsewhere a negative value is kept."""

    def round_of(trial: Trial) -> tuple[object, ...]:
        return (trial.run_id, trial.round, trial.link, trial.workload, *trial.hosts)

    measured = [trial for trial in trials if trial.status == "ok" and _OBSERVED in trial.metrics]
    of_direct = {round_of(trial): trial.metrics for trial in measured if trial.is_direct}

    def costed(trial: Trial) -> Trial:
        own, bare = trial.metrics, of_direct.get(round_of(trial))
        if trial.is_direct or _OBSERVED not in own:
            return trial
        if _IDLE in own:
            name, cost = "idle", net_cpu(own) - own[_IDLE]
        elif bare:
            is_net = _OTHERS in own and _OTHERS in bare
            name, cost = DIRECT, net_cpu(own) - net_cpu(bare) if is_net else own[_OBSERVED] - bare[_OBSERVED]
        else:
            return trial
        is_in_kernel = trial.ends and all(end.data_plane != "userspace" for end in trial.ends)
        metrics = own | {CPU_COST: cost if is_in_kernel else max(cost, own.get(_DAEMONS, cost))}
        return trial.model_copy(update={"metrics": metrics, "details": trial.details | {CPU_BASELINE: name}})

    return [costed(trial) for trial in trials]


def with_derived(trials: Sequence[Trial]) -> list[Trial]:
    return [_per_peer(_with_wire_overhead(trial)) for trial in with_cpu_cost(trials)]


def _with_wire_overhead(trial: Trial) -> Trial:
    evidence = trial.evidence
    # The bare link's interface counts one set of headers for a whole offloaded bundle.
    if "throughput_mbps" not in trial.metrics or trial.is_direct or not evidence or not evidence.link_bytes:
        return trial
    # The link counts what UDP lost too; and where trials run together, the others' bytes.
    if load_of(trial.kind).protocol == "udp" or trial.details.get(TUNNEL_AGE) is not None:
        return trial
    if COUNTERS_LAG in trial.details:
        return trial
    # Over a whole trial the link also carries what is in flight at the end, which no receiver counts.
    carried, payload = trial.details.get(WIRE_BYTES), trial.details.get(WIRE_PAYLOAD_BYTES)
    if not (isinstance(carried, int) and isinstance(payload, int)):
        carried, payload = evidence.link_bytes, evidence.received_bytes + _dropped_bytes(trial)
    elif payload < _LEAST_COUNTED * trial.metrics.get("received_bytes", 0):
        return trial  # Bundles were counted as single segments.
    overhead = 100 * (_with_every_header(carried / payload, trial) - 1)
    return trial.model_copy(update={"metrics": trial.metrics | {"wire_overhead_pct": overhead}})


def _dropped_bytes(trial: Trial) -> float:
    """Payload that crossed the link and met a full buffer. Only a sender that goes flat out fills one."""
    mtu = trial.ends[-1].mtu if trial.ends else None
    is_ours = mtu and trial.metrics.get("retransmits")
    return trial.metrics.get("udp_drops", 0) * ((mtu or 0) - TCP_HEADERS) if is_ours else 0


def is_bundled(trial: Trial) -> bool:
    """The link counted fewer packets than the payload needs, so they left the spoke in offloaded bundles."""
    mtu, packets = trial.ends[-1].mtu if trial.ends else None, trial.metrics.get("link_packets_per_mb")
    return bool(mtu and packets and mtu * packets < BYTES_PER_MB)


def _with_every_header(per_payload_byte: float, trial: Trial) -> float:
    """An interface counts one set of outer headers for a bundle of datagrams, and a wire carries one each."""
    is_udp = trial.settings.get("transport") != "tcp" and trial.observed("path") != RELAYED_PATH
    if not (is_bundled(trial) and is_udp) or is_reference(trial):
        return per_payload_byte
    datagrams = 1 / ((trial.ends[-1].mtu or 0) - TCP_HEADERS)
    counted = trial.metrics["link_packets_per_mb"] / BYTES_PER_MB
    return per_payload_byte + _OUTER_HEADERS * (datagrams - counted)


def hub_cpu_metric(trial: Trial) -> str:
    """The daemon's own time where it moves the packets, as the host's may hold the peers' too."""
    return "hub_daemon_cpu_pct" if trial.ends and trial.ends[0].data_plane == "userspace" else "hub_cpu_pct"


def _per_peer(trial: Trial) -> Trial:
    if not isinstance(peers := trial.parameters.get("peers"), int) or not trial.metrics:
        return trial
    totals = {
        "hub_cpu_per_peer_pct": trial.metrics.get(hub_cpu_metric(trial)),
        "hub_memory_per_peer_mb": trial.metrics.get("hub_memory_mb"),
    }
    shares = {name: total / peers for name, total in totals.items() if total is not None}
    return trial.model_copy(update={"metrics": trial.metrics | shares})


def is_fragmenting(trial: Trial) -> bool:
    """More than a stray few, which a host's other traffic may make."""
    return trial.metrics.get("fragments", 0) > _FRAGMENT_SHARE * max(
        trial.metrics.get("link_packets", 0), 100
    )


def is_single_threaded(trial: Trial) -> bool:
    return kind_of(trial.vpn).has_one_thread and bool(trial.ends) and trial.ends[0].data_plane == "userspace"


def is_reference(trial: Trial) -> bool:
    """It encrypts nothing, so it is no contender."""
    is_plain_kind = trial.vpn in KINDS and trial.vpn != OWN and not KINDS[trial.vpn].ciphers
    return is_plain_kind or trial.settings.get(ENCRYPTED) is False
