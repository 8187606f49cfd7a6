"""The promises of `trend`, on simulated histories. benchmarks/trend_simulation.py has the longer version."""

import numpy as np
import pytest

from support.drifting import KEYS, caught, checked, drift, false_alarms


@pytest.fixture
def rng():
    return np.random.default_rng(17)


def alarms(factors, rng, earlier=20, size=0.02):
    logs = drift("independent", earlier + len(factors), rng, size)
    logs[earlier:, 0] += np.log(factors)
    return checked(logs, rng).regressions


@pytest.mark.parametrize("kind", ["independent", "lingering"])
def test_at_most_one_check_in_a_hundred_is_a_false_alarm(kind, rng):
    assert false_alarms(kind, 15, 400, rng) <= 0.01


def test_a_drop_of_a_quarter_is_caught_at_once(rng):
    assert caught([0.75], 20, 300, rng) >= 0.9


@pytest.mark.parametrize(
    ("factors", "shape", "since", "change"),
    [
        ([0.7] * 300, "step", (20, 20), -0.3),
        ([0.87] * 100, "step", (19, 21), -0.13),
        ([0.998**run for run in range(150)], "slide", (5, 40), -0.26),
        ([*(0.99**run for run in range(25)), *[0.78] * 200], "step", (25, 40), -0.2),
        # After a gain, after an earlier drop, after wild runs, and after a partial recovery.
        ([1.5] * 10 + [1.0] * 20, "step", (30, 30), -0.33),
        ([0.5] * 15 + [1.0] * 2 + [0.75], "step", (37, 37), -0.25),
        ([0.1, 1, 1, 1, 0.2, 1, 0.75], "step", (26, 26), -0.25),
        ([0.4] * 10 + [0.8] * 30, "step", (20, 20), -0.2),
        # A drop that comes and goes.
        ([0.5, 0.5, 1] * 4 + [0.5], "step", (32, 32), -0.5),
    ],
)
def test_no_change_becomes_the_new_normal(factors, shape, since, change, rng):
    (found,) = alarms(factors, rng)
    assert (found.figure.key, found.figure.shift.shape) == (KEYS[0], shape)
    assert since[0] <= found.since <= since[1]
    assert found.figure.change == pytest.approx(change, abs=0.05)


def test_a_slide_from_the_first_run_on_is_found(rng):
    (found,) = alarms([0.99**run for run in range(25)], rng, earlier=0)
    assert (found.figure.shift.shape, found.blame.cause) == ("slide", "vpn")


@pytest.mark.parametrize(
    "factors",
    [[0.5] * 30 + [1], [0.93] * 100, [2] * 3, [2] * 30, [2, 2, 1], [0.87] * 50 + [1] * 2],
    ids=["recovered", "under the threshold", "a gain", "a lasting gain", "a brief gain", "slowly recovered"],
)
def test_what_is_no_alarm(factors, rng):
    assert alarms(factors, rng) == []


@pytest.mark.parametrize(("of_direct", "cause"), [(1, "vpn"), (0.5, "link"), (0.05, "link"), (0.8, "both")])
def test_direct_tells_the_link_from_the_vpn(of_direct, cause, rng):
    logs = drift("independent", 21, rng, 0.02)
    logs[-1, [0, 3]] += np.log([0.5, of_direct])
    (found,) = checked(logs, rng).regressions
    assert found.blame.cause == cause


def test_a_noisy_link_gets_no_blame_and_no_alarm_by_itself(rng):
    logs = drift("independent", 21, rng, 0.01)
    logs[:, 3] = [0.3, -0.3] * 10 + [0]
    logs[-1, [0, 7]] += np.log([0.75, 0.2])
    (found,) = checked(logs, rng).regressions
    assert (found.figure.key, found.blame.cause) == (KEYS[0], "unknown")
