"""What the words of a table's heading say: a unit, a quantity, a VPN, or just which run it is."""

import re
from itertools import takewhile

from vpnbench.model.selection import column_key
from vpnbench.model.units import RATE, TIME, UNIT, scale_of
from vpnbench.tunnels.catalog import KNOWN_NAMES

_LONGEST_NAME = 4  # In words.
_LAST_UNIT = re.compile(rf"(?:^|[\s_,(\[\uff08]+|(?=%))(?:in )?(?P<unit>{UNIT})[)\]\uff09]?$", re.IGNORECASE)


def _words(choices: str) -> re.Pattern[str]:
    """Digits and underscores part words too."""
    return re.compile(rf"(?<![^\W\d_])(?:{choices})(?![^\W\d_])", re.IGNORECASE)


VPN = _words("|".join("[ _-]?".join(map(re.escape, name.split())) for name in KNOWN_NAMES))
ANY_VPN = re.compile(rf"{VPN.pattern}|vpn|tunnel", re.IGNORECASE)
_NO_VPN = re.compile(
    rf"(?i)(?:(?:no|without|w/o)\W?(?:{ANY_VPN.pattern})|baseline|native|direct|bare|raw|plain|unencrypted)"
    r"(?: (?:link|line|connection|metal|ethernet|network))?(?: \((?:no|without|baseline).*)?"
)
SETUP = _words(r"(?:hardware|environment|specs?|settings|config\w*|pric\w+|datasheet)(?!.*result)")
EQUIPMENT = _words(f"{SETUP.pattern}|(?:site|line|host|server|machine|component)s?|isp")
QUANTITY = _words(
    "throughput|bandwidth|goodput|bitrate|rate|speed|upload|download|up|down"
    "|latency|rtt|ping|delay|jitter|(?:packet[ _])?loss|cpu|memory|mem|retransmits|retr"
)
RUN = _words("run|round|trial|test|try|attempt|rep|repeat|repetition|iteration|sample|measurement|pass|r|t")
WHICH_RUN = {
    *("", "unnamed_0", "id", "index", "n", "no", "nr", "run", "round", "trial", "iteration", "attempt"),
    *("sample", "repeat", "date", "day", "weekday", "hour", "time", "timestamp", "started"),
}
STATISTIC = _words(
    r"(?:grand |sub)?totals?|sum|average|avg|mean|median|min(?:imum)?|max(?:imum)?|best|worst"
    r"|st(?:d|andard)?[ ._]*dev(?:iation)?|std|sd"
)
KIND_OF_TEST = _words("tcp|udp|upload|download|reverse|bidir(?:ectional)?|ipv[46]|streams?")
MEAN = _words("average|avg|mean|median")
DIFFERENCE = _words("delta|diff(?:erence)?|change|gain|overhead|added|extra|ratio|vs|\u0394")


def split_unit(name: str) -> tuple[str, str]:
    """`Throughput (Mbps)` is Throughput, in Mbps."""
    start = max(len(name) - 40, 0)
    match = _LAST_UNIT.search(name, start)
    return (name[: match.start()], match["unit"]) if match else (name, "")


def as_unit(text: str) -> str:
    """The unit that is all of this text, if it is one."""
    rest, unit = split_unit(text)
    return "" if rest else unit


def heading_key(name: str) -> str:
    """As column_key, but iperf's Mbits/sec is Mbps, and MBps is not."""
    return column_key(re.sub("(?i)mbits/sec", RATE, name).replace("Bps", "Bytes/s"))


def without_vpn(names: set[str]) -> set[str]:
    """Beside VPNs, the names that stand for the bare link."""
    bare = set(filter(_NO_VPN.fullmatch, names))
    return bare if any(map(ANY_VPN.search, names - bare)) else set()


def is_name(text: str) -> bool:
    return 0 < len(text.split()) <= _LONGEST_NAME


def is_measured(name: str) -> bool:
    return bool(QUANTITY.search(name)) or scale_of(split_unit(name)[1])[0] in (RATE, TIME)


def joined_headings(upper: list[str], lower: list[str]) -> dict[int, str]:
    """The columns under merged cells, by their whole names. The same headings must repeat under each cell."""
    starts = [index for index, pair in enumerate(zip(upper, lower, strict=False)) if all(pair)]
    repeated = list(takewhile(bool, lower[starts[-2] : starts[-1]])) if starts[1:] else []
    kinds = (RUN, STATISTIC, KIND_OF_TEST, VPN)
    if not any(is_measured(text) or any(kind.search(text) for kind in kinds) for text in repeated):
        return {}
    starts = [start for start in starts if lower[start : start + len(repeated)] == repeated]
    names = {i: f"{upper[start]} {text}" for start in starts for i, text in enumerate(repeated, start)}
    # Centred labels do not say where their columns begin.
    is_whole = all(index in names for index, text in enumerate(lower) if text in repeated)
    return names if starts[1:] and is_whole else {}
