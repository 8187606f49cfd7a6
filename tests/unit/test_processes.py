"""Other programs' CPU time, from two looks at a host's processes."""

import os
import time

import pytest

from vpnbench.hosts.counters.processes import Census, Program, census_here, parse_programs, used_by_others


def census(*programs):
    """Each is a name, its id, its parent's, its own time and its ended children's."""
    return Census(
        0, [Program(pid, up, (name, pid), own, 0, reaped) for name, pid, up, own, reaped in programs]
    )


INIT, SHELL = ("init", 1, 0, 9, 0), ("sh", 2, 1, 0, 0)


@pytest.mark.parametrize(
    ("before", "after", "seconds"),
    [
        ([("vpn", 3, 2, 1, 0), ("child", 4, 3, 1, 0)], [("vpn", 3, 2, 5, 0), ("child", 4, 3, 2, 0)], 0),
        ([("busy", 5, 1, 10, 0)], [("busy", 5, 1, 12, 0), ("new", 6, 1, 1, 0)], 3),
        # The compiler had used 2 s before the first look.
        ([("make", 5, 1, 0, 0), ("cc", 6, 5, 2, 0)], [("make", 5, 1, 0, 7)], 5),
    ],
    ids=["ours and its child", "one that goes on and one that starts", "children that end"],
)
def test_only_what_others_used_between_the_looks_counts(before, after, seconds):
    used, _ = used_by_others(census(INIT, SHELL, *before), census(INIT, SHELL, *after), {("vpn", 3)})
    assert used == seconds


def test_one_of_ours_that_ends_is_not_taken_for_its_parents_work():
    first, last = census(INIT, SHELL, ("vpn", 3, 2, 4, 0)), census(INIT, ("sh", 2, 1, 0, 6))
    assert used_by_others(first, last, {("vpn", 3)}) == (0, 0)


def test_a_name_may_hold_anything_and_the_kernels_threads_are_no_programs():
    line = "{} ({}) S 1 1 1 0 -1 0 0 0 0 0 30 20 7 3 20 0 1 0 5 {} 100 18446744073709551615\n"
    (one,) = parse_programs(line.format(8, "a) S (b", 1000) + line.format(9, "kworker", 0), 0.01)
    assert (one.identity, one.own_s, one.system_s, one.reaped_s) == (
        ("a) S (b", 5),
        0.5,
        0.2,
        pytest.approx(0.1),
    )


def test_this_machines_census_has_each_programs_own_clock():
    least = time.process_time()
    (own,) = (one for one in census_here().programs if one.pid == os.getpid())
    assert least <= own.own_s <= time.process_time()
