"""Install the system packages that the named suites need. test.sh calls this."""

import sys

from vpnbench.cli.terminal import attach
from vpnbench.errors import RefusalError
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.tools import Tool
from vpnbench.operations.measuring.preparing import install_missing
from vpnbench.testbeds.lab import LAB_TOOLS
from vpnbench.tunnels.catalog import VPN_TOOLS
from vpnbench.workloads.catalog import WORKLOADS


def debian(**packages):
    return [Tool(program, package, None) for program, package in packages.items()]


GIT = Tool("git", "git", "git")
SHELLCHECK = Tool("shellcheck", "shellcheck", "ShellCheck")
WORKLOAD_TOOLS = [tool for kind in WORKLOADS.values() for tool in kind.tools]
LAB = (*LAB_TOOLS, *VPN_TOOLS, *WORKLOAD_TOOLS, GIT, Tool("sudo", "sudo", "sudo"))
DOCKER = (
    *LAB,
    *debian(sshd="openssh-server", ssh="openssh-client", iptables="iptables", mmdebstrap="mmdebstrap"),
    *debian(gcc="gcc", sysctl="procps"),
    Tool("libc", "libc6-dev", None, places=("/usr/include/stdio.h",)),
)
CHECKERS = (Tool("promtool", "prometheus", None), Tool("systemd-analyze", "systemd", "systemd"))
CHROMIUM = Tool("chromium", "chromium", "chromium")
QEMU = Tool("qemu-system-x86_64", "qemu-system-x86", None)
MKFS = Tool("mkfs.ext4", "e2fsprogs", None)
NEEDS = {
    "unit": (GIT, SHELLCHECK),
    "lint": (GIT, SHELLCHECK),
    "lab": (*LAB, *CHECKERS),
    "browser": (*LAB, CHROMIUM),
    "docker": (*DOCKER, *CHECKERS),
    "elastic": (*DOCKER, CHROMIUM, *debian(mvn="maven", go="golang-go", npm="npm")),
    "kernel": (*DOCKER, *CHECKERS, *debian(depmod="kmod", make="make", xz="xz-utils"), QEMU, MKFS),
}
NEEDS["prepare"] = (*CHECKERS, *NEEDS["browser"], *NEEDS["elastic"], *NEEDS["kernel"])

if __name__ == "__main__":
    attach(is_verbose=False, shows_tracebacks=False)
    try:
        install_missing((tool for suite in sys.argv[1:] for tool in NEEDS[suite]), System())
    except RefusalError as refusal:
        sys.exit(f"Error: {refusal}")
