"""What calls, pages and files are like through one VPN, in the words of those who use it."""

from vpnbench.analysis.groups import Group, as_number
from vpnbench.analysis.study import LinkStudy
from vpnbench.model.formulas.e_model import FAIR_MOS, GOOD_MOS, POOR_MOS
from vpnbench.model.units import BITS_PER_MBIT, BYTES_PER_GB, format_bytes, format_duration, significant
from vpnbench.wording.names import listing, name_of, noun_of
from vpnbench.workloads.catalog import APPLICATIONS

_GRADES = ((GOOD_MOS, "good"), (FAIR_MOS, "fair"), (POOR_MOS, "poor"), (0, "bad"))
_MOST_OF_A_KIND = 2
_LONGEST_IN_SECONDS = 120
_LEAST_TELLING_BYTES = 5e6


def in_use(link: LinkStudy, target: str) -> list[str]:
    """One sentence, or none where no application was measured."""
    files = sorted(_groups(link, "file", target), key=lambda group: _number(group, "size"))
    clauses = [
        *map(_calls, _groups(link, "call", target)[:_MOST_OF_A_KIND]),
        *map(_pages, _groups(link, "web", target)[:_MOST_OF_A_KIND]),
        *(_files(group, link) for group in files[-1:]),
        *(
            f"{noun_of(lead)} is {significant(group.mean.value)} {lead.unit}".rstrip()
            for lead in APPLICATIONS.values()
            if lead.role not in ("call", "web", "file")
            for group in _groups(link, lead.role, target)[:1]
        ),
    ]
    return [f"With {name_of(target)}, {listing(clauses)}."] if clauses else []


def _groups(link: LinkStudy, role: str, target: str) -> list[Group]:
    return [group for one in link.of_role(role) if (group := one.group(target))]


def _number(group: Group, parameter: str) -> float:
    return as_number(group.trials[0].parameters.get(parameter))


def _calls(group: Group) -> str:
    score = group.mean.value
    grade, worst = (
        next(word for least, word in _GRADES if round(max(value, 0), 2) >= least)
        for value in (score, score - (group.mean.margin or 0))
    )
    is_loaded = str(group.trials[0].parameters.get("load")).casefold() == "true"
    verb = "stay" if is_loaded and grade == "good" else "are"
    doubt = "" if worst == grade else f", though they may be {worst}"
    return f"calls {verb} {grade}{' during an upload' * is_loaded} (MOS {score:.2f}{doubt})"


def _pages(group: Group) -> str:
    size = _number(group, "objects") * _number(group, "size")
    page = f"a page of {_size(size)}" if size else "a page"
    return f"{page} loads in {significant(group.mean.value / 1000, 2)} s"


def _files(group: Group, link: LinkStudy) -> str:
    """Beyond the file that was copied, TCP goes on at its steady rate, if that was measured."""
    size, seconds = _number(group, "size"), group.mean.value
    downloads = (one for one in link.of_role("throughput") if one.scope.kind == "tcp-down")
    steady = filter(None, (one.group(group.name) for one in downloads))
    rates = (one.mean.value * BITS_PER_MBIT / 8 for one in steady if _number(one, "streams") <= 1)
    # A small file's time is mostly its start, which says nothing of a large one.
    rate = next(rates, 0) or (size / seconds if size >= _LEAST_TELLING_BYTES and seconds > 0 else 0)
    if not (rate and 0 < size < BYTES_PER_GB):
        return f"{_size(size) if size else 'a file'} takes {_time(seconds)}"
    rest_s = (BYTES_PER_GB - size) / rate
    return f"1 GB takes about {_time(seconds + rest_s)} ({_size(size)} took {_time(seconds)})"


def _size(count: float) -> str:
    return format_bytes(count) if count >= 1e5 else f"{count / 1000:g} kB"


def _time(seconds: float) -> str:
    return f"{significant(seconds, 2)} s" if seconds < _LONGEST_IN_SECONDS else format_duration(seconds)
