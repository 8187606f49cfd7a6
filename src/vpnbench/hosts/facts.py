"""What the machine under a node is."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from vpnbench.hosts.software.tools import Tool
from vpnbench.model.run import HostFacts
from vpnbench.nodes.node import BOOT_ID, Node

AES_FLAGS = ("aes", "vaes", "pclmulqdq", "vpclmulqdq", "pmull")
VECTOR_FLAGS = ("ssse3", "avx", "avx2", "avx512f", "asimd", "neon", "sve")


@cache
def boot_id_here() -> str:
    """Empty on a controller that is no Linux machine."""
    return Path(BOOT_ID).read_text().strip() if Path(BOOT_ID).exists() else ""


def read_facts(node: Node, tools: Iterable[Tool]) -> HostFacts:
    cpuinfo = node.read("/proc/cpuinfo")
    flags = _field(cpuinfo, "flags|Features").split()
    return HostFacts(
        node=node.name,
        boot_id=node.boot_id,
        system=_field(node.read("/etc/os-release"), "PRETTY_NAME").strip('"'),
        kernel=node.kernel_release,
        architecture=node.architecture,
        cpu_model=_field(cpuinfo, "model name|Model"),
        cores=len(re.findall(r"^cpu\d", node.read("/proc/stat"), re.MULTILINE)),
        cpu_flags=[flag for flag in (*AES_FLAGS, *VECTOR_FLAGS) if flag in flags],
        memory_mb=int(_field(node.read("/proc/meminfo"), "MemTotal").split()[0]) * 1024 // 10**6,
        hypervisor=_hypervisor(node, flags),
        governor=node.read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").strip(),
        cgroup_version=2 if node.locate("/sys/fs/cgroup/cgroup.controllers") else 1,
        congestion_control=node.read("/proc/sys/net/ipv4/tcp_congestion_control").strip(),
        instance_type=_instance_type(node),
        versions={tool.name: version for tool in tools if (version := tool.version(node))},
    )


def _field(text: str, names: str) -> str:
    match = re.search(rf"^(?:{names})[ \t]*[:=][ \t]*(.*)$", text, re.MULTILINE)
    return match[1] if match else ""


def _instance_type(node: Node) -> str:
    """From files that the machine already has: no metadata service is asked."""
    product = node.read("/sys/class/dmi/id/product_name").strip()
    if re.fullmatch(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", product):
        return product
    field = '"(instance-type|vmSize|machineType)": *"[^"]+"'
    found = node.attempt("grep", "-m", 1, "-oE", field, "/run/cloud-init/instance-data.json").output.strip()
    return re.split('["/]', found)[-2] if found else ""


def _hypervisor(node: Node, flags: list[str]) -> str:
    detected = node.attempt("systemd-detect-virt", "--vm")
    if detected.ok:
        return detected.output.strip()
    return _field(node.attempt("lscpu").output, "Hypervisor vendor") or (
        "unknown" if "hypervisor" in flags else ""
    )
