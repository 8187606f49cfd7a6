from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from support import made_up
from vpnbench.model.plan import Plan, Workload
from vpnbench.runner.planning.schedule import schedule, trial_id


def plan(seed, rounds=3):
    targets = [{"name": name, "vpn": "ipsec"} for name in ("a b", "a/b", "../..")]
    links = ["rate=1mbit", "unshaped"]
    return Plan(seed=seed, rounds=rounds, targets=targets, workloads=["cpu", "latency"], links=links)


def slots(visits):
    return [(v.round, v.link.name, v.target.name, w.name) for v in visits for w in v.workloads]


@given(st.integers(0, 2**32 - 1), st.integers(0, 36))
def test_resuming_anywhere_makes_exactly_the_rest(seed, cut):
    whole = slots(schedule(plan(seed)))
    assert len(set(whole)) == len(whole) == 36
    done = [made_up.trial(target, number, load, link=link) for number, link, target, load in whole[:cut]]
    assert slots(schedule(plan(seed), done)) == whole[cut:]


def test_each_target_goes_first_about_equally_often():
    visits = schedule(plan(1, rounds=600))
    firsts = Counter(visit.target.name for visit in visits[::3])
    assert all(340 < count < 460 for count in firsts.values())


def test_trial_ids_are_distinct_and_safe_as_file_names():
    ids = [trial_id(plan(1), visit, workload) for visit in schedule(plan(1)) for workload in visit.workloads]
    assert len(set(ids)) == 36
    assert not any("/" in one or ".." in one or " " in one for one in ids)


@given(st.integers(0, 100), st.integers(5, 3000))
def test_steps_fall_on_both_edges_of_the_window(warmup, duration):
    step = round(Workload(name="w", kind="cpu", warmup=warmup / 10, duration=duration / 10).step * 10)
    assert warmup % step == duration % step == 0
    assert duration >= 2 * step
