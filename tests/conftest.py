import os
from pathlib import Path

import pytest

from support.cache import CACHE

pytest.register_assert_rewrite("support.product", "support.deploying", "support.measuring", "support.screen")


def pytest_configure(config):
    # No test finds the programs that this user has built. pip keeps its downloads.
    os.environ.setdefault("PIP_CACHE_DIR", str(Path.home() / ".cache" / "pip"))
    os.environ["XDG_CACHE_HOME"] = str(CACHE / "without-programs")
    # A guest does without it, since it would take ten seconds to load.
    if config.pluginmanager.hasplugin("hypothesispytest"):
        from hypothesis import settings

        settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
        settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch, tmp_path):
    from vpnbench.config.environment import NAMES

    for names in NAMES.values():
        for name in names:
            monkeypatch.delenv(name, raising=False)
    # A test that wants the line's rate asks for it, since it takes 40 s.
    monkeypatch.setenv("VPNBENCH_LINE_TIME", "0")
    # No test may find the machine's own engine, and publish to a stack there.
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    monkeypatch.chdir(tmp_path)
    # An empty one hides the checkout's own.
    (tmp_path / ".env").touch()
