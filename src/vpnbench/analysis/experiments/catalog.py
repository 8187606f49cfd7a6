"""Every experiment that a study's trials bear on."""

from functools import lru_cache

from vpnbench.analysis.experiments.base import Experiment
from vpnbench.analysis.experiments.ciphers import ciphers
from vpnbench.analysis.experiments.links import clamping, mtu, networks
from vpnbench.analysis.experiments.over_time import endurance, steadiness
from vpnbench.analysis.experiments.resilience import resilience
from vpnbench.analysis.experiments.scale import scale
from vpnbench.analysis.experiments.streams import streams
from vpnbench.analysis.experiments.udp import udp
from vpnbench.analysis.study import Study

_KINDS = (steadiness, streams, udp, networks, mtu, clamping, ciphers, resilience, scale, endurance)


@lru_cache(maxsize=1)
def experiments(study: Study) -> list[Experiment]:
    """Only for runs: a table or a tool's output does not say how its trials were varied."""
    if not all(source.info for source in study.sources):
        return []
    return [outcome for kind in _KINDS if (outcome := kind(study)).findings or outcome.curves]
