"""Two sites for the tests: a gateway each, with a host behind it."""

import json
import re
import subprocess
from pathlib import Path

from support.cache import sh
from support.product import eventually

HUB_NET, SPOKE_NET = "192.168.1.0/24", "10.213.0.0/16"
HUB_HOST, SPOKE_HOST = "192.168.1.5", "10.213.0.5"
NETWORKS = ("--hub-net", HUB_NET, "--spoke-net", SPOKE_NET)
# The test hosts have no systemd. This runs what Debian's own unit would, and also waits for a oneshot.
_SYSTEMCTL = r"""#!/bin/sh
for unit; do :; done
case $1$unit in
enable*) exit ;;
restartstrongswan)
    setsid /usr/lib/ipsec/charon >/tmp/service.log 2>&1 &
    until swanctl --stats >/dev/null 2>&1; do sleep 0.1; done
    exec swanctl --load-all --noprompt ;;
esac
line() { sed -n "s|^$1=||; T; s|%i|${unit#*@}|g; s|%t|/run|g; p" "/lib/systemd/system/${unit%@*}@.service"; }
mkdir -p /run/openvpn-server; cd "$(line WorkingDirectory)/"
setsid $(line ExecStart) >/tmp/service.log 2>&1 &
[ "$(line Type)" != oneshot ] || wait $! || { cat /tmp/service.log >&2; exit 1; }
"""


def put_behind(gateway, host, address, length):
    router = f"{address.rpartition('.')[0]}.1"
    sh(*gateway.network, *f"ip link add lan up type veth peer name eth1 netns {host.pid}".split())
    gateway.run(f"ip address add {router}/{length} dev lan")
    host.run(f"ip address add {address}/{length} dev eth1; ip link set eth1 up")
    host.run(f"ip route replace default via {router}")


def follow_page(gateway, out, role, arguments=""):
    """Do on one gateway just what the page says. `out` is in the folder that the servers share."""
    page = Path(out, "README.md").read_text()
    commands = re.search(rf"## On the {role}\n.*?```sh\n(.*?)\n```", page, re.DOTALL)[1]
    gateway.run("cat >/usr/local/bin/systemctl; chmod +x /usr/local/bin/systemctl", input=_SYSTEMCTL)
    commands = commands.replace("tailscale-up.sh", f"tailscale-up.sh {arguments}")
    commands = f"PATH=/usr/local/bin:$PATH; {commands}"
    gateway.run(f"cd /mnt/shared/{Path(out).name}/{role}; exec </dev/null; {commands}")


def answers(host, address, size=56):
    ping = [*host.enter, "ping", "-c", "1", "-W", "1", "-M", "do", "-s", str(size), address]
    return subprocess.run(ping, capture_output=True).returncode == 0


def received_mb(client, server, address):
    with subprocess.Popen([*server.enter, "iperf3", "-s", "-1"], stdout=subprocess.DEVNULL) as serving:
        try:
            eventually(lambda: ":5201" in server.run("ss -Hltn"))
            said = client.run(f"timeout 30 iperf3 -J -c {address} -n 2M -w 64K")
        finally:
            serving.terminate()
    return json.loads(said)["end"]["sum_received"]["bytes"] / 1e6
