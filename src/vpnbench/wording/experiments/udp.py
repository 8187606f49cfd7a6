"""UDP at a set rate, at the highest rate, and by packet size."""

from vpnbench.analysis.experiments.variants import found, number
from vpnbench.analysis.study import Study
from vpnbench.model.base import grouped
from vpnbench.model.trial import SENDER_LIMITED
from vpnbench.wording.experiments.base import Experiment, curve, means, where


def udp(study: Study) -> Experiment:
    findings, curves = [], []
    for loss, jitter in zip(found(study, "loss_pct", "udp"), found(study, "jitter_ms", "udp"), strict=False):
        if loss.rivals and (rate := number(loss, "rate_mbps")):
            findings.append(
                f"At {rate:g} Mbit/s{where(study, loss)}, loss is {means(loss.rivals, '%')}, "
                f"and jitter {means(jitter.rivals, 'ms')}."
            )
    highest = found(study, "throughput_mbps", "udp-max")
    for one in highest:
        sentence = f"The highest rate with under 1% loss{where(study, one)}: {means(one.groups, 'Mbit/s')}."
        if unmet := [
            g.name for g in one.groups if any(trial.details.get(SENDER_LIMITED) for trial in g.trials)
        ]:
            sentence += f" For {', '.join(unmet)} that is a lower bound: the sender could go no faster."
        findings.append(sentence)
    curves += curve("The highest rate with under 1% loss", highest, "Link", lambda one: one.scope.link)
    floods = [one for one in found(study, "packets_per_s", "udp-flood") if number(one, "size")]
    for link, own in grouped(floods, lambda one: where(study, one)).items():
        own.sort(key=lambda one: number(one, "size"))
        curves += curve(
            f"Packets a second by size{link}", own, "IP packet (bytes)", lambda c: number(c, "size"), "log"
        )
        findings += (
            f"Under a flood of {number(one, 'size'):g}-byte packets{link}: "
            f"{means(one.rivals, 'packets a second')}."
            for one in dict.fromkeys((own[0], own[-1]))
            if one.rivals
        )
    return Experiment("UDP", findings, curves)
