"""`configs`: its page is followed, with no edit, on two gateways that run a real systemd."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from support.deploying import (
    HOSTS,
    NAME,
    OTHER,
    UNNAMED,
    Sites,
    follow_page,
    follow_removal,
    install_packages,
    reaches,
    state,
)
from support.engine import BASE_IMAGE, docker, engine, vpn_images
from support.gateways import debian
from support.hosts import ROUTER, SERVER, SPOKE, firewall, lift_firewall
from support.made_up import saved
from support.product import eventually, finish, start, vpnbench
from support.programs import built_programs
from support.sites import HUB_HOST, HUB_NET, NETWORKS, SPOKE_HOST, SPOKE_NET, answers, received_mb
from vpnbench.hosts.docker import image_name
from vpnbench.model.machines import Machines

pytestmark = [pytest.mark.xdist_group("deploying"), pytest.mark.early]
MTUS = {"wireguard": 1300, "openvpn": 1420, "ipsec": 1380, "nebula": 1300, "tailscale": 1280}
UNITS = {
    "wireguard": {"hub": "wg-quick@wg-hub", "spoke": "wg-quick@wg-spoke"},
    "openvpn": {"hub": "openvpn-server@hub", "spoke": "openvpn-client@spoke"},
    "ipsec": dict.fromkeys(OTHER, "strongswan"),
    "nebula": {"hub": "nebula@hub", "spoke": "nebula@spoke"},
    "tailscale": dict.fromkeys(OTHER, "tailscaled"),
}
PLAN = """
topology = "site-to-site"
rounds = 1
workloads = ["path-mtu"]
targets = [
    { vpn = "wireguard", mtu = 1300, queue_length = 777 },
    { vpn = "openvpn", cipher = "ChaCha20-Poly1305", rekey = 30 },
    { vpn = "ipsec", mtu = 1380, queue_length = 777 },
    "nebula",
    "tailscale",
]
"""
UNROUTED = "10.213.99.5"  # In the spoke's network, where the spoke has only its default route.
PLUGINS = "libstrongswan-standard-plugins libcharon-extra-plugins"
ROAMING = "connections {{ roaming {{\nlocal {{\nauth = psk\n}}\nremote {{\nauth = pubkey\n{}\n}} }} }}\n"
IN_USERSPACE = "charon { plugins { kernel-libipsec {\nload = yes\n} } }\n"
OWN_CONNECTION = """connections {{ own {{
    remote_addrs = {remote}
    local {{ auth = psk \n id = {name} }}
    remote {{ auth = psk }}
    children {{ tunnel {{ local_ts = {near}/32 \n remote_ts = {far}/32 }} }}
}} }}
secrets {{ ike-own {{ secret = {secret} }} }}
"""


def write(sites, run, target, *flags, name="configs"):
    out = sites.shared / name
    arguments = ("configs", run, "--target", target, "--hub-address", NAME, *flags, "--out", out)
    finish(start(*arguments, cwd=sites.shared), 0)
    return out


def prepare(sites, out, vpn):
    for role, gateway in sites.gateways.items():
        install_packages(gateway, out, role)
    if vpn == "tailscale":
        sites.install_tailscale()


def inner_addresses(out):
    found = re.search(r"the hub is (\S+) and the spoke (\S+)\. ", (out / "README.md").read_text())
    return dict(zip(OTHER, found.groups() if found else ("100.64.0.1", "100.64.0.2"), strict=True))


def survive(sites, vpn, returns):
    for role, gateway in sites.gateways.items():
        with sites.talking(*OTHER):
            gateway.run(f"systemctl stop {UNITS[vpn][role]}")
        gateway.run(f"systemctl start {UNITS[vpn][role]}")
        returns(f"a stop of the {role}")
        with sites.talking(*OTHER):
            gateway.run(f"systemctl kill --signal KILL {UNITS[vpn][role]} || :")
        returns(f"a crash at the {role}")
    with sites.talking(*OTHER):
        sites.hub.reboot(is_orderly=False)
    returns("a power cut at the hub")
    # A name server is often not yet in reach at boot.
    sites.name_hub("elsewhere")
    with sites.talking(*OTHER):
        sites.spoke.reboot()
    sites.name_hub()
    returns("a reboot of the spoke")


def check_carrying(sites, vpn):
    office, cloud = sites.hosts.values()
    # With ICMP dropped, only the clamping lets TCP through.
    for host in (office, cloud):
        firewall(host, "input", "icmp type destination-unreachable drop")
    eventually(lambda: not answers(cloud, HUB_HOST, MTUS[vpn] - 27))
    assert answers(cloud, HUB_HOST, MTUS[vpn] - 28)
    assert received_mb(cloud, office, HUB_HOST) > 1
    assert received_mb(office, cloud, SPOKE_HOST) > 1
    for host in (office, cloud):
        lift_firewall(host)


def check_queue(gateway, vpn):
    eventually(lambda: ("qlen 777" in gateway.run("ip link")) == (vpn in ("wireguard", "ipsec")), 10)


def check_closed(sites, router):
    plain, stranger = OTHER[router], sites.stranger
    assert answers(sites.hosts[router], ROUTER) and answers(sites.unnamed[router], HOSTS[router])
    assert reaches(sites.hosts[plain], sites.hosts[router], HOSTS[router])
    assert not reaches(sites.hosts[plain], sites.router, ROUTER)
    assert not reaches(sites.hosts[plain], sites.unnamed[plain], UNNAMED[plain])
    assert not reaches(sites.unnamed[plain], sites.hosts[plain], HOSTS[plain])
    stranger.run(f"ip route replace default via {sites.addresses[plain]}")
    assert not reaches(stranger, sites.hosts[plain], HOSTS[plain])
    assert not reaches(sites.hosts["hub"], sites.router, UNROUTED)
    for role, other in OTHER.items():
        assert not reaches(sites.unnamed[role], sites.hosts[other], HOSTS[other])
        # It poses as a host of each site in turn.
        stranger.run(f"ip route replace default via {sites.addresses[role]}")
        assert not reaches(stranger, sites.hosts[other], HOSTS[other])
        for source, victim in ((f"{HUB_HOST}0", "spoke"), (f"{SPOKE_HOST}0", "hub"), (UNROUTED, "hub")):
            stranger.run(f"ip address add {source} dev lo")
            assert not reaches(stranger, sites.hosts[victim], HOSTS[victim], source)
            stranger.run(f"ip address delete {source}/32 dev lo")


def check_closed_to_the_other_end(sites, vpn, router):
    """Which drops its own rules, and sends the router's unnamed network through the tunnel."""
    role = OTHER[router]
    gateway, interface = sites.gateways[role], {"wireguard": "wg", "openvpn": "ovpn"}[vpn] + f"-{role}"
    gateway.run(f"""
        systemctl stop vpnbench-upkeep; nft delete table inet vpnbench
        ip route add {UNNAMED[router]} dev {interface}
    """)
    if vpn == "wireguard":
        gateway.run(f"wg set {interface} peer $(wg show {interface} peers) allowed-ips 0.0.0.0/0")
    sending = partial(reaches, sites.hosts[role], sites.unnamed[router], UNNAMED[router])
    assert not sending()
    sites.gateways[router].run("systemctl stop vpnbench-upkeep; nft flush chain inet vpnbench arriving")
    assert sending()
    gateway.run(f"ip route delete {UNNAMED[router]}")
    for one in sites.gateways.values():
        one.run("systemctl reload vpnbench-guard; systemctl start vpnbench-upkeep")


