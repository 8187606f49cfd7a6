"""Time the ciphers on this CPU."""

from vpnbench.config.ciphers import CiphersRequest
from vpnbench.hosts.lock import sole_benchmark
from vpnbench.procedures.cipher_speed import Timing, time_ciphers
from vpnbench.user import tell


def ciphers(request: CiphersRequest) -> list[Timing]:
    with sole_benchmark("`ciphers`"):
        return time_ciphers(request.sizes, request.files, request.repeats, tell)
