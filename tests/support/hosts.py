"""Test hosts: namespaces that end with the tests, joined only to each other."""

import shlex
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from support.cache import sh
from support.product import ROOT, eventually

OFFICE, ROUTER, SPOKE, SERVER = "192.168.77.2", "203.0.113.1", "203.0.113.2", "203.0.113.3"
FORWARDS = {"udp": (51820, 1194, 500, 4500), "tcp": (5201,)}


class Host:
    """A network namespace. Its first process waits for the tests' end of a pipe to close."""

    kinds = ("--net",)

    def __init__(self, set_up=":"):
        script = f"set -e; {set_up}\nip link set lo up; echo ready; cat >/dev/null"
        argv = ["unshare", *self.kinds, "sh", "-c", script]
        self._holder = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._holder.stdout.readline() == "ready\n"
        self.pid = self._holder.pid
        self.network = ("nsenter", f"--net=/proc/{self.pid}/ns/net")
        self.enter = self.network

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate(timeout=30)

    def run(self, script, **options):
        return sh(*self.enter, "sh", "-ec", script, **options)


class Server(Host):
    """A machine with sshd. Its files are an overlay of this machine's, and its clock started at another time."""

    kinds = ("--net", "--mount", "--pid", "--fork", "--kill-child", "--time", "--boottime=86400")

    def __init__(self, folder, public_key, shared):
        folder.mkdir()
        super().__init__(f"""
            cd {shlex.quote(str(folder))}; mount -t tmpfs test .; cd "$PWD"; mkdir upper work root
            mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work test root
            mount -t proc proc root/proc; mount -t sysfs sys root/sys; mount --rbind /dev root/dev
            for place in run tmp mnt; do mount -t tmpfs test root/$place; done
            mkdir root/mnt/upper root/mnt/shared; mount --bind upper root/mnt/upper
            mount --bind {shlex.quote(str(shared))} root/mnt/shared
            mkdir -p root{shlex.quote(str(ROOT))}; mount --bind -o ro {shlex.quote(str(ROOT))} root{shlex.quote(str(ROOT))}
            cd root; mkdir mnt/old; pivot_root . mnt/old; umount -l /mnt/old
        """)
        self.enter = (
            *self.network,
            f"--mount=/proc/{self.pid}/ns/mnt",
            f"--pid=/proc/{self.pid}/ns/pid_for_children",
        )
        self.enter += (f"--time=/proc/{self.pid}/ns/time_for_children",)
        self.host_key = serve_ssh(self, public_key)
        self.run(
            "cat /proc/sys/kernel/random/uuid >/srv/boot-id; mount --bind /srv/boot-id /proc/sys/kernel/random/boot_id"
        )

    def state(self):
        """All that a run could leave behind. sshd's own processes wait for TCP to give up, so they are left out."""
        shown = self.run("""
            ip -br link; ip -4 -br address; ip -4 route show table all; ip rule; ip -6 rule
            ip xfrm state list nokeys | grep -v -e replay -e lastused || :; ip xfrm policy; nft --stateless list ruleset
            tc qdisc; ss -Hlntu; cut -d' ' -f5 /proc/1/mountinfo
            for stat in /proc/[0-9]*/stat; do
                read -r pid name state rest 2>/dev/null <"$stat" || continue
                case $state$name in Z* | *sshd*) ;; *) echo "$name" ;; esac
            done
            find /run /tmp /mnt/upper -xdev -path /run/sudo -prune -o -path /mnt/upper/var/lib/sudo -prune -o -print | sort
        """)
        return sorted(shown.splitlines())

    def returns_to(self, before, timeout=0):
        """Wait for an earlier state."""
        deadline = time.monotonic() + timeout
        while (now := Counter(self.state())) != (then := Counter(before)):
            if time.monotonic() > deadline:
                pytest.fail(f"left over: {list(now - then)}, lost: {list(then - now)}")
            time.sleep(0.05)

    def logins(self):
        return self.run("cat /mnt/sshd.log").count("Accepted publickey")


