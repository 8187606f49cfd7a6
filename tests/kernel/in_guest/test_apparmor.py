"""`wg`, `openvpn` and `curl` confined, as on recent Ubuntu. They stay so for the guest's later tests."""

from pathlib import Path

import pytest

from support.apparmor import enforce_profiles
from support.own_servers import own_servers
from vpnbench.model.link import PLAIN_LINK
from vpnbench.runner.connection import probe


@pytest.fixture(scope="module")
def servers():
    enforce_profiles()
    with own_servers("ip link add wg0 type wireguard") as running:
        yield running


def test_the_profiles_deny_a_config_in_a_nodes_folder(servers):
    loaded = Path("/sys/kernel/security/apparmor/profiles").read_text().splitlines()
    assert {"wg (enforce)", "openvpn (enforce)"} <= set(loaded)
    hub = servers.hub
    denied = hub.attempt("wg", "setconf", "wg0", hub.write("denied.conf", servers.wireguard.server))
    assert "Permission denied" in denied.errors
    denied = hub.attempt("openvpn", "--config", hub.write("denied.conf", servers.openvpn.client))
    assert "Error opening configuration file" in denied.output


def test_a_users_wireguard_config_runs(servers):
    tunnel = servers.vetted("wireguard", servers.wireguard.client)
    with tunnel.up() as (end,):
        assert probe(tunnel, PLAIN_LINK).address == servers.wireguard.far_end
        assert end.data_plane == "kernel"


def test_a_users_openvpn_config_runs_confined_with_the_files_that_it_names(servers):
    tunnel = servers.vetted("openvpn", servers.openvpn.with_files_in(Path.cwd()))
    with tunnel.up():
        assert probe(tunnel, PLAIN_LINK).address == servers.openvpn.far_end
        (daemon,) = tunnel.daemons.values()
        assert servers.spoke.read(f"/proc/{daemon.pid}/attr/current").strip() == "openvpn (enforce)"
        assert "ca-" not in servers.spoke.run("ls", "/etc/openvpn")


def test_web_runs_with_a_curl_that_cannot_read_a_nodes_folder(servers, measure):
    denied = servers.hub.attempt("curl", "--config", servers.hub.write("denied", "version"))
    assert "cannot read config" in denied.errors
    plan = 'workloads = [{ kind = "web", objects = 1 }]'
    (trial,) = measure(plan, testbed="lab", vpn="direct", rounds=1, warmup=0, duration=5).trials
    assert (trial.status, trial.reason) == ("ok", "")
