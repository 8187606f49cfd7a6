"""The shipped Compose file, with a real Elasticsearch and Metricbeat."""

import json
import re
import signal
import socket
import stat
from pathlib import Path
from urllib.parse import unquote

import elasticsearch
import pytest

from support.elastic import URL, client, password
from support.engine import BASE_IMAGE, docker
from support.passes import noisy
from support.product import SHORT, eventually, finish, rows, start, trials_so_far, vpnbench
from vpnbench.elastic import metricbeat
from vpnbench.elastic.client import ElasticError
from vpnbench.elastic.readiness import await_service
from vpnbench.hosts.docker import find_engine
from vpnbench.model.cluster import Cluster, StackSettings
from vpnbench.store.reader import read_run

LITTLE = ("--vpn", "wireguard", "--workload", "tcp-up", *SHORT, "--out", "run")
ELASTICSEARCH = "vpnbench-elasticsearch-1"

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.longest]


def running(office):
    return sorted(docker(office, "ps", "--format", "{{.Names}}").split())


def test_one_command_starts_the_stack_and_links_the_dashboard_before_it_measures(office, first_run, stack):
    folder, done = first_run
    run = read_run(folder)
    link = re.search(r"Live dashboard: (\S+)", done.stderr)
    # A browser that refreshed it would work on the measured machine.
    assert "pause:!t" in unquote(link[1])
    assert link[1].startswith("http://127.0.0.1:5601/app/dashboards#/view/vpnbench-live?")
    assert run.info.run_id in link[1]
    assert link.start() < done.stderr.index("to go quiet") < done.stderr.index("round 1/")
    assert "still busy" not in done.stderr
    assert "Running without" not in done.stderr
    assert "vpnbench-comparison vpnbench-live" in docker(office, "logs", "vpnbench-kibana-1")
    assert running(office) == [ELASTICSEARCH, "vpnbench-kibana-1"]
    assert all(trial.metrics["stack_cpu_pct"] > 0 for trial in run.trials)
    assert rows(f"es:{run.info.run_id}") == rows(folder)


def test_it_is_secured_and_nothing_runs_as_the_superuser(office, first_run, stack):
    folder, done = first_run
    with pytest.raises(elasticsearch.AuthenticationException):
        elasticsearch.Elasticsearch(URL).search(index="vpnbench-*")
    with pytest.raises(elasticsearch.AuthorizationException):
        client(office, "vpnbench_metricbeat").search(index="vpnbench-metricbeat")
    with pytest.raises(elasticsearch.AuthorizationException):
        client(office, "vpnbench").indices.create(index="other")
    state = Path(office["XDG_STATE_HOME"], "vpnbench")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (state, state / "passwords.env")] == [0o700, 0o600]
    written = done.stdout + done.stderr + "".join(p.read_text() for p in folder.rglob("*") if p.is_file())
    assert not any(
        password(office, user) in written for user in ("elastic", "vpnbench", "vpnbench_metricbeat")
    )
    for container in json.loads(docker(office, "inspect", *running(office))):
        assert {port[0]["HostIp"] for port in container["HostConfig"]["PortBindings"].values()} == {
            "127.0.0.1"
        }
        assert container["HostConfig"]["Memory"] > 0
        assert container["State"]["Health"]["Status"] == "healthy"


@pytest.mark.late  # Beside a guest kernel, the pilot chooses a rate that leaves the daemons nearly idle.
def test_metricbeat_agrees_with_our_meter(stack):
    """Metricbeat sees every other second, so it takes long trials for a burst to weigh alike in both."""
    vpnbench(
        *("--vpn", "wireguard,openvpn", "--workload", "cpu", "--out", "run"),
        *("--rounds", 1, "--warmup", 1, "--duration", 30),
        timeout=600,
    )
    trials = [row for row in rows("run", "--metricbeat") if row["target"] != "direct"]
    assert len(trials) == 2
    for row in trials:
        mean, peak = (float(row[f"metricbeat_{row['vpn']}_node_cpu_{name}"]) for name in ("pct", "peak_pct"))
        print(row["target"], mean, row["hub_container_cpu_pct"], row["hub_daemon_cpu_pct"])
        with noisy():
            assert mean == pytest.approx(float(row["hub_daemon_cpu_pct"]), rel=0.15)
            assert peak >= mean > 2


def test_only_a_long_trial_gets_metricbeats_figure(first_run, stack):
    trials = rows(first_run[0], "--metricbeat", "--where", "target=openvpn")
    assert {(row["workload"], bool(row["metricbeat_openvpn_node_cpu_pct"])) for row in trials} == {
        ("cpu", True),
        ("tcp-up", False),
        ("latency", False),
    }


def test_a_killed_run_takes_metricbeat_along_and_others_containers_are_not_watched(office, stack):
    docker(office, "run", "--detach", "--name", "strangers", BASE_IMAGE, "sleep", "300")
    process = start(*LITTLE, "--rounds", 100)
    try:
        eventually(lambda: trials_so_far(Path("run")) > 8, 240)
        (container,) = json.loads(docker(office, "inspect", "vpnbench-metricbeat-1"))
        _, *check = container["Config"]["Healthcheck"]["Test"]
        assert check[0] != "metricbeat"
        assert json.loads(docker(office, "exec", "vpnbench-metricbeat-1", *check))["beat"] == "metricbeat"
        # Rounds arrive while the run is still going.
        assert len(rows(f"es:{read_run(Path('run')).info.run_id}")) >= 4
    finally:
        process.send_signal(signal.SIGKILL)
        process.communicate()
        docker(office, "rm", "--force", "strangers")
    assert not any(mount["RW"] for mount in container["Mounts"])
    assert container["Config"]["User"].startswith("1000:")
    assert password(office, "elastic") not in json.dumps(container)
    eventually(lambda: running(office) == [ELASTICSEARCH, "vpnbench-kibana-1"])
    names = {"names": {"terms": {"field": "container.name", "size": 100}}}
    seen = {
        b["key"]
        for b in stack.search(index="vpnbench-metricbeat", aggs=names)["aggregations"]["names"]["buckets"]
    }
    assert "vpnbench-wireguard-node-1" in seen
    assert all(name.startswith("vpnbench-") for name in seen)


