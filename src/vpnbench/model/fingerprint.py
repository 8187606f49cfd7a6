"""One run of iperf3 can be on record several times: printed twice, or by both its client and its server."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

_ROUNDING = 0.02  # Text has three digits, and the ends time a run apart.


@dataclass(frozen=True)
class Fingerprint:
    identity: str = ""  # Equal for two printings, and for no two runs. Empty where the output is too plain.
    is_server: bool = False
    cookie: str = ""  # Both ends know a run by it, but only JSON shows it.
    ports: frozenset[tuple[int, int]] = frozenset()  # The client's and the server's, for each stream.
    workload: str = ""
    is_ok: bool = True
    throughput_mbps: float | None = None


def repeats(fingerprints: Sequence[Fingerprint]) -> set[int]:
    """The positions of those that add no run. The client's stays: only it knows what left and what came."""
    first: dict[str, int] = {}
    copies = {
        i for i, one in enumerate(fingerprints) if one.identity and first.setdefault(one.identity, i) != i
    }
    kept = [(i, one) for i, one in enumerate(fingerprints) if i not in copies]
    # By key, the clients that no server has been matched with, in order.
    waiting: dict[Hashable, dict[int, Fingerprint]] = defaultdict(dict)
    for i, client in kept:
        for key in () if client.is_server else _keys(client):
            waiting[key][i] = client
    for i, server in kept:
        clients = (item for key in _keys(server) for item in waiting[key].items()) if server.is_server else ()
        if match := next((item for item in clients if _is_one_run(item[1], server)), None):
            copies.add(i)
            for key in _keys(match[1]):
                del waiting[key][match[0]]
    return copies


def _keys(one: Fingerprint) -> Iterator[Hashable]:
    if one.cookie:
        yield one.cookie, one.is_ok
    if one.ports:
        yield one.ports, one.is_ok


def _is_one_run(client: Fingerprint, server: Fingerprint) -> bool:
    if client.cookie and server.cookie:
        return client.cookie == server.cookie
    # Ports come round again, and --cport fixes them.
    rates = client.throughput_mbps, server.throughput_mbps
    return client.workload == server.workload and (
        rates[0] is None or rates[1] is None or math.isclose(rates[0], rates[1], rel_tol=_ROUNDING)
    )
