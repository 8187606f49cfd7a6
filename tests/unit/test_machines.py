"""Naming machines, and what is settled before any is contacted."""

from contextlib import suppress
from ipaddress import IPv4Network
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.product import vpnbench
from vpnbench.config.environment import gather
from vpnbench.config.machines import resolve_machines, resumed_settings
from vpnbench.config.measuring import Invocation, run_request
from vpnbench.config.plans import resolve_plan
from vpnbench.errors import RefusalError
from vpnbench.hosts.addressing import free_subnet
from vpnbench.hosts.software.packages import System
from vpnbench.hosts.software.repositories import epel_advice
from vpnbench.model.machines import SshDestination
from vpnbench.operations.measuring.preparing import prepare_testbed


def site(dotenv="", **flags):
    Path(".env").write_text(dotenv)
    return resolve_machines(gather(flags))


def test_the_names_of_peoples_scripts(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "key.pem").touch()
    for spelling in ("~/key.pem", "$HOME/key.pem", "key.pem"):
        found = site(
            f"EC2_IP=cloud\nEC2_USER=ubuntu\nSSH_KEY_PATH={spelling}\nTEST_DURATION=60\nSTABILIZE_TIME=5"
        )
        assert (found.spoke, found.ssh_key) == ("ubuntu@cloud", tmp_path / "key.pem")
    plan = resolve_plan(gather({}))
    assert (plan.workloads[0].duration, plan.pause) == (60, 5)
    assert site("EC2_IP=cloud\nEC2_USER=ubuntu", spoke=["me@other"]).spoke == "me@other"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("host", (None, "host", None)),
        ("ssh://a@b.c:2222", ("a", "b.c", 2222)),
        ("a@[::1]", ("a", "::1", None)),
    ],
)
def test_destinations(text, parts):
    assert SshDestination.parse(text) == SshDestination(*parts)


@pytest.mark.parametrize(
    ("dotenv", "flags", "expected"),
    [
        ("", {"spoke": ["-oProxyCommand=x"]}, "--spoke: cannot read"),
        ("", {"spoke": ["a@b; true"]}, "--spoke: cannot read"),
        ("", {"hub": "b", "spoke": ["a", "b"]}, "both b"),
        ("", {"spoke": ["local"]}, "needs both --hub and --spoke"),
        ("", {"spoke": ["a"], "testbed": "lab"}, "asks for the lab"),
        ("", {"spoke": ["a"], "hub": "a"}, "are both a"),
        ("", {"spoke": ["a"], "hub": "b", "testbed": "compose"}, "takes no --hub"),
        ("EC2_IP=a\nSSH_KEY_PATH=absent.pem", {}, "line 2: SSH_KEY_PATH: there is no file"),
        ("HUB_ADDRESS=a:51820", {}, "HUB_ADDRESS: cannot read"),
        ("WIREGUARD_PORT=70000", {}, "WIREGUARD_PORT: should be less than"),
        ("WIREGUARD_PORT=7\nOPENVPN_PORT=7", {}, "same port"),
        ("IPSEC_PORT=500", {}, "IPSEC_PORT: IKE on port 500 cannot carry ESP in UDP"),
    ],
)
def test_a_wrong_site(dotenv, flags, expected):
    with pytest.raises(RefusalError, match=expected):
        site(dotenv, **flags)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ('vpn = "own", address = "10.0.0.1"', "needs its `interface` on the spoke"),
        ('interface = "a b", address = "10.0.0.1"', "not the name of a network interface"),
        ('vpn = "ipsec", config = "/a"', "`config` is for wireguard and openvpn"),
        ('vpn = "wireguard", config = "wg0.conf"', "full path on the spoke"),
        ('vpn = "wireguard", up = "true"', "`up` is for a tunnel of your own"),
    ],
)
def test_a_wrong_tunnel_of_ones_own(target, expected):
    Path("own.toml").write_text(f"targets = [{{{target}}}]")
    with pytest.raises(RefusalError, match=expected):
        resolve_plan(gather({"plan": "own.toml"}))


def test_a_resumed_run_keeps_its_spoke_unless_a_flag_moves_it():
    Path(".env").write_text("EC2_IP=elsewhere")
    for flags, spoke in (({}, "a@first"), ({"spoke": ["a@moved"]}, "a@moved")):
        assert (
            resolve_machines(resumed_settings(gather(flags), "compose", {"spoke": "a@first"})).spoke == spoke
        )


def test_past_ten_gigabytes_nothing_is_contacted_without_consent(monkeypatch):
    monkeypatch.delenv("VPNBENCH_LINE_TIME")
    whole = ("--rounds", 5, "--slices", 1, "--warmup", 1, "--duration", 3)
    said = vpnbench("--spoke", "nobody@127.0.0.1:1", *whole, status=2).stderr
    # Up: 10 GB of tcp-up, 5 of cpu and 1.5 of pilot. Down: 10 of tcp-down. Each way, 0.55 for the
    # line's rate. And 5% of each comes back.
    assert "The spoke sends about 17.58 GB and the hub 11.41 GB" in said
    assert "Give --yes, or a cap" in said


@pytest.mark.parametrize(
    ("os_release", "expected"),
    [
        ('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.6"', "dnf install epel-release"),
        ('ID="centos"\nID_LIKE="rhel fedora"\nVERSION_ID="10"', "dnf install epel-release"),
        ('ID="ol"\nID_LIKE="fedora"\nVERSION_ID="9.5"', "dnf install oracle-epel-release-el9`"),
        ('ID="amzn"\nID_LIKE="centos rhel fedora"\nVERSION_ID="2"', None),
        ("ID=fedora\nVERSION_ID=42", None),
    ],
)
def test_each_system_is_told_its_own_way_to_epel(os_release, expected):
    assert expected in epel_advice(os_release) if expected else epel_advice(os_release) == ""


@given(
    st.lists(
        st.tuples(st.sampled_from(["198.19.", "10.213.", "172.29."]), st.integers(0, 255), st.integers(8, 32))
    )
)
def test_a_tunnels_subnet_overlaps_nothing_in_use(routes):
    taken = [IPv4Network(f"{start}{third}.0/{length}", strict=False) for start, third, length in routes]
    subnet = free_subnet(taken)
    assert not any(subnet.overlaps(network) for network in taken)


@pytest.mark.parametrize("flags", [{"yes": True}, {}])
def test_yes_answers_the_question_about_installing(flags):
    """A test may not install on this machine, so the package manager is left out."""
    asked = mock.Mock(return_value=False)
    with (
        mock.patch.object(System, "offer", return_value=mock.Mock(harmless=["iperf3"])),
        mock.patch.object(System, "install", side_effect=RefusalError("it installs")) as install,
        mock.patch.object(System, "lacks", return_value=[]),
        mock.patch("vpnbench.operations.measuring.preparing.confirm", asked),
        suppress(RefusalError),
    ):
        request = run_request({"testbed": "lab"} | flags, Invocation(may_install=True))
        prepare_testbed(request, request.plan)
    assert (install.called, asked.called) == (bool(flags), not flags)
