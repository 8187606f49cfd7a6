"""The stack on Elasticsearch 9. It comes last, since its volume cannot go back."""

import re

import pytest

from support.elastic import NEXT_VERSION, documented_role, with_api_key
from support.product import SHORT, rows, vpnbench
from support.screen import from_link
from support.screen.reader import assert_readable

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.late]


def test_elasticsearch_9_keeps_the_runs_takes_an_api_key_and_cannot_go_back(stack, released, screen):
    old = released[0]["_id"]
    before = rows(f"es:{old}")
    vpnbench("stack", "down")
    vpnbench("stack", "up", env={"ELASTIC_VERSION": NEXT_VERSION}, timeout=600)
    assert stack.info()["version"]["number"] == NEXT_VERSION

    env = with_api_key(stack, documented_role()) | {"ELASTIC_VERSION": NEXT_VERSION}
    said = vpnbench(
        "--vpn", "wireguard", "--workload", "tcp-up", *SHORT, "--rounds", 2, "--out", "run", env=env
    ).stderr
    _, chosen = from_link(re.search(r"Comparison: (\S+)", said)[1])
    assert "Live dashboard" in said
    assert rows(f"es:{chosen['run_id']}", env=env) == rows("run")
    assert_readable(screen("live", **chosen))

    assert rows(f"es:{old}", env=env) == before
    assert "published" in vpnbench("publish", f"es:{old}", env=env).stdout
    assert rows(f"es:{old}", env=env) == before
    shown = {name: screen(name, run_id=old) for name in ("comparison", "path", "history")}
    for one in shown.values():
        assert_readable(one)
    assert "Choose " in shown["comparison"]["should I choose"].text("paragraph")

    vpnbench("stack", "down")
    said = vpnbench("stack", "up", status=2, timeout=600).stderr
    assert re.search(r"elasticsearch stopped: Exited.*docker logs.*\n  \S", said, re.DOTALL), said
