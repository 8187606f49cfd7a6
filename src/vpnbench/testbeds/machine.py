"""Somebody's server, or this machine, as one end of a link."""

import time
from contextlib import ExitStack
from typing import Self

from vpnbench.assets import ASSETS
from vpnbench.errors import RefusalError, TrialError
from vpnbench.hosts.docker import BUILD_TIMEOUT_S, image_name, on_host_network
from vpnbench.hosts.leftovers import sweep
from vpnbench.hosts.lock import lock_node
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.tools import essential_for, names
from vpnbench.model.machines import LOCAL, Machines
from vpnbench.model.plan import Target
from vpnbench.nodes.channel import LEASE_S
from vpnbench.nodes.local import open_local_node
from vpnbench.nodes.node import Node
from vpnbench.nodes.ssh import SshConnection, client_address
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.user import warn


class Machine:
    def __init__(self, role: str, destination: str, machines: Machines) -> None:
        self.role, self._chosen = role, machines
        self.connection = None if destination == LOCAL else SshConnection(role, destination, machines)
        self._open_node = self.connection.open_node if self.connection else open_local_node
        self._containers: dict[str, Node] = {}
        self._made = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as made:
            if self.connection:
                made.enter_context(self.connection)
            self.node = made.enter_context(self._open_node(self.role))
            self.system = System(self.node)
            self._made = made.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._made.close()

    def claim(self) -> None:
        """Make sure that it has the tools, and that no other run is using it."""
        if absent := self.system.lacks(essential_for(self.role)):
            raise RefusalError(f"the {self.role} lacks {names(absent)}.", self.system.advice(absent))
        deadline = time.monotonic() + LEASE_S + 8
        has_said = False
        while True:
            has_lease = bool(sweep(self.node).live)
            holder = lock_node(self.node, f"which uses it as the {self.role}", self._made)
            if not (has_lease or holder):
                return
            if not has_lease or time.monotonic() > deadline:
                raise RefusalError(
                    f"another benchmark is using the {self.role}{f' ({holder})' if holder else ''}, "
                    "and this one would disturb it.",
                    "Wait for it to end. The hub and the spoke must also be two different machines.",
                )
            if not has_said:
                warn("Another run holds the %s; waiting in case its lease is running out.", self.role)
                has_said = True
            time.sleep(1)

    @property
    def has_docker(self) -> bool:
        return bool(self.node.locate("docker")) and self.node.attempt("docker", "version").ok

    def vpn_node(self, target: Target) -> Node:
        """The machine itself; or, for a VPN that it lacks, a container of our image on its network."""
        if target.vpn in self._containers:
            return self._containers[target.vpn]
        kind = tunnel_for(target)
        try:
            kind.choose_data_plane(target, self.node)
        except TrialError as obstacle:
            if not self.system.lacks(kind.tools):
                raise
            if not self.has_docker:
                raise TrialError(f"{obstacle}, and it has no Docker to run it from an image") from None
            self._containers[target.vpn] = self._made.enter_context(self._open_container(target.vpn))
            return self._containers[target.vpn]
        return self.node

    def _open_container(self, vpn: str) -> Node:
        image = image_name(vpn, self._chosen)
        if not self.node.attempt("docker", "image", "inspect", image).ok:
            warn("The %s lacks %s, so its image is being built there.", self.role, vpn)
            recipe = self.node.write(f"{vpn}.Dockerfile", (ASSETS / vpn / "Dockerfile").read_text())
            options = (
                "--network",
                self._chosen.build_network,
                "--build-arg",
                f"BASE_IMAGE={self._chosen.base_image}",
            )
            # Through a pipe, since a Docker that is a snap may not read the node's folder.
            piped = ("sh", "-c", 'cat "$0" | docker build "$@" -', recipe)
            with self.node.start(*piped, *options, "-t", image) as build:
                if not build.wait(BUILD_TIMEOUT_S) or build.status():
                    said = " | ".join(build.output().splitlines()[-2:])
                    raise TrialError(f"the {self.role} lacks {vpn}, and cannot build its image: {said}")
        shell = on_host_network(image, "--cap-add", "NET_ADMIN", "--device", "/dev/net/tun")
        try:
            return self._open_node(self.role, shell, True)
        except RefusalError as failure:
            raise TrialError(
                f"the {self.role} lacks {vpn}, and cannot run its image: {failure.cause}"
            ) from None


def hub_name(machines: Machines, hub: Machine | None, spoke: Machine) -> str | None:
    """What the spoke dials. A hub that is not reached over SSH is this machine."""
    named = hub.connection.configured("hostname") if hub and hub.connection else None
    return machines.hub_address or named or client_address(spoke.node)
