import os
from pathlib import Path

import pytest

from support.elastic import client, office_with_engine
from support.product import vpnbench


@pytest.fixture(scope="package")
def office():
    if os.geteuid():
        pytest.skip("needs root")
    with office_with_engine() as env:
        yield env


@pytest.fixture(scope="package")
def first_run(office, tmp_path_factory):
    """What a newcomer's first command gives, on an engine with nothing running: the folder and the output."""
    folder = tmp_path_factory.mktemp("first")
    (folder / ".env").touch()
    # Every test here waits on this run. On a slow link, a busy host can still deliver the rate of `cpu`.
    (folder / "plan.toml").write_text("""
        rounds = 2
        links = ["rate=16mbit"]
        targets = ["wireguard", "openvpn"]
        workloads = [
            { kind = "tcp-up", warmup = 0.5, duration = 1 },
            { kind = "latency", warmup = 0.2, duration = 1 },
            { kind = "cpu", warmup = 1, duration = 12 },
        ]
    """)
    done = vpnbench("plan.toml", "--out", "run", env=office, cwd=folder, timeout=900)
    print(done.stdout, done.stderr)
    return Path(folder, "run"), done


@pytest.fixture
def stack(office, first_run, monkeypatch, _no_settings_from_outside):
    """The stack is up, and the product finds it. This gives its superuser's client."""
    for name, value in office.items():
        monkeypatch.setenv(name, value)
    with client(office) as superuser:
        yield superuser
