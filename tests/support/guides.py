"""Follow the guides in docs/guides word for word, on a test host."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.hosts import SERVER
from support.product import ROOT, excuse_stalls
from support.programs import built_programs

GUIDES = ROOT / "docs" / "guides"
# start.sh and tools/export.py without their set-up, which needs a network and has a test of its own.
_START = """#!/bin/sh
export _VPNBENCH_START=$0 PYTHONPATH={source}
exec {python} -P -m vpnbench "$@"
"""


def blocks(guide, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", (GUIDES / f"{guide}.md").read_text(), re.M | re.S)


class Reader:
    """Somebody at the hub, with the spoke's key and a clone in the folder that the servers share."""

    def __init__(self, net, hub, spoke):
        self.hub, self.clone = hub, net.shared
        start = self.clone / "start.sh"
        start.write_text(
            _START.format(source=shlex.quote(str(ROOT / "src")), python=shlex.quote(sys.executable))
        )
        start.chmod(0o755)
        hub.run(
            "mkdir -m 700 /srv/home/.ssh; umask 77; cat >/srv/home/.ssh/cloud.pem", input=net.key.read_text()
        )
        hub.run("cat >/srv/home/.ssh/known_hosts", input=Path(net.known_hosts).read_text())
        # To systemd, root's home is always /root.
        hub.run("rm -rf /root/.ssh; ln -s /srv/home/.ssh /root/.ssh")
        spoke.run(f"echo {SERVER} vpn.example.com >>/etc/hosts; chown ubuntu /srv/chatty")
        self._settings = {"HOME": "/srv/home", **built_programs()}

    def types(self, commands, status=0, **settings):
        named = [f"{name}={value}" for name, value in (self._settings | settings).items()]
        script = f"cd /mnt/shared; PATH=/usr/local/bin:$PATH\n{commands}"
        argv = [*self.hub.enter, "env", *named, "bash", "-ec", script]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
        said = done.stdout + done.stderr
        if (status, done.returncode) == (0, 1):
            excuse_stalls(re.findall(r"^round .*?: failed: (.*)", said, re.M))
        assert done.returncode == status and "Traceback" not in said, f"{commands}\n{said}"
        return said
