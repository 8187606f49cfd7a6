"""What a reader must know about TCP on a long path."""

from collections.abc import Iterator, Sequence

from vpnbench.analysis.findings.caveats import Caveat, Kind
from vpnbench.analysis.findings.fullness import Fullness, is_rising
from vpnbench.model.units import significant, with_sizes


def long_path_caveats(transfers: Sequence[Fullness], where: str) -> Iterator[Caveat]:
    """For the TCP workloads of one link. `where` names it, if there are several."""
    rising = [group for one in transfers for group in one.comparison.groups if is_rising(group)]
    if rising:
        names, most = ", ".join(sorted({g.name for g in rising})), max(g.typical("rise_pct") for g in rising)
        yield Caveat(
            Kind.UNSETTLED,
            f"The rate had not settled{where}: it rose by up to {most:.0f}% while it was measured ({names}).",
            "A long transfer would be faster.",
            "Use a longer --warmup.",
        )
    figures = [
        f"{with_sizes(one.comparison.scope.label)} gets {significant(group.mean.value)} Mbit/s "
        f"on {group.name}, and {several.streams} streams get {significant(several.throughput_mbps)}"
        for one in transfers
        if (several := one.several) and one.needs_several and (group := one.comparison.group(several.target))
        if group.trials[0].parameters.get("streams", 1) == 1
    ]
    if figures:
        yield Caveat(
            Kind.ONE_STREAM,
            f"One stream does not fill the path{where}: {'; '.join(figures)}.",
            "Many users at once would get more throughput in total.",
            "The plan `streams` compares the VPNs with parallel streams.",
        )
