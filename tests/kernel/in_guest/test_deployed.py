from support.deploying import HOSTS, NAME, OTHER, Sites, follow_page
from support.gateways import THIS_MACHINE
from support.made_up import saved
from support.sites import HUB_HOST, HUB_NET, SPOKE_HOST, SPOKE_NET, answers
from vpnbench.config.deploying import configs_request
from vpnbench.operations.reading.configs import write_configs

# Each target's service on the hub, and the sign of its data plane.
EXPECTED = {
    "ipsec": ("strongswan-starter", "ip xfrm state list nokeys", "proto esp"),
    "openvpn": ("openvpn-server@hub", "ip -d link show ovpn-hub", "ovpn-dco"),
    "wireguard": ("wg-quick@wg-hub", "ip -d link show wg-hub", "wireguard"),
    "pinned": ("wg-quick@wg-hub", "ip -d link show wg-hub", "tun type"),
}


def test_configs_from_a_run_that_fell_back_use_the_kernel_and_send_nothing_in_the_clear():
    run = saved(
        "ipsec", "openvpn", "wireguard", {"name": "pinned", "vpn": "wireguard", "data_plane": "userspace"}
    )
    flags = {"run": str(run), "hub_address": NAME, "hub_net": [HUB_NET], "spoke_net": [SPOKE_NET]}
    with Sites(THIS_MACHINE, THIS_MACHINE) as sites:
        sites.make_router("hub")
        for gateway in sites.gateways.values():
            gateway.run("systemctl start strongswan-starter; until swanctl --stats; do sleep 1; done")
        for target, (unit, asking, sign) in EXPECTED.items():
            out = sites.shared / target
            write_configs(configs_request({"target": target, "out": out, **flags}))
            follow_page(sites.hub, out, "hub")
            with sites.talking("hub"):
                assert not answers(sites.hub.wires, HOSTS["spoke"])
            follow_page(sites.spoke, out, "spoke")
            sites.returns(target, sites.hosts["hub"], SPOKE_HOST)
            assert sign in sites.hub.run(asking)
            assert answers(sites.hosts["spoke"], HUB_HOST, 1344 - 28)
            assert answers(sites.hub.wires, "172.29.213.2")
            sites.hub.run(f"systemctl stop {unit}")
            with sites.talking(*OTHER):
                assert not answers(sites.hub.wires, HOSTS["spoke"])
        assert sites.in_the_clear() == []
