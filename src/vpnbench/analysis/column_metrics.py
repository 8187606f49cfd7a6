"""What a metric's name says, also where it is a column of somebody's table."""

import re
from dataclasses import replace

from vpnbench.model.metrics import CUSHION_MS, FELT_MS, Better, Metric
from vpnbench.model.units import TIME, unit_factor, unit_named
from vpnbench.workloads.catalog import METRICS

_GUESSES: tuple[tuple[str, Better, str], ...] = (
    ("loss(?!less).*(%|pct|percent)|(%|pct|percent).*loss(?!less)", "lower", "loss"),
    (
        "loss(?!less)|handshake|power|jitter|retr(ans|ie|y|(?![a-z]))|error|fail(?!over)|drop|overhead",
        "lower",
        "",
    ),
    ("(?<![a-z])(mem|ram|lost)|(?<!up)time", "lower", ""),
    ("latency|rtt|delay|(?<![a-z])ping", "lower", "latency"),
    ("cpu", "lower", "cpu"),
    ("throughput|bandwidth|goodput|bitrate|speed|[kmg]bps|[kmg]bit", "higher", "throughput"),
)
# Words that turn a quantity round, or make it no result at all.
_UNCLEAR = re.compile(
    r"reduc|penalt|rank|price|\$|cpu.?idle|idle.?cpu|free|between|battery|success|saving|limit|advertis|interval"
    r"|(speed|throughput|bandwidth).?(loss|drop|used|cost)"
)
_PER_SECOND = re.compile(r"(b|bytes|requests|req)(/|_per_| per |_)s(ec|econd)?(?![a-z])|[rpq]ps(?![a-z])")
_IN_CORES = re.compile("cores", re.IGNORECASE)


def metric_named(name: str, better: Better | None = None) -> Metric:
    """A table's own column is taken by its name, unless the user says which way is better.

    A name that shows no direction gets none, and then ranks nobody."""
    if name in METRICS:
        return METRICS[name]
    own = Metric(name, "", better, "A table's own column")
    guess = next(((way, role) for words, way, role in _GUESSES if re.search(words, name.casefold())), None)
    # A bare `s` may be that of `requests_per_s`.
    if not guess and unit_named(name, TIME).casefold() not in ("", "s"):
        guess = ("lower", "")
    elif not guess and _PER_SECOND.search(name.casefold()):
        guess = ("higher", "")
    if not guess or _UNCLEAR.search(name.casefold()) or better not in (None, guess[0]):
        return own
    in_ms = unit_factor(name, "ms") if guess[1] == "latency" else None
    # With no unit, a round trip is taken to be in ms, and CPU in percent of a core.
    cushions = {"latency": CUSHION_MS / (in_ms or 1), "cpu": 1 if _IN_CORES.search(name) else 100}
    return replace(
        own,
        better=guess[0],
        role=guess[1],
        least_margin=FELT_MS / in_ms if in_ms else 0,
        cushion=cushions.get(guess[1]),
    )
