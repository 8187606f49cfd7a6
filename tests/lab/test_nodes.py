import re
import shlex
import time
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.product import eventually, needs_root, shim
from vpnbench.errors import SkipError
from vpnbench.nodes import channel
from vpnbench.nodes.channel import LEASE_S
from vpnbench.nodes.namespace import choose_privilege
from vpnbench.nodes.node import CommandError
from vpnbench.runner.metering.reading import clock_in
from vpnbench.testbeds.lab import Lab

TEXT = st.text(st.sampled_from("a '\"\\$`;&|<>*#!%-\n\t\ré€"), max_size=30)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(TEXT)
def test_text_reaches_commands_and_files_unchanged(lab, text):
    node = lab.hub.node
    assert node.run("printf", "%s", text) == text
    assert node.read(node.write("a/b", text)) == text


def test_files_are_private_and_not_on_a_disk(lab):
    path = lab.hub.node.write("key", "secret")
    assert lab.hub.node.run("stat", "-c", "%a", path) == "600\n"
    assert lab.hub.node.run("stat", "-f", "-c", "%T", path) == "tmpfs\n"
    assert lab.spoke.node.locate(path) is None


def test_a_command_has_a_deadline(lab):
    with pytest.raises(CommandError, match=r"on the hub, `sleep 30` did not finish in 0\.2 s"):
        lab.hub.node.run("sleep", 30, timeout=0.2)
    assert lab.hub.node.run("echo", "still here") == "still here\n"


def test_a_process_streams_and_is_killed_if_it_ignores_term(lab):
    with lab.hub.node.start(
        "sh", "-c", "trap '' TERM; printf 'one\\ntw'; sleep 0.3; echo o; sleep 60"
    ) as process:
        eventually(lambda: process.output() == "one\ntwo\n")
        assert process.status() is None
        process.stop()
        assert process.status() == 137


def test_a_process_can_be_marked_before_its_output_is_copied(monkeypatch):
    # A busy host may start the job's `cat` late. A shell expands the words before it opens the file.
    usual, late = channel._keeper_script, shlex.quote("alias cat='cat $(sleep 0.2)'\n")
    monkeypatch.setattr(channel, "_keeper_script", lambda folder: usual(folder).replace("=", f"={late}", 1))
    with Lab(choose_privilege()) as lab, lab.hub.node.start("sleep", 60) as process:
        process.mark()
        assert process.marks_later()() == [0]


def test_finished_jobs_leave_no_zombies(lab):
    for _ in range(10):
        with lab.hub.node.start("true") as process:
            assert process.wait(5)
    eventually(lambda: ") Z " not in lab.hub.node.attempt("sh", "-c", "cat /proc/[0-9]*/stat").output, 10)


def test_a_silent_controller_loses_its_lease_and_the_journal_is_undone(lab):
    hub = lab.hub.node
    with hub.undoing("ip", "link", "delete", "link0"):
        sleeper = hub.start("sleep", 600)
        hub.channel._closed.set()  # The heartbeat stops, and the pipe stays open.
        eventually(lambda: not lab.router.locate(f"/proc/{hub.channel.keeper_pid}/fd/0"), LEASE_S + 10)
        hub.channel.usable = False
    assert not lab.router.locate(f"/proc/{sleeper.pid}/fd/0")
    assert not lab.router.attempt("ip", "link", "show", "hub").ok


def test_a_clean_up_step_that_fails_is_named_unless_its_thing_was_gone(caplog):
    with Lab(choose_privilege()) as lab:
        hub = lab.hub.node
        with (
            hub.undoing("ip", "link", "delete", "absent0"),
            hub.undoing("ip", "link", "delete", "lo1", may_be_gone=False),
        ):
            pass
        with hub.undoing("rmdir", "/run"):
            pass
        # This one is left to the node's keeper.
        unfinished = hub.undoing("sh", "-c", "echo it is busy; exit 3")
        unfinished.__enter__()
    said = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [
        re.fullmatch(r"Warning: a clean-up step failed on the hub, .*? there: (.*)", one)[1] for one in said
    ] == [
        'ip link delete lo1: Cannot find device "lo1" (status 1)',
        "rmdir /run: rmdir: failed to remove '/run': Device or resource busy (status 1)",
        "sh -c 'echo it is busy; exit 3': it is busy (status 3)",
    ]


def test_a_stopped_process_is_killed_and_gets_no_term(lab):
    with lab.hub.node.start(
        "sh", "-c", "trap 'exit 3' TERM; echo held; kill -s STOP $$; sleep 60"
    ) as process:
        eventually(lambda: ") T " in lab.hub.node.read(f"/proc/{process.pid}/stat"))
        process.stop()
        assert process.status() == 137


@needs_root
@pytest.mark.parametrize("can_read_the_kernels", [True, False])
def test_a_date_of_whole_seconds_never_times_anything(tmp_path, monkeypatch, can_read_the_kernels):
    """BusyBox's date prints nothing for %N."""
    monkeypatch.setenv("PATH", shim(tmp_path / "bin", "date", 'exec /bin/date "${1%"%N"}"')["PATH"])
    with Lab(choose_privilege()) as lab:
        node = lab.hub.node
        if not can_read_the_kernels:
            node.run("mount", "--bind", "/dev/null", "/proc/timer_list")
        with nullcontext() if can_read_the_kernels else pytest.raises(SkipError, match="install coreutils"):
            least = time.monotonic()
            assert least < clock_in(node.call("clock").output) < time.monotonic()
