"""Programs that vpnbench builds from their makers' source. They stay in the user's cache, and go to nodes."""

import base64
import gzip
import hashlib
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vpnbench.assets import ASSETS
from vpnbench.model.units import BYTES_PER_MB
from vpnbench.nodes.node import Node
from vpnbench.user import tell

_PART = 2**17  # Each renews the node's lease, also on a slow link.
_NODES_CACHE = '"${HOME:-/root}/.cache/vpnbench/programs"'
_LOOK = f'file={_NODES_CACHE}/$0; echo "$file"; sha256sum "$file"'
_REMOVE = f'folder={_NODES_CACHE}; [ ! -d "$folder" ] || {{ rm -r "$folder" && echo "$folder"; }}'
_ASSEMBLE = (
    'mkdir -p "${0%/*}" && cat "$1"/* | base64 -d | gzip -d >"$0.part" && chmod 700 "$0.part" '
    '&& mv "$0.part" "$0"; status=$?; rm -rf "$1" "$0.part"; exit $status'
)
_ASSEMBLY_TIMEOUT_S = 120


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "vpnbench"


@dataclass(frozen=True)
class Program:
    """A command of a Go module. The module's own go.sum pins all that it needs."""

    name: str
    module: str
    version: str
    checksum: str  # As in a go.sum.
    least_go: tuple[int, ...]
    takes: str  # How long a build is, in words.
    package: str = "."
    added: str = ""  # A folder of ours, whose files join that package.
    tags_from: tuple[str, ...] = ()  # A command of the module that prints the build tags.
    stamps: tuple[str, ...] = ()  # Variables that get the version.
    only_for: str | None = None  # The one data plane that needs it.

    @property
    def added_files(self) -> list[Path]:
        return sorted((ASSETS / self.added).glob("*.go")) if self.added else []

    def file(self, architecture: str) -> Path:
        """Its folder changes with the recipe, so a file that exists is the right one."""
        recipe = repr((self.checksum, self.package, self.tags_from, self.stamps)).encode()
        digest = hashlib.sha256(recipe + b"".join(path.read_bytes() for path in self.added_files))
        return (
            cache_folder() / "programs" / f"{self.name}-{digest.hexdigest()[:12]}-{architecture}" / self.name
        )

    def provide(self, node: Node) -> bool:
        """Let a node find it by its name, if it has been built. A node that cannot see it is sent a copy."""
        if not (file := self.file(node.host.architecture)).exists():
            return False
        is_apart = node.channel.is_remote or node.is_container
        node.provide(self.name, _sent(file, node.host) if is_apart else str(file))
        return True


@cache
def _sent(file: Path, node: Node) -> str:
    content = file.read_bytes()
    path, *rest = node.attempt("sh", "-c", _LOOK, f"{file.parent.name}/{file.name}").output.splitlines()
    if hashlib.sha256(content).hexdigest() not in "".join(rest):
        text = base64.b64encode(gzip.compress(content, 4)).decode()
        if node.channel.is_remote:
            size = f"{len(text) / BYTES_PER_MB:.0f} MB"
            tell(f"Sending {file.name} to the {node.name} ({size}), once. It stays in {path}.")
        for start in range(0, len(text), _PART):
            node.write(f"parts/{start:012}", text[start : start + _PART])
        parts = f"{node.folder}/parts"
        node.run("sh", "-c", _ASSEMBLE, path, parts, timeout=_ASSEMBLY_TIMEOUT_S, label=f"unpack {file.name}")
    return path


def remove_built() -> list[str]:
    """Give the folder that held them, if there was one."""
    if not (folder := cache_folder() / "programs").exists():
        return []
    shutil.rmtree(folder)
    return [str(folder)]


def remove_sent(node: Node) -> list[str]:
    return node.run("sh", "-c", _REMOVE).splitlines()
