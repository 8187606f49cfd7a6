"""Times that follow a round trip, and limits from chosen figures."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import made_up
from support.product import vpnbench
from support.said import answer, explain, warnings
from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.config.environment import gather
from vpnbench.config.plans import resolve_plan
from vpnbench.hosts.counters.sockets import Sockets
from vpnbench.model.formulas.settling import FLAT_OUT, is_warmup_short, rise_pct
from vpnbench.model.line import limit_bps
from vpnbench.model.link import Link
from vpnbench.model.run import HostFacts, SeveralStreams
from vpnbench.model.source import Source
from vpnbench.runner.planning.estimate import estimate, with_fitting_rounds
from vpnbench.runner.planning.schedule import schedule
from vpnbench.runner.planning.timing import Timetable, times_of
from vpnbench.workloads.cpu import _has_carried

HOST = HostFacts.model_construct(node="hub", boot_id="a", cores=2, cpu_flags=["aes"])


def times(flags, rtt_s):
    timetable = with_fitting_rounds(Timetable(resolve_plan(gather(flags)), {"unshaped": rtt_s}, rtt_s))
    plan = timetable.plan
    workload = timetable.of(plan.links[0], plan.workloads[0]).workload
    return workload.warmup, workload.duration, plan.rounds


@pytest.mark.parametrize(
    ("flags", "rtt_s", "expected"),
    [
        ({}, 0.001, (0.4, 1, 12)),
        ({}, 0.25, (4, 9, 3)),
        ({"warmup": "1", "rounds": "9"}, 0.25, (1, 9, 9)),
        ({"plan": "quick"}, 0.08, (1.5, 3, 3)),
        ({"plan": "study"}, 1, (10, 60, 30)),
    ],
)
def test_a_long_path_changes_what_the_user_did_not_set(flags, rtt_s, expected):
    assert times(flags, rtt_s) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", (4, 9, 5)),
        ("warmup = 2", (2, 9, 5)),
        ('workloads = [{ kind = "tcp-up", duration = 1 }]', (4, 1, 5)),
    ],
)
def test_the_times_in_a_users_plan_stay_and_the_others_follow(text, expected):
    Path("plan.toml").write_text(f'name = "mine"\n{text}')
    assert times({"plan": "plan.toml"}, 0.25) == expected


@pytest.mark.parametrize(
    ("known", "is_sliced", "duration"),
    [
        ({}, True, 10),
        ({"is_sampled": True}, False, 10),
        ({"round_trips_s": {"unshaped": 0.02}}, False, 10),
        ({"kept_times": times_of([made_up.trial(parameters={"warmup": 1, "duration": 30})])}, True, 30),
    ],
)
def test_the_estimate_goes_by_the_timing_that_the_runner_gets(known, is_sliced, duration):
    plan = resolve_plan(gather({"workload": "tcp-up", "duration": "10", "rounds": "1"}))
    timetable, visit = Timetable(plan, **known), schedule(plan)[0]
    timing = timetable.of(visit.link, visit.workloads[0])
    assert (bool(timing.slicing), timing.workload.duration) == (is_sliced, duration)
    # Slices take longer, since each one settles and drains.
    overtime = estimate([visit], timetable).seconds / duration - 1
    assert overtime > 0.3 if is_sliced else 0 < overtime < 0.3


@given(st.floats(0.01, 2))
def test_a_trial_has_settled_and_ends_well_before_bbrs_first_dip_or_after_it(rtt_s):
    own = FLAT_OUT.at(rtt_s)
    assert not is_warmup_short(own["warmup"], rtt_s)
    assert not 9 < own["warmup"] + own["duration"] < 13


@pytest.mark.parametrize(
    ("rates", "rise"), [([10, 20, 30, 30], 50), ([9, 0, 18, 9, 9, 9, 4, 9], 0), ([0, 0], None), ([5], None)]
)
def test_a_repair_or_a_dip_is_no_rise(rates, rise):
    assert rise_pct(rates) == rise


@pytest.mark.parametrize(
    ("text", "mbps"),
    [
        ("line=50Mbit/s", [50, 50, 100]),
        ("line=20mbit/100mbit", [20, 100, 120]),
        ("line=1gbit,rate=9mbit", [9, 9, 18]),
    ],
)
def test_a_lines_rate(text, mbps):
    link = Link.model_validate(text)
    assert [limit_bps(link, way, ()) / 1e6 for way in ("up", "down", "both")] == mbps
    assert link.is_plain == ("rate=" not in text)


def test_both_ways_at_once_are_estimated_each_at_its_own_rate():
    flags = {"link": ["line=10mbit/100mbit"], "workload": "tcp-bidir", "vpn": "direct", "rounds": "1"}
    plan = resolve_plan(gather(flags))
    total = estimate(schedule(plan), Timetable(plan))
    # Each end also acknowledges what the other sends.
    assert total.hub_sends / total.spoke_sends == pytest.approx((100 + 0.5) / (10 + 5))


@pytest.mark.parametrize(
    ("steps", "passes"), [([10, 10, 10, 4], True), ([9, 9, 9, 9], False), ([10, 10, 0, 0], False)]
)
def test_one_stall_does_not_fail_a_paced_trial_but_a_slow_or_dead_path_does(steps, passes):
    mean = sum(steps) / len(steps)
    assert _has_carried(10, mean, steps) == passes
    assert not _has_carried(10, mean, [])


@pytest.mark.parametrize("text", ["line=fast", "line=1mbit/2mbit/3mbit", "line=1bit", "line=5mbit/"])
def test_a_bad_line_rate_is_refused(text):
    assert "line" in vpnbench("--link", text, "--dry-run", status=2).stderr


def study_of(several_mbps=None, rtt_s=0.1, congestion="cubic", rates=(47.8, 45.8, 46), **metrics):
    figures = {"received_bytes": 5e7, "retransmits": 0, "rtt_p50_ms": 101} | metrics
    trials = [
        made_up.trial(
            target,
            number,
            metrics=figures | {"throughput_mbps": rate + 0.01 * number**place},
            parameters={"warmup": 4, "duration": 8},
            details={"path_rtt_s": rtt_s, "congestion_control": congestion},
        )
        for place, (target, rate) in enumerate(zip(("direct", "wireguard", "openvpn"), rates, strict=True))
        for number in (1, 2, 3)
    ]
    several = SeveralStreams(
        link="unshaped", target="direct", kind="tcp-up", streams=8, throughput_mbps=several_mbps or 0
    )
    info = made_up.run(trials, several_streams=[several] * bool(several_mbps)).info
    info.hosts = [HOST.model_copy(update={"instance_type": ""})]
    return Study([Source("run", trials, info=info)], trials, Questions())


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        ({"retransmits": 900, "rtt_p50_ms": 180}, "link_rate"),
        ({"retransmits": 900, "several_mbps": 48}, "link_rate"),
        ({"hub_cpu_pct": 190, "several_mbps": 48}, "link_rate"),
        ({"window_limited_pct": 80, "several_mbps": 48}, "link_rate"),
        ({"window_limited_pct": 80, "several_mbps": 52}, "tcp_window"),
        (
            {"window_limited_pct": 80, "several_mbps": 200, "hub_cpu_pct": 190, "hub_core_pct": 99},
            "tcp_window",
        ),
        ({"window_limited_pct": 80}, "tcp_window"),
        ({"retransmits": 3, "several_mbps": 200}, "loss"),
        ({"rise_pct": 40, "window_limited_pct": 80, "several_mbps": 200}, "ramp"),
        ({"several_mbps": 200}, "one_stream"),
    ],
)
def test_the_answer_and_every_finding_name_the_same_limit(figures, cause):
    study = study_of(**figures)
    assert {one.findings[0].cause for one in explain(study)} == {cause}
    assert ("The link is the limit" in answer(study)[0]) == (cause == "link_rate")


def test_retransmits_without_a_byte_count_are_no_evidence_of_loss():
    study = study_of(rtt_s=0.0, retransmits=3, received_bytes=0)
    assert "The link is the limit" in answer(study)[0]


def test_one_stalled_trial_does_not_hide_that_a_vpn_fills_the_link():
    study = study_of(several_mbps=48)
    next(trial for trial in study.trials if trial.target == "openvpn").metrics["throughput_mbps"] = 20
    assert {one.findings[0].cause for one in explain(study)} == {"link_rate"}


@pytest.mark.parametrize(("congestion", "cause"), [("cubic", "udp_drops"), ("bbr", "tcp_window")])
def test_a_vpn_that_falls_behind_under_the_same_window_is_limited_by_its_drops(congestion, cause):
    figures = {"window_limited_pct": 33, "udp_drops": 50, "retransmits": 50}
    study = study_of(several_mbps=96, congestion=congestion, rates=(90, 86, 73), **figures)
    limits = {one.target: one.findings[0].cause for one in explain(study)}
    assert limits == {"direct": "tcp_window", "wireguard": "tcp_window", "openvpn": cause}


@pytest.mark.parametrize(("congestion", "margin"), [("bbr", 0.07), ("cubic", 0.05)])
def test_one_of_bbrs_dips_is_within_the_margin(congestion, margin):
    (comparison,) = study_of(rtt_s=0.25, congestion=congestion).links[0].find("throughput_mbps")
    assert comparison.margin == margin


def test_each_link_is_warned_of_by_its_own_round_trip():
    trials = [
        made_up.trial(
            link=link,
            metrics={"throughput_mbps": 9},
            parameters={"warmup": 1.0},
            details={"path_rtt_s": rtt_s},
        )
        for link, rtt_s in (("near", 0.001), ("far", 0.2))
    ]
    study = Study([Source("run", trials, info=made_up.run(trials).info)], trials, Questions())
    (warning,) = (str(one) for one in warnings(study) if one.kind == "slow_start")
    assert "200 ms round trip on far" in warning
    assert "--warmup 3.5" in warning


@pytest.mark.parametrize(
    ("used", "unsent", "is_out"), [(3174304, 280, True), (3174304, 900000, False), (900000, 280, False)]
)
def test_a_send_buffer_that_is_all_in_flight(used, unsent, is_out):
    listing = (
        f"0 3025152 10.0.0.2:4000 10.0.0.1:5201\n\t skmem:(r0,rb131072,t0,tb4194304,f96,w{used},o0,bl0,d0) "
        f"cubic busy:8024ms sndbuf_limited:588ms(7.3%) unacked:2089 notsent:{unsent}\n"
    )
    assert Sockets(listing).is_out_of_buffer == is_out


def test_slices_settle_by_the_tunnels_own_round_trips_and_a_lone_tunnel_has_none():
    plan = resolve_plan(gather({"workload": "cpu", "duration": "3"}))
    timetable, place = Timetable(plan, {"unshaped": 0.002}), (plan.links[0], plan.workloads[0])
    assert timetable.of(*place).slicing.least_settling_s == 0.05
    assert timetable.of(*place, paths_s=[0.06, 0.06]).slicing.least_settling_s == pytest.approx(0.72)
    assert timetable.of(*place, paths_s=[0.002]).slicing is None
