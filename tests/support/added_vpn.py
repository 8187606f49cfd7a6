"""A copy of the project with the VPN that docs/architecture.md adds."""

import re
import shutil
from pathlib import Path

from support.cache import sh
from support.product import ROOT


def project_with_added_vpn():
    """Give the environment that runs it."""
    copy = Path("project").absolute()
    for name in ("src", "plans", "wireguard", "openvpn", "ipsec", "direct"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "docker-compose.yml", copy)
    section = (ROOT / "docs/architecture.md").read_text().partition("## Adding a VPN")[2]
    commands, module = re.findall(r"```(?:sh|python)\n(.*?)```", section, re.DOTALL)[:2]
    sh("sh", "-ec", commands, cwd=copy)
    (copy / "src/vpnbench/tunnels/wgpsk.py").write_text(module)
    return {"PYTHONPATH": str(copy / "src")}
