"""Compose's containers as nodes, which go away with the controller."""

import errno
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from vpnbench.errors import RefusalError
from vpnbench.hosts.docker import LABEL, Engine, docker, remove_leftovers
from vpnbench.model.machines import Machines
from vpnbench.nodes.node import Node

# It waits for the controller to close its input. It goes by ids, so a later run's containers are safe.
_JANITOR = 'cat >/dev/null; docker rm --force "$@"; [ -z "$0" ] || docker network rm "$0"'
_JANITOR_TIMEOUT_S = 60


@contextmanager
def running(
    engine: Engine,
    machines: Machines,
    roles: Mapping[str, str],
    variables: Mapping[str, str],
    published: Mapping[str, Sequence[str]],
) -> Iterator[dict[str, Node]]:
    """Start these services, and give a node for each, named after its role."""
    with ExitStack() as made:
        try:
            engine.compose(
                machines, "up", "--detach", "--no-build", *roles, variables=variables, published=published
            )
            listing = '{{.Label "com.docker.compose.service"}} {{.ID}}'
            listed = docker("ps", "--filter", f"label={LABEL}=container", "--format", listing)
            ids = {row[0]: row[1] for row in map(str.split, listed.splitlines()) if row[0] in roles}
            network = docker("network", "ls", "--quiet", "--filter", f"label={LABEL}=network").strip()
            made.enter_context(janitor(network, list(ids.values())))
        except BaseException:
            with suppress(RefusalError):
                remove_leftovers()
            raise
        if stopped := [service for service in roles if service not in ids]:
            raise RefusalError(
                f"these containers stopped at once: {', '.join(stopped)}.", "See Docker's log."
            )
        yield {
            service: made.enter_context(
                Node(role, ["docker", "exec", "--interactive", ids[service], "sh"], True)
            )
            for service, role in roles.items()
        }


@contextmanager
def janitor(network: str, containers: Sequence[str]) -> Iterator[None]:
    """Remove these, and any network named, when the block ends or the controller dies."""
    shell = subprocess.Popen(
        ["sh", "-c", _JANITOR, network, *containers],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):
            shell.communicate(timeout=_JANITOR_TIMEOUT_S)


def is_free_here(port: int, protocol: str) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as trial:
        if protocol == "tcp":
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("", port))
        except OSError as error:
            return error.errno == errno.EACCES and not _is_listed(port, protocol)
    return True


def _is_listed(port: int, protocol: str) -> bool:
    """Only root can try a low port, but on Linux anyone can list them."""
    with suppress(OSError):
        listing = ["ss", "-Hln", f"--{protocol}", f"sport = :{port}"]
        return bool(subprocess.run(listing, capture_output=True, check=False).stdout.strip())
    return False


def is_address_here(address: str) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as trial:
        try:
            trial.bind((address, 0))
        except OSError:
            return False
    return True
