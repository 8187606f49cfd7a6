"""The tests run in two passes: most of them side by side, and then the rest on a quiet machine."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest


class OutOfBounds(AssertionError):
    """The one kind of failure that gets a second try."""


@contextmanager
def noisy():
    """Around a bound on a measured rate, time or CPU share, which one stall of a shared host can break.

    Never around logic, such as a verdict or a blame. Where that rests on a measured figure, bound the figure
    here, and assert the logic after it."""
    try:
        yield
    except AssertionError as miss:
        raise OutOfBounds(*miss.args) from miss


def pytest_addoption(parser):
    parser.addoption("--pass", dest="which_pass", choices=("together", "alone"), help="Set by test.sh.")


def _put_off():
    """Lists the tests that missed a bound in company."""
    return Path(os.environ["TEST_SCRATCH"], "second-tries")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    which = config.getoption("which_pass")
    again = _put_off().read_text().splitlines() if which == "alone" and _put_off().exists() else []
    for item in items:
        item.plain_id = item.nodeid
        if which != "together" and item.nodeid not in again:
            item.add_marker(pytest.mark.flaky(reruns=1, only_rerun=[f"^{OutOfBounds.__name__}"]))
    if which:
        is_alone = which == "alone"
        items[:] = [
            i for i in items if (bool(i.get_closest_marker("alone")) or i.nodeid in again) == is_alone
        ]
    # The longest start first, or one of them would end the pass by itself.
    items.sort(key=lambda item: [not item.get_closest_marker(name) for name in ("longest", "slow", "early")])
    items.sort(key=lambda item: bool(item.get_closest_marker("late")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    is_miss = report.failed and call.excinfo and call.excinfo.errisinstance(OutOfBounds)
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A test may not skip in CI: {report.longrepr}"
    elif is_miss and item.config.getoption("which_pass") == "together":
        with _put_off().open("a") as listed:
            listed.write(f"{item.plain_id}\n")
        report.outcome = "skipped"
        report.wasxfail = f"gets a second try, alone: {str(call.excinfo.value)[:200]}"
    return report
