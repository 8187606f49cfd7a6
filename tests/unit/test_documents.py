"""Results among the other things that people write."""

import csv
import io
import json

import pytest

from support.files import doubts, opened, rates, read
from support.product import FIXTURES
from vpnbench.errors import RefusalError

PING = (FIXTURES / "ping.txt").read_text()
REVERSE = json.loads((FIXTURES / "iperf3-reverse.json").read_text())
RATE = REVERSE["end"]["sum_received"]["bits_per_second"] / 1e6


def table(title, *rows):
    head, *body = (f"| {row.replace(',', ' | ')} |\n" for row in rows)
    return f"{title}\n\n{head}{'|---' * (head.count('|') - 1)}|\n{''.join(body)}\n"


def found(text, **selection):
    return [(trial.target, *trial.metrics.values()) for trial in read(text, **selection)]


RESULTS = table("## Results", "VPN,Throughput (Mbps)", "WireGuard,46", "OpenVPN,41")


@pytest.mark.parametrize(
    "line",
    [
        "$ sudo tc qdisc add dev enp4s1 root netem loss 5% delay 30ms",
        "tc qdisc add dev eth0 parent 1:1 handle 10: netem loss 0% delay 30ms",
        "qdisc netem 8001: dev eth0 root refcnt 2 limit 1000 loss 1% delay 30ms",
        "--- ping with loss ---\ntc qdisc change dev wg0 parent 2:1 netem loss 5% delay 30ms",
        "Of 20 runs, 19 had under 5% loss and a round trip of 30ms",
    ],
)
def test_a_line_with_two_numbers_and_a_share_is_no_ping(line):
    plain = [trial.metrics for trial in read(PING)]
    for text in (f"{line}\n{PING}", f"{PING}{line}\n"):
        assert [trial.metrics for trial in read(text)] == plain


@pytest.mark.parametrize(
    "other",
    [
        table("## Lines", "Site,Upload,Download", "North,300 Mbps,600 Mbps", "South,50 Mbps,400 Mbps"),
        table("", "Provider,Throughput (Mbps)", "Acme,1000", "Other,100"),
        table(
            "## Hardware",
            "Role,CPU,RAM (GB),NIC speed",
            "WireGuard hub,4 cores,8,10 Gbps",
            "Spoke,2 cores,4,1 Gbps",
        ),
        table("## WireGuard server hardware", "Part,Speed", "NIC,10 Gbps", "Switch,1 Gbps"),
        table("## Settings", "VPN,Port,Keepalive (s)", "WireGuard,51820,25", "OpenVPN,1194,10"),
    ],
    ids=range(5),
)
def test_a_table_of_lines_hardware_or_settings_gives_no_trial(other):
    for text in (other + RESULTS, RESULTS + other):
        assert found(text) == [("WireGuard", 46), ("OpenVPN", 41)]
        assert "table was not used" in doubts(text)


def test_results_under_a_heading_about_settings_are_results():
    tuned = table("## Tuned settings", "VPN,Throughput (Mbps)", "WireGuard,48")
    assert len(found(RESULTS + tuned)) == 3 and len(found(tuned)) == 1


def test_a_table_with_no_vpn_in_it_needs_a_flag_unless_it_is_all_there_is():
    lines = table("## Lines", "Site,Upload", "North,300 Mbps", "South,50 Mbps")
    own = table("## Ciphers", "Cipher suite,Throughput (Mbps)", "AES,700", "ChaCha,650")
    other = table("## Offers", "Plan,Download", "Basic,100 Mbps", "Pro,900 Mbps")
    assert found(own) == found(lines + own) == found(other + own, group="Cipher suite")
    assert opened(lines + PING).table is None
    for text, said in (
        (lines, r"line 3 \(Site, Upload\)"),
        (other + own, r"\(Plan, .*; line 10 \(Cipher suite"),
    ):
        with pytest.raises(RefusalError, match=f"(?s){said}.*--group"):
            opened(text)


@pytest.mark.parametrize("unknown", ["SSL VPN", "Fortinet", "Vendor client 7.2"])
@pytest.mark.parametrize("title", ["## {}", "**{}**", "{}:"])
def test_like_tables_go_by_their_titles_if_one_names_a_vpn(unknown, title):
    def under(name, rate):
        return table(title.format(name), "Client,Throughput (Mbps)", f"laptop,{rate}", f"phone,{rate + 1}")

    for names in ((unknown, "WireGuard"), ("WireGuard", unknown)):
        expected = [(name, rate + n) for name, rate in zip(names, (80, 140), strict=True) for n in (0, 1)]
        assert found(f"# Results\n\n{under(names[0], 80)}{under(names[1], 140)}") == expected
        assert found(f"{names[0]}\nrun,mbps\n1,80\n2,81\n{names[1]}\nrun,mbps\n1,140\n2,141\n") == expected


