"""Publishing and reading back, against the real Elasticsearch. A proxy causes the faults that it cannot."""

import csv
import gzip
import io
import json
import socket
import ssl
import time
from datetime import datetime
from pathlib import Path

import pytest

from support import made_up
from support.added import PLAN, project_with_additions
from support.cache import sh
from support.elastic import URL, documented_role, forward, password, server, with_api_key
from support.product import FIXTURES, SHORT, rows, vpnbench
from vpnbench.elastic.documents import Documents
from vpnbench.elastic.publisher import Publisher
from vpnbench.model.trial import Sample
from vpnbench.store.reader import open_folder, read_run
from vpnbench.store.writer import RunWriter

IN_LAB = ("--testbed", "lab", "--vpn", "wireguard", "--workload", "tcp-up", *SHORT, "--out", "run")

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.longest]


@pytest.fixture
def through(office, stack):
    def settings(url):
        user = {"ELASTICSEARCH_USERNAME": "vpnbench", "ELASTICSEARCH_PASSWORD": password(office, "vpnbench")}
        return {"ELASTICSEARCH_HOSTS": url, **user}

    return settings


def stored(run_id, trial_count=2, sample_count=3):
    trials = [
        made_up.trial("wireguard", n, run_id=run_id, trial_id=f"t{n}", metrics={"throughput_mbps": n / 3})
        for n in range(1, trial_count + 1)
    ]
    info = made_up.run(trials[:2]).info.model_copy(update={"run_id": run_id})
    samples = [
        Sample(t=n / 7, metric="rtt_ms", value=n / 3 or None, node="spoke", host="h")
        for n in range(sample_count)
    ]
    with RunWriter(Path(run_id)) as writer:
        writer.save_info(info)
        for trial in trials:
            writer.add_trial(trial, samples if trial.round == 1 else [], {})
    return run_id


def exports(source):
    forms = (("--format", "csv"), ("--table", "series"), ("--format", "json"))
    return [vpnbench("export", source, *form).stdout for form in forms]


def writes(stack):
    return stack.indices.stats(index="vpnbench-*,-*metricbeat*")["_all"]["primaries"]["indexing"][
        "index_total"
    ]


def test_a_stored_run_comes_back_whole_and_a_second_publishing_changes_nothing(stack):
    folder = FIXTURES / "format-1"
    name = vpnbench("publish", folder).stdout.split()[0]
    assert exports(name) == exports(folder)
    before = writes(stack)
    assert "already there" in vpnbench("publish", folder).stdout
    assert writes(stack) == before
    assert "<h1>" in Path(vpnbench("report", name).stdout.strip()).read_text()
    assert "counts once" in vpnbench("export", name, folder, "--format", "csv").stderr


def test_past_ten_thousand_documents(stack):
    folder = stored("large", trial_count=10_050, sample_count=10_050)
    vpnbench("publish", folder)
    assert exports("es:large") == exports(folder)


def test_files_are_published_too_and_their_text_stays_text(stack):
    name = '=wg" OR *:{{x}}'
    cell = name.replace('"', '""')
    Path("own.csv").write_text(f'vpn,Speed (Mbps)\n"{cell}",1.5\n"{cell}",2.5\nother,3\nother,4\n')
    published = vpnbench("publish", "own.csv", "--group", "vpn").stdout.split()[0]
    assert rows(published) == rows("own.csv", "--group", "vpn")
    assert stack.count(index="vpnbench-trials", query={"term": {"vpnbench.target": name}})["count"] == 2
    assert "Its latest are" in vpnbench("export", "es:*", status=2).stderr


def test_missing_documents_are_an_error_and_publishing_mends_them(stack):
    vpnbench("publish", stored("holes"))
    for index, name, lack in (
        ("samples", "holes:0:1", "2 of its 3 samples"),
        ("trials", "holes:1", "1 of its 2"),
    ):
        stack.delete(index=f"vpnbench-{index}", id=name, refresh=True)
        assert (
            lack
            in vpnbench("export", "es:holes", "--table", "series", "--out", "series.csv", status=2).stderr
        )
        assert not list(Path().glob("*series.csv*"))
        assert "published" in vpnbench("publish", "holes").stdout
    assert exports("es:holes") == exports("holes")


