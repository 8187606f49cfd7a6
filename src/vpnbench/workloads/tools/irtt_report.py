"""The JSON of irtt's client."""

import json
from dataclasses import dataclass
from typing import Any

from vpnbench.errors import reading_output_of

_NS_PER_MS, _NS_PER_S = 1e6, 1e9


@dataclass(frozen=True)
class Exchange:
    """A packet, and the server's reply. One-way delays also hold the offset between the two clocks."""

    sent_s: float  # By the client's wall clock.
    lost: str  # "", "up", "down", or "unknown" where no later reply tells which.
    rtt_ms: float | None = None
    up_ms: float | None = None
    down_ms: float | None = None


@dataclass(frozen=True)
class Conversation:
    exchanges: list[Exchange]
    version: str
    skipped: int  # Sends that a busy CPU left out. They are no loss.


@reading_output_of("irtt")
def read_conversation(text: str) -> Conversation:
    document = json.loads(text)
    exchanges = [_exchange(one) for one in document["round_trips"]]
    return Conversation(exchanges, document["version"]["irtt"], document["stats"]["timer_misses"])


def _exchange(entry: dict[str, Any]) -> Exchange:
    lost = {"false": "", "true_up": "up", "true_down": "down", "true": "unknown"}[entry["lost"]]
    delays = () if lost else (entry["delay"][name] / _NS_PER_MS for name in ("rtt", "send", "receive"))
    return Exchange(entry["timestamps"]["client"]["send"]["wall"] / _NS_PER_S, lost, *delays)