def join_sites(vpn, run):
    router = "spoke" if vpn == "nebula" else "hub"
    with Sites(debian("bookworm"), debian("trixie")) as sites:
        out = write(sites, run, vpn, *NETWORKS)
        inner, returns = (
            inner_addresses(out),
            partial(sites.returns, host=sites.hosts["hub"], address=SPOKE_HOST),
        )
        prepare(sites, out, vpn)
        sites.make_router(router)
        before = {role: state(gateway) for role, gateway in sites.gateways.items()}
        for role in ("spoke", "hub"):
            # Until its guard is in, a router passes on what it is sent.
            with sites.talking(*[role] * (role != router)):
                follow_page(sites.gateways[role], out, role)
            check_queue(sites.gateways[role], vpn)
            sites.let_gateway_talk(role, HOSTS[OTHER[role]], inner[OTHER[role]])
            with sites.talking(role):
                pass
        returns("installing")
        check_carrying(sites, vpn)
        survive(sites, vpn, returns)
        check_closed(sites, router)
        if vpn in ("wireguard", "openvpn"):
            check_closed_to_the_other_end(sites, vpn, router)

        with sites.talking("spoke"):
            sites.hub.run("ip link set lan down; sleep 0.5; ip link set lan up")
        # A route that a DHCP server hands out can be narrower than the tunnel's.
        for role, gateway in sites.gateways.items():
            with sites.talking(role):
                gateway.run(
                    f"ip rule add priority 1 table 9; ip route add {HOSTS[OTHER[role]]} via {ROUTER} table 9"
                )
            gateway.run("ip rule delete priority 1; ip route flush table 9")
        sites.move("hub", "203.0.113.33")
        returns("a new address of the hub")
        sites.move("spoke", "203.0.113.22")
        returns("a new address of the spoke")
        sites.move("hub", SERVER), sites.move("spoke", SPOKE)
        with sites.talking(*OTHER):
            sites.gateways[router].run(f"systemctl stop {UNITS[vpn][router]}; systemctl restart nftables")
            assert "vpnbench" in sites.gateways[router].run("nft list tables")
            sites.gateways[OTHER[router]].run("nft flush ruleset")
        eventually(lambda: "vpnbench" in sites.gateways[OTHER[router]].run("nft list tables"))
        sites.gateways[router].run(f"systemctl start {UNITS[vpn][router]}")
        returns("flushing the rules")
        assert sites.in_the_clear() == []

        for role, gateway in sites.gateways.items():
            follow_removal(gateway, out)
            if vpn == "tailscale":
                gateway.run(re.search(r"also run `(.*)`", (out / "README.md").read_text())[1])
            gateway.run("systemctl disable --now talk; rm /etc/systemd/system/talk.service")
            assert state(gateway) == before[role]
        # The capture can show a leak.
        with sites.talking(router):
            pass
        assert "the marker" in sites.in_the_clear()
        return sites.waits


