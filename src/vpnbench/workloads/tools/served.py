"""Workloads in which curl, at the spoke, fetches from an nginx of the trial's own at the hub."""

from vpnbench.hosts.network import endpoint, is_listening, is_real_root
from vpnbench.hosts.software.tools import Tool
from vpnbench.workloads.load import Load

# Neither the user's .curlrc nor their proxy.
CURL = "curl -q --silent --no-progress-meter --show-error --noproxy '*' --http1.1"
# One process, which serves `www` and nothing else.
_CONFIG = """daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    sendfile on;
    keepalive_requests 100000;
    {temporary}
    server {{
        root www;
        listen {listen}{kind};
        {directives}
    }}
}}
"""
_TEMPORARY = " ".join(f"{use}_temp_path tmp;" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
_NOBODY = 65534
# Only root may pass through a node's folder, so it enters its own first. It may still take a low port.
_AS_NOBODY = (
    f"chown -R {_NOBODY} . && exec setpriv --reuid {_NOBODY} --regid {_NOBODY} --clear-groups --no-new-privs "
    '--inh-caps +net_bind_service --ambient-caps +net_bind_service "$@"'
)


class Served(Load):
    direction = "down"
    tools = (
        Tool("curl", "curl", "curl", oldest=(7, 68)),
        Tool("nginx", "nginx", "nginx", version_flag="-v"),
        Tool("setpriv", "util-linux", "util-linux", version_flag=None),
    )

    def _put(self, name: str, text: str) -> str:
        """On the server."""
        return self.put(self.path.hub, name, text)

    def _put_random(self, name: str, count: int) -> None:
        """Bytes that nothing on the way can compress."""
        self.path.hub.run("sh", "-c", 'head -c "$1" /dev/urandom >"$0"', self._put(name, ""), count)

    def _serve(self, directives: str, has_tls: bool) -> str:
        """Give the server's URL."""
        path = self.path
        listen, kind = endpoint(path.listen_address, path.listen_port), " ssl" * has_tls
        config = _CONFIG.format(temporary=_TEMPORARY, listen=listen, kind=kind, directives=directives)
        # In a user namespace, root is an ordinary user already, and the only one.
        is_root = is_real_root(path.hub)
        self._put("nginx.conf", config if is_root else f"user root;\n{config}")
        entering = ("env", "-C", self.folder_on(path.hub), *("sh", "-c", _AS_NOBODY, "sh") * is_root)
        server = self.spawn("nginx.txt", path.hub, *entering, "nginx", "-p", "./", "-c", "nginx.conf")
        self.await_ready(server, lambda: is_listening(path.hub, path.listen_port), "nginx")
        return f"http{'s' * has_tls}://{endpoint(path.address, path.port)}"
