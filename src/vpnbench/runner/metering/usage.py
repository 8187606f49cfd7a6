"""From the meter's readings to CPU, memory and noise."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from vpnbench.errors import TrialError
from vpnbench.hosts.counters.netstat import Netstat
from vpnbench.model.base import grouped
from vpnbench.model.trial import Sample
from vpnbench.model.units import BITS_PER_MBIT, BYTES_PER_GB, BYTES_PER_MB
from vpnbench.runner.metering.accounts import Shares
from vpnbench.runner.metering.meter import Idle, Metered, Watched
from vpnbench.runner.metering.reading import Reading, busy_s
from vpnbench.workloads.load import sample

_ROLES = ("hub", "spoke")
OF_LINK = ("link_packets", "link_packets_per_mb")
OF_WHOLE_HOSTS = {
    *(f"{role}_{figure}_pct" for role in _ROLES for figure in ("cpu", "cpu_peak", "core", "softirq")),
    *("other_cpu_pct", *OF_LINK, "fragments", "udp_drops"),
}
# Readings closer than this are one look taken twice, after a request was held up.
_SHORTEST_STEP_S = 0.05


def usage_metrics(metered: Metered) -> dict[str, float]:
    if not all(one.window for one in (*metered.ends, *metered.helpers)):
        return {}
    metrics: dict[str, float] = {}
    switch_rates = []
    for role, end in zip(_ROLES, metered.ends, strict=False):
        mean = _busy_cores(end.window)
        metrics[f"{role}_cpu_pct"] = 100 * mean
        metrics[f"{role}_cpu_peak_pct"] = 100 * max(
            [mean, *(_busy_cores(s) for s in _steps(pairwise(end.window)))]
        )
        metrics |= {f"{role}_{name}_pct": 100 * cores for name, cores in _hot_spots(end)}
        if all(reading.container_s is not None for reading in end.window):
            metrics[f"{role}_container_cpu_pct"] = 100 * _rate(end.window, lambda r: r.container_s or 0)
        if (pid := end.daemon_pid) and all(pid in reading.processes for reading in end.window):
            switch_rates.append(max(end.edges[-1].switches - end.edges[0].switches, 0) / _seconds(end.window))
            metrics[f"{role}_daemon_cpu_pct"] = 100 * _daemon_cores(metered, end, pid)
            resident = max(reading.processes[pid].resident_bytes for reading in end.window)
            metrics[f"{role}_memory_mb"] = resident / BYTES_PER_MB
    if switch_rates:
        metrics["context_switches_per_s"] = sum(switch_rates)

    hosts = _by_host(metered)
    windows = [nodes[0].window for nodes in hosts.values()]
    metrics["steal_pct"] = 100 * max(_rate(window, lambda reading: reading.steal_s) for window in windows)
    metrics["other_cpu_pct"] = 100 * max(_other_cores(nodes) for nodes in hosts.values())
    for window in (window for window in windows if window[0].stack_s is not None):
        metrics["stack_cpu_pct"] = 100 * _rate(window, lambda reading: reading.stack_s or 0)
    return metrics


def cost_metrics(metered: Metered, paced_mbps: float, idle: Idle | None) -> dict[str, float]:
    """`paced_mbps` is what arrived, in a workload whose cost per GB can be compared."""
    if late := next((one for one in (*metered.ends, *metered.helpers) if not one.window), None):
        raise TrialError(f"the {late.node.name} could not be read in time: its control connection stalled")
    assert metered.shares
    windows = {boot_id: nodes[0].window for boot_id, nodes in _by_host(metered).items()}
    cores = {
        "host": sum(map(_signed_busy_cores, windows.values())),
        "other": _others(windows, metered.shares),
    }
    if idle:
        idle_others = _others(*idle)
        if idle_others is None or cores["other"] is None:
            cores["other"], idle_others = None, 0
        cores["idle"] = sum(map(_signed_busy_cores, idle[0].values())) - idle_others
    if daemons := [_daemon_cores(metered, end, end.daemon_pid) for end in metered.ends if end.daemon_pid]:
        cores["daemon"] = sum(daemons)
    gb_per_s = paced_mbps * BITS_PER_MBIT / 8 / BYTES_PER_GB
    return {f"{whose}_cpu_s_per_gb": used / gb_per_s for whose, used in cores.items() if used is not None}


def stalled_s(metered: Metered, duration: float) -> float:
    """The longest that a host held the traffic up: by its other work, its hypervisor, or a freeze."""
    windows = [one.window for one in metered.ends if one.window]
    return max(
        metered.shares.waited_s if metered.shares else 0,
        0,
        *(window[-1].steal_s - window[0].steal_s for window in windows),
        *(_seconds(window) - duration for window in windows),
    )


def _by_host(metered: Metered) -> dict[str, list[Watched]]:
    return grouped((*metered.ends, *metered.helpers), lambda watched: watched.node.boot_id)


def _others(windows: Mapping[str, Sequence[Reading]], shares: Shares) -> float | None:
    """The Elastic stack is among them, and has been taken out of its host's time already."""
    if shares.others is None:
        return None
    return sum(
        max(own.without(_rate(window, lambda r: r.softirq_s)) - _rate(window, lambda r: r.stack_s or 0), 0)
        for boot_id, own in shares.others.items()
        for window in [windows[boot_id]]
    )


