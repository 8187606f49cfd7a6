"""Install missing tools with apt or dnf, here or on a node. No package is ever removed to make room."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.hosts.software.repositories import epel_advice, release_field, removals
from vpnbench.hosts.software.tools import Locator, Tool, locate_here, missing, names
from vpnbench.nodes.namespace import obtain_sudo
from vpnbench.nodes.node import Node, echo
from vpnbench.user import tell

_INSTALL_TIMEOUT_S = 900
_SIMULATION_TIMEOUT_S = 60
_SHOWN_LINES = 20
_OS_RELEASE = "/etc/os-release"
_LEFT_OUT = re.compile(r"^(?:Left out |No match for argument| Problem).*", re.MULTILINE)


@dataclass(frozen=True)
class Offer:
    """The packages of some missing tools, by who may install them."""

    harmless: list[str]
    disturbing: list[str]  # A daemon that is running would load them. That is for its owner to decide.
    displacing: dict[str, list[str]]  # Each with the installed packages that it would remove.


@dataclass(frozen=True)
class System:
    """An operating system's tools and packages: a node's, or with no node the controller's own."""

    node: Node | None = None

    @property
    def locate(self) -> Locator:
        return self.node.locate if self.node else locate_here

    def lacks(self, tools: Iterable[Tool]) -> list[Tool]:
        return missing(tools, self.locate)

    def offer(self, tools: Sequence[Tool]) -> Offer:
        packages = self._packages(tools)
        displacing = {}
        if self.locate("apt-get") and packages and self._would_remove(packages) != []:
            displacing = {one: removed for one in packages if (removed := self._would_remove([one]))}
        in_use = self._packages(tool for tool in tools if any(map(self.locate, tool.disturbs)))
        rest = [package for package in packages if package not in displacing]
        return Offer([p for p in rest if p not in in_use], [p for p in rest if p in in_use], displacing)

    def advice(self, tools: Sequence[Tool]) -> str:
        offer, sentences = self.offer(tools), []
        if offer.harmless:
            sentences.append(f"Run `vpnbench doctor --install`, or {self._by_hand(offer.harmless)}.")
        if offer.disturbing:
            sentences.append(
                f"A daemon that is running would load {' '.join(offer.disturbing)} at its next start. "
                f"If that is fine, run {self._by_hand(offer.disturbing)}."
            )
        if offer.harmless or offer.disturbing:
            sentences.append(self.other_sources())
        for package, installed in offer.displacing.items():
            sentences.append(f"{package} cannot be installed beside {', '.join(installed)}.")
        if unpackaged := [tool for tool in tools if not self._package(tool)]:
            sentences.append(f"This system has no package of {names(unpackaged)}.")
        if self.node and (unpackaged or offer.displacing):
            sentences.append("With Docker there, a VPN that it lacks runs from vpnbench's image.")
        return " ".join(filter(None, sentences))

    def other_sources(self) -> str:
        """Where to get a package that the system's repositories do not have."""
        return "" if self.locate("apt-get") else epel_advice(self._release())

    def install(self, packages: list[str]) -> list[str]:
        """Install those that can be had. Give the package manager's word on each that cannot."""
        command = ["sh", "-c", (files(__package__) / "install.sh").read_text(), "install", *packages]
        by_hand = f"Install them yourself: {self._by_hand(packages)}."
        if self.node:
            with self.node.start(*command) as installing:
                # A package manager that is stopped half-way leaves the machine broken.
                installing.outlive_lease()
                if not installing.wait(_INSTALL_TIMEOUT_S) or installing.status():
                    said = "\n".join(installing.output().splitlines()[-5:])
                    raise RefusalError(f"the {self.node.name}'s package manager failed:\n{said}", by_hand)
                return _LEFT_OUT.findall(installing.output())
        if os.geteuid() != 0:
            if not obtain_sudo("Installing packages needs sudo."):
                raise RefusalError("cannot install: sudo is missing, refused or wants a password.", by_hand)
            command = ["sudo", "-n", *command]
        tell("Installing them, which may take a few minutes.")
        with tempfile.NamedTemporaryFile(prefix="vpnbench-install-", suffix=".log", delete=False) as log:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
        output = Path(log.name).read_text(errors="replace")
        if done.returncode:
            said = "\n".join(output.splitlines()[-_SHOWN_LINES:])
            raise RefusalError(
                f"the package manager failed. Its log is {log.name}, which ends:\n{said}", by_hand
            )
        Path(log.name).unlink()
        return _LEFT_OUT.findall(output)

    def _by_hand(self, packages: Sequence[str]) -> str:
        # Without strict=0, dnf installs nothing if it cannot find one of them.
        manager = (
            "apt-get install --no-install-recommends --no-remove"
            if self.locate("apt-get")
            else "dnf install --setopt=strict=0"
        )
        where = f"on the {self.node.name} " if self.node else ""
        return f"{where}`sudo {manager} {shlex.join(packages)}`"

    def _would_remove(self, packages: Sequence[str]) -> list[str] | None:
        """None where apt has no plan, as for a package that its lists do not have."""
        argv = ("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
        if self.node:
            reply = self.node.attempt(*argv, timeout=_SIMULATION_TIMEOUT_S)
            return removals(reply.output) if reply.ok else None
        echo("controller", argv)
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return None if done.returncode else removals(done.stdout.decode(errors="replace"))

    def _packages(self, tools: Iterable[Tool]) -> list[str]:
        return sorted({package for tool in tools if (package := self._package(tool))})

    def _package(self, tool: Tool) -> str | None:
        if self.locate("apt-get"):
            return tool.apt
        if not self.locate("dnf"):
            return None
        return None if release_field(self._release(), "ID") in tool.absent_from else tool.dnf

    def _release(self) -> str:
        return self.node.read(_OS_RELEASE) if self.node else Path(_OS_RELEASE).read_text()
