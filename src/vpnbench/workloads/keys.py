"""The keys that several workloads have. Each workload lists those that it heeds, and may add its own."""

from typing import Annotated

from pydantic import Field

from vpnbench.model.keys import Bytes, Key, Rate, seconds, whole, word

LONGEST_TEST_S, _LONGEST_WARMUP_S = 86_400, 600  # Both are iperf3's.

WARMUP = Key("warmup", seconds(0, _LONGEST_WARMUP_S))
DURATION = Key("duration", seconds(0.4, LONGEST_TEST_S - _LONGEST_WARMUP_S))
TIMES = (WARMUP, DURATION)
RATE = Key("rate", Rate, is_number=False)  # For each spoke.
PEERS = Key("peers", whole(1, 200))
SIZE = Key("size", whole(64, 65_000))  # Of an IP packet inside the tunnel.
STREAMS = Key("streams", whole(1, 128))
CONGESTION = word("congestion", Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,14}$")])
WINDOW = Key("window", Bytes)
