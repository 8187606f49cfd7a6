"""The programs that vpnbench builds, built by vpnbench's own code, once for all tests."""

import os
import tempfile
from dataclasses import replace
from unittest import mock

import pytest

from support.cache import CACHE, in_turn
from vpnbench.hosts.software.go_build import build
from vpnbench.tunnels.catalog import TUNNELS

MESH_TARGETS = '["tailscale", { name = "relay", vpn = "tailscale", path = "relay" }, "nebula"]'
KEYS = r"PRIVATE KEY|privkey:|tskey-|PrivateKey = [^<&]"


(_OURS,) = TUNNELS["tailscale"].programs
# Without our files, and with the part that sets routes: what a gateway runs when it is deployed.
STOCK_TAILSCALE = replace(
    _OURS,
    name="tailscaled",
    added="",
    tags_from=(*_OURS.tags_from[:-1], f"{_OURS.tags_from[-1]},osrouter,ipnbus"),
)


def built_programs():
    """Give the environment in which vpnbench finds them."""
    env = {"XDG_CACHE_HOME": str(CACHE / "with-programs")}
    # A compiler that seldom collects its garbage is quicker, and makes the same program.
    with (
        in_turn("programs"),
        tempfile.TemporaryDirectory() as compiled,
        mock.patch.dict(os.environ, env, GOGC="800", GOCACHE=compiled),
    ):
        for program in (*(one for kind in TUNNELS.values() for one in kind.programs), STOCK_TAILSCALE):
            build(program, os.uname().machine)
    return env


@pytest.fixture
def programs(monkeypatch, _no_settings_from_outside):
    monkeypatch.setenv("XDG_CACHE_HOME", built_programs()["XDG_CACHE_HOME"])


if __name__ == "__main__":
    built_programs()
