"""A real Docker engine of the tests' own, with vpnbench's images built from the real Dockerfiles."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

from support.cache import CACHE, cached, refresh_package_lists, sh, unpack_packages
from support.product import eventually
from vpnbench.hosts.docker import find_engine, image_tag
from vpnbench.model.machines import Machines
from vpnbench.tunnels.catalog import TUNNELS

BASE_IMAGE = "test-base:trixie"
HANDS_OFF = (
    "--iptables=false",
    "--ip6tables=false",
    "--bridge=none",
    "--ip-forward=false",
    "--ip-masq=false",
)
# Its own /run and PID namespace: nothing of the engine's outlives the pipe from the tests.
_HOLD = 'mount -t tmpfs test /run; dockerd "$@" & cat >/dev/null; kill $!; wait'


def programs():
    def build(folder):
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba, to get conda-forge's docker-compose")
        refresh_package_lists()
        unpack_packages(folder, "docker.io", "containerd", "runc")
        sh("micromamba", "create", "-y", "-q", "-p", folder / "conda", "-c", "conda-forge", "docker-compose")
        compose = next(path for path in (folder / "conda").rglob("docker-compose") if path.is_file())
        for place in ("standalone", "plugin/cli-plugins"):
            (folder / place).mkdir(parents=True)
            (folder / place / "docker-compose").symlink_to(compose)

    return cached("docker", build)


@contextmanager
def engine(prefix=(), folder=None, images=None):
    """An engine with a copy of the images, so that several can run at once."""
    with tempfile.TemporaryDirectory(prefix="engine-", dir=CACHE) as data:
        copy_images(images or vpn_images(), data)
        with engine_on(data, prefix, folder=folder) as env:
            yield env


def copy_images(source, data):
    """A layer's files never change, so links to them will do. The rest belonged to a host that is gone."""
    for part in Path(source).iterdir():
        if part.name not in ("network", "containers", "volumes", ".complete"):
            sh("cp", "-al" if part.name == "overlay2" else "-a", part, data)


@contextmanager
def engine_on(data, prefix=(), flags=(), folder=None):
    """Run dockerd under a prefix that picks its network, and give the environment that reaches it."""
    tools = programs()
    with tempfile.TemporaryDirectory(prefix="engine-") as scratch:
        socket, config = Path(folder or scratch) / "docker.sock", Path(scratch) / "daemon.json"
        config.write_text(json.dumps({"deprecated-key-path": f"{scratch}/key.json", "data-root": str(data)}))
        env = {
            "PATH": f"{tools}/usr/bin:{tools}/usr/sbin:{os.environ['PATH']}",
            "DOCKER_HOST": f"unix://{socket}",
            "DOCKER_CONFIG": str(tools / "plugin"),
            "VPNBENCH_BASE_IMAGE": BASE_IMAGE,
            "VPNBENCH_STACK": "false",
        }
        private = (
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            _HOLD,
            "sh",
        )
        argv = [*prefix, *private, "--config-file", config, "--host", env["DOCKER_HOST"], *flags]
        with (Path(scratch) / "log").open("w+") as log:
            daemon = subprocess.Popen(
                argv, env=os.environ | env, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
            try:
                eventually(
                    lambda: (
                        socket.exists()
                        and docker(env, "version", "-f", "{{.Server.Version}}", check=False).strip()
                    ),
                    240,
                )
            except AssertionError:
                daemon.kill()
                pytest.fail(f"dockerd did not start:\n{Path(log.name).read_text()[-3000:]}")
            try:
                yield env
            finally:
                daemon.communicate(timeout=120)


def docker(env, *arguments, **options):
    return sh("docker", *arguments, env=os.environ | env, **options)


@contextmanager
def builder(data):
    """An engine in a test host reaches no package registry, so the images are built before it moves there."""
    if Path("/sys/class/net/docker0").exists():
        pytest.skip("this machine has a Docker bridge, which a second engine would remove")
    with engine_on(data, flags=HANDS_OFF) as env:
        yield env
    shutil.rmtree(Path(data) / "network", ignore_errors=True)


def vpn_images():
    site = Machines(base_image=BASE_IMAGE, build_network="host")

    def build(data):
        with builder(data) as env, mock.patch.dict(os.environ, env):
            docker(env, "import", trixie_archive(), BASE_IMAGE)
            find_engine().build(list(TUNNELS), site)

    return cached(f"images-{image_tag(site)}", build)


def bootstrap(suite, target, *options):
    with tempfile.TemporaryDirectory() as scratch:
        # An older installation's keys do not sign Debian 13.
        unpack_packages(scratch, "debian-archive-keyring")
        Path(scratch).chmod(0o755)
        keyring = f"{scratch}/usr/share/keyrings/debian-archive-keyring.gpg"
        sh("mmdebstrap", "--variant=minbase", f"--keyring={keyring}", *options, suite, target)


def trixie_archive():
    return cached("trixie", lambda folder: bootstrap("trixie", folder / "base.tar")) / "base.tar"
