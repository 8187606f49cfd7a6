"""Install missing tools with apt or dnf, here or on a node."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.hosts.tools import Locator, Tool, locate_here, missing, names
from vpnbench.nodes.namespace import obtain_sudo
from vpnbench.nodes.node import Node
from vpnbench.user import tell

_INSTALL_TIMEOUT_S = 900
_SHOWN_LINES = 20
_OS_RELEASE = "/etc/os-release"


@dataclass(frozen=True)
class System:
    """An operating system's tools and packages: a node's, or with no node the controller's own."""

    node: Node | None = None

    @property
    def locate(self) -> Locator:
        return self.node.locate if self.node else locate_here

    def lacks(self, tools: Iterable[Tool]) -> list[Tool]:
        return missing(tools, self.locate)

    def packages(self, tools: Iterable[Tool]) -> list[str]:
        """Give those that this system's package manager has for these tools."""
        return sorted({package for tool in tools if (package := self._package(tool))})

    def advice(self, tools: list[Tool]) -> str:
        sentences = []
        if packages := self.packages(tools):
            manager = "apt-get install --no-install-recommends" if self.locate("apt-get") else "dnf install"
            where = f" on the {self.node.name}" if self.node else ""
            sentences.append(
                f"Run `vpnbench doctor --install`, or{where} `sudo {manager} {shlex.join(packages)}`."
            )
        if unpackaged := [tool for tool in tools if not self._package(tool)]:
            sentences.append(f"This system has no package of {names(unpackaged)}.")
            if self.node:
                sentences.append("With Docker there, a VPN that it lacks runs from vpnbench's image.")
        return " ".join(sentences)

    def install(self, packages: list[str]) -> None:
        command = ["sh", "-c", (files(__package__) / "install.sh").read_text(), "install", *packages]
        by_hand = f"Install them as root: {shlex.join(packages)}"
        if self.node:
            with self.node.start(*command) as installing:
                # A package manager that is stopped half-way leaves the machine broken.
                installing.outlive_lease()
                if not installing.wait(_INSTALL_TIMEOUT_S) or installing.status():
                    said = "\n".join(installing.output().splitlines()[-5:])
                    raise RefusalError(f"the {self.node.name}'s package manager failed:\n{said}", by_hand)
            return
        if os.geteuid() != 0:
            if not obtain_sudo("Installing packages needs sudo."):
                raise RefusalError("cannot install: sudo is missing, refused or wants a password.", by_hand)
            command = ["sudo", "-n", *command]
        tell("Installing them, which may take a few minutes.")
        with tempfile.NamedTemporaryFile(prefix="vpnbench-install-", suffix=".log", delete=False) as log:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
        if done.returncode:
            said = "\n".join(Path(log.name).read_text(errors="replace").splitlines()[-_SHOWN_LINES:])
            raise RefusalError(
                f"the package manager failed. Its log is {log.name}, which ends:\n{said}", by_hand
            )
        Path(log.name).unlink()

    def _package(self, tool: Tool) -> str | None:
        if self.locate("apt-get"):
            return tool.apt
        if not self.locate("dnf"):
            return None
        release = self.node.read(_OS_RELEASE) if self.node else Path(_OS_RELEASE).read_text()
        system = re.search(r'^ID="?([\w.-]+)', release, re.MULTILINE)
        return None if system and system[1] in tool.absent_from else tool.dnf
