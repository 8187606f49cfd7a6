"""Find what a run left on this machine."""

import os
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path


class Traces:
    """Every process of a run inherits `env`, and so can be found whatever became of its parent."""

    def __init__(self):
        self.env = {"TRACED_RUN": secrets.token_hex(8)}
        self._before = host_state()

    def processes(self):
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.env["TRACED_RUN"].encode() in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        return found

    def named(self, text):
        return [pid for pid, command in self.processes().items() if command.startswith(text)]

    def are_gone(self):
        return not self.processes() and host_state() == self._before


def host_state():
    namespaces = set()
    for link in Path("/proc").glob("[0-9]*/ns/net"):
        with suppress(OSError):
            namespaces.add(link.readlink())
    network = "ip -br link; ip -br address; ip route show table all; ip rule; ip netns"
    shown = subprocess.run(network, shell=True, capture_output=True, text=True, check=False).stdout
    ours = [name for name in os.listdir("/run") if name.startswith(("vpnbench", "charon", "wireguard"))]  # noqa: PTH208
    return namespaces, shown, ours