def join_hosts(vpn, run):
    with Sites(debian("trixie"), debian("bookworm")) as sites:
        out = write(sites, run, vpn)
        inner = inner_addresses(out)
        prepare(sites, out, vpn)
        for role, gateway in sites.gateways.items():
            follow_page(gateway, out, role)
            sites.let_gateway_talk(role, inner[OTHER[role]])

        def returns(after):
            sites.returns(after, sites.hub.wires, inner["spoke"])

        returns("installing")
        assert received_mb(sites.spoke.wires, sites.hub.wires, inner["hub"]) > 1
        survive(sites, vpn, returns)
        sites.move("hub", "203.0.113.33")
        returns("a new address of the hub")
        if vpn != "tailscale":
            sites.stranger.run("ip route replace default via 203.0.113.33")
            assert not reaches(sites.stranger, sites.hub.wires, inner["hub"])
        assert "1" not in sites.hub.run("cat /proc/sys/net/ipv4/conf/*/forwarding")
        assert sites.in_the_clear() == []
        return sites.waits


def replace_one_with_another(run):
    """Each carries IPv6, and is installed over the last."""
    targets = [{"vpn": vpn, "inner": "ipv6", "mss": 1100} for vpn in ("wireguard", "openvpn", "ipsec")]
    targets[0]["data_plane"] = "userspace"
    run = saved(*targets, folder=run.with_name("ipv6"))
    with Sites(debian("bookworm"), debian("trixie")) as sites:
        for number, vpn in enumerate(("wireguard", "openvpn", "ipsec", "ipsec")):
            out = write(sites, run, vpn, name=f"configs{number}")
            prepare(sites, out, vpn)
            for role, gateway in sites.gateways.items():
                follow_page(gateway, out, role)
                sites.let_gateway_talk(role, inner_addresses(out)[OTHER[role]])
            sites.returns(f"{vpn} {number}", sites.hub.wires, inner_addresses(out)["spoke"])
            with sites.talking(*OTHER):
                sites.hub.run(f"systemctl stop {UNITS[vpn]['hub']}")
            sites.hub.run(f"systemctl start {UNITS[vpn]['hub']}")
            for gateway in sites.gateways.values():
                gateway.run("systemctl stop talk")
        assert not sites.hub.run("find /etc/wireguard /etc/openvpn/server /usr/local/lib -type f")
        assert sites.in_the_clear() == []
        return sites.waits


