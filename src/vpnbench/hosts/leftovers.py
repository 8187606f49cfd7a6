"""Other runs' folders on a machine: those that still hold their lease, and those whose keeper was killed."""

from vpnbench.nodes.node import FOLDER_PREFIX, Node

# Each folder brings the library that understands its own journal.
_SWEEP = f"""
for dir in {FOLDER_PREFIX}????????; do
    [ "$dir" != "$0" ] && [ -O "$dir" ] && [ -f "$dir/library.sh" ] || continue
    . "$dir/library.sh"
    if is_running "$dir/keeper"; then echo "live $dir"; else release >/dev/null 2>&1; echo "released $dir"; fi
done
"""
_SWEEP_TIMEOUT_S = 60


def sweep(node: Node) -> tuple[list[str], list[str]]:
    """Undo the journals of dead runs. Give their folders, and those of live ones."""
    said = node.run("sh", "-c", _SWEEP, node.folder, timeout=_SWEEP_TIMEOUT_S, label="undo old journals")
    rows = [line.split() for line in said.splitlines()]
    return [row[1] for row in rows if row[0] == "released"], [row[1] for row in rows if row[0] == "live"]
