"""mtr's raw output, which alone keeps every probe."""

from dataclasses import dataclass, field


@dataclass
class Probe:
    hop: int  # From 1.
    rtt_ms: float | None = None
    line: int = 0  # Where the output says that it was sent, from 0.


@dataclass
class Trace:
    probes: list[Probe] = field(default_factory=list)  # In the order sent.
    addresses: dict[int, str] = field(default_factory=dict)

    def hop_of(self, address: str) -> int | None:
        return min((hop for hop, seen in self.addresses.items() if seen == address), default=None)


def read_raw(text: str) -> Trace:
    """Read `x HOP SEQ` (sent), `h HOP ADDRESS` and `p HOP MICROSECONDS SEQ` (answered)."""
    trace = Trace()
    # Sequence numbers wrap, so a reply belongs to the latest probe that had its number.
    waiting: dict[str, Probe] = {}
    for number, line in enumerate(text.split("\n")[:-1]):
        match line.split():
            case ["x", hop, sequence] if hop.isdecimal():
                waiting[sequence] = Probe(int(hop) + 1, line=number)
                trace.probes.append(waiting[sequence])
            case ["h", hop, address] if hop.isdecimal():
                trace.addresses[int(hop) + 1] = address
            case ["p", _, microseconds, sequence] if microseconds.isdecimal() and sequence in waiting:
                waiting.pop(sequence).rtt_ms = int(microseconds) / 1000
    return trace
