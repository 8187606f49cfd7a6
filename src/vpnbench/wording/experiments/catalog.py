"""Every experiment that a study's trials bear on."""

from functools import lru_cache

from vpnbench.analysis.study import Study
from vpnbench.wording.experiments.base import Experiment
from vpnbench.wording.experiments.ciphers import ciphers
from vpnbench.wording.experiments.links import clamping, mtu, networks
from vpnbench.wording.experiments.over_time import endurance, steadiness
from vpnbench.wording.experiments.resilience import resilience
from vpnbench.wording.experiments.scale import scale
from vpnbench.wording.experiments.streams import streams
from vpnbench.wording.experiments.udp import udp

_KINDS = (steadiness, streams, udp, networks, mtu, clamping, ciphers, resilience, scale, endurance)


@lru_cache(maxsize=1)
def experiments(study: Study) -> list[Experiment]:
    """Only for runs: a table or a tool's output does not say how its trials were varied."""
    if not study.has_only_runs:
        return []
    return [outcome for kind in _KINDS if (outcome := kind(study)).findings or outcome.curves]
