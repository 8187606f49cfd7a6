"""Let a namespace on somebody's machine use the wire, with no change to its forwarding or firewall.

The namespace takes the machine's own address, and some of its unused ports. A table of our own passes
packets for those ports straight to the namespace, and the namespace's to the wire."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack

from vpnbench.errors import RefusalError
from vpnbench.hosts.network import Route, batch, new_interface_name, route_to
from vpnbench.hosts.software.tools import LINK_TOOLS, NAMESPACE_TOOLS, names
from vpnbench.nodes.nested import nested
from vpnbench.nodes.node import CommandError, End, Node
from vpnbench.testbeds.branch import INTERFACE, UPLINK, Branch
from vpnbench.testbeds.machine import Machine
from vpnbench.testbeds.shaping import act_as_wire

BRANCH_TOOLS = (*LINK_TOOLS, *NAMESPACE_TOOLS)
_BLOCK = 1500
# Above Linux's usual ephemeral ports, else below them.
_BLOCK_STARTS = (64_000, 62_500, 61_000, 28_000, 12_000)
_GATEWAY, _GATEWAY_MAC = "169.254.0.1", "02:00:00:00:00:01"
# An ICMP error quotes the packet that caused it: its protocol, its two addresses, then its port or its id.
_ERROR = "icmp type { destination-unreachable, time-exceeded }"
_QUOTED_PROTOCOL, _QUOTED_DESTINATION, _QUOTED_PORT, _QUOTED_ID = (
    "@th,136,8",
    "@th,192,32",
    "@th,224,16",
    "@th,256,16",
)
_PROTOCOL_NUMBERS = {"tcp": 6, "udp": 17}


def open_branch(machine: Machine, hub_address: str, spoke_names: Sequence[str], made: ExitStack) -> Branch:
    """Spokes behind a router that reaches the hub, and nothing else."""
    host, route = machine.node, route_to(machine.node, hub_address)
    router, veth = _open_namespace(machine, f"{host.name}'s router", UPLINK, route, made)
    nodes = [made.enter_context(nested(name, host)) for name in spoke_names]
    batch(router, f"route add {hub_address} via {_GATEWAY} dev {UPLINK} onlink")
    ports, hub = _free_ports(host), f"0x{bytes(map(int, hub_address.split('.'))).hex()}"
    ours = (
        *(f"ip saddr {hub_address} {match} {ports}" for match in ("udp dport", "tcp dport")),
        f"ip saddr {hub_address} icmp type echo-reply icmp id {ports}",
        *(f"{_ERROR} {_QUOTED_DESTINATION} {hub} {field} {ports}" for field in (_QUOTED_PORT, _QUOTED_ID)),
    )
    translating = f"""table ip vpnbench {{
        chain outward {{
            type nat hook postrouting priority 100
            oifname {UPLINK} meta l4proto {{ tcp, udp, icmp }} snat to {route.source}:{ports} random
        }}
    }}"""
    _load(router, translating)
    _pass(host, veth, route.interface, ours, f"ip daddr {hub_address}", route.gateway or hub_address, made)
    # The machine's own card may have joined what arrives.
    act_as_wire(host, veth)
    return Branch(router, nodes, (host, veth), End(host, host, route.interface))


def open_hub(
    machine: Machine, back: Route, ports: Iterable[tuple[str, int]], spoke: Collection[str], made: ExitStack
) -> End:
    """A hub on these ports of the machine. `back` is the way to the spoke, by its next hop. The machine's
    firewall is not passed, so only the spoke's addresses get in."""
    host = machine.node
    hub, veth = _open_namespace(machine, host.name, INTERFACE, back, made)
    ours = [
        f"ip daddr {back.source} {match}"
        for protocol, port in ports
        for match in (
            *(f"ip saddr {network} {protocol} dport {port}" for network in spoke),
            f"{_ERROR} {_QUOTED_PROTOCOL} {_PROTOCOL_NUMBERS[protocol]} {_QUOTED_PORT} {port}",
        )
    ]
    assert back.gateway
    _pass(host, veth, back.interface, ours, f"ip saddr {back.source}", back.gateway, made)
    return End(hub, hub, INTERFACE, End(host, host, back.interface))


def _open_namespace(
    machine: Machine, name: str, interface: str, route: Route, made: ExitStack
) -> tuple[Node, str]:
    """Give it, and the machine's end of its cable."""
    host, veth = machine.node, new_interface_name()
    if absent := machine.system.lacks(BRANCH_TOOLS):
        raise RefusalError(
            f"this plan needs {names(absent)} on the {host.name}.", machine.system.advice(absent)
        )
    wire = json.loads(host.run("ip", "-j", "link", "show", "dev", route.interface))[0]
    if wire.get("link_type") != "ether":
        raise RefusalError(
            f"this plan needs Ethernet on the {host.name}, which reaches its peer through {route.interface}.",
            "Run it in the lab.",
        )
    node = made.enter_context(nested(name, host))
    made.enter_context(host.undoing("ip", "link", "delete", veth))
    peer = f"peer name {interface} address {wire['address']} netns {node.network_pid}"
    batch(
        host,
        f"link add name {veth} address {_GATEWAY_MAC} type veth {peer}",
        f"link set dev {veth} up",
    )
    batch(
        node,
        f"address add {route.source}/32 dev {interface}",
        f"link set dev {interface} up",
        f"neighbour add {_GATEWAY} lladdr {_GATEWAY_MAC} dev {interface}",
        f"route add default via {_GATEWAY} dev {interface} onlink",
    )
    return node, veth


def _pass(
    host: Node, veth: str, wire: str, inward: Iterable[str], outward: str, next_hop: str, made: ExitStack
) -> None:
    made.enter_context(host.undoing("nft", "delete", "table", "netdev", veth))
    passing = f"""table netdev {veth} {{
        chain inward {{
            type filter hook ingress device "{wire}" priority 0
            {"; ".join(f"ip frag-off & 0x1fff == 0 {match} fwd to {veth}" for match in inward)}
        }}
        chain outward {{
            type filter hook ingress device {veth} priority 0
            {outward} fwd ip to {next_hop} device "{wire}"
            drop
        }}
    }}"""
    _load(host, passing)


def _load(node: Node, rules: str) -> None:
    try:
        node.run("nft", "-f", node.write("outlet.nft", rules + "\n"))
    except CommandError as failure:
        raise RefusalError(f"{failure}.", "Run `modprobe -a nft_fwd_netdev nft_nat nft_chain_nat`.") from None


def _free_ports(host: Node) -> str:
    """A block that no socket has, and that the kernel will give to none."""
    used = set(map(int, re.findall(r"^(?:\S+\s+){4}\S+:(\d+)\s", host.run("ss", "-Hantu"), re.MULTILINE)))
    first, last = map(int, host.read("/proc/sys/net/ipv4/ip_local_port_range").split())
    reserved = re.findall(r"(\d+)-(\d+)", host.read("/proc/sys/net/ipv4/ip_local_reserved_ports"))
    used |= set(range(first, last + 1)).difference(
        *(range(int(low), int(high) + 1) for low, high in reserved)
    )
    for start in _BLOCK_STARTS:
        if used.isdisjoint(range(start, start + _BLOCK)):
            return f"{start}-{start + _BLOCK - 1}"
    raise RefusalError(
        f"this plan needs {_BLOCK} ports in a row on the {host.name} that nothing uses or may be given.",
        f"Add {_BLOCK_STARTS[0]}-{_BLOCK_STARTS[0] + _BLOCK - 1} to its net.ipv4.ip_local_reserved_ports.",
    )