@pytest.mark.parametrize("may_refresh", [True, False])
def test_a_run_that_is_still_going_can_be_read_before_the_cluster_refreshes(stack, through, may_refresh):
    def refresh_every(interval):
        stack.indices.put_settings(
            index="vpnbench-trials,vpnbench-samples", settings={"index.refresh_interval": interval}
        )

    def respond(request):
        if may_refresh or "_refresh" not in request.path:
            return forward(request)
        refresh_every("1s")
        return 403, {"Content-Type": "application/json", "X-Elastic-Product": "Elasticsearch"}, b"{}"

    folder = stored(f"going-{may_refresh}")
    refresh_every("-1")
    try:
        Publisher(stack).catch_up(Documents(open_folder(Path(folder)), "site"))
        with server(respond) as url:
            read = vpnbench("export", f"es:{folder}", "--table", "series", env=through(url)).stdout
    finally:
        refresh_every(None)
    assert read == vpnbench("export", folder, "--table", "series").stdout


@pytest.mark.parametrize("fault", [{"timed_out": True}, {"_shards": {"total": 2, "failed": 1}}])
def test_a_partial_reply_is_an_error(through, fault):
    def respond(request):
        status, headers, body = forward(request)
        return (
            status,
            headers,
            json.dumps(json.loads(body) | fault).encode() if "_search" in request.path else body,
        )

    vpnbench("publish", stored("partial"))
    with server(respond) as url:
        assert "only part" in vpnbench("export", "es:partial", env=through(url), status=2).stderr


def test_a_full_disk_is_waited_out_and_a_refused_item_is_reported(stack, through):
    """The block that a full disk sets makes the real server answer each item with 429."""
    asked = []

    def respond(request):
        if "_bulk" in request.path:
            asked.append(time.monotonic())
            block("read_only_allow_delete", len(asked) < 3)
        return forward(request)

    def block(kind, is_set):
        stack.indices.put_settings(
            index="vpnbench-samples", settings={f"index.blocks.{kind}": is_set or None}
        )

    stack.cluster.put_settings(transient={"cluster.routing.allocation.disk.threshold_enabled": False})
    with server(respond) as url:
        vpnbench("publish", stored("full"), env=through(url))
    assert asked[1] - asked[0] >= 0.5
    assert asked[2] - asked[1] >= 1
    assert exports("es:full") == exports("full")
    block("write", True)
    try:
        assert "status 403" in vpnbench("publish", stored("blocked"), status=2).stderr
        assert "no run 'blocked'" in vpnbench("export", "es:blocked", status=2).stderr
        assert "Not publishing for now" in vpnbench(*IN_LAB, "--rounds", 2, env=through(URL)).stderr
    finally:
        block("write", False)


def test_nothing_is_sent_during_a_timed_window(through):
    spans = []

    def respond(request):
        began, answer = time.time(), forward(request)
        spans.append((began, time.time(), request.path))
        return answer

    with server(respond) as url:
        vpnbench(*IN_LAB, "--rounds", 3, env=through(url))
    trials = read_run(Path("run")).trials
    bulks = [began for began, _, path in spans if "_bulk" in path]
    after = {sum(datetime.timestamp(t.window_end) < began for t in trials) for began in bulks}
    assert after == {0, 2, 4, 6}
    for trial in trials:
        assert all(
            end < trial.started.timestamp() or began > trial.window_end.timestamp() for began, end, _ in spans
        )


def test_a_cluster_that_hangs_is_tried_once_and_fails_nothing(through):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        said = vpnbench(*IN_LAB, "--rounds", 3, env=through(url)).stderr
        silent.setblocking(False)
        tries = 0
        with pytest.raises(BlockingIOError):
            while silent.accept():
                tries += 1
    assert "no answer in time" in said
    assert tries == 2  # Before the run, and after its report.
    assert (
        "ELASTICSEARCH_PASSWORD"
        in vpnbench("publish", "run", env=through(URL) | {"ELASTICSEARCH_PASSWORD": "x"}, status=2).stderr
    )


