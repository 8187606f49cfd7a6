"""Give each of two ends that share a host its own half of the cores."""

import re
from collections.abc import Collection

from vpnbench.errors import RefusalError
from vpnbench.model.plan import DIRECT_TARGET, Plan
from vpnbench.nodes.node import Node
from vpnbench.testbeds.testbed import Testbed


def pin_ends(plan: Plan, testbed: Testbed, skipped: Collection[str]) -> dict[str, list[int]]:
    """Give the cores by node name. Ends on two machines have their own already, and keep all of them."""
    hub, spoke = testbed.ends(DIRECT_TARGET)[:2]
    cores = _allowed_cores(hub.tools)
    if hub.tools.boot_id != spoke.tools.boot_id or len(cores) < 2:
        return {}
    halves = (cores[: len(cores) // 2], cores[len(cores) // 2 :][: len(cores) // 2])
    for target in (target for target in plan.targets if target.name not in skipped):
        for end, own in zip(testbed.ends(target), halves, strict=False):
            for node in {end.node, end.tools}:
                if not (reply := node.call("pin", ",".join(map(str, own)))).ok:
                    raise RefusalError(f"cannot pin the {node.name}: {reply.errors}.", "Set pin = false.")
    return {hub.tools.name: halves[0], spoke.tools.name: halves[1]}


def _allowed_cores(node: Node) -> list[int]:
    """Threads of one core stand together, so that the halves share none."""
    allowed = re.findall(r"Cpus_allowed_list:\s*(\S+)", node.read("/proc/self/status"))[0]
    cores = [
        core
        for first, last in re.findall(r"(\d+)-?(\d*)", allowed)
        for core in range(int(first), int(last or first) + 1)
    ]

    def first_sibling(core: int) -> int:
        siblings = re.match(
            r"\d+", node.read(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        )
        return int(siblings[0]) if siblings else core

    return sorted(cores, key=first_sibling)