def test_the_other_headings_say_which_test_a_table_is():
    def under(*headings):
        return "".join(table(heading, "Run,Throughput (Mbps)", "1,80") for heading in headings)

    def named(text):
        return [(trial.target, trial.workload) for trial in read(f"# Tests of WireGuard\n{text}")]

    both = [("WireGuard", "Upload"), ("Acme", "Upload"), ("WireGuard", "Download"), ("Acme", "Download")]
    assert (
        named(under("## Upload\n### WireGuard", "### Acme", "## Download\n### WireGuard", "### Acme")) == both
    )
    nested = under("## WireGuard\n### Upload", "### Download", "## Acme\n### Upload", "### Download")
    assert sorted(named(nested)) == sorted(both)
    assert named(under("## WireGuard", "## OpenVPN", "### With DCO"))[1:] == [
        ("OpenVPN", "table"),
        ("OpenVPN", "With DCO"),
    ]


@pytest.mark.parametrize(
    "name", ["No VPN", "Baseline", "Without WireGuard", "Raw ethernet", "Direct connection"]
)
def test_the_bare_link_is_no_rival_whatever_it_is_called(name):
    assert [t.is_direct for t in read(f"setup,mbps\n{name},940\nNative WireGuard,500\n")] == [True, False]
    assert not read("setup,mbps\nbaseline,940\ntuned,950\n")[0].is_direct


def test_an_old_udp_server_s_zero_is_not_believed_against_its_intervals():
    rows = [
        f"[  5]   {n}.00-{n + 1}.00   sec  1.19 MBytes  10.0 Mbits/sec  0.100 ms  0/153 (0%)" for n in (0, 1)
    ]
    total = "[  5]   0.00-2.00   sec  0.00 Bytes  0.00 bits/sec  0.100 ms  0/306 (0%)"
    head = "[ ID] Interval           Transfer     Bandwidth       Jitter    Lost/Total Datagrams"
    assert rates("\n".join([head, *rows, "- - - - - - -", head, total])) == [pytest.approx(10, rel=0.01)]


@pytest.mark.parametrize(
    "cell", ["871 (-7%)", "**871** (93% of line)", "871 Mbps [+12]", "871 (baseline)", "871*"]
)
def test_a_remark_after_a_figure_is_no_part_of_it(cell):
    assert rates(table("", "VPN,Throughput (Mbps)", f"wireguard,{cell}", "openvpn,322")) == [871, 322]


def test_a_unit_in_brackets_is_never_dropped():
    with pytest.raises(RefusalError, match="is not a number"):
        opened("vpn,throughput_mbps\na,871\na,880\nb,1.2 (Gbit/s)\n")


@pytest.mark.parametrize("form", ["**{}**", "*{}*", "__{}__", "`{}`", "<b>{}</b>"])
def test_stress_in_pasted_output_changes_nothing(form):
    row = "[  5]   0.00-10.00  sec  74.5 MBytes  62.5 Mbits/sec    receiver\n"
    for part in ("62.5 Mbits/sec", "62.5"):
        assert rates(row.replace(part, form.format(part))) == [62.5]
    mean = PING.rsplit("/", 3)[1]
    assert read(PING.replace(f"/{mean}/", f"/{form.format(mean)}/"))[0].metrics == read(PING)[0].metrics


@pytest.mark.parametrize(
    ("sent", "metrics"), [("112 MBytes  93.9 Mbits/sec", {"sent_mbps"}), ("96 KBytes  78.6 Kbits/sec", set())]
)
def test_a_receiver_s_zero_is_believed_only_if_the_sender_stalled(sent, metrics):
    sides = (f"{sent}  sender", "0.00 Bytes  0.00 bits/sec  receiver")
    rows = "".join(f"[  5]   0.00-10.00  sec  {side}\n" for side in sides)
    assert [set(trial.metrics) for trial in read(rows)] == [metrics]


def test_labels_stand_before_the_figures_and_remarks_after_them():
    assert found("Setup,mbps,Notes\nold,1,calm\nnew,2,busy\n") == [("old", 1), ("new", 2)]
    with pytest.raises(RefusalError, match=r"--group \(Setup, Room, mbps\)"):
        opened("Setup,Room,mbps\nold,north,1\nnew,south,2\n")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("indent", ["\t", 2, None])
def test_iperf3_s_json_in_a_cell_outweighs_the_figures_beside_it(delimiter, indent):
    output = json.dumps(REVERSE, indent=indent)
    rows = [("vpn", "wall_s", "output", "port"), ("a", 5.1, output, 5201), ("b", 5.3, output, 5201)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    assert rates(text.getvalue()) == [RATE, RATE]
    assert "the column wall_s looks like results, and was not used" in doubts(text.getvalue())


def test_an_amneziawg_config_is_named():
    with pytest.raises(RefusalError, match=r"(?s)AmneziaWG.*--tunnel"):
        opened("[Interface]\nAddress = 10.8.0.2/32\nJc = 4\nJmin = 40\nJmax = 70\n")
