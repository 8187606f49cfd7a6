"""Every workload that a plan can name."""

from vpnbench.model.plan import Workload
from vpnbench.workloads.cpu import Cpu
from vpnbench.workloads.endurance import Endurance
from vpnbench.workloads.latency import Latency
from vpnbench.workloads.load import Load
from vpnbench.workloads.pinging import PathMtu
from vpnbench.workloads.resilience import Connect, Recover, Rekey
from vpnbench.workloads.scale import Scale
from vpnbench.workloads.tcp import TcpBidir, TcpDown, TcpUp
from vpnbench.workloads.udp import Udp, UdpFlood, UdpMax

_KINDS: tuple[type[Load], ...] = (
    *(TcpUp, TcpDown, TcpBidir, Latency, Cpu, Udp, UdpMax, UdpFlood),
    *(PathMtu, Connect, Recover, Rekey, Scale, Endurance),
)
WORKLOADS = {kind.kind: kind for kind in _KINDS}


def needs_pilot(workload: Workload) -> bool:
    return WORKLOADS[workload.kind].needs_fixed_rate and not workload.rate
