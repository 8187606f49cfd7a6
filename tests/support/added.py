"""A copy of the project with the VPN and the workload that docs/architecture.md adds."""

import re
import shutil
from pathlib import Path

from support.cache import sh
from support.product import ROOT

PLAN = """
rounds = 2
targets = ["wireguard", { name = "marked", vpn = "wgpsk", mark = 7 }]
workloads = [{ kind = "big-ping", packet = 900 }]
"""


def project_with_additions():
    """Give the environment that runs it. No file of the project's is changed."""
    copy = Path("project").absolute()
    for name in ("src", "plans", "wireguard", "openvpn", "ipsec", "direct", "dashboards"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "docker-compose.yml", copy)
    page = (ROOT / "docs/architecture.md").read_text()
    (commands,) = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    sh("sh", "-ec", commands, cwd=copy)
    for path, module in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        with (copy / path).open("x") as file:
            file.write(module)
    return {"PYTHONPATH": str(copy / "src")}
