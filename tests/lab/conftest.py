import pytest

from support.measuring import measure  # noqa: F401
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.testbeds.lab import Lab


@pytest.fixture(autouse=True)
def _in_the_lab(monkeypatch, _no_settings_from_outside):
    monkeypatch.setenv("VPNBENCH_TESTBED", "lab")


@pytest.fixture
def lab():
    with Lab(choose_privilege()) as opened:
        yield opened
