"""The same targets over different links: kinds of network, and MTUs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vpnbench.analysis.comparison import Comparison
from vpnbench.analysis.derived import is_fragmenting
from vpnbench.analysis.experiments.variants import (
    by_workload,
    couples,
    found,
    is_about_clamping,
    is_about_mtu,
)
from vpnbench.analysis.study import Study
from vpnbench.model.units import significant
from vpnbench.wording.experiments.base import Curve, Experiment, against, curve, where
from vpnbench.wording.names import listing


def networks(study: Study) -> Experiment:
    findings, curves = [], []
    for name, own in by_workload(study, "throughput_mbps", "tcp-up", "tcp-down").items():
        if len(study.links) > 1 and not (is_about_mtu(study) or is_about_clamping(study)):
            curves += curve(
                f"Throughput by link, {name}", own, "Link", lambda one: one.scope.link, is_log=True
            )
            for one in (one for one in own if one.direct and one.rivals):
                assert one.direct
                bare = one.direct.mean.value
                shares = ", ".join(f"{group.name} {group.mean.value / bare:.0%}" for group in one.rivals)
                findings.append(
                    f"On {one.scope.link}, {name}, of the bare link's {significant(bare)} Mbit/s: {shares}."
                )
        pairs = couples(own, "transport")
        findings += (
            f"{tcp.name} against {udp.name}, {name}{where(study, one)}: {against(tcp, udp, one, len(pairs))}."
            for one, tcp, udp in pairs
        )
    if curves:
        for name, own in by_workload(study, "rtt_mean_ms", "latency", "tcp-up").items():
            curves += curve(
                f"Round trip by link, {name}", own, "Link", lambda one: one.scope.link, is_log=True
            )
    return Experiment("Networks", findings, curves)


def clamping(study: Study) -> Experiment:
    findings, curves = list[str](), list[Curve]()
    for name, own in by_workload(study, "throughput_mbps", "tcp-up", "tcp-down").items():
        pairs = couples(own, "clamp")
        findings += (
            f"{twin.name} without clamping against with it, {name}{where(study, one)}: "
            f"{against(group, twin, one, len(pairs))}."
            for one, group, twin in pairs
        )
        if pairs:
            curves += curve(f"Throughput, {name}", own, "Link", lambda one: one.scope.link)
    for link in study.links:
        if (holes := link.black_holes) and is_about_clamping(study):
            flowing = [name for name in link.rivals if name not in holes]
            findings.append(
                f"On {link.link}, TCP hangs in an MTU black hole through {listing(holes)}."
                + f" It flows through {listing(flowing)}." * bool(flowing)
                + " The cure is to clamp TCP's MSS on the gateways."
            )
    return Experiment("MSS clamping", findings, curves)


def _for_each_vpn(study: Study, title: str, comparisons: Sequence[Comparison]) -> Iterator[Curve]:
    vpns = {trial.target: trial.vpn for trial in study.trials}
    for whole in curve(title, comparisons, "Link", lambda one: one.scope.link):
        for vpn in dict.fromkeys(vpns[point.target] for point in whole.points):
            yield replace(
                whole, title=f"{title}: {vpn}", points=[p for p in whole.points if vpns[p.target] == vpn]
            )


def mtu(study: Study) -> Experiment:
    if not is_about_mtu(study):
        return Experiment("MTU", [], [])
    findings, curves = [], list[Curve]()
    for name, own in by_workload(study, "throughput_mbps", "tcp-up", "tcp-down").items():
        curves += _for_each_vpn(study, f"Throughput, {name}", own)
        for key in ("mtu", "inner"):
            pairs = couples(own, key)
            # One sentence for each VPN: where the setting moves it most.
            for vpn in dict.fromkeys(group.trials[0].vpn for _, group, _ in pairs):
                mine = [couple for couple in pairs if couple[1].trials[0].vpn == vpn]
                one, group, twin = max(mine, key=lambda c: abs(math.log(c[1].mean.value / c[2].mean.value)))
                findings.append(
                    f"The largest effect of `{key}` on {vpn}, {name}: {group.name} on {one.scope.link}, "
                    f"{against(group, twin, one, len(pairs))}."
                )
    for name, own in by_workload(study, "link_packets_per_mb", "tcp-up", "tcp-down").items():
        curves += _for_each_vpn(study, f"Packets on the link, {name}", own)
    for link in study.links:
        if names := dict.fromkeys(trial.target for trial in link.trials if is_fragmenting(trial)):
            findings.append(
                f"On {link.link}, these targets fragment packets, which a real path may drop: "
                f"{', '.join(names)}."
            )
    discovered = found(study, "path_mtu", "path-mtu")
    curves += _for_each_vpn(study, "The discovered path MTU", discovered)
    groups = [(one, group, group.trials[0].observed("mtu")) for one in discovered for group in one.groups]
    odd = [
        f"{group.name} on {one.scope.link} passes {group.mean.value:.0f} bytes, though its MTU is {own}"
        for one, group, own in groups
        if own.isdecimal() and group.mean.value != int(own)
    ]
    failed = dict.fromkeys(
        f"{trial.target} on {trial.link} could not be measured ({trial.reason.rstrip('.')})"
        for trial in study.trials
        if trial.kind == "path-mtu" and trial.status == "failed"
    )
    if groups or failed:
        is_all = all(trial.status == "ok" for trial in study.trials if trial.kind == "path-mtu")
        who = f"every{' other' * bool(odd or failed)} target{'' if is_all else ' that was measured'}"
        rest = [f"{who} passes packets of just its own MTU"] * (len(groups) > len(odd))
        findings.append(f"Path MTU: {'; '.join([*failed, *odd, *rest])}.")
    return Experiment("MTU", findings, curves)
