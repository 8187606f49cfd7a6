"""People's own client configs, against real servers. tests/docker runs whole benchmarks on them."""

import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from support.configs import inline
from support.own_servers import own_servers
from vpnbench.config.environment import gather
from vpnbench.config.plans import resolve_plan
from vpnbench.errors import RefusalError, TrialError
from vpnbench.model.link import PLAIN_LINK
from vpnbench.model.plan import Target
from vpnbench.model.trial import EndFacts
from vpnbench.runner.connection import probe
from vpnbench.tunnels.openvpn import OpenVpn

pytestmark = pytest.mark.xdist_group("own configs")
SAVED_AS = {
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old mac": lambda text: ("# für's Büro\n" + text).replace("\n", "\r").encode("latin-1"),
}


@pytest.fixture(scope="module")
def servers():
    with own_servers() as running:
        yield running


def routes(servers):
    return set(servers.spoke.run("ip", "-4", "route").splitlines())


def reaches(servers, tunnel):
    """The far end, and the destinations that were routed meanwhile."""
    before = routes(servers)
    with tunnel.up():
        probe(tunnel, PLAIN_LINK)
        during = routes(servers)
    assert before <= during
    assert routes(servers) == before
    return tunnel.far_address, {route.split()[0] for route in during - before}


@pytest.mark.parametrize("allowed", ["0.0.0.0/0, ::/0", "0.0.0.0/1\nAllowedIPs = 128.0.0.0/1", "10.0.0.0/8"])
def test_only_the_far_end_is_routed_whatever_wireguard_allows(servers, allowed):
    tunnel = servers.vetted("wireguard", servers.wireguard.client.replace("0.0.0.0/0, ::/0", allowed))
    assert reaches(servers, tunnel) == ("10.9.0.254", {"10.9.0.254"})
    assert tunnel.mtu == 1380


def test_net30_is_reached_and_no_route_of_the_config_or_its_server_is_taken(servers):
    theirs = "redirect-gateway def1\nroute 0.0.0.0 128.0.0.0\nsetenv opt block-outside-dns\nup /bin/false\n"
    tunnel = servers.vetted("openvpn", servers.openvpn.client + theirs)
    far_end, routed = reaches(servers, tunnel)
    # The other is the /30's peer, which comes with the interface's address.
    assert (far_end, len(routed - {far_end})) == ("10.8.0.1", 1)
    assert reaches(servers, tunnel)[0] == far_end


def test_the_files_that_an_openvpn_config_names_are_found(servers):
    tunnel = servers.vetted("openvpn", servers.openvpn.with_files_in(Path.cwd()))
    assert reaches(servers, tunnel)[0] == "10.8.0.1"


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_config_works_however_it_was_saved(servers, saved):
    shouted = re.sub(r"(?m)^(\w+) = ", lambda key: f"\t{key[1].upper()}=", servers.wireguard.client)
    wireguard = servers.vetted("wireguard", SAVED_AS[saved](shouted.replace("[Peer]", "[peer] # office")))
    assert reaches(servers, wireguard)[0] == "10.9.0.254"
    assert (
        reaches(servers, servers.vetted("openvpn", SAVED_AS[saved](servers.openvpn.client)))[0] == "10.8.0.1"
    )


