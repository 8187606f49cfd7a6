"""A test host whose engine has stand-ins for Elastic's images, and servers to put before a client."""

import ctypes
import hashlib
import http.client
import json
import os
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from dotenv import dotenv_values
from elasticsearch import Elasticsearch

from support.cache import cached, sh
from support.engine import BASE_IMAGE, builder, copy_images, docker, engine, vpn_images
from support.hosts import Internet
from vpnbench.model.cluster import DEFAULT_ELASTIC_VERSION as VERSION

RECIPES = Path(__file__).parent / "stack"
URL = "http://127.0.0.1:9200"
_BEATS = "github.com/elastic/beats/v7"
# Our config uses none of them, and their libraries are over half of the code.
_UNUSED_PLUGINS = (
    "add_cloud_metadata|add_kubernetes_metadata|providers/kubernetes|outputs/kafka|processors/script"
)


def _fetch_and_compile(folder):
    artifact = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{VERSION}:zip"
    options = (f"-Dartifact={artifact}", "-Dmdep.stripVersion", f"-DoutputDirectory={folder}")
    sh("mvn", "-q", "-B", "dependency:copy", *options, cwd=folder)
    with tempfile.TemporaryDirectory() as scratch:
        _compile_metricbeat(Path(scratch), folder / "metricbeat")


def _compile_metricbeat(scratch, program):
    def go(*arguments):
        # The stack's tests wait for this, so it gets a session, and with that a share of the CPU, of its own.
        env = os.environ | {"CGO_ENABLED": "0", "GOGC": "800"}
        return sh("go", *arguments, cwd=scratch, env=env, start_new_session=True)

    for name in ("go.mod", "main.go"):
        shutil.copy(RECIPES / name, scratch)
    beats, source = scratch / "beats", Path(json.loads(go("mod", "download", "-json", _BEATS))["Dir"])
    beats.mkdir()
    parts = (source / name for name in ("go.mod", "libbeat", "metricbeat", "winlogbeat"))
    sh("cp", "-r", "--no-preserve=mode", *parts, beats)
    plugins = (*beats.glob("libbeat/cmd/instance/imports_*.go"), *beats.glob("*/*/includes/includes.go"))
    sh(
        "sed",
        "-i",
        "-E",
        rf'\#_ ".*/({_UNUSED_PLUGINS})"#d',
        *plugins,
        beats / "metricbeat/beater/metricbeat.go",
    )
    go("mod", "edit", f"-replace={_BEATS}=./beats")
    # Unoptimised, and with a compiler that seldom collects its garbage, it builds in half the time.
    go("build", "-mod=mod", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-o", program)


def _digest(paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


def _programs_for_images():
    sources = _digest(RECIPES / name for name in ("go.mod", "main.go"))
    return cached(f"elastic-{VERSION}-{sources}", _fetch_and_compile)


def stack_images():
    """Apart from the other suites' images, which are copied to a guest's disk."""
    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(_programs_for_images)
        base, context = vpn_images(), compiling.result()

    def build(data):
        shutil.copytree(RECIPES, context, dirs_exist_ok=True)
        copy_images(base, data)
        arguments = ("--build-arg", f"BASE_IMAGE={BASE_IMAGE}", "--build-arg", f"VERSION={VERSION}")
        with builder(data) as env:
            for name in ("metricbeat", "kibana", "elasticsearch"):
                tag = f"elastic/{name}:{VERSION}"
                docker(env, "build", "--network", "host", *arguments, "--target", name, "-t", tag, context)

    recipes = _digest(sorted(path for path in RECIPES.iterdir() if path.is_file()))
    return cached(f"{base.name}-{VERSION}-{recipes}", build)


@contextmanager
def _inside(host):
    """Move this thread, and whatever it starts, into a test host's network."""
    setns = ctypes.CDLL(None).setns
    with Path("/proc/thread-self/ns/net").open() as home, Path(f"/proc/{host.pid}/ns/net").open() as away:
        assert setns(away.fileno(), 0) == 0
        try:
            yield
        finally:
            assert setns(home.fileno(), 0) == 0


@contextmanager
def office_with_engine():
    """Give the environment that reaches its engine. Until the block ends, loopback is the office's."""
    images = stack_images()
    with ExitStack() as made:
        net = made.enter_context(Internet())
        env = made.enter_context(engine(net.office.enter, images=images))
        made.enter_context(_inside(net.office))
        state = made.enter_context(tempfile.TemporaryDirectory(prefix="state-"))
        made.callback(
            subprocess.run, "docker ps -aq | xargs -r docker rm -f", shell=True, env=os.environ | env
        )
        yield env | {"VPNBENCH_STACK": "", "XDG_STATE_HOME": state}


def password(env, user):
    return dotenv_values(Path(env["XDG_STATE_HOME"], "vpnbench/passwords.env"))[f"{user.upper()}_PASSWORD"]


def client(env, user="elastic"):
    return Elasticsearch(URL, basic_auth=(user, password(env, user)), request_timeout=60)


@contextmanager
def server(respond, tls=None):
    """An HTTP server on loopback. `respond(request)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        if tls:
            listening.socket = tls.wrap_socket(listening.socket, server_side=True)
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        try:
            yield f"{'https://localhost' if tls else 'http://127.0.0.1'}:{listening.server_port}"
        finally:
            listening.shutdown()


def forward(request, **changed):
    """The real Elasticsearch's answer."""
    upstream = http.client.HTTPConnection(URL.removeprefix("http://"))
    headers = {name.lower(): value for name, value in request.headers.items()} | changed
    upstream.request(request.command, request.path, request.body, headers | {"accept-encoding": "identity"})
    reply = upstream.getresponse()
    kept = {
        name: reply.headers[name] for name in ("Content-Type", "X-Elastic-Product") if reply.headers[name]
    }
    return reply.status, kept, reply.read()
