"""How trials are cut, and which tunnels stand together."""

import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.product import vpnbench
from vpnbench.config.environment import gather
from vpnbench.config.plans import resolve_plan
from vpnbench.hosts.counters.sockets import Sockets
from vpnbench.model.plan import Plan, Workload
from vpnbench.runner.metering import warming
from vpnbench.runner.planning.batches import batches
from vpnbench.runner.planning.schedule import schedule
from vpnbench.runner.planning.slicing import LONGEST_TURN_S, Slicing
from vpnbench.runner.steps import TURN_IS_OVER, in_turns


def cut(asked="auto", warmup=0.5, duration=1.1, rtt_s=0.0, drain_s=0.0):
    slicing = Slicing(Workload(name="w", kind="tcp-up", warmup=warmup, duration=duration), asked, True, rtt_s)
    slicing.round_trips_s.append(rtt_s + drain_s / 20)
    slicing.drains_s.append(drain_s)
    return slicing


@given(
    st.one_of(st.just("auto"), st.integers(1, 1000)),
    st.floats(0, 20),
    st.integers(5, 9000),
    st.floats(0, 0.3),
    st.floats(0, 2),
)
def test_the_slices_add_up_to_the_duration_and_each_has_settled(asked, warmup, tenths, rtt_s, drain_s):
    slicing = cut(asked, warmup, tenths / 10, rtt_s, drain_s)
    if slicing.planned > 1:
        settlings, lengths = zip((slicing.warmup_s, slicing.first_s), *slicing.later, strict=True)
        assert sum(lengths) == pytest.approx(tenths / 10)
        assert min(lengths) > 0.099
        assert max(lengths) <= LONGEST_TURN_S + 1e-9
        assert min(settlings) >= 12 * rtt_s


def test_longer_round_trips_and_fuller_queues_get_fewer_slices_and_then_whole_trials():
    assert [cut(rtt_s=ms / 1000).planned for ms in (0.3, 30, 80)] == [5, 3, 1]
    assert [len(cut(drain_s=drain_s).later) for drain_s in (0.07, 0.2, 2)] == [4, 3, 1]
    assert cut(3, rtt_s=0.08).planned == 3


def test_turns_are_shuffled_in_passes():
    order = []

    def steps(name):
        for _ in range(200):
            order.append(name)
            yield TURN_IS_OVER
        return name

    assert in_turns([steps(name) for name in "abc"], random.Random(1)) == ["a", "b", "c"]
    passes = {"".join(order[start : start + 3]) for start in range(0, 600, 3)}
    assert passes == {"abc", "acb", "bac", "bca", "cab", "cba"}


@pytest.mark.parametrize(("has_port_for_each", "sizes"), [(True, [1, 4]), (False, [1, 1, 3])])
def test_targets_that_would_clash_are_not_up_together(has_port_for_each, sizes):
    targets = ["wireguard", {"name": "twin", "vpn": "wireguard"}, "direct", {"interface": "ts0"}]
    targets.append({"interface": "wg9", "up": "wg-quick up wg9"})
    plan = Plan(seed=1, rounds=1, slices="auto", targets=targets, workloads=["tcp-up"])
    assert sorted(map(len, batches(plan, schedule(plan), has_port_for_each))) == sizes


@pytest.mark.parametrize(
    ("flags", "slices"),
    [
        ({}, "auto"),
        ({"slices": "1"}, 1),
        ({"slices": " Auto", "plan": "study"}, "auto"),
        ({"pause": "5"}, 1),
        *(({"plan": name}, 1) for name in ("sustained", "study", "endurance")),
    ],
)
def test_which_plans_are_sliced(flags, slices):
    assert resolve_plan(gather(flags)).slices == slices


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--slices", "0"), "--slices: should be a whole number from 1 to 1000"),
        (("--slices", "2.5"), "--slices: should be a whole number"),
        (("endurance", "--slices", "4"), "they have no slices"),
    ],
)
def test_slices_that_cannot_be_are_refused(arguments, words):
    assert words in vpnbench("run", *arguments, "--dry-run", status=2).stderr


def test_the_kernels_account_of_two_connections():
    sockets = Sockets(
        "0      0      198.19.1.2:4000 198.19.1.1:5202\n"
        "\t cubic rto:204 bytes_sent:170 bytes_acked:171 bytes_received:4 lastrcv:900 busy:4ms\n"
        "0      3000   198.19.1.2:4002 198.19.1.1:5202\n"
        "\t bbr rto:204 mss:1000 rcvmss:536 bytes_retrans:900 bytes_acked:9000 lastrcv:30 busy:96ms "
        "rwnd_limited:8ms(8.3%) retrans:2/7 sacked:2 notsent:1000\n"
    )
    assert (sockets.unacknowledged_bytes, sockets.retransmits, sockets.total("busy")) == (3000, 7, 100)
    assert (sockets.congestion_control, sockets.window_limited_ms) == ("bbr", 8)
    assert sockets.seconds_since("lastrcv") == [0.9, 0.03]
    assert (sockets.acknowledged_bytes, sockets.has_lost_packets) == (171 + 9000 + 2 * 1000, True)
    assert not Sockets(sockets.text.partition("0      3000")[0]).has_lost_packets


@pytest.mark.parametrize(
    ("mb_per_s", "grows_for_s", "waited_s"),
    [(0, 0, 0), (20, 60, 0), (200, 1, 1), (200, 2, 2), (200, 60, 2.5)],
)
def test_the_first_slice_waits_while_a_daemon_grows_fast(monkeypatch, mb_per_s, grows_for_s, waited_s):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(warming, "time", clock)
    monkeypatch.setattr(warming.Warming, "_read", lambda _: 1e6 * mb_per_s * min(clock.now, grows_for_s))
    daemons = warming.Warming({})
    clock.sleep(0.25)
    daemons.wait()
    assert clock.now - 0.25 == waited_s