def join_a_running_strongswan(run):
    """The hub's is the older kind, of ipsec.conf. It had its port, so the run was given another."""
    run = saved("ipsec", folder=run.with_name("moved"), machines={"ipsec_port": "4501"})
    with Sites(debian("bookworm"), debian("trixie")) as sites:
        out, own = write(sites, run, "ipsec", *NETWORKS), {"hub": "192.168.9.1", "spoke": "10.99.0.1"}
        daemons = {"hub": ("strongswan-starter strongswan-charon", "strongswan-starter")}
        daemons["spoke"] = ("charon-systemd", "strongswan")
        for role, gateway in sites.gateways.items():
            (packages, unit), other = daemons[role], OTHER[role]
            gateway.write("/etc/strongswan.d/own.conf", IN_USERSPACE)
            gateway.run(f"apt-get install {packages} strongswan-swanctl {PLUGINS}")
            values = {"near": own[role], "far": own[other], "secret": "of-the-test"}
            text = OWN_CONNECTION.format(remote=sites.addresses[other], name=role, **values)
            gateway.write("/etc/swanctl/conf.d/own.conf", text)
            gateway.run(f"systemctl restart {unit}; until swanctl --load-all; do sleep 0.2; done", timeout=60)
        sites.spoke.run("swanctl --initiate --ike own --child tunnel")

        def their_own():
            assert answers(sites.hub.wires, own["spoke"])
            said = (
                one.run("swanctl --stats; swanctl --list-sas --ike own") for one in sites.gateways.values()
            )
            return [re.findall(r"loaded plugins.*|^own: .*", text, re.MULTILINE) for text in said]

        before = their_own()
        for role, gateway in sites.gateways.items():
            install_packages(gateway, out, role, without=("charon-systemd", "libcharon-extra-plugins"))
            gateway.write("/etc/swanctl/conf.d/roaming.conf", ROAMING.format(""))
            said = gateway.run(f"swanctl --load-all; ! sh /mnt/shared/configs/{role}/gateway.sh install 2>&1")
            assert "connection roaming accepts any certificate" in said
            gateway.write("/etc/swanctl/conf.d/roaming.conf", ROAMING.format("id = laptop.example"))
            gateway.run("swanctl --load-all")
            follow_page(gateway, out, role)
        sites.returns("installing", sites.hosts["hub"], SPOKE_HOST)
        assert f"{SERVER}[4501]" in sites.spoke.run("swanctl --list-sas")
        assert their_own() == before
        sites.hub.reboot()
        sites.returns("a reboot of the hub", sites.hosts["hub"], SPOKE_HOST)
        sites.spoke.run(
            "swanctl --terminate --ike own --force || :; swanctl --initiate --ike own --child tunnel"
        )
        before = their_own()
        for gateway in sites.gateways.values():
            follow_removal(gateway, out)
            assert "vpnbench" not in gateway.run("swanctl --list-sas; swanctl --list-conns")
        assert their_own() == before and all(len(facts) == 2 for facts in before)
        return sites.waits


def check_beside_docker(sites, out, env):
    """It came after the tunnel, and sets its policy only if it finds forwarding off."""
    hub = sites.hub
    image = image_name("direct", Machines(base_image=BASE_IMAGE))
    pinging = ("run", "--rm", image, "ping", "-c", "1", "-w", "20", ROUTER)
    assert "-P FORWARD DROP" in hub.run("iptables -S") and "1 received" in docker(env, *pinging)
    assert not answers(sites.hosts["hub"], SPOKE_HOST)
    allowing = re.search(r"With Docker, run `(.*?)`", (out / "README.md").read_text())[1]
    hub.run(allowing)
    hub.run(allowing.replace(f"{HUB_NET} -d {SPOKE_NET}", f"{SPOKE_NET} -d {HUB_NET}"))
    assert answers(sites.hosts["hub"], SPOKE_HOST)
    rules = hub.run("iptables -S; iptables -t nat -S")
    follow_removal(hub, out)
    assert "1 received" in docker(env, *pinging)
    follow_page(hub, out, "hub")
    sites.returns("installing beside Docker", sites.hosts["hub"], SPOKE_HOST)
    assert hub.run("iptables -S; iptables -t nat -S") == rules and "1 received" in docker(env, *pinging)