def test_the_far_end_is_one_that_answers_and_else_it_is_asked_for(servers):
    def deaf(*addresses):
        rule = f"ip daddr {{ {', '.join(addresses)} }} drop"
        table = f"table ip deaf {{ chain in {{ type filter hook input priority 0; {rule}; }}; }}"
        servers.hub.run("nft", table)

    nearer = ("10.9.0.3/32", "dev", "lo")
    with (
        servers.hub.undoing("nft", "delete table ip deaf"),
        servers.hub.undoing("ip", "address", "delete", *nearer),
    ):
        servers.hub.run("ip", "address", "add", *nearer)
        client = servers.wireguard.client.replace("0.0.0.0/0", "10.9.0.0/24")
        deaf("10.9.0.3")
        assert reaches(servers, servers.vetted("wireguard", client)) == ("10.9.0.254", {"10.9.0.254"})
        deaf("10.9.0.254")
        with pytest.raises(TrialError, match=r"mine is up.*tried 10.9.0.3, 10.9.0.254.*WG_CONF_ADDRESS"):
            reaches(servers, servers.vetted("wireguard", client))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (r"Endpoint.*", "", r"has no \[Peer\] with an Endpoint"),
        (r"MTU.*", "Jc = 4\nH1 = 1234567", "(?s)an AmneziaWG config.*--tunnel"),
        (r"(?s)MTU.*", "ListenPort = 51820", "is a server's config"),
        (r":7000", "", "line 9: the Endpoint should be HOST:PORT"),
        (r"(PrivateKey = .*)=", r"\1", "line 2: the PrivateKey is not a WireGuard key"),
        (r"PrivateKey = ", "PrivateKey =\n", "line 2: the PrivateKey is not"),
        (r"PrivateKey = ", "", "line 2"),
        (r"AllowedIPs", "AlowedIPs", "line 10.*Did you mean 'AllowedIPs'"),
        (r"10.9.0.2/24, ", "", "has no IPv4 Address"),
        (r"10.9.0.2/24", "10.9.0/24", "line 3: '10.9.0/24'"),
        (r"1380", "auto", "line 4: the MTU should be"),
        (r"0.0.0.0/0", "172.20.0.0/16", "the hub has no address that this tunnel can reach.\n.*CONF_SERVER"),
        (r"(?s).*", "", "has no PrivateKey"),
    ],
)
def test_a_wireguard_config_that_cannot_work(servers, old, new, expected):
    with pytest.raises(RefusalError, match=expected) as refused:
        servers.vetted("wireguard", re.sub(old, new, servers.wireguard.client))
    assert servers.wireguard.key[:20] not in str(refused.value)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("198.18.1.2", "it is the server's address outside the tunnel"),
        ("198.18.2.1", "the spoke has it, or is using it"),
        ("10.9.0.1", "the hub does not have the address 10.9.0.1"),
    ],
)
def test_an_address_that_cannot_be_the_far_end(servers, address, expected):
    with pytest.raises(RefusalError, match=expected):
        servers.vetted("wireguard", servers.wireguard.client, address=address)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("dev tap0", "line 6: this is a tap device.*\n.*--tunnel"),
        ("dev office\n--dev-type 'tap'", "line 7: this is a tap device"),
        ("  auth-user-pass # asks", "line 6: `auth-user-pass` names no file.*\n.*auth-user-pass FILE"),
        ("auth-user-pass name-only", "name-only, which has no password"),
        ("auth-user-pass absent", "line 6: the spoke has no file /.*/absent"),
        ("askpass", "has a passphrase"),
        ("static-challenge 'Code' 1", "one-time code"),
        ("mode server", "is a server's config: it has `mode server`"),
        ("server 10.8.0.0 255.255.255.0", "is a server's config"),
        ("Dev TAP", "my config, line 6: the spoke's OpenVPN rejects this line"),
        ('ca "open', "line 6: a quote is not closed"),
        ("config 'my config'", "include each other"),
    ],
)
def test_an_openvpn_config_that_cannot_work(servers, line, expected):
    Path("name-only").write_text("name\n")
    with pytest.raises(RefusalError, match=expected):
        servers.vetted("openvpn", f"{servers.openvpn.keyless}{line}\n{inline(servers.openvpn.files)}")


def test_a_locked_key_needs_its_passphrase_in_a_file(servers):
    site = servers.openvpn
    locked = serialization.load_pem_private_key(site.files["key"].encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"sesame"),
    )
    # A password that reads like an option is none.
    client = site.keyless + inline(site.files | {"key": locked.decode(), "auth-user-pass": "server\nup\n"})
    with pytest.raises(RefusalError, match="askpass FILE"):
        servers.vetted("openvpn", client)
    Path("phrase").write_text("sesame\n")
    assert reaches(servers, servers.vetted("openvpn", f"{client}askpass phrase\n"))[0] == "10.8.0.1"


def test_the_flag_adds_tunnels_that_vpn_does_not_leave_out(monkeypatch):
    monkeypatch.setenv("CONF_SERVER", "admin@office")
    plan = resolve_plan(gather({"tunnel": ["ts0", "wg1=10.0.0.1"], "vpn": "ipsec,wg1"}))
    assert [(one.name, one.get("address"), one.get("server")) for one in plan.targets] == [
        ("ipsec", None, None),
        ("wg1", "10.0.0.1", "admin@office"),
        ("ts0", None, "admin@office"),
        ("direct", None, None),
    ]
    for wrong, expected in (("a b", "not the name of a network interface"), ("ts0=", "IPv4 address")):
        with pytest.raises(RefusalError, match=f"--tunnel: .*{expected}"):
            resolve_plan(gather({"tunnel": [wrong]}))


def test_fast_io_counts_as_ignored_from_openvpn_2_7():
    versions = {"hub": "2.7.0", "spoke": "2.6.14"}
    ends = [EndFacts(node=node, data_plane="userspace", version=one) for node, one in versions.items()]
    assert OpenVpn.ignored_settings(Target(vpn="openvpn", fast_io=True), ends) == {"fast_io": ["hub"]}
