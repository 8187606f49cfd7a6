"""Questions to a node's network stack."""

import json
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface

from vpnbench.errors import reading_output_of
from vpnbench.nodes.node import Node

# Another network namespace may have an interface of the same name.
_TUN_HOLDERS = """
for process in /proc/[0-9]*; do
    [ "$process/ns/net" -ef /proc/self/ns/net ] || continue
    grep -qrsxF -- "$0" "$process/fdinfo" && echo "${process##*/}"
done
"""


@dataclass(frozen=True)
class Counters:
    """Bytes, as one end sees them."""

    sent: int
    received: int

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(self.sent - earlier.sent, self.received - earlier.received)


@dataclass(frozen=True)
class Interface:
    kind: str
    mtu: int


def batch(node: Node, *commands: str) -> None:
    node.run(
        "ip",
        "-batch",
        node.write("batch.ip", "".join(f"{line}\n" for line in commands)),
        label="; ".join(commands),
    )


def endpoint(address: str, port: int) -> str:
    """As a URL writes them."""
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def new_interface_name() -> str:
    return f"vpnb{secrets.token_hex(3)}"


@reading_output_of("ip")
def describe_interface(node: Node, name: str) -> Interface:
    link = json.loads(node.run("ip", "-d", "-j", "link", "show", "dev", name))[0]
    return Interface(link.get("linkinfo", {}).get("info_kind", ""), link["mtu"])


@reading_output_of("ip")
def interfaces_of_kinds(node: Node, kinds: Collection[str]) -> list[str]:
    links = json.loads(node.run("ip", "-d", "-j", "link", "show"))
    return [link["ifname"] for link in links if link.get("linkinfo", {}).get("info_kind") in kinds]


def can_add_interface(node: Node, kind: str, *options: str) -> bool:
    """Ask the kernel itself, which also loads the module where there is one."""
    name = new_interface_name()
    with node.undoing("ip", "link", "delete", name):
        return node.attempt("ip", "link", "add", name, "type", kind, *options).ok


def can_open_tun(node: Node) -> bool:
    return node.attempt("sh", "-c", "test -c /dev/net/tun && exec 3<>/dev/net/tun").ok


def has_ipv6(node: Node) -> bool:
    return node.read("/proc/sys/net/ipv6/conf/default/disable_ipv6").strip() == "0"


def is_real_root(node: Node) -> bool:
    return node.read("/proc/self/uid_map").split() in ([], ["0", "0", "4294967295"])


def is_listening(node: Node, port: int, protocol: str = "tcp") -> bool:
    return bool(node.attempt("ss", "-Hln", f"--{protocol}", f"sport = :{port}", quiet=True).output.strip())


def port_of(node: Node, pid: int, protocol: str) -> int | None:
    """One that a process has open, and not only on loopback."""
    sockets = node.run("ss", "-Hanp", f"--{protocol}")
    port = re.search(rf"^(?:\S+\s+){{3}}(?!127\.)\S+:(\d+)\s.*pid={pid},", sockets, re.MULTILINE)
    return int(port[1]) if port else None


@dataclass(frozen=True)
class Route:
    interface: str
    source: str
    gateway: str | None


@reading_output_of("ip")
def route_to(node: Node, address: str) -> Route:
    """Ask the routing table; nothing is sent."""
    route = json.loads(node.run("ip", "-j", "route", "get", address))[0]
    return Route(route["dev"], route.get("prefsrc", ""), route.get("gateway"))


@reading_output_of("ip")
def default_route(node: Node) -> Route | None:
    routes = json.loads(node.run("ip", "-4", "-j", "route", "show", "default"))
    hops = [hop for route in routes for hop in route.get("nexthops", [route]) if "dev" in hop]
    return Route(hops[0]["dev"], "", hops[0].get("gateway")) if hops else None


def default_interface(node: Node) -> str:
    route = default_route(node)
    return route.interface if route else "lo"


@reading_output_of("ip")
def addresses(node: Node, *interface: str) -> list[IPv4Interface]:
    links = json.loads(node.run("ip", "-4", "-j", "address", "show", *interface))
    return [
        IPv4Interface(f"{a['local']}/{a['prefixlen']}") for link in links for a in link.get("addr_info", [])
    ]


def resolve(node: Node, name: str) -> str | None:
    """Give a host's IPv4 address, as this node finds it."""
    try:
        return str(IPv4Address(name))
    except ValueError:
        return next(iter(node.attempt("getent", "ahostsv4", name).output.split()), None)


@reading_output_of("/proc/net/snmp")
def snmp_counter(node: Node, protocol: str, name: str) -> int:
    names, values = (
        line.split() for line in node.read("/proc/net/snmp").splitlines() if line.startswith(f"{protocol}:")
    )
    return int(values[names.index(name)])


@reading_output_of("ip")
def interface_counters(node: Node, interface: str) -> Counters:
    counts = json.loads(node.run("ip", "-s", "-j", "link", "show", "dev", interface))[0]["stats64"]
    return Counters(counts["tx"]["bytes"], counts["rx"]["bytes"])


@reading_output_of("ip")
def interface_with(node: Node, address: str) -> str | None:
    links = json.loads(node.run("ip", "-j", "address", "show", "to", address))
    return next((link["ifname"] for link in links if "ifname" in link), None)


def tun_holder(node: Node, interface: str) -> int | None:
    """The process that moves a tun interface's packets: the kernel names the interface among its files."""
    found = node.attempt("sh", "-c", _TUN_HOLDERS, f"iff:\t{interface}").output.split()
    return int(found[0]) if found else None
