"""Two sites for the tests: a gateway each, with a host behind it."""

import re
from pathlib import Path

from support.cache import sh

HUB_NET, SPOKE_NET = "192.168.1.0/24", "10.213.0.0/16"
HUB_HOST, SPOKE_HOST = "192.168.1.5", "10.213.0.5"
NETWORKS = ("--hub-net", HUB_NET, "--spoke-net", SPOKE_NET)
# The test hosts have no systemd. This runs what Debian's own unit would.
_SYSTEMCTL = r"""#!/bin/sh
for unit; do :; done
case $1$unit in
enablestrongswan) exit ;;
restartstrongswan)
    setsid /usr/lib/ipsec/charon >/tmp/service.log 2>&1 &
    until swanctl --stats >/dev/null 2>&1; do sleep 0.1; done
    exec swanctl --load-all --noprompt ;;
esac
line() { sed -n "s|^$1=||; T; s|%i|${unit#*@}|g; s|%t|/run|g; p" "/lib/systemd/system/${unit%@*}@.service"; }
mkdir -p /run/openvpn-server; cd "$(line WorkingDirectory)/"
setsid $(line ExecStart) >/tmp/service.log 2>&1 &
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
    gateway.run(f"cd /mnt/shared/{Path(out).name}/{role}; exec </dev/null; {commands}")
