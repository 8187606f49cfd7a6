"""What calls, pages and files are like through one VPN, in the words of those who use it."""

from collections.abc import Iterator

from vpnbench.analysis.answer import listing
from vpnbench.analysis.groups import Group
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.e_model import FAIR_MOS, GOOD_MOS, POOR_MOS
from vpnbench.model.units import BITS_PER_MBIT, BYTES_PER_GB, format_bytes, format_duration, significant

_GRADES = ((GOOD_MOS, "good"), (FAIR_MOS, "fair"), (POOR_MOS, "poor"), (0, "bad"))
_MOST_OF_A_KIND = 2
_LONGEST_IN_SECONDS = 120


def in_use(link: LinkStudy, target: str) -> list[str]:
    """One sentence, or none where no application was measured."""
    clauses = [
        *map(_calls, _groups(link, "call", target)),
        *map(_pages, _groups(link, "web", target)),
        *(_files(group, link) for group in _groups(link, "file", target)),
    ]
    return [f"With {target}, {listing(clauses)}."] if clauses else []


def _groups(link: LinkStudy, role: str, target: str) -> Iterator[Group]:
    """A table of the user's may have such a column, and does not say what was done."""
    own = (one for one in link.of_role(role)[:_MOST_OF_A_KIND] if one.scope.kind == role)
    return filter(None, (one.group(target) for one in own))


def _number(group: Group, parameter: str) -> float:
    """An exported table gives a parameter as text."""
    try:
        return float(str(group.trials[0].parameters.get(parameter)))
    except ValueError:
        return 0


def _calls(group: Group) -> str:
    score = group.mean.value
    grade, worst = (
        next(word for least, word in _GRADES if round(max(value, 0), 2) >= least)
        for value in (score, score - (group.mean.margin or 0))
    )
    is_loaded = str(group.trials[0].parameters.get("load")).casefold() == "true"
    verb = "stay" if is_loaded and grade == "good" else "are"
    doubt = "" if worst == grade else f", though they may be only {worst}"
    return f"calls {verb} {grade}{' during an upload' * is_loaded} (MOS {score:.2f}{doubt})"


def _pages(group: Group) -> str:
    size = _number(group, "objects") * _number(group, "size")
    page = f"a page of {_size(size)}" if size else "a page"
    return f"{page} loads in {significant(group.mean.value / 1000, 2)} s"


def _files(group: Group, link: LinkStudy) -> str:
    """Beyond the file that was copied, TCP goes on at its steady rate, if that was measured."""
    size, seconds = _number(group, "size"), group.mean.value
    if not 0 < size < BYTES_PER_GB:
        return f"{_size(size) if size else 'a file'} takes {_time(seconds)}"
    downloads = (one for one in link.of_role("throughput") if one.scope.kind == "tcp-down")
    steady = filter(None, (one.group(group.name) for one in downloads))
    rates = (one.mean.value * BITS_PER_MBIT / 8 for one in steady if _number(one, "streams") <= 1)
    rest_s = (BYTES_PER_GB - size) / (next(rates, 0) or size / max(seconds, 1e-6))
    return f"1 GB takes about {_time(seconds + rest_s)} ({_size(size)} took {_time(seconds)})"


def _size(count: float) -> str:
    return format_bytes(count) if count >= 1e5 else f"{count / 1000:g} kB"


def _time(seconds: float) -> str:
    return f"{significant(seconds, 2)} s" if seconds < _LONGEST_IN_SECONDS else format_duration(seconds)
