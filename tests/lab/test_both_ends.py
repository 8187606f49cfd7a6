"""What a real iperf3 prints at its two ends, brought as sources."""

from pathlib import Path

import pytest

from support.product import eventually, rows

STYLES = {"text": (), "json": ("--json",)}


def record(node, client_options, server_options):
    with node.start("iperf3", "--server", "--one-off", *server_options) as server:
        eventually(lambda: ":5201" in node.run("ss", "-ltn"), 10)
        client = node.run("iperf3", "-c", "127.0.0.1", "-t", 1, "-b", "20M", *client_options)
        assert server.wait(10)
        return client, server.output()


@pytest.mark.parametrize("client_style", STYLES)
@pytest.mark.parametrize("server_style", STYLES)
def test_a_run_counts_once_whichever_ends_printed_it(lab, client_style, server_style):
    modes = [(), ("--get-server-output",), ("-R", "-P", 2, "--get-server-output"), ("-u",), ("--bidir",)]
    clients, servers = zip(
        *(record(lab.hub.node, (*STYLES[client_style], *mode), STYLES[server_style]) for mode in modes),
        strict=True,
    )
    for name, texts in {"client": clients, "server": servers, "both": servers + clients}.items():
        Path(name).write_text("".join(texts))

    def figures(*sources):
        return [(row["workload"], row["throughput_mbps"]) for row in rows(*sources)]

    expected = figures("client")
    assert [workload for workload, _ in expected] == ["tcp-up", "tcp-up", "tcp-down", "udp", "tcp-bidir"]
    assert figures("both") == figures("server", "client") == figures("client", "both") == expected
    assert len(figures("server")) == len(modes)
