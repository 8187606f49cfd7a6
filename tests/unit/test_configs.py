"""`configs`: what it refuses, and what it does with keys. tests/docker/test_deploying.py starts them."""

import errno
import itertools
import os
import re
import stat
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from cryptography import x509

from support import made_up
from support.cache import sh
from support.made_up import VPNS, saved
from support.product import FIXTURES, needs_root, vpnbench
from support.sites import NETWORKS
from vpnbench.deploying.folder import check_free, write_folder
from vpnbench.store.reader import read_run
from vpnbench.tunnels.catalog import TUNNELS

WRITTEN = {"hub/.gitignore": "*", "hub/key": "1", "spoke/.gitignore": "*", "spoke/key": "2", "README.md": "3"}
HUB = ("--hub-address", "vpn.example.com")


def files(folder):
    return {
        str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()
    }


def test_a_released_run_gives_configs():
    said = vpnbench("configs", FIXTURES / "format-1", "--target", "openvpn", *HUB, "--out", "out").stdout
    assert "Nothing was installed" in said
    assert "remote vpn.example.com 1194" in files("out")["spoke/spoke.conf"]


def test_git_would_not_add_the_keys():
    vpnbench("configs", FIXTURES / "format-1", "--target", "openvpn", *HUB, "--out", "out")
    subprocess.run(["git", "init", "-q", "out"], check=True)
    new = subprocess.check_output(
        ["git", "-C", "out", "ls-files", "--others", "--exclude-standard"], text=True
    )
    assert new.split() == ["README.md"]


@pytest.mark.parametrize("vpn", VPNS)
def test_keys_are_fresh_private_and_outside_the_run(vpn):
    run = saved()
    before = files(run)
    for out in ("one", "two"):
        vpnbench("configs", run, "--target", vpn, *HUB, *NETWORKS, "--out", out)
    assert files(run) == before
    for path in Path("one").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    keys = r"PRIVATE KEY-----([^-]+)-----END|PrivateKey = (\S+)|BEGIN OpenVPN Static key V1-----([^-]+)"
    one, two = (set(re.findall(keys, "".join(files(out).values()))) for out in ("one", "two"))
    assert len(one) == {"tailscale": 0, "openvpn": 3}.get(vpn, 2) and not one & two
    page = files("one")["README.md"]
    assert not re.search(r"[A-Za-z0-9+/]{43}", page) and re.search(r"UDP port \d+", page)
    assert "size set 1304" in files("one")["hub/rules.nft"] and "did not measure forwarding" in page


def test_the_recommended_target_keeps_its_settings_but_not_a_short_lifetime():
    tuned = {"name": "*tuned*", "vpn": "openvpn", "socket_buffer": 4194304, "transport": "tcp", "rekey": 30}
    said = vpnbench(
        "configs", saved(tuned, "ipsec", machines={"openvpn_port": "443"}), *HUB, "--out", "out"
    ).stdout
    assert "*tuned*, which the run recommends" in said and "keep the VPN's own lifetime" in said
    written = files("out")
    for line in ("tun-mtu 1344", "rcvbuf 4194304", "proto tcp4-client", "remote vpn.example.com 443"):
        assert f"\n{line}\n" in written["spoke/spoke.conf"]
    assert "reneg-sec" not in written["spoke/spoke.conf"] + written["hub/hub.conf"]
    assert "TCP port 443" in written["README.md"] and r"\*tuned\*" in written["README.md"]
    for certificate in x509.load_pem_x509_certificates(written["hub/hub.conf"].encode()):
        assert certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=4 * 365)
        assert certificate.not_valid_before_utc > datetime.now(UTC) - timedelta(days=2)


