"""The programs that a node needs, and the packages that hold them."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vpnbench.nodes.node import SEARCH_PATH, Node

Locator = Callable[[str], str | None]


@dataclass(frozen=True)
class Tool:
    """`places` lists where distributions put it, if not on the PATH under its name."""

    name: str
    apt: str
    dnf: str | None
    places: tuple[str, ...] = ()
    version_flag: str | None = "--version"
    only_for: str | None = None  # The one data plane that needs it.
    disturbs: tuple[str, ...] = ()  # Files that show a running daemon, which installing it would change.
    oldest: tuple[int, int] | None = None  # The first version that will do.
    absent_from: tuple[str, ...] = ()  # Systems with dnf that lack the package, by their ID in os-release.
    version_from: str | None = None  # The program that takes `version_flag`, if not this one.

    def path(self, locate: Locator) -> str | None:
        return next(filter(None, map(locate, self.places or (self.name,))), None)

    def version(self, node: Node) -> str:
        path = self.path(node.locate)
        if not path or not self.version_flag:
            return ""
        reply = node.attempt(self.version_from or path, self.version_flag)
        match = re.search(r"\d+(\.\d+)+|\d{8}", reply.output + reply.errors)
        return match[0] if match else ""


COMMON_TOOLS = (
    Tool("iperf3", "iperf3", "iperf3", oldest=(3, 6)),
    Tool("mtr", "mtr-tiny", "mtr", oldest=(0, 92)),
    Tool("ping", "iputils-ping", "iputils", version_flag="-V"),
    Tool("tcpdump", "tcpdump", "tcpdump"),
    Tool("ethtool", "ethtool", "ethtool"),
    Tool("ip", "iproute2", "iproute", version_flag=None),
    Tool("ss", "iproute2", "iproute", version_flag=None),
    Tool("setsid", "util-linux", "util-linux", version_flag=None),
    Tool("flock", "util-linux", "util-linux", version_flag=None),
    Tool("getconf", "libc-bin", "glibc-common", version_flag=None),
)
_NFT = Tool("nft", "nftables", "nftables")
# A machine on which servers listen must also keep strangers out.
_SERVING_TOOLS = (*COMMON_TOOLS, _NFT)
LINK_TOOLS = (Tool("tc", "iproute2", "iproute-tc", version_flag=None), _NFT)
NAMESPACE_TOOLS = tuple(
    Tool(name, package, "util-linux", version_flag=None)
    for name, package in (("unshare", "util-linux"), ("nsenter", "util-linux"), ("mount", "mount"))
)


def essential_for(role: str) -> tuple[Tool, ...]:
    return COMMON_TOOLS if role.startswith("spoke") else _SERVING_TOOLS


def locate_here(name: str) -> str | None:
    """Look on this machine, before it has any node."""
    if name.startswith(os.sep):
        return name if os.access(name, os.F_OK) else None
    return shutil.which(name, path=SEARCH_PATH)


def missing(tools: Iterable[Tool], locate: Locator) -> list[Tool]:
    return [tool for tool in dict.fromkeys(tools) if not tool.path(locate)]


def names(tools: Iterable[Tool]) -> str:
    return ", ".join(tool.name for tool in tools)
