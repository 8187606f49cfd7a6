from contextlib import ExitStack

from support.hosts import SERVER, SPOKE, Host, Internet, firewall
from support.product import eventually
from support.sites import (
    HUB_HOST,
    HUB_NET,
    SPOKE_HOST,
    SPOKE_NET,
    answers,
    follow_page,
    put_behind,
    received_mb,
)
from vpnbench.config.deploying import configs_request
from vpnbench.operations.configs import write_configs


def test_written_configs_run_on_kernel_esp_and_send_nothing_in_the_clear(measure):
    measure(testbed="lab", topology="site-to-site", vpn="ipsec", workload="path-mtu", rounds=1)
    with ExitStack() as made:
        net, office, cloud = (made.enter_context(kind()) for kind in (Internet, Host, Host))
        hub, spoke, out = net.add_server(SERVER), net.add_server(SPOKE), net.shared / "configs"
        flags = {"hub_address": SERVER, "hub_net": [HUB_NET], "spoke_net": [SPOKE_NET]}
        write_configs(configs_request({"run": "run", "target": "ipsec", "out": out, **flags}))
        put_behind(hub, office, HUB_HOST, 24)
        put_behind(spoke, cloud, SPOKE_HOST, 16)
        firewall(net.router, "prerouting", f"ip daddr {HUB_NET} counter")
        follow_page(hub, out, "hub")
        follow_page(spoke, out, "spoke")
        eventually(lambda: answers(office, SPOKE_HOST))
        assert "proto esp" in spoke.run("ip xfrm state list nokeys")
        assert received_mb(cloud, office, HUB_HOST) > 1
        spoke.run("swanctl --terminate --ike hub")
        assert not answers(cloud, HUB_HOST)
        assert "counter packets 0 " in net.router.run("nft list table ip test")