def mistakes_and_changes(run):
    with Sites(debian("bookworm"), debian("bookworm")) as sites:
        out, hub = write(sites, run, "wireguard", *NETWORKS), sites.hub

        def refusal(role):
            said = hub.run(f"! sh /mnt/shared/configs/{role}/gateway.sh install 2>&1")
            assert "vpnbench" not in hub.run("ls /etc /etc/systemd/system")
            return said

        assert "Install the package nftables" in refusal("hub")
        prepare(sites, out, "wireguard")
        assert f"has an address in {HUB_NET}, the far site" in refusal("spoke")
        hub.run("ip route add 10.213.50.0/24 via 192.168.9.5")
        assert f"already has a route into {SPOKE_NET}: 10.213.50.0/24 via" in refusal("hub")
        hub.run("ip route delete 10.213.50.0/24")
        # As the last release left it.
        for gateway in (hub, sites.spoke):
            gateway.write("/etc/sysctl.d/90-vpnbench.conf", "net.ipv4.ip_forward=1\n")
            gateway.run("systemctl restart systemd-sysctl")
        sites.spoke.run("nft 'table ip own { chain outward { type nat hook postrouting priority 100; }; }'")
        assert "forwarding stays on" in follow_page(sites.spoke, out, "spoke")
        sites.spoke.write("/etc/sysctl.d/90-vpnbench.conf", "net.ipv4.ip_forward=1\n")
        sites.spoke.write("/etc/rc.local", "echo 1 >/proc/sys/net/ipv4/ip_forward\n")
        sites.spoke.run("nft delete table ip own")
        assert "forwarding stays on" in follow_page(sites.spoke, out, "spoke")
        assert reaches(sites.hosts["spoke"], sites.router, ROUTER)
        hub.run("nft 'table inet vpnbench_clamp { chain clamp { type filter hook forward priority 0; }; }'")
        assert "so it is now off" in follow_page(hub, out, "hub")
        assert "0.0.20250522" in hub.run(
            "/proc/$(grep -l wireguard-go /proc/*/comm | cut -d/ -f3)/exe --version"
        )
        sites.returns("installing", sites.hosts["hub"], SPOKE_HOST)
        assert not reaches(sites.hosts["hub"], sites.router, ROUTER)
        hub.reboot()
        sites.returns("a reboot", sites.hosts["hub"], SPOKE_HOST)
        assert not reaches(sites.hosts["hub"], sites.router, ROUTER)

        # The name server may be in the office.
        sites.name_hub("elsewhere")
        hub.run("ip link set eth0 down; sleep 26; ip link set eth0 up")
        sites.move("hub", SERVER, is_named=False)
        sites.returns("an outage", sites.hosts["hub"], SPOKE_HOST)

        hub.run("apt-get install iptables")
        with engine(hub.network) as env:
            check_beside_docker(sites, out, env)
        return sites.waits


def one_armed_bridge(run):
    """The spoke's site and its way out share one bridge, whose frames pass netfilter, as on a host of VMs."""
    with Sites(debian("bookworm"), debian("trixie")) as sites:
        out, spoke = write(sites, run, "wireguard", *NETWORKS), sites.spoke
        prepare(sites, out, "wireguard")
        spoke.run(f"""
            ip link add br0 up type bridge nf_call_iptables 1
            for port in eth0 lan lan2; do ip address flush dev $port; ip link set $port master br0; done
            for own in {SPOKE} 10.213.7.1; do ip address add $own/24 dev br0; done
            ip route add default via {ROUTER}
        """)
        sites.unnamed["spoke"].run("ip address add 10.213.7.9/24 dev eth0")
        sites.router.run("ip address add 10.213.9.9 dev lo; ip route add 192.168.1.0/24 via " + SPOKE)
        for role, gateway in sites.gateways.items():
            follow_page(gateway, out, role)
        sites.returns("installing", sites.hosts["hub"], SPOKE_HOST)
        assert answers(sites.hosts["spoke"], "10.213.7.9")
        # As in a cloud, the rest of its site lies along the default route.
        assert answers(sites.hosts["hub"], "10.213.9.9")
        return sites.waits


STORIES = {
    **{f"sites-{vpn}": partial(join_sites, vpn) for vpn in MTUS},
    **{f"hosts-{vpn}": partial(join_hosts, vpn) for vpn in MTUS},
    **{
        story.__name__: story
        for story in (
            replace_one_with_another,
            join_a_running_strongswan,
            mistakes_and_changes,
            one_armed_bridge,
        )
    },
}


@pytest.fixture(scope="module")
def stories(request, tmp_path_factory):
    """They mostly wait for a tunnel to return, so all that were selected run at once."""
    folder = tmp_path_factory.mktemp("deployed")
    (folder / "plan.toml").write_text(PLAN)
    # Building these changes the environment, which the threads share.
    vpn_images()
    env = built_programs()
    vpnbench("run", folder / "plan.toml", "--testbed", "lab", "--out", folder / "run", env=env)
    names = [item.callspec.params["story"] for item in request.session.items if item.path == request.path]
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(names)) as pool:
        patch.setenv("XDG_CACHE_HOME", env["XDG_CACHE_HOME"])
        yield {name: pool.submit(STORIES[name], folder / "run") for name in names}


@pytest.mark.parametrize("story", STORIES)
def test_the_page_is_followed(stories, story):
    print("Seconds until traffic returned:", stories[story].result())
