"""Two sites for the tests: a gateway each, with a host behind it."""

import json
import subprocess

from support.cache import sh
from support.product import eventually

HUB_NET, SPOKE_NET = "192.168.1.0/24", "10.213.0.0/16"
HUB_HOST, SPOKE_HOST = "192.168.1.5", "10.213.7.5"
NETWORKS = ("--hub-net", HUB_NET, "--spoke-net", SPOKE_NET)


def put_behind(gateway, host, address, length):
    router = f"{address.rpartition('.')[0]}.1"
    sh(*gateway.network, *f"ip link add lan up type veth peer name eth1 netns {host.pid}".split())
    gateway.run(f"ip address add {router}/{length} dev lan")
    host.run(f"ip address add {address}/{length} dev eth1; ip link set eth1 up")
    host.run(f"ip route replace default via {router}")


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