def test_an_ipv6_hub_and_a_site_on_the_usual_tunnel_network():
    vpnbench("configs", saved("nebula"), "--hub-address", "[2001:DB8::1]", *NETWORKS, "--out", "out")
    assert yaml.safe_load(files("out")["spoke/spoke.yml"])["static_host_map"] == {
        "172.29.213.1": ["[2001:db8::1]:4242"]
    }


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--hub-address", "a.example\nup /bin/sh"), "not a host's name or address"),
        (("--hub-address", "root@hub"), "with no user or port"),
        (("--hub-address", "203.0.113.1:51820"), "with no user or port"),
        (("--hub-address", "203.0.113.256"), "not a host's name or address"),
        (("--hub-address", "0.0.0.0"), "no spoke can dial"),
        *(
            (("--hub-address", address), "no spoke can dial")
            for address in (
                *(
                    "localhost",
                    "LOCALHOST.",
                    "hub.localhost",
                    "localhost.localdomain",
                    "ip6-localhost",
                    "local",
                ),
                *("fe80::1", "[::1]", "::ffff:127.0.0.1", "ff02::1", "0x7f000001"),
                *("169.254.1.1", "224.0.0.1", "255.255.255.255", "0.1.2.3"),
            )
        ),
        *(
            ((*HUB, "--hub-net", "10.1.0.0/16", "--spoke-net", network), "no site can have")
            for network in ("127.0.0.0/8", "224.0.0.0/8", "0.0.0.0/8", "169.0.0.0/8", "255.255.255.255/32")
        ),
        (
            (*HUB, "--target", "tailscale", "--hub-net", "100.70.0.0/16", "--spoke-net", "10.2.0.0/16"),
            "from which Tailscale takes its own addresses",
        ),
        (("--hub-address", "192.168.1.1", *NETWORKS), "is inside --hub-net"),
        ((*HUB, "--hub-net", "10.1.0.0/16"), "Give both"),
        ((*HUB, "--hub-net", "10.0.0.0/8", "--spoke-net", "10.1.0.0/16"), "overlap"),
        ((*HUB, "--hub-net", "10.1.0.1/16", "--spoke-net", "10.2.0.0/16"), "its network is 10.1.0.0/16"),
        ((*HUB, "--hub-net", "10.1.0.0", "--spoke-net", "10.2.0.0/16"), "write it like 192.168.1.0/24"),
        ((*HUB, "--hub-net", "0.0.0.0/0", "--spoke-net", "10.2.0.0/16"), "wider than any site"),
        ((*HUB, *NETWORKS, "--hub-net", "192.168.2.0/24"), "a site has one network"),
        ((*HUB, "--target", "wiregard"), "Did you mean 'wireguard'?"),
        ((*HUB, "--target", "direct"), "nothing to deploy"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(flags, said):
    assert said in vpnbench("configs", saved(), *flags, "--out", "out", status=2).stderr
    assert not Path("out").exists()


def test_it_overwrites_nothing_and_puts_no_key_in_a_run():
    run = saved()
    Path("link").symlink_to(run)
    assert "inside the run folder" in vpnbench("configs", run, *HUB, "--out", "link/keys", status=2).stderr
    vpnbench("configs", run, *HUB, "--out", "out")
    before = files("out")
    assert "not an empty folder" in vpnbench("configs", run, *HUB, "--out", "out", status=2).stderr
    assert files("out") == before


def test_with_no_run_named_it_takes_the_latest():
    for name, vpn in (("older", "openvpn"), ("newer", "nebula")):
        saved(vpn, "ipsec", folder=f"results/{name}")
    os.utime("results/older/run.json", (1, 1))
    said = vpnbench("configs", *HUB, "--out", "out").stdout
    assert "The latest run is results/newer" in said and "hub/hub.yml" in files("out")


@pytest.mark.parametrize("asked", ["auto", "userspace"])
def test_only_the_plans_own_wish_keeps_a_gateway_in_userspace(asked):
    run = saved({"vpn": "openvpn", "data_plane": asked})
    said = vpnbench("configs", run, *HUB, "--out", "out").stdout
    assert ("\ndisable-dco" in files("out")["hub/hub.conf"]) == (asked == "userspace")
    assert ("fell back to userspace" in said) == (asked == "auto")


def test_the_page_leads_to_the_wireguard_go_that_was_measured():
    vpnbench("configs", saved("wireguard", version="0.0.20250522"), *HUB, "--out", "out")
    page = files("out")["README.md"]
    assert f"go install golang.zx2c4.com/wireguard@{TUNNELS['wireguard'].programs[0].version} " in page
    assert not re.search(r"apt-get install[^`]*wireguard-go", page)


def test_every_script_passes_shellcheck():
    settings = ({}, {"queue_length": 99, "mtu": 1344})
    targets = [{"name": f"{vpn}{len(own)}", "vpn": vpn, **own} for vpn in VPNS for own in settings]
    for target in targets[1:6:2]:
        target["data_plane"] = "userspace"
    run = saved(*targets)
    for target in targets:
        for number, networks in enumerate(((), NETWORKS)):
            out = f"{target['name']}-{number}"
            vpnbench("configs", run, "--target", target["name"], *HUB, *networks, "--out", out)
    # A VPN's own steps replace the usual ones, which are then never called.
    sh("shellcheck", "--exclude", "SC2317,SC2329", *Path().glob("*/*/*.sh"))


def _dying(out, step, how):
    """Write a folder in a child that fails at its nth file or rename. Say whether it got that far."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 0
    steps = itertools.count()

    def failing(real):
        def call(*arguments):
            if next(steps) == step:
                if how == "killed":
                    os._exit(9)
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        return call

    os.fsync, os.rename = failing(os.fsync), failing(os.rename)
    try:
        write_folder(out, WRITTEN)
        os._exit(0)
    finally:
        os._exit(2)


@pytest.mark.parametrize("how", ["killed", "full"])
@pytest.mark.parametrize("exists", [False, True])
def test_wherever_it_stops_no_key_shows_and_a_second_try_works(how, exists):
    for step in itertools.count():
        clone = Path(f"clone{step}")
        sh("git", "init", "-q", clone)
        out = clone / "deep" / "out"
        if exists:
            out.mkdir(parents=True)
        if not _dying(out, step, how):
            break
        assert "key" not in sh("git", "-C", clone, "ls-files", "--others", "--exclude-standard")
        assert not (out / "README.md").exists() and out.exists() == exists
        if how == "full":
            assert not [name for name in files(clone) if not name.startswith(".git/")]
        check_free(out)
        write_folder(out, WRITTEN)
        assert files(out) == WRITTEN and not list(clone.rglob(".vpnbench*"))
    assert step > len(WRITTEN)


@needs_root
def test_a_full_disk_is_named_and_left_empty():
    Path("disk").mkdir()
    filling = 'mount -t tmpfs -o size=16k test disk; "$@"; status=$?; ls -A disk; exit $status'
    prefix = ("unshare", "--mount", "sh", "-c", filling, "sh")
    done = vpnbench("configs", saved(), *HUB, "--out", "disk/out", prefix=prefix, status=2)
    assert "No space left on device. Nothing was written" in done.stderr and not done.stdout


def test_an_mtu_that_fragmented_is_not_deployed():
    made = read_run(saved({"name": "tuned", "vpn": "openvpn", "mtu": 9000}, folder="first"))
    for trial in made.trials:
        trial.metrics |= {"fragments": 9000, "link_packets": 10_000}
    flags = ("--target", "tuned", "--hub-address", "192.0.2.1", "--out", "vpn")
    said = vpnbench("configs", made_up.save(made, Path("run")), *flags, status=2).stderr
    assert "the MTU of tuned, 9000, made it fragment packets" in said
    assert not Path("vpn").exists()


def test_with_no_choice_it_asks_for_one():
    said = vpnbench("configs", saved(rounds=1), *HUB, "--out", "out", status=2).stderr
    assert "no recommendation" in said and "--target: wireguard, openvpn" in said


def test_a_runs_text_does_not_reach_a_config():
    run = saved({"vpn": "openvpn", "keepalive": "1\nup /bin/sh"})
    assert "keepalive" in vpnbench("configs", run, *HUB, "--out", "out", status=2).stderr
    Path("table.csv").write_text("vpn,mbps\nwireguard,1\nwireguard,2\n")
    assert "not a run of vpnbench" in vpnbench("configs", "table.csv", *HUB, "--out", "out", status=2).stderr
