"""The ways in which a host's CPU limits a result."""

from collections.abc import Iterator

from vpnbench.analysis.findings.fullness import BUSY_THREAD_PCT, SATURATED_PCT
from vpnbench.analysis.findings.result import ROLES, Result
from vpnbench.analysis.observation import Observation
from vpnbench.model.units import version_numbers
from vpnbench.workloads.catalog import load_of

_FAR_FASTER = 1.25
_THREADED_IPERF3 = (3, 16)


def iperf3(result: Result) -> Iterator[Observation]:
    trial, direct = result.trial, result.comparison.direct
    flows = (trial.number("streams") or 1) * (2 if load_of(trial.kind).direction == "both" else 1)
    for role, side in (("spoke", "client"), ("hub", "server")):
        version = str(trial.details.get(f"iperf3_{side}", ""))
        is_threaded = version_numbers(version) >= _THREADED_IPERF3
        busy = result[f"{role}_iperf3_cpu_pct"] / (flows if is_threaded else 1)
        # Softirqs that interrupt it are charged to it, and are the path's work.
        if busy < BUSY_THREAD_PCT or result[f"{role}_softirq_pct"] >= busy / 2:
            continue
        if direct and direct.mean.value > _FAR_FASTER * result.group.mean.value:
            yield Observation("one_core.system_calls", role=role, busy=busy)
        else:
            yield Observation("iperf3", role=role, busy=busy, version=version, is_threaded=is_threaded)


def all_cores(result: Result) -> Iterator[Observation]:
    for role, host in result.roles.items():
        cores = result.hosts[role].cores
        busy = (result[f"{role}_cpu_pct"] + result["steal_pct"] + result["stack_cpu_pct"]) / max(cores, 1)
        if cores > 1 and busy >= SATURATED_PCT and not result.fullness.has_cores_to_spare(result.group):
            yield Observation(
                "all_cores", cores=cores, host=host, busy=min(busy, 100), **_largest(result, role)
            )


def one_core(result: Result) -> Iterator[Observation]:
    has_kernel = "userspace" in result.trial.observed("data_plane") and result.heeds("data_plane")
    for role in ROLES:
        if (busy := result[f"{role}_thread_pct"]) >= BUSY_THREAD_PCT:
            yield Observation("one_core.thread", user=_daemon(result, role), busy=busy, has_kernel=has_kernel)
    for role, host in result.roles.items():
        if (busy := result[f"{role}_core_pct"]) >= SATURATED_PCT + 5:
            is_softirq = result[f"{role}_softirq_pct"] > busy / 2
            if is_softirq or not result.fullness.has_cores_to_spare(result.group):
                code = "one_core.softirq" if is_softirq else "one_core.core"
                yield Observation(code, host=host, busy=busy, has_kernel=has_kernel, **_largest(result, role))


def no_aes(result: Result) -> Iterator[Observation]:
    cipher = result.trial.observed("cipher")
    lacking = [host for role, host in result.roles.items() if "aes" not in result.hosts[role].cpu_flags]
    if lacking and cipher.startswith("AES"):
        yield Observation("no_aes", cipher=cipher, hosts=lacking)


def _largest(result: Result, role: str) -> dict[str, object]:
    """The largest user of a host. A process's own time includes the softirqs that interrupt it."""
    ends = [role] if len(result.roles) > 1 else ROLES
    softirq = Observation("user.softirq"), result[f"{role}_softirq_pct"]
    users = [
        *((_daemon(result, end), result[f"{end}_daemon_cpu_pct"]) for end in ends),
        *((Observation("user.iperf3", role=end), result[f"{end}_iperf3_cpu_pct"]) for end in ends),
        softirq,
        (Observation("user.others"), result["other_cpu_pct"]),
    ]
    user, used = softirq if softirq[1] > result[f"{role}_cpu_pct"] / 2 else max(users, key=lambda one: one[1])
    return {"user": user, "used": used}


def _daemon(result: Result, role: str) -> Observation:
    names = (end.implementation for end in result.trial.ends if end.node == role)
    return Observation("user.daemon", name=next(names, ""), role=role)
