"""The lab as an ordinary user. Each test changes tun and sudo only in a mount namespace of its own."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.product import ROOT, SHORT, needs_root, rows, vpnbench

pytestmark = needs_root
NOBODY = 65534
ARGUMENTS = ("--rounds", 1, "--workload", "tcp-up", "--link", "rate=50mbit,loss=0.01%", *SHORT)


@pytest.fixture
def home():
    folder = Path(tempfile.mkdtemp())
    os.chown(folder, NOBODY, NOBODY)
    yield folder
    shutil.rmtree(folder)


def reveal(*folders):
    """Commands that show these folders, and nothing beside them, where they lie in root's private ones."""
    closed = {parent for folder in folders for parent in folder.parents if not parent.stat().st_mode & 0o001}
    places = [(f"/mnt/{number}", shlex.quote(str(folder))) for number, folder in enumerate(folders)]
    return "\n".join(
        [
            "mount -t tmpfs test /mnt",
            *(f"mkdir {aside}; mount --bind {folder} {aside}" for aside, folder in places),
            *(
                f"[ ! -d '{parent}' ] || mount -t tmpfs -o mode=755 test '{parent}'"
                for parent in sorted(closed)
            ),
            *(f"mkdir -p {folder}; mount --bind {aside} {folder}" for aside, folder in places),
        ]
    )


def as_nobody(tun_mode, sudo_rule=""):
    script = f"""set -e
        mount -t tmpfs test /dev/net; mknod -m {tun_mode} /dev/net/tun c 10 200
        mount -t tmpfs -o mode=755 test /etc/sudoers.d; echo '{sudo_rule}' >/etc/sudoers.d/test
        {reveal(ROOT, Path(sys.base_prefix))}
        exec "$@"
    """
    user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    return ("env", "--chdir=/", "unshare", "--mount", "sh", "-c", script, "test", *user)


@pytest.mark.parametrize(
    ("prefix", "how"),
    [(as_nobody(666), "--map-root-user"), (as_nobody(600, "nobody ALL=(ALL) NOPASSWD: ALL"), "sudo -n")],
    ids=["user namespace", "sudo"],
)
def test_all_three_vpns_run_and_the_results_are_the_users(home, prefix, how):
    done = vpnbench(*ARGUMENTS, "-v", "--out", home / "run", prefix=prefix)
    assert how in done.stderr
    assert [row["tunnel_verified"] for row in rows(home / "run")].count("true") == 3
    assert {path.stat().st_uid for path in home.rglob("*")} == {NOBODY}


def test_results_of_a_run_under_sudo_are_the_users(home):
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    vpnbench(*ARGUMENTS, "--vpn", "direct", "--out", home / "results" / "run", env=sudo)
    assert {path.stat().st_uid for path in home.rglob("*")} == {NOBODY}


def test_with_neither_the_remedy_is_given(home):
    said = vpnbench(*ARGUMENTS, "--out", home / "run", prefix=as_nobody(600), status=2).stderr
    assert "chmod 0666 /dev/net/tun" in said
    assert not (home / "run").exists()


def test_sites_and_applications_need_no_root(home):
    flags = ("--rounds", 1, "--vpn", "wireguard", "--workload", "call,web,file", *SHORT)
    vpnbench("run", "office", *flags, "--out", home / "run", prefix=as_nobody(666))
    assert [(row["status"], "forwarded" in row["checks"]) for row in rows(home / "run")] == [("ok", True)] * 6