def test_an_existing_cluster_with_its_own_ca_and_an_api_key_also_gets_metricbeat(stack):
    subject = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    sh(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        *subject,
        "-keyout",
        "key.pem",
        "-out",
        "ca.pem",
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    site = '007, "a" ${HOME} [x]'
    with server(forward, tls) as url:
        env = with_api_key(stack, documented_role()) | {"ELASTICSEARCH_HOSTS": url, "VPNBENCH_SITE": site}
        assert "ELASTICSEARCH_CA_FILE" in vpnbench("publish", stored("tls"), env=env, status=2).stderr
        env["ELASTICSEARCH_CA_FILE"] = "ca.pem"
        Path("ca.pem").chmod(0o600)
        said = vpnbench(*IN_LAB[2:], "--rounds", 3, env=env).stderr
    assert "Published as" in said
    assert "Live dashboard" in said
    for index in ("vpnbench-trials", "vpnbench-metricbeat"):
        assert stack.count(index=index, query={"term": {"vpnbench.site": site}})["count"] >= 6, said


def test_a_refusal_names_its_cause_and_remedy(stack):
    role = documented_role()
    del role["applications"]
    env = with_api_key(stack, role)
    said = vpnbench("publish", stored("keyed"), env=env, status=1).stderr
    assert "Kibana refused with status 403: Unable to bulk_create" in said
    assert "roles.yml" in said
    said = vpnbench("publish", "keyed", env=env | {"ELASTICSEARCH_API_KEY": "id:wrong"}, status=2).stderr
    assert "status 401: Unauthorized." in said
    assert "ELASTICSEARCH_API_KEY" in said


def test_no_template_has_a_setting_that_serverless_refuses(stack):
    templates = stack.indices.get_index_template(name="vpnbench*")["index_templates"]
    assert [list(one["index_template"]["template"]) for one in templates] == [["mappings"]] * 2


def test_what_a_release_published_exports_whole(stack, released):
    name = f"es:{released[0]['_id']}"
    for table in ("trials", "series"):
        text = gzip.decompress((FIXTURES / "format-1-published" / f"{table}.csv.gz").read_bytes()).decode()
        then = list(csv.DictReader(io.StringIO(text)))
        now = rows(name, "--table", table)
        # That release missed the outer headers in WireGuard's bundles, and gave less than its framing adds.
        for old, new in zip(then, now, strict=True):
            if old["target"] == "wireguard" and old.get("wire_overhead_pct"):
                framing_pct = 100 * (1494 / 1368 - 1)
                assert float(new["wire_overhead_pct"]) == pytest.approx(framing_pct, abs=0.4)
                old["wire_overhead_pct"] = new["wire_overhead_pct"]
            # It also billed what full buffers dropped, and gave costs below the daemons' own time.
            elif old.get("wire_overhead_pct") and float(old["udp_drops"]):
                assert 8 < float(new["wire_overhead_pct"]) < min(11, float(old["wire_overhead_pct"]))
                old["wire_overhead_pct"] = new["wire_overhead_pct"]
            if old.get("cpu_s_per_gb"):
                old["cpu_s_per_gb"] = max(old["cpu_s_per_gb"], old["daemon_cpu_s_per_gb"], key=float)
        assert [{column: row[column] for column in then[0]} for row in now] == then


def test_an_added_vpn_and_workload_can_be_searched_and_read_back(stack):
    env = project_with_additions()
    Path("plan.toml").write_text(PLAN)
    vpnbench("plan.toml", "--testbed", "lab", "--out", "run", env=env)
    own = [trial for trial in read_run(Path("run")).trials if trial.vpn == "wgpsk"]
    filters = [{"term": {"vpnbench.vpn": "wgpsk"}}, {"term": {"vpnbench.parameter.packet": 900}}]
    most = {"most": {"max": {"field": "vpnbench.metrics.big_rtt_ms"}}}
    found = stack.search(index="vpnbench-trials", query={"bool": {"filter": filters}}, aggs=most)
    assert found["aggregations"]["most"]["value"] == max(trial.metrics["big_rtt_ms"] for trial in own)
    assert rows(f"es:{own[0].run_id}", env=env) == rows("run", env=env)