def serve_ssh(host, public_key):
    """Give the host's key."""
    host.run(f"""
        chmod 755 /run; mkdir -p /run/sshd /srv/home /srv/chatty
        sed -i -E '/^(ubuntu|careful):/d; s|^root:.*|root:*:0:0::/srv/home:/bin/sh|' /etc/passwd
        echo 'ubuntu:*:4001:4001::/srv/chatty:/bin/bash' >>/etc/passwd
        echo 'careful:*:4002:4002::/srv/home:/bin/sh' >>/etc/passwd
        echo "127.0.0.1 $(uname -n)" >>/etc/hosts
        printf 'ubuntu ALL=(ALL) NOPASSWD: ALL\\ncareful ALL=(ALL) ALL\\n' >/etc/sudoers.d/test
        echo 'echo "Welcome, ready or not"; printf no-newline; echo to-stderr >&2' >/srv/chatty/.bashrc
        echo 'Authorised use only' >/srv/banner
        echo {shlex.quote(public_key)} >/srv/keys
        ssh-keygen -q -t ed25519 -N '' -f /srv/host-key
        ln -s /mnt/shared/docker.sock /run/docker.sock
        rm -f /usr/bin/docker /usr/local/bin/docker
        /usr/sbin/sshd -f /dev/null -p 22 -p 2222 -h /srv/host-key -E /mnt/sshd.log -o UsePAM=no \\
            -o AuthorizedKeysFile=/srv/keys -o StrictModes=no -o Banner=/srv/banner -o MaxSessions=4 \\
            -o 'Subsystem sftp internal-sftp' \\
            -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no </dev/null >/dev/null 2>&1
    """)
    eventually(lambda: ":2222" in host.run("ss -Hltn"))
    return host.run("cut -d' ' -f1,2 /srv/host-key.pub").strip()


class Internet:
    """An office behind a NAT router that forwards the hub's ports, and two servers outside it."""

    def __init__(self):
        self._made = ExitStack()
        self.folder = Path(self._made.enter_context(tempfile.TemporaryDirectory(prefix="hosts-")))
        self.key, self.config, self.shared = (
            self.folder / "the key",
            self.folder / "config",
            self.folder / "shared",
        )
        self.shared.mkdir()
        sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        self.router, self.office = (self._made.enter_context(Host()) for _ in range(2))
        self.router.run(f"""
            echo 1 >/proc/sys/net/ipv4/ip_forward
            ip link add wan up type bridge; ip address add {ROUTER}/24 dev wan
            ip link add lan up type veth peer name eth0 netns {self.office.pid}; ip address add 192.168.77.1/24 dev lan
        """)
        self.office.run(
            f"ip address add {OFFICE}/24 dev eth0; ip link set eth0 up; ip route add default via 192.168.77.1"
        )
        self.forward()
        self.known_hosts = self.folder / "known_hosts"
        self.config.write_text(
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\nIdentityAgent none\n"
        )
        self.env = {"SSH_KEY_PATH": str(self.key), "SSH_CONFIG": str(self.config)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._made.close()

    def add_server(self, address, is_plugged_in=True):
        server = self._made.enter_context(Server(self.folder / address, self._public_key, self.shared))
        if is_plugged_in:
            self._plug(address, server)
        self._know(address, server.host_key)
        return server

    def add_booted(self, address, make):
        """`make` takes the shared folder and a function that plugs it in."""
        server = self._made.enter_context(make(self.shared, partial(self._plug, address)))
        self._know(address, serve_ssh(server, self._public_key))
        return server

    @property
    def _public_key(self):
        return Path(f"{self.key}.pub").read_text()

    def _plug(self, address, host):
        name = f"to{address.rpartition('.')[2]}"
        self.router.run(f"ip link add {name} up master wan type veth peer name eth0 netns {host.pid}")
        host.run(f"ip address add {address}/24 dev eth0; ip link set eth0 up")
        host.run(f"ip route add default via {ROUTER}")

    def _know(self, address, host_key):
        with self.known_hosts.open("a") as known:
            known.write(f"{address},[{address}]:2222 {host_key}\n")

    def forward(self, **changed):
        rules = "\n".join(
            f"ip daddr {ROUTER} {protocol} dport {port} dnat to {OFFICE}"
            for protocol, ports in (FORWARDS | changed).items()
            for port in ports
        )
        self.router.run(
            "nft -f -",
            input=f"""table ip nat; delete table ip nat; table ip nat {{
                chain inward {{ type nat hook prerouting priority -100;\n{rules}\n}}
                chain outward {{ type nat hook postrouting priority 100; oifname wan ip saddr {OFFICE} masquerade; }}
            }}\n""",
        )


def firewall(host, hook, rule):
    host.run(f"nft 'add table ip test; add chain ip test {hook} {{ type filter hook {hook} priority 0; }}'")
    host.run(f"nft 'add rule ip test {hook} {rule}'")


def lift_firewall(host):
    host.run("nft delete table ip test")
