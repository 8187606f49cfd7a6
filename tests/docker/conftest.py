import os

import pytest

from support.engine import engine
from support.hosts import SERVER, SPOKE, Internet


@pytest.fixture(scope="session", autouse=True)
def _root():
    if os.geteuid():
        pytest.skip("needs root")


@pytest.fixture
def net():
    with Internet() as internet:
        yield internet


@pytest.fixture
def spoke(net):
    return net.add_server(SPOKE)


@pytest.fixture
def server(net):
    return net.add_server(SERVER)


@pytest.fixture
def at_office(net):
    """The options that start the product in the office, with no engine there."""
    return {"prefix": net.office.enter, "env": net.env | {"DOCKER_HOST": "unix:///nonexistent"}}


@pytest.fixture
def hub(net):
    """The same, with an engine."""
    with engine(net.office.enter) as env:
        yield {"prefix": net.office.enter, "env": net.env | env}
