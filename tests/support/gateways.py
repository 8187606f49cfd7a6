"""Test hosts that boot a real systemd, and keep their files over a reboot."""

import os
import re
import secrets
import shlex
import subprocess
import tempfile
import zlib
from contextlib import ExitStack
from pathlib import Path

from support.cache import cached, refresh_package_lists, sh, unpack_packages
from support.engine import bootstrap
from support.hosts import Host
from support.product import ROOT, eventually

THIS_MACHINE = Path("/")
_INSTALLED = "systemd,systemd-sysv,dbus,iproute2"
# A test host reaches no registry, so apt finds these in its cache.
_ON_OFFER = (
    "nftables iputils-ping iptables wireguard-tools wireguard-go openvpn nebula",
    "charon-systemd strongswan-swanctl libstrongswan-standard-plugins libcharon-extra-plugins",
    "strongswan-starter strongswan-charon",
)
_FETCH = f"""
    echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/test; apt-get update -o Acquire::Languages=none
    echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/test
    {"; ".join(f"apt-get install --download-only {packages}" for packages in _ON_OFFER)}
"""
# It is killed, as by a power cut, once the tests' end of its input closes.
_BOOT = """
    for group in $0; do echo $$ >"$group/cgroup.procs"; done
    unshare --pid --fork --kill-child --mount-proc "$@" </dev/null & cat >/dev/null; kill -9 $! 2>/dev/null; wait
"""


def debian(suite):
    """The files of a Debian that has no VPN yet."""

    def build(folder):
        bootstrap(suite, folder / "root", f"--include={_INSTALLED}")
        sh("unshare", "--pid", "--fork", "chroot", folder / "root", "sh", "-ec", _FETCH)

    return cached(f"gateway-{suite}-{zlib.crc32((_INSTALLED + _FETCH).encode()):x}", build) / "root"


def nspawn():
    def build(folder):
        refresh_package_lists()
        unpack_packages(folder, "systemd-container", "libsystemd-shared")

    folder = cached("nspawn", build)
    (library,) = folder.glob("usr/lib/*/systemd/libsystemd-shared*")
    return (f"LD_LIBRARY_PATH={library.parent}", folder / "usr/bin/systemd-nspawn")


class _Disk(Host):
    kinds = ("--net", "--mount")


class Gateway:
    """`plug` gives it its cables before each boot, so that traffic flows from the first instant."""

    def __init__(self, files, shared, plug):
        self._files, self._shared, self.plug = files, shared, plug
        self._made, self._running = ExitStack(), ExitStack()

    def __enter__(self):
        folder = self._made.enter_context(tempfile.TemporaryDirectory(prefix="gateway-"))
        self._root = f"{folder}/root"
        # This machine's own services and mounts are none of the gateway's.
        own = "rm -rf etc/systemd/system/* etc/rc?.d/* etc/fstab" if self._files == THIS_MACHINE else ""
        self._disk = self._made.enter_context(
            _Disk(f"""
                mount -t tmpfs test /run; mount -t tmpfs test {folder}; cd {folder}; mkdir upper work root
                mount -t overlay -o lowerdir={shlex.quote(str(self._files))},upperdir=upper,workdir=work test root
                cd root; echo {secrets.token_hex(16)} >etc/machine-id; rm -f usr/sbin/policy-rc.d
                echo '127.0.0.1 localhost gateway' >etc/hosts; echo gateway >etc/hostname
                rm -f etc/resolv.conf; {own}
            """)
        )
        self._made.callback(self._running.close)
        with ExitStack() as undone:
            undone.push(self)
            self.boot()
            undone.pop_all()
        return self

    def __exit__(self, *_):
        self._made.close()

    def boot(self):
        self.wires = self._running.enter_context(Host())
        self.pid, self.network = self.wires.pid, self.wires.network
        self.wires.run("echo 0 >/proc/sys/net/ipv4/ip_forward")
        self.plug(self.wires)
        self._running.callback(self._unplug)
        groups = self._own_cgroups()
        options = (
            *("--quiet", "--boot", "--directory", self._root, "--machine=gateway", "--register=no"),
            *("--keep-unit", "--console=passive", "--resolv-conf=off", "--link-journal=no"),
            *("--capability=CAP_NET_ADMIN,CAP_IPC_LOCK", f"--bind={self._shared}:/mnt/shared"),
            f"--bind-ro={ROOT}",
        )
        argv = [*self.network, f"--mount=/proc/{self._disk.pid}/ns/mnt", "sh", "-c", _BOOT, " ".join(groups)]
        argv += ["env", "SYSTEMD_NSPAWN_API_VFS_WRITABLE=network", *nspawn(), *options]
        self._running.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
        self._init = eventually(lambda: self._find_init(groups[0]), 120)
        self.enter = ("nsenter", "--target", str(self._init), "--all", "env", "-i")
        self.enter += ("PATH=/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive")
        eventually(lambda: re.match("running|degraded", self.run("systemctl is-system-running || :")), 300)

    def _own_cgroups(self):
        mounts = Path("/proc/mounts").read_text()
        places = re.findall(r"^\S+ (\S+) (?:cgroup2 |cgroup \S*name=systemd)", mounts, re.MULTILINE)
        name = f"vpnbench-test-{secrets.token_hex(4)}"
        groups = [f"{place}/{name}" for place in places]
        for group in groups:
            Path(group).mkdir()
            self._running.callback(eventually, lambda group=group: _removes(group))
        return groups

    @staticmethod
    def _find_init(group):
        lists = Path(group).glob("*/init.scope/cgroup.procs")
        return next((pid for listed in lists for pid in listed.read_text().split()), None)

    def _unplug(self):
        """A namespace is taken apart only some time after its last process ends."""
        for cable in re.findall(r"^(\w+)@", self.wires.run("ip -br link show type veth"), re.MULTILINE):
            self.wires.run(f"ip link delete {cable}")

    def power_off(self, is_orderly=True):
        if is_orderly:
            self.run("systemctl poweroff || :", check=False)
            eventually(lambda: not Path(f"/proc/{self._init}").exists())
        self._running.close()

    def reboot(self, is_orderly=True):
        self.power_off(is_orderly)
        self.boot()

    def run(self, script, **options):
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        return sh(*self.enter, "sh", "-ec", script, **options)

    def write(self, path, text):
        self.run(f"mkdir -p {Path(path).parent}; cat >{path}", input=text)


def _removes(group):
    try:
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
    except OSError:
        return False
    return True
