import pytest

from support.product import FIXTURES
from vpnbench.errors import TrialError
from vpnbench.hosts.counters.nic import throttled_packets
from vpnbench.model.formulas.round_trips import summarize
from vpnbench.nodes.node import End
from vpnbench.runner.metering.reading import NodeUnits, busy_s, parse_reading
from vpnbench.workloads.tools.iperf3_report import mean_mbps, read_report
from vpnbench.workloads.tools.mtr_report import read_raw

SERVER = (FIXTURES / "iperf3-server-100mbit.json").read_text()


def test_the_warm_up_and_the_last_sliver_are_left_out():
    window = read_report(f"warning: something\n{SERVER}").between(1, 4)
    assert sum(interval.bytes for interval in window) == 34_505_064
    assert mean_mbps(window) == pytest.approx(92.0125, abs=1e-3)


def test_a_stopped_clients_server_counts_every_byte_once():
    report = read_report((FIXTURES / "iperf3-server-stopped.json").read_text(), was_stopped=True)
    assert [(round(i.end), i.bytes) for i in report.intervals] == [(1, 6_291_456), (2, 6_291_456)]
    assert report.received_bytes == 15_597_568


def test_the_first_of_a_reports_errors_is_its_cause():
    stopped = (FIXTURES / "iperf3-server-stopped.json").read_text()
    cause = '"the client has terminated"'
    later = stopped.replace(cause, f'{cause}, "error": "getsockopt - Bad file descriptor"')
    assert later != stopped
    assert read_report(later, was_stopped=True) == read_report(stopped, was_stopped=True)
    with pytest.raises(TrialError, match="out of memory"):
        read_report(stopped.replace(cause, f'"out of memory", "error": {cause}'), was_stopped=True)


def test_a_sending_server_may_meet_its_stopped_clients_reset_first():
    text = (FIXTURES / "iperf3-server-reset.json").read_text()
    assert [i.retransmits for i in read_report(text, was_stopped=True).intervals] == [1, 0]
    with pytest.raises(TrialError, match="Connection reset by peer"):
        read_report(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"start": {}, "intervals": [], "end": {}, "error": "the server is busy"}', "the server is busy"),
        (SERVER[:900], "gave no report"),
        ("", "printed nothing"),
        ("{}", "lacks 'intervals'"),
    ],
)
def test_a_failed_iperf3_is_an_error_whatever_its_status(text, reason):
    with pytest.raises(TrialError, match=reason):
        read_report(text)


def test_mtr_replies_find_their_probes_out_of_order_and_after_a_wrap():
    trace = read_raw("x 0 7\nx 1 8\nh 1 10.0.0.2\np 1 2500 8\nx 1 9\nx 1 9\np 1 1000 9\np 0 500 7\nx 1 1")
    assert [(p.hop, p.rtt_ms) for p in trace.probes] == [(1, 0.5), (2, 2.5), (2, None), (2, 1.0)]
    assert trace.hop_of("10.0.0.2") == 2


def test_percentiles_are_real_probes_and_losses_are_not_zeros():
    metrics = summarize([*map(float, range(1, 201)), *[None] * 50])
    assert metrics["loss_pct"] == 20
    assert (metrics["rtt_min_ms"], metrics["rtt_mean_ms"], metrics["jitter_ms"]) == (1, 100.5, 1)
    assert [metrics[f"rtt_p{p}_ms"] for p in (50, 90, 99)] == [100, 180, 198]
    assert summarize([None]) == {"probes": 1, "loss_pct": 100}


def read(clock, cpu):
    stat = "S 1 1 1 0 -1 0 0 0 0 0 30 20 0 0 20 0 1 0 5 1000 100"
    text = f"clock {clock}\ncpu {cpu}\nnet 7 0 0 0 0 0 0 0 9\nprocess 12 {stat}\n"
    return parse_reading(text, NodeUnits(0.01, 4096, 100, 0, cores=2))


@pytest.mark.parametrize(
    ("cpu", "seconds"),
    [
        # Two cores for 10 s, which were idle for 15 s and waited for a disk for 1 s.
        ("10 0 5 1500 100 0 5 0 0 0", 4),
        ("500 0 200 1500 100 0 100 0 0 0", 4),
        ("100 1 50 1500 100 4 45 100 99 0", 3),
        # This steal was a halted core's wait to wake, and so idle time too.
        ("200 0 100 1500 100 0 80 150 0 0", 3.8),
    ],
    ids=["the tick missed it", "the tick met it every time", "stolen", "stolen while idle"],
)
def test_busy_time_is_what_is_neither_idle_nor_stolen(cpu, seconds):
    assert busy_s(read("0.0", "0 " * 10), read("10000000000e-9", cpu)) == pytest.approx(seconds)


@pytest.mark.parametrize(("microseconds", "seconds"), [(3_000_000, 6), (1_000_000, 4)])
def test_the_schedulers_clock_counts_where_it_saw_more(microseconds, seconds):
    groups = f"\nscheduled {microseconds}e-6" * 2
    assert busy_s(read("0.0", "0 " * 10), read("10.0", f"0 0 0 1600 0 0 0 0 0 0{groups}")) == pytest.approx(
        seconds
    )


def test_a_reading_has_the_controllers_time_the_link_and_each_process():
    reading = read("10.25", "100 1 50 9000 70 4 45 30 99 0")
    assert (reading.steal_s, reading.time) == pytest.approx((0.3, 110.25))
    assert (reading.link.received, reading.link.sent) == (7, 9)
    assert (reading.processes[12].cpu_s, reading.processes[12].resident_bytes) == (0.5, 409_600)


def test_a_cloud_nics_allowance_counters_are_summed():
    class Ena:
        output = (
            "NIC statistics:\n  bw_in_allowance_exceeded: 3\n  pps_allowance_exceeded: 4\n  tx_timeout: 9\n"
        )

        def attempt(self, *_):
            return self

    assert throttled_packets(End(Ena(), Ena(), "ens5")) == 7
