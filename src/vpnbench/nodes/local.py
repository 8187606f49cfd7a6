"""This machine itself as a node, with its own network."""

import os
import sys
from collections.abc import Sequence

from vpnbench.errors import RefusalError
from vpnbench.nodes.namespace import obtain_sudo
from vpnbench.nodes.node import Node


def open_local_node(name: str, shell: Sequence[str] = ("sh",), is_container: bool = False) -> Node:
    if sys.platform != "linux":
        raise RefusalError(f"only Linux can be the {name}.", f"Name a Linux machine as the {name}.")
    if os.geteuid() == 0:
        return Node(name, shell, is_container)
    if not obtain_sudo(f"This machine is the {name}, which needs sudo."):
        raise RefusalError(
            f"as the {name}, this machine needs root, and sudo is missing, refused or wants a password.",
            "Run it on a terminal, or as root.",
        )
    return Node(name, ["sudo", "-n", *shell], is_container)
