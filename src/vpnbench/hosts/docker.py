"""The Docker engine that the user's own `docker` command reaches, and vpnbench's images."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vpnbench.assets import ASSETS, vpn_folders
from vpnbench.errors import RefusalError
from vpnbench.model.machines import Machines
from vpnbench.nodes.node import echo

LABEL = "vpnbench"
BUILD_TIMEOUT_S = 1800
_COMMAND_TIMEOUT_S = 180
_PROBE_TIMEOUT_S = 60
# Engines in a virtual machine, whose traffic crosses a network stack in userspace.
_DESKTOPS = re.compile(r"Docker Desktop|OrbStack|Rancher Desktop|colima", re.IGNORECASE)
_OLD_BUILDX = re.compile(r"requires buildx v?(\d[\d.]*) or later")
_UNREADABLE = re.compile(r"docker-compose\.yml.*(permission denied|no such file)", re.IGNORECASE)


def image_tag(machines: Machines) -> str:
    """It changes with the Dockerfiles and their base, so an image that exists is the right one."""
    recipes = b"".join(path.read_bytes() for path in sorted(ASSETS.glob("*/Dockerfile")))
    return hashlib.sha256(machines.base_image.encode() + recipes).hexdigest()[:12]


def image_name(vpn: str, machines: Machines) -> str:
    return f"vpnbench-{vpn}:{image_tag(machines)}"


def on_host_network(image: str, *access: str) -> tuple[str, ...]:
    """A node's shell. Its keeper is the first process, so the container goes when the lease does."""
    own = (
        "--rm",
        "--interactive",
        "--label",
        f"{LABEL}=container",
        "--log-driver",
        "none",
        "--tmpfs",
        "/run",
    )
    return ("docker", "run", *own, "--network", "host", *access, image, "sh")


def docker(*arguments: str, timeout: float = _COMMAND_TIMEOUT_S) -> str:
    return _run(["docker", *arguments], {}, timeout)


def last_log_lines(container: str, count: int) -> list[str]:
    """None, where the container is gone or its log cannot be read."""
    try:
        argv = ("docker", "logs", "--tail", str(count), container)
        return _run(argv, {}, _PROBE_TIMEOUT_S, errors_to=subprocess.STDOUT).splitlines()
    except RefusalError:
        return []


def site_service(gateway: str) -> str:
    """The host behind a gateway's container."""
    return gateway.removesuffix("-node") + "-site"


def _added_services(published: Mapping[str, Sequence[str]], named: Sequence[str]) -> str:
    """A Compose file for the VPNs that docker-compose.yml does not list, and for the sites among `named`."""
    listed = (ASSETS / "docker-compose.yml").read_text()
    services: dict[str, dict[str, object]] = {}
    for vpn in (name for name in vpn_folders() if name.isidentifier() and f"  {name}-node:" not in listed):
        own = {"image": f"vpnbench-{vpn}:${{VPNBENCH_IMAGE_TAG}}", "labels": {f"{LABEL}.vpn": vpn}}
        like = {
            kind: {"extends": {"file": "docker-compose.yml", "service": f"any-{kind}"}}
            for kind in ("vpn", "tools")
        }
        build = {
            "context": vpn,
            "network": "${VPNBENCH_BUILD_NETWORK}",
            "args": {"BASE_IMAGE": "${VPNBENCH_BASE_IMAGE}"},
        }
        ports = published.get(vpn, [])
        services |= {
            f"{vpn}-node": {**like["vpn"], **own, "build": build, "networks": ["vpn-net"], "ports": ports},
            f"{vpn}-tools": {
                **like["tools"],
                **dict.fromkeys(("network_mode", "pid"), f"service:{vpn}-node"),
            },
            f"{vpn}-spoke": {
                **like["vpn"],
                **own,
                **dict.fromkeys(("network_mode", "pid"), "service:spoke-node"),
            },
        }
    for gateway in (name for name in named if site_service(name) in named):
        # A container may not turn its own forwarding on.
        services.setdefault(gateway, {})["sysctls"] = {"net.ipv4.ip_forward": 1, "net.ipv4.icmp_ratelimit": 0}
        services[site_service(gateway)] = {
            "extends": {"file": "docker-compose.yml", "service": "any-site"},
            "pid": f"service:{gateway}",
        }
    return json.dumps({"services": services}) if services else ""


