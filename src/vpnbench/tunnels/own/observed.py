"""What can be seen of a tunnel that vpnbench did not start, from its interface."""

from pathlib import PurePosixPath

from vpnbench.hosts.network import describe_interface, tun_holder
from vpnbench.hosts.software.tools import Tool
from vpnbench.model.trial import EndFacts
from vpnbench.nodes.node import Node

DCO_KINDS = ("ovpn", "ovpn-dco")
TUNNEL_INTERFACE_KINDS = ("tun", "wireguard", "xfrm", "vti", *DCO_KINDS)
_WIREGUARD_CIPHER = "ChaCha20-Poly1305"
# By its file's name: what a program is called, and its one cipher. No other is run to ask for its version.
_PROGRAMS = {
    "wireguard-go": ("wireguard-go", _WIREGUARD_CIPHER),
    "wireguard": ("wireguard-go", _WIREGUARD_CIPHER),
    "tailscaled": ("tailscaled", _WIREGUARD_CIPHER),
    "openvpn": ("OpenVPN", ""),
    "nebula": ("nebula", ""),
}


def observe(node: Node, name: str) -> EndFacts:
    interface = describe_interface(node, name)
    if interface.kind != "tun":
        return EndFacts(
            node=node.name,
            data_plane="dco" if interface.kind in DCO_KINDS else "kernel",
            implementation=f"Linux {interface.kind}".strip(),
            version=node.kernel_release,
            cipher=_WIREGUARD_CIPHER if interface.kind == "wireguard" else "",
            mtu=interface.mtu,
        )
    facts = EndFacts(node=node.name, data_plane="userspace", mtu=interface.mtu)
    if pid := tun_holder(node, name):
        # The program that runs, which an upgrade may have replaced on the disk.
        running = f"/proc/{pid}/exe"
        file = node.attempt("readlink", running).output.strip().removesuffix(" (deleted)")
        facts.implementation = program = PurePosixPath(file).name
        if program in _PROGRAMS:
            facts.implementation, facts.cipher = _PROGRAMS[program]
            facts.version = Tool(program, "", None, places=(running,)).version(node)
    return facts
