"""A burst's rate, from what real receivers counted in each tenth of a second."""

import pytest

from vpnbench.workloads.burst import _without_backlog
from vpnbench.workloads.tools.iperf3_report import Interval, Report, mean_mbps


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        # A line of 40 Mbit/s and 80 ms carries 38.3 of payload. Plain timing gives 48, 44 and 34.
        ([2, 3, 7, 16, 36, 38, 18, 0, 64, 59, 0, 55, 72, 38, 38, 38, 38, 37], 38.3),
        ([1, 2, 4, 9, 22, 40, 38, 5, 20, 90, 13, 5, 89, 46, 38, 38, 38, 38, 38], 38.3),
        ([1, 2, 3, 6, 13, 21, 34, 35, 38, 23, 0, 48, 77, 18, 1, 59, 65, 41, 41], 38.3),
        # With no stall, and with a link that dies, the timed span stays as it is.
        ([1, 2, 4, 8, 16, 30, 40, 40, 30, 50, 40, 40, 30, 50, 45, 45], 40),
        ([1, 2, 4, 8, 16, 30, 40, 40, 40, 40, 40, 0, 0, 0, 0, 0], 20),
    ],
)
def test_data_that_tcp_held_back_does_not_count_as_speed(rates, expected):
    steps = [Interval(step / 10, (step + 1) / 10, rate * 12_500) for step, rate in enumerate(rates)]
    report = Report(steps, "", "", "")
    assert mean_mbps(_without_backlog(report, report.between(0.8, 1.4))) == pytest.approx(expected, rel=0.04)
