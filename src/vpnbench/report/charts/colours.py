"""Each target's colour, in the report and on the dashboards."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from vpnbench.model.plan import DIRECT
from vpnbench.tunnels.catalog import KINDS

if TYPE_CHECKING:
    from vpnbench.analysis.study import Study

# Okabe and Ito's colours, then Tol's, which readers with any common colour blindness can tell apart.
_SPARE_COLOURS = (
    "#CC79A7",
    "#56B4E9",
    "#000000",
    "#B8AA00",
    "#882255",
    "#44AA99",
    "#999933",
    "#AA4499",
    "#661100",
    "#88CCEE",
)


def own_colours() -> dict[str, str]:
    return {vpn: kind.colour for vpn, kind in KINDS.items() if kind.colour}


def colours_of(vpns: Mapping[str, str]) -> dict[str, str]:
    """`vpns` has each target's VPN, in the plan's order. A VPN's first target has the VPN's own colour."""
    own = own_colours()
    chosen = {target: own.pop(vpn, None) for target, vpn in vpns.items()}
    spare = cycle([*_SPARE_COLOURS, *(colour for vpn, colour in own.items() if vpn != DIRECT)])
    return {target: colour or next(spare) for target, colour in chosen.items()}


def colours(study: "Study") -> dict[str, str]:
    vpns = {trial.target: trial.vpn for trial in study.trials}
    return colours_of({target: vpns[target] for target in study.targets})
