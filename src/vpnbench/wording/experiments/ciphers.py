"""One VPN under several ciphers."""

from vpnbench.analysis.experiments.variants import found, setting
from vpnbench.analysis.study import Study
from vpnbench.tunnels.catalog import kind_of
from vpnbench.wording.experiments.base import Curve, Experiment, Point, against, where


def ciphers(study: Study) -> Experiment:
    findings, curves = [], []
    costs = (one for link in study.links for one in link.of_role("cpu"))
    for one in (*found(study, "throughput_mbps", "tcp-up", "tcp-down"), *costs):
        named = [group for group in one.rivals if setting(group, "cipher")]
        if len(named) < 2:
            continue
        title = f"{one.metric.title}, {one.scope.label}{where(study, one)}"
        points = [Point(g.name, g.name, g.mean.value, g.mean.margin) for g in named]
        curves.append(
            Curve(f"{title}, by cipher", "Cipher", f"{one.metric.title} ({one.metric.unit})", points)
        )
        for vpn in dict.fromkeys(group.trials[0].vpn for group in named):
            own = sorted((group for group in named if group.trials[0].vpn == vpn), key=lambda g: g.mean.value)
            worst, best = (own[0], own[-1]) if one.metric.better == "higher" else (own[-1], own[0])
            if best is not worst:
                verdict = against(best, worst, one, len(named) * (len(own) - 1) // 2)
                findings.append(
                    f"{title}: {best.name} against {worst.name}, the two furthest apart: {verdict}."
                )
    if findings:
        own_vpns = dict.fromkeys(trial.vpn for trial in study.trials if "cipher" in trial.settings)
        silent = [kind.title for kind in map(kind_of, own_vpns) if not kind.tells_cipher]
        findings += (
            f"{name} reports no cipher, but its handshake fails if the two ends use different ones."
            for name in silent
        )
        if len(silent) < len(own_vpns):
            findings.append(f"Both ends confirmed each {'other ' * bool(silent)}cipher as negotiated.")
    return Experiment("Ciphers", findings, curves)