def _run(
    argv: Sequence[str],
    variables: Mapping[str, str],
    timeout: float,
    text: str = "",
    errors_to: int = subprocess.PIPE,
) -> str:
    echo("controller", argv)
    what = " ".join(argv[:2])
    try:
        done = subprocess.run(
            argv,
            env={**os.environ, **variables},
            input=text,
            stdout=subprocess.PIPE,
            stderr=errors_to,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise RefusalError(f"`{what}` gave no answer in {timeout:g} s") from None
    if done.returncode:
        lines = [line.strip() for line in f"{done.stdout}\n{done.stderr or ''}".splitlines() if line.strip()]
        raise RefusalError(f"`{what}` failed: {' | '.join(lines[-2:])[-400:]}")
    return done.stdout


@dataclass(frozen=True)
class Engine:
    compose_command: tuple[str, ...]
    version: str
    desktop: str | None
    is_rootless: bool

    def compose(
        self,
        machines: Machines,
        *arguments: str,
        variables: Mapping[str, str] = {},
        published: Mapping[str, Sequence[str]] = {},
        timeout: float = _COMMAND_TIMEOUT_S,
    ) -> str:
        """`published` has each VPN's ports, for those that the Compose file does not list."""
        # vpnbench has read .env already, and the user's COMPOSE_* settings are for their own projects.
        project = (
            "--project-name",
            LABEL,
            "--file",
            str(ASSETS / "docker-compose.yml"),
            "--env-file",
            os.devnull,
        )
        images = {
            "VPNBENCH_IMAGE_TAG": image_tag(machines),
            "VPNBENCH_BASE_IMAGE": machines.base_image,
            "VPNBENCH_BUILD_NETWORK": machines.build_network,
        }
        added = _added_services(published, arguments)
        files = ("--file", "-") if added else ()
        return _run(
            [*self.compose_command, *project, *files, *arguments], {**images, **variables}, timeout, added
        )

    @property
    def is_snap(self) -> bool:
        """Each command of a snap is a link to snapd's launcher."""
        return Path(shutil.which(self.compose_command[0]) or os.sep).resolve().name == "snap"

    def check_access(self) -> None:
        """A snap sees only a few of the host's folders. Which ones depends on its plugs, so it is tried."""
        try:
            self.compose(Machines(), "config", "--quiet")
        except RefusalError as failure:
            if not _UNREADABLE.search(failure.cause):
                raise
            raise RefusalError(
                f"Docker is a snap, which may not read vpnbench's files in {ASSETS}",
                "Put vpnbench in a folder under your home whose name starts with no dot, "
                "or use a Docker that is not a snap.",
            ) from None

    def missing_images(self, vpns: Sequence[str], machines: Machines) -> list[str]:
        have = docker("images", "--filter", f"label={LABEL}", "--format", "{{.Repository}}:{{.Tag}}").split()
        return [vpn for vpn in vpns if image_name(vpn, machines) not in have]

    def build(self, vpns: Sequence[str], machines: Machines) -> None:
        try:
            self.compose(machines, "build", *(f"{vpn}-node" for vpn in vpns), timeout=BUILD_TIMEOUT_S)
        except RefusalError as failure:
            if needed := _OLD_BUILDX.search(failure.cause):
                raise RefusalError(
                    f"Docker's buildx plugin is older than the {needed[1]} that its Compose needs to build",
                    "Upgrade buildx, or build without it: `export DOCKER_BUILDKIT=0`.",
                ) from None
            raise RefusalError(
                f"the images cannot be built: {failure.cause}",
                f"The engine must reach {machines.base_image} and Debian's packages; "
                "see VPNBENCH_BASE_IMAGE.",
            ) from None


def require_engine() -> dict[str, object]:
    if not shutil.which("docker"):
        raise RefusalError("Docker is not installed", "Install Docker Engine with its Compose plugin.")
    try:
        info: dict[str, object] = json.loads(
            docker("info", "--format", "{{json .}}", timeout=_PROBE_TIMEOUT_S)
        )
        errors = info.get("ServerErrors")
    except (RefusalError, ValueError) as failure:
        errors = str(failure)
    if errors:
        denied = "permission denied" in str(errors).lower()
        cause = "you may not use the Docker engine" if denied else "no Docker engine answers"
        raise RefusalError(
            cause, "Join the `docker` group." if denied else "Start Docker; check `docker info`."
        )
    return info


def find_engine() -> Engine:
    info = require_engine()
    desktop = _DESKTOPS.search(f"{info.get('OperatingSystem')} {info.get('Name')}")
    for command in (("docker", "compose"), ("docker-compose",)):
        try:
            version = _run([*command, "version", "--short"], {}, _PROBE_TIMEOUT_S)
        except (RefusalError, FileNotFoundError):
            continue
        # Some distributions' builds call their version "dev".
        if not re.match(r"v?[01]\.", version):
            is_rootless = "rootless" in str(info.get("SecurityOptions"))
            engine = Engine(
                command, str(info.get("ServerVersion")), desktop[0] if desktop else None, is_rootless
            )
            if engine.is_snap:
                engine.check_access()
            return engine
    raise RefusalError("Docker has no Compose v2 or later", "Install Docker's Compose plugin.")


def remove_leftovers(with_images: bool = False, run: Callable[..., str] = docker) -> list[str]:
    """Remove what carries vpnbench's label, and give the names. `run` is `docker` on some machine."""
    kinds: dict[str, tuple[Sequence[str], Sequence[str]]] = {
        "container": (("ps", "--all", "--format", "{{.Names}}"), ("rm", "--force")),
        "network": (("network", "ls", "--format", "{{.Name}}"), ("network", "rm")),
    }
    if with_images:
        # By name too: an image built on one of ours inherits the label.
        ours = ("--filter", "reference=vpnbench-*", "--format", "{{.Repository}}:{{.Tag}}")
        kinds["image"] = (("images", *ours), ("rmi",))
    removed = []
    for kind, (listing, removal) in kinds.items():
        if found := run(*listing, "--filter", f"label={LABEL}={kind}").split():
            run(*removal, *found)
            removed += [f"{kind} {name}" for name in found]
    return removed
