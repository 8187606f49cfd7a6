"""Other runs' folders on a machine: those that still hold their lease, and those whose keeper was killed."""

import re
from dataclasses import dataclass

from vpnbench.nodes.channel import warn_of_failed_undoing
from vpnbench.nodes.node import FOLDER_PREFIX, Node

# Each folder brings the library that understands its own journal.
_SWEEP = f"""
for dir in {FOLDER_PREFIX}????????; do
    [ "$dir" != "$0" ] && [ -O "$dir" ] && [ -f "$dir/library.sh" ] || continue
    . "$dir/library.sh"
    if is_running "$dir/keeper"; then echo "live $dir"; else release 2>/dev/null; echo "released $dir"; fi
done
"""
_SWEEP_TIMEOUT_S = 60


@dataclass(frozen=True)
class Swept:
    released: list[str]  # The folders of dead runs.
    live: list[str]
    failed_steps: int


def sweep(node: Node) -> Swept:
    """Undo the journals of dead runs."""
    said = node.run("sh", "-c", _SWEEP, node.folder, timeout=_SWEEP_TIMEOUT_S, label="undo old journals")
    released, live = (re.findall(rf"^{word} (.*)", said, re.MULTILINE) for word in ("released", "live"))
    return Swept(released, live, warn_of_failed_undoing(node.name, said))
