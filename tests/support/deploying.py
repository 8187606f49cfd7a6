"""Two gateways with real systemd on one outer link, and a user who follows the page of `configs` there."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from support.cache import sh
from support.gateways import Gateway
from support.hosts import ROUTER, SERVER, SPOKE, Host
from support.product import eventually
from support.programs import STOCK_TAILSCALE
from support.sites import HUB_HOST, SPOKE_HOST, answers
from vpnbench.hosts.pki import Authority
from vpnbench.tunnels.catalog import TUNNELS

NAME, STRANGER, MARKER = "vpn.example.com", "203.0.113.66", "in-clear"
HOSTS = {"hub": HUB_HOST, "spoke": SPOKE_HOST}
# Each gateway also has a network that `configs` is never told of.
UNNAMED = {"hub": "192.168.9.5", "spoke": "10.99.0.5"}
OTHER = {"hub": "spoke", "spoke": "hub"}
_OUTSIDE = "203.0.113.0/24"
# It starts as early as a network could be up.
_TALKING = """[Unit]
DefaultDependencies=no
After=network-pre.target
[Service]
ExecStart=timeout 3 bash -c 'while sleep 0.05; do for to in {}; do echo {} >/dev/udp/$$to/9; done; done'
SuccessExitStatus=124
StandardError=null
[Install]
WantedBy=sysinit.target
"""
_ROUTERS_OWN = """flush ruleset
table ip own {
    chain outward { type nat hook postrouting priority 100; oifname eth0 masquerade; }
}
"""
_TAILSCALED = """[Service]
Environment=SSL_CERT_FILE=/mnt/shared/ca
ExecStart=/mnt/shared/tailscaled --statedir=/var/lib/tailscale --port=41641
ExecStartPost=sh -c 'until [ -e /run/tailscale/tailscaled.sock ]; do sleep 0.1; done'
RuntimeDirectory=tailscale
Restart=on-failure
[Install]
WantedBy=multi-user.target
"""
_TAILSCALE = """#!/bin/sh
[ "$1" != up ] || set -- "$@" --login-server=https://{}:8443 --timeout=60s --hostname={}
TS_BE_CLI=1 exec /mnt/shared/tailscaled "$@"
"""


def section(out, heading):
    page = Path(out, "README.md").read_text()
    return re.search(rf"^## {heading}\n(.*?)^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL).groups()


def install_packages(gateway, out, role, without=()):
    command = re.search(r"`(apt-get install .*?)`", section(out, f"On the {role}")[0])[1]
    gateway.run(" ".join(word for word in command.split() if word not in without))


def follow_page(gateway, out, role):
    """`out` is in the folder that the gateways share."""
    return gateway.run(f"cd /mnt/shared/{Path(out).name}/{role}\n{section(out, f'On the {role}')[1]}")


def follow_removal(gateway, out):
    return gateway.run(section(out, "Removing it")[1])


def state(gateway):
    """All that installing could leave behind, but for the empty tables that Tailscale itself leaves."""
    shown = gateway.run("""
        ip -br link | cut -d' ' -f1; ip -4 -br address; ip -4 route show table all; ip rule; ip -6 rule
        ip -6 route show type unreachable; ip xfrm policy | grep -e tmpl -e block || :
        nft list tables | grep -vE ' (filter|nat|mangle)$' || :; nft list table ip own 2>&1 || :
        grep . /proc/sys/net/ipv4/conf/*/forwarding
        systemctl list-units --type service --state running,failed --plain --no-legend | cut -d' ' -f1 | grep -E 'vpn|wg|nebula|swan' || :
        find /etc /usr/local /run/vpnbench* 2>/dev/null || :
    """)
    return set(re.sub(r"@if\d+ *", " ", shown).splitlines())


class Sites:
    """The outer link is captured from start to end."""

    def __init__(self, hub_files, spoke_files):
        self._files, self._made = {"hub": hub_files, "spoke": spoke_files}, ExitStack()
        self.addresses = {"hub": SERVER, "spoke": SPOKE}
        self.waits = {}

    def __enter__(self):
        with ExitStack() as made:
            self.shared = Path(made.enter_context(tempfile.TemporaryDirectory(prefix="sites-")))
            self.router, self.stranger = made.enter_context(Host()), made.enter_context(Host())
            self.router.run(f"ip link add wan up type bridge; ip address add {ROUTER}/24 dev wan")
            self._plug_outside(self.stranger, "stranger", STRANGER)
            self.hosts, self.unnamed = (
                {role: made.enter_context(Host()) for role in OTHER} for _ in range(2)
            )
            capturing = ("tcpdump", "-i", "wan", "-U", "-Z", "root", "-s", "200", "--immediate-mode", "-w")
            capture = self._start(made, self.router, *capturing, self.shared / "wan", stderr=subprocess.PIPE)
            assert b"listening" in capture.stderr.readline()
            self.gateways = {
                role: made.enter_context(Gateway(files, self.shared, partial(self._plug, role)))
                for role, files in self._files.items()
            }
            self.hub, self.spoke = self.gateways.values()
            self.name_hub()
            self._made = made.pop_all()
        return self

    def __exit__(self, fault, *_):
        with self._made:
            for role, gateway in self.gateways.items() if fault else ():
                shown = "journalctl -n 60 --no-pager; ip route show table all; nft list ruleset"
                print(f"--- {role}\n{gateway.run(shown, check=False)}")

    @staticmethod
    def _start(made, host, *argv, stderr=subprocess.DEVNULL):
        # Or it would outlive tests that are killed, and keep its namespace.
        argv = ("setpriv", "--pdeathsig", "KILL", *argv)
        process = subprocess.Popen([*host.enter, *argv], stdout=subprocess.DEVNULL, stderr=stderr)
        made.enter_context(process)
        made.callback(process.kill)
        return process

    def _plug_outside(self, host, name, address):
        mac = f"02:00:00:00:00:{len(name):02x}"
        self.router.run(
            f"ip link add to{name} up master wan type veth peer eth0 address {mac} netns {host.pid}"
        )
        host.run(
            f"ip address add {address}/24 dev eth0; ip link set eth0 up; ip route add default via {ROUTER}"
        )

    def _plug(self, role, wires):
        self._plug_outside(wires, role, self.addresses[role])
        for name, host, address in (("lan", self.hosts, HOSTS), ("lan2", self.unnamed, UNNAMED)):
            own = f"{address[role].rpartition('.')[0]}.1"
            wires.run(f"ip link add {name} up type veth peer eth0 netns {host[role].pid}")
            wires.run(f"ip address add {own}/24 dev {name}")
            host[role].run(f"ip address add {address[role]}/24 dev eth0; ip link set eth0 up")
            host[role].run(f"ip route add default via {own}")

    def name_hub(self, name=NAME):
        self.spoke.write("/etc/hosts", f"127.0.0.1 localhost gateway\n{self.addresses['hub']} {name}\n")

    def move(self, role, address, is_named=True):
        self.addresses[role] = address
        self.gateways[role].run(
            f"ip -4 address flush dev eth0; ip address add {address}/24 dev eth0; ip route add default via {ROUTER}"
        )
        self.name_hub(NAME if is_named else "elsewhere")

    def make_router(self, role):
        """As an office's: it forwards everything, and its own rules flush all others and masquerade."""
        gateway = self.gateways[role]
        gateway.write("/etc/sysctl.d/router.conf", "net.ipv4.ip_forward=1\n")
        gateway.write("/etc/nftables.conf", _ROUTERS_OWN)
        gateway.run("systemctl enable --now nftables; systemctl restart systemd-sysctl")

    def install_tailscale(self):
        """The stock daemon, with vpnbench's control server in the place of Tailscale's own."""
        machine, authority = os.uname().machine, Authority()
        shutil.copy(STOCK_TAILSCALE.file(machine), self.shared / "tailscaled")
        server = authority.issue("hub", is_server=True, addresses=[ROUTER])
        members = [
            {"Name": name, "Address": f"100.64.0.{number}", "Relay": f"{ROUTER}:8443", "Endpoints": endpoints}
            for number, (name, endpoints) in enumerate({"hub": [f"{SERVER}:41641"], "spoke": []}.items(), 1)
        ]
        tailnet = json.dumps({"Listen": ":8443", "Members": members})
        files = {"ca": authority.certificate, "crt": server.certificate, "key": server.key, "net": tailnet}
        for name, text in files.items():
            (self.shared / name).write_text(text)
        control = (TUNNELS["tailscale"].programs[0].file(machine), "tailnet", "net", "crt", "key")
        self._start(self._made, self.router, "env", "-C", self.shared, "SSL_CERT_FILE=ca", *control)
        for role, gateway in self.gateways.items():
            gateway.write("/etc/systemd/system/tailscaled.service", _TAILSCALED)
            gateway.write("/usr/local/bin/tailscale", _TAILSCALE.format(ROUTER, role))
            gateway.run("chmod +x /usr/local/bin/tailscale; systemctl enable --now tailscaled")

    def let_gateway_talk(self, role, *addresses):
        """For three seconds: now, at each boot, and in each block of `talking`."""
        self.gateways[role].write(
            "/etc/systemd/system/talk.service", _TALKING.format(" ".join(addresses), MARKER)
        )
        self.gateways[role].run("systemctl enable --now talk")

    @contextmanager
    def talking(self, *roles):
        """Their sites send to the other site during the block, and for a second after it."""
        with ExitStack() as made:
            for role in roles:
                pinging = ("ping", "-q", "-i", "0.01", "-p", MARKER.encode().hex(), HOSTS[OTHER[role]])
                self._start(made, self.hosts[role], *pinging)
                self.gateways[role].run("systemctl restart talk", check=False)
            yield
            time.sleep(1)

    def returns(self, after, host, address):
        """Within a minute. Only the hub's side asks, so the spoke must dial by itself."""
        began = time.monotonic()
        while not answers(host, address):
            assert time.monotonic() - began < 60, f"no traffic a minute after {after}"
            time.sleep(0.5)
        self.waits[after] = round(time.monotonic() - began)

    def in_the_clear(self):
        """What left either gateway for an address that is not on the outer link, or with the marker."""
        last = f"icmp and src {STRANGER} and ip[2:2] = 129"

        def read(wanted):
            return sh("tcpdump", "-n", "-r", self.shared / "wan", wanted, check=False).splitlines()

        earlier = len(read(last))
        assert answers(self.stranger, ROUTER, 101)
        eventually(lambda: len(read(last)) > earlier)
        inner = f"(ip and not dst net {_OUTSIDE} and not ip multicast) or (ip6 and dst net fc00::/7)"
        # Tailscale seeks its peer at each of that one's addresses, with sealed probes.
        found = read(
            f"({inner}) and not udp src port 41641 and (ether src 02:00:00:00:00:03 or ether src 02:00:00:00:00:05)"
        )
        return found + ["the marker"] * (MARKER.encode() in (self.shared / "wan").read_bytes())


def reaches(sender, host, address, source=""):
    """Whether a packet arrives, whatever becomes of its answer."""
    counting = "type filter hook input priority 0; icmp type echo-request ip length 139 counter;"
    host.run(f"nft 'table ip seen {{ chain seen {{ {counting} }}; }}'")
    sh(
        *sender.network,
        *f"ping -c 2 -i 0.1 -W 0.5 -s 111 {source and '-I'} {source} {address}".split(),
        check=False,
    )
    return "packets 0 " not in host.run("nft list table ip seen; nft delete table ip seen")
