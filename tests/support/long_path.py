"""A long path that needs no netem: a relay between two taps, each behind a token bucket."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.cache import cached, digest, sh
from support.hosts import SERVER, SPOKE, Host, Internet

MACHINES = {"hub": f"root@{SERVER}", "spoke": f"root@{SPOKE}"}
_SOURCE = Path(__file__).with_name("delay_line.c")


def _relay():
    name = f"delay-line-{digest([_SOURCE])}"
    return cached(name, lambda folder: sh("gcc", "-O2", "-o", folder / "relay", _SOURCE)) / "relay"


class Line(Host):
    """It goes between the router and one server. Its queue holds one round trip, each way."""

    def __init__(self, net, server, address, rtt_ms, mbps):
        super().__init__()
        port = f"to{address.rpartition('.')[2]}"
        net.router.run(f"ip link set {port} netns {self.pid}")
        net.router.run(f"ip link add {port} up master wan type veth peer name router netns {self.pid}")
        argv = [*self.enter, _relay(), "tap0", "tap1", str(round(rtt_ms * 500))]
        self._relay = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._relay.stdout.readline() == "ready\n"
        per_s = mbps * 1e6 / 8
        burst, queue = max(round(per_s * 0.005), 3028), round(per_s * max(rtt_ms / 1000, 0.02))
        for number, side in enumerate(("router", port)):
            self.run(f"""
                ip link add br{number} up type bridge
                ip link set {side} up master br{number}
                ip link set tap{number} up master br{number} txqueuelen 10000
                tc qdisc add dev tap{number} root tbf rate {mbps}mbit burst {burst} limit {queue}
            """)
        # As on a wire, every packet has headers of its own and is dropped by itself.
        for host in (net.office, server):
            host.run("ethtool -K eth0 tso off tx-udp-segmentation off tx-gso-list off")

    def __exit__(self, *_):
        self._relay.communicate(timeout=30)
        super().__exit__()

    def lose(self, percent):
        """At random, towards the router."""
        self.run(
            "nft -f -",
            input=f"""table netdev loss {{ chain loss {{ type filter hook ingress device tap0 priority 0;
                meta length > 500 numgen random mod 10000 < {round(percent * 100)} drop; }}; }}\n""",
        )


def use_congestion(spoke, name):
    """A namespace may not make every algorithm its default, so iperf3's client asks for it, for both ends."""
    script = f"""#!/bin/sh
        case "$*" in *--client*) set -- --congestion {name} "$@" ;; esac
        exec /usr/bin/iperf3 "$@"\n"""
    spoke.run("cat >/usr/local/bin/iperf3; chmod +x /usr/local/bin/iperf3", input=script)


@contextmanager
def two_sites(rtt_ms, mbps, congestion):
    """A hub and a spoke with such a line between them. It gives the command for Python beside the hub."""
    with Internet() as net:
        net.add_server(SERVER)
        spoke = net.add_server(SPOKE)
        use_congestion(spoke, congestion)
        with Line(net, spoke, SPOKE, rtt_ms, mbps):
            yield (*net.office.enter, "env", *(f"{k}={v}" for k, v in net.env.items()), sys.executable)


def allow_burst(net, sender, address, mbps, peak_mbps, megabytes):
    """Make the way from one server to another's address faster until an allowance is used up."""
    sender.run("ethtool -K eth0 tso off tx-udp-segmentation off tx-gso-list off")
    net.router.run(
        f"tc qdisc add dev to{address.rpartition('.')[2]} root tbf rate {mbps}mbit burst {megabytes}000000 "
        f"peakrate {peak_mbps}mbit mtu 62500 limit 250000"
    )
