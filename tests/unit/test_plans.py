"""Matrices, and the keys of targets and workloads."""

from collections import Counter
from pathlib import Path

import pytest
import tomli_w

from vpnbench.config.environment import gather
from vpnbench.config.plans import ready_plans, resolve_plan
from vpnbench.errors import RefusalError
from vpnbench.runner.planning.estimate import seconds_for
from vpnbench.runner.planning.schedule import schedule


def plan_of(text, **flags):
    Path("plan.toml").write_text(text)
    return resolve_plan(gather({"plan": "plan.toml", **flags}))


@pytest.mark.parametrize("name", ready_plans())
def test_each_ready_plan_makes_every_trial_once_a_round_and_can_be_repeated_from_its_report(name):
    plan = resolve_plan(gather({"plan": name, "rounds": "2"}))
    made = Counter((v.round, v.link.name, v.target.name, w.name) for v in schedule(plan) for w in v.workloads)
    assert list(made.values()) == [1] * 2 * len(plan.links) * len(plan.targets) * len(plan.workloads)
    assert all(len({w.peers or 1 for w in visit.workloads}) == 1 for visit in schedule(plan))
    stored = plan.model_dump(mode="json", exclude_none=True)
    assert plan_of(tomli_w.dumps(stored)) == plan


def test_targets_on_request_run_only_when_they_are_named():
    def targets(**flags):
        return [(t.vpn, t.settings.get("cipher")) for t in resolve_plan(gather(flags)).targets]

    assert "nebula" not in dict(targets(plan="ciphers"))
    both = [("nebula", "AES-256-GCM"), ("nebula", "ChaCha20-Poly1305")]
    assert targets(plan="ciphers", vpn="nebula") == [*both, ("direct", None)]
    with pytest.raises(RefusalError, match="The plan `mesh` has it"):
        targets(vpn="tailscale-relay")


def test_endurance_takes_a_day():
    plan = resolve_plan(gather({"plan": "endurance"}))
    assert seconds_for(plan) == pytest.approx(24 * 3600, rel=0.01)


def test_a_list_gives_one_entry_for_each_value_and_their_order_changes_by_round():
    plan = plan_of("""
        seed = 1
        targets = [{ name = "big", vpn = ["wireguard", "openvpn"], mtu = [1300, "fit"] }]
        workloads = [{ kind = "tcp-up", streams = [1, 2, 4] }, "latency"]
        links = ["mobile", { mtu = [1500, 9000] }]
    """)
    assert [target.name for target in plan.targets[:2]] == ["big wireguard mtu=1300", "big wireguard mtu=fit"]
    assert [link.name for link in plan.links] == ["mobile", "mtu=1500", "mtu=9000"]
    orders = {tuple(workload.name for workload in visit.workloads) for visit in schedule(plan)}
    assert len(orders) == 6
    assert {order[-1] for order in orders} == {"latency"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('workloads = [{ kind = "latency", streams = 2 }]', "takes no `streams`"),
        ('workloads = [{ kind = "tcp-up", streams = [] }]', "1 to 500"),
        ('workloads = [{ kind = "tcp-up", streams = true }]', "streams"),
        ('workloads = [{ kind = "tcp-up", congestion = "a;b" }]', "congestion"),
        ('workloads = [{ kind = "udp", rate = 50 }]', "100mbit"),
        ('workloads = [{ kind = "recover", event = "roam", outage = 3 }]', "length of an outage"),
        ('targets = [{ vpn = "wireguard", cipher = "AES-128-GCM" }]', "offers only ChaCha20"),
        ('targets = [{ vpn = "ipsec", transport = "tcp" }]', "takes no `transport`"),
        ('targets = [{ vpn = "openvpn", cipher = "BF-CBC" }]', "unknown cipher"),
        ('targets = [{ vpn = "nebula", cipher = "aes" }]', "from: AES-256-GCM, ChaCha20-Poly1305"),
        ('targets = [{ vpn = "openvpn", mtu = "big" }]', '500 to 65000, or "fit"'),
        ('links = ["mobil"]', "name one of lan"),
        ('links = [{ reorder = "1%" }]', "needs a delay"),
        ('links = [{ outer = "ipv6", mtu = 1000 }]', "at least 1280"),
        ("together = true", "cannot run `cpu`"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(RefusalError, match=said):
        plan_of(text)