def test_the_heap_is_half_of_the_limit_and_over_that_of_elastics_own_guide(office, stack):
    (node,) = stack.nodes.info(metric="jvm")["nodes"].values()
    limit = int(docker(office, "inspect", "--format", "{{.HostConfig.Memory}}", ELASTICSEARCH))
    assert 512 * 2**20 < node["jvm"]["mem"]["heap_init_in_bytes"] == limit / 2


def test_a_container_that_cannot_become_ready_fails_at_once_with_its_log(office, stack):
    def status():
        with client(office, "vpnbench") as own:
            return own.options(ignore_status=403).cluster.health().meta.status

    roles = Path(office["XDG_STATE_HOME"], "vpnbench", "roles.yml")
    text = roles.read_text()
    roles.write_text("unreadable: [")
    try:
        eventually(lambda: status() == 403)
        said = vpnbench("stack", "up", status=2).stderr
    finally:
        roles.write_text(text)
        eventually(lambda: status() == 200)
    assert re.search(rf"did not take the roles.*`docker logs {ELASTICSEARCH}`:\n  \S", said, re.DOTALL)
    docker(office, "pause", "vpnbench-kibana-1")
    try:
        said = vpnbench("stack", "up", status=1).stderr
    finally:
        docker(office, "unpause", "vpnbench-kibana-1")
    assert re.search("kibana cannot become ready.*Paused.*imported vpnbench", said, re.DOTALL)


@pytest.mark.parametrize(
    ("logged", "timeout_s", "said"),
    [
        (
            "This version of Kibana (v9.2.4) is incompatible with the following Elasticsearch nodes",
            300,
            "cannot become ready",
        ),
        ("Starting saved objects migrations", 3, "was not ready after 3 s"),
    ],
)
def test_a_wait_ends_on_a_hopeless_line_of_the_log_or_in_time(office, stack, logged, timeout_s, said):
    script = ("sh", "-c", 'echo "$0" >&2; exec sleep 300', logged)
    docker(office, "run", "--detach", "--name", "vpnbench-waiting-1", BASE_IMAGE, *script)
    try:
        with pytest.raises(ElasticError, match=rf"(?s){said}.*\n  {re.escape(logged)}"):
            await_service("waiting", lambda: False, timeout_s)
    finally:
        docker(office, "rm", "--force", "vpnbench-waiting-1")


def test_a_metricbeat_that_dies_says_why(office, stack, monkeypatch):
    Path("metricbeat.yml").write_text(
        "metricbeat.modules: [{module: absent, metricsets: [cpu]}]\noutput.console: {pretty: true}"
    )
    monkeypatch.setattr(metricbeat, "_CONFIG", Path("metricbeat.yml"))
    cluster = Cluster((URL,), "vpnbench", password(office, "vpnbench"))
    try:
        with (
            pytest.raises(ElasticError, match=r"(?s)metricbeat stopped: Exited \(1\).*absent"),
            metricbeat.shipping(find_engine(), StackSettings(), cluster, cluster, "none", "site"),
        ):
            pass
    finally:
        assert "metricbeat" not in docker(office, "ps", "--all", "--format", "{{.Names}}")


def test_stopping_elasticsearch_in_mid_run_loses_no_trial(office, first_run, stack):
    process = start(*LITTLE, "--rounds", 6)
    eventually(lambda: trials_so_far(Path("run")) >= 3, 240)
    docker(office, "kill", ELASTICSEARCH)
    said = finish(process, 0).stderr
    assert said.count("Not publishing for now") == 1
    assert "publish run" in said
    assert [row["status"] for row in rows("run")] == ["ok"] * 12
    assert "not running" in vpnbench("stack", "status", status=1).stdout

    assert "The data stays" in vpnbench("stack", "down").stdout
    assert running(office) == []
    assert "stack up" in vpnbench("publish", "run", status=2).stderr
    _runs_without_the_stack_and_says_why()
    with socket.create_server(("127.0.0.1", 5601)):
        assert "http://127.0.0.1:5602" in vpnbench("stack", "up").stdout
    name = vpnbench("publish", "run").stdout.split()[0]
    assert rows(name) == rows("run")
    assert rows(f"es:{read_run(first_run[0]).info.run_id}") == rows(first_run[0])


def _runs_without_the_stack_and_says_why():
    Path("meminfo").write_text("MemTotal: 2000000 kB\nMemAvailable: 1000000 kB\n")
    small = ("unshare", "--mount", "sh", "-c", 'mount --bind meminfo /proc/meminfo; exec "$@"', "sh")
    for flags, options, reason in (
        (["--no-stack"], {}, "as asked"),
        ([], {"prefix": small}, "needs 4.5 GB of memory, and 1 GB is available"),
        ([], {"env": {"ELASTIC_VERSION": "8.0.999"}}, "images cannot be had"),
    ):
        said = vpnbench(
            "--vpn", "direct", "--workload", "latency", "--rounds", 1, *SHORT, *flags, **options
        ).stderr
        assert re.search(f"Running without the Elastic stack.*{reason}", said), said
