"""What `doctor` reports about any node."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from vpnbench.hosts.facts import AES_FLAGS, VECTOR_FLAGS
from vpnbench.hosts.network import can_open_tun
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.tools import Tool, names
from vpnbench.model.run import HostFacts
from vpnbench.model.units import version_numbers
from vpnbench.nodes.node import Node

State = Literal["ok", "note", "miss"]
_EXPOSING = (
    "Pass the host's CPU through, then power the guest off and on. libvirt: <cpu mode='host-passthrough'/>. "
    "Proxmox: `qm set VMID --cpu host`. CloudStack: guest.cpu.mode=host-passthrough in agent.properties. "
    "`vpnbench ciphers` measures the cost, and `vpnbench compare` shows runs before and after."
)


@dataclass(frozen=True)
class Check:
    """A `note` limits what can be measured; a `miss` stops a target or the whole run."""

    state: State
    subject: str
    finding: str
    remedy: str = ""


def check_installed(tools: Iterable[Tool], system: System, essential: Iterable[Tool]) -> Iterator[Check]:
    if absent := system.lacks(tools):
        state: State = "miss" if set(absent) & set(essential) else "note"
        yield Check(state, "tools", f"no {names(absent)}", system.advice(absent))


def check_tun(node: Node) -> Check:
    if can_open_tun(node):
        return Check("ok", "tun", "/dev/net/tun opens")
    remedy = "Run `modprobe tun`; give a container `--device /dev/net/tun`."
    return Check("note", "tun", "/dev/net/tun does not open, so no userspace data plane can run", remedy)


def check_machine(facts: HostFacts, tools: Iterable[Tool], ciphers: Mapping[str, str]) -> Iterator[Check]:
    """`ciphers` has the cipher of each VPN, by the VPN's name in a sentence."""
    yield Check("ok", "system", f"{facts.system}, Linux {facts.kernel}, cgroup v{facts.cgroup_version}")
    yield Check("ok", "hypervisor", facts.hypervisor or "none")
    yield Check("ok", "CPU", f"{facts.cores} cores, {facts.cpu_model or facts.architecture}")
    if facts.is_burstable:
        finding = f"{facts.instance_type} is burstable, and slows down when its credit runs out"
        yield Check("note", "instance", finding, "Use a type with dedicated CPU for long runs.")
    with_aes = " and ".join(vpn for vpn, cipher in ciphers.items() if cipher.startswith("AES")) or "AES"
    others = (
        " and ".join(vpn for vpn, cipher in ciphers.items() if not cipher.startswith("AES")) or "ChaCha20"
    )
    remedy = _EXPOSING if facts.hypervisor else "Enable them in the firmware, if the CPU has them."
    for subject, flags, essential, cost in (
        ("AES flags", AES_FLAGS, {"aes"}, f"{with_aes} will be several times slower"),
        ("vector flags", VECTOR_FLAGS, {"avx2", "asimd", "neon"}, f"{others} will be slower"),
    ):
        present = [flag for flag in flags if flag in facts.cpu_flags]
        if essential.intersection(present):
            yield Check("ok", subject, " ".join(present))
        else:
            yield Check("note", subject, f"{' '.join(present) or 'none'}: {cost}", remedy)
    yield Check("ok", "versions", ", ".join(f"{name} {version}" for name, version in facts.versions.items()))
    for tool in tools:
        if (
            tool.oldest
            and (version := facts.versions.get(tool.name))
            and version_numbers(version) < tool.oldest
        ):
            remedy = f"Install {tool.oldest[0]}.{tool.oldest[1]} or later."
            yield Check("miss", tool.name, f"{version} is too old", remedy)