def _daemon_cores(metered: Metered, end: Watched, pid: int) -> float:
    """A kernel without the scheduler's statistics has only the coarser figure."""
    finely = metered.shares.cores[end.node, pid] if metered.shares else 0
    return finely or _process_cores(_while_alive(end, pid), pid)


def _hot_spots(end: Watched) -> Iterator[tuple[str, float]]:
    yield "softirq", _rate(end.window, lambda reading: reading.softirq_s)
    first, last = end.edges[0], end.edges[-1]
    for name, earlier, later in (
        ("core", first.cores_s, last.cores_s),
        ("thread", first.threads_s, last.threads_s),
    ):
        if later and last.uptime_s > first.uptime_s:
            yield (
                name,
                max(used - earlier.get(key, 0) for key, used in later.items())
                / (last.uptime_s - first.uptime_s),
            )
    if alive := [(pid, own) for pid in end.iperf3_pids if _seconds(own := _while_alive(end, pid)) > 0]:
        yield "iperf3_cpu", max(_process_cores(own, pid) for pid, own in alive)


def _while_alive(watched: Watched, pid: int) -> list[Reading]:
    return [reading for reading in watched.window if pid in reading.processes]


def packet_metrics(moved: Sequence[Netstat], received_bytes: int) -> dict[str, float]:
    """The hub's first. Packets are counted at the spokes, so each counts once."""
    metrics: dict[str, float] = {
        name: sum(getattr(one, name) for one in moved) for name in ("fragments", "udp_drops", "tun_drops")
    }
    packets = sum(one.link_packets for one in moved[1:])
    return metrics | {"link_packets": packets, "link_packets_per_mb": packets * BYTES_PER_MB / received_bytes}


def usage_series(metered: Metered) -> Iterator[Sample]:
    for end in metered.ends:
        for step in _steps(end.spans):
            earlier, later = step
            values = {"host_cpu_pct": 100 * _busy_cores(step)}
            if earlier.link and later.link:
                moved, mbits = later.link - earlier.link, 8 / BITS_PER_MBIT / _seconds(step)
                values |= {"link_sent_mbps": moved.sent * mbits, "link_received_mbps": moved.received * mbits}
            if (pid := end.daemon_pid) and pid in earlier.processes and pid in later.processes:
                values["daemon_cpu_pct"] = 100 * _process_cores(step, pid)
                values["daemon_memory_mb"] = later.processes[pid].resident_bytes / BYTES_PER_MB
            t, node = round(later.time - metered.opened, 3), end.node
            for metric, value in values.items():
                yield sample(t, metric, value, node)


def _other_cores(nodes: Sequence[Watched]) -> float:
    """User-mode time only: kernel time has no reliable owner, and a kernel VPN's would count as noise."""
    ours = 0.0
    for watched in nodes:
        for pid in watched.our_pids:
            alive = _while_alive(watched, pid)
            if _seconds(alive) > 0:
                ours += (alive[-1].processes[pid].user_s - alive[0].processes[pid].user_s) / _seconds(alive)
    others = _rate(nodes[0].window, lambda reading: reading.user_s) - ours
    return min(max(others, 0), _busy_cores(nodes[0].window))


def _process_cores(readings: Sequence[Reading], pid: int) -> float:
    return _rate(readings, lambda reading: reading.processes[pid].cpu_s) if _seconds(readings) else 0


def _signed_busy_cores(readings: Sequence[Reading]) -> float:
    """Idle time comes in hundredths of a second, so an idle host's may be a little below zero."""
    return busy_s(readings[0], readings[-1]) / _seconds(readings)


def _busy_cores(readings: Sequence[Reading]) -> float:
    return max(_signed_busy_cores(readings), 0)


def _seconds(readings: Sequence[Reading]) -> float:
    return readings[-1].time - readings[0].time if readings else 0


def _rate(readings: Sequence[Reading], counter: Callable[[Reading], float]) -> float:
    return (counter(readings[-1]) - counter(readings[0])) / _seconds(readings)


def _steps(spans: Iterable[tuple[Reading, Reading]]) -> list[tuple[Reading, Reading]]:
    return [step for step in spans if _seconds(step) >= _SHORTEST_STEP_S]
