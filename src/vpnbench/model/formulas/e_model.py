"""The quality of a G.711 call by the E-model of ITU-T G.107, with every other parameter at its default."""

import math
from collections.abc import Sequence
from itertools import pairwise

# Ro and Is, which follow from the defaults alone.
_SIGNAL_TO_NOISE, _SIMULTANEOUS = 94.769, 1.414
_TALKER_ECHO_LOSS_DB, _ECHO_PATH_LOSS_DB = 65, 110  # TELR and WEPL.
_LEAST_FELT_DELAY_MS = 100
_LOSS_ROBUSTNESS = 25.1  # Bpl of G.711 with loss concealment, from G.113. Its Ie is 0.
_LARGEST_BURST_RATIO = 2  # Beyond it, the standard does not vouch for the model at every loss.
# G.107's annex B: the least MOS at which users are satisfied, some are not, and many are not.
GOOD_MOS, FAIR_MOS, POOR_MOS = 4.03, 3.60, 3.10


def rating(delay_ms: float, loss_pct: float, burst_ratio: float = 1) -> float:
    """R, from the delay between mouth and ear."""
    of_loss = 95 * loss_pct / (loss_pct / burst_ratio + _LOSS_ROBUSTNESS)
    of_delay = _talker_echo(delay_ms) + _listener_echo(2 * delay_ms) + _waiting(delay_ms)
    return _SIGNAL_TO_NOISE - _SIMULTANEOUS - of_delay - of_loss


def mos(r: float) -> float:
    r = min(max(r, 0), 100)
    return max(1 + 0.035 * r + r * (r - 60) * (100 - r) * 7e-6, 1)


def burst_ratio(is_lost: Sequence[bool]) -> float:
    """1 for random loss. From the chances of going from a packet that came to a lost one, and back."""
    after = {
        state: [later != state for one, later in pairwise(is_lost) if one == state] for state in (False, True)
    }
    if not all(after.values()):
        return 1
    chances = sum(sum(changes) / len(changes) for changes in after.values())
    return min(max(1 / chances, 1), _LARGEST_BURST_RATIO)


def _talker_echo(delay_ms: float) -> float:
    """Idte."""
    weighted = (
        _TALKER_ECHO_LOSS_DB
        - 40 * math.log10((1 + delay_ms / 10) / (1 + delay_ms / 150))
        + 6 * math.exp(-0.3 * delay_ms**2)
    )
    gap = _SIGNAL_TO_NOISE - (80 + 2.5 * (weighted - 14))
    return (gap / 2 + math.hypot(gap / 2, 10) - 1) * -math.expm1(-delay_ms)


def _listener_echo(round_trip_ms: float) -> float:
    """Idle."""
    gap = _SIGNAL_TO_NOISE - 10.5 * (_ECHO_PATH_LOSS_DB + 7) * math.pow(round_trip_ms + 1, -0.25)
    return gap / 2 + math.hypot(gap / 2, 13)


def _waiting(delay_ms: float) -> float:
    """Idd."""
    x = max(math.log2(max(delay_ms, 1) / _LEAST_FELT_DELAY_MS), 0)
    return 25 * (math.pow(1 + x**6, 1 / 6) - 3 * math.pow(1 + (x / 3) ** 6, 1 / 6) + 2)
