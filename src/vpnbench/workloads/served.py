"""Workloads in which curl, at the spoke, fetches from an nginx of the trial's own at the hub."""

from vpnbench.hosts.network import endpoint, is_listening
from vpnbench.hosts.tools import Tool
from vpnbench.workloads.load import Load

# Neither the user's .curlrc nor their proxy.
CURL = "curl -q --silent --no-progress-meter --show-error --noproxy '*' --http1.1"
# One process, which stays root: no other user may read a node's folder. It serves `www` and nothing else.
_CONFIG = """daemon off;
master_process off;
user root;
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


class Served(Load):
    direction = "down"
    tools = (
        Tool("curl", "curl", "curl", oldest=(7, 68)),
        Tool("nginx", "nginx", "nginx", version_flag="-v"),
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
        where = ("-p", self.folder_on(path.hub), "-c", self._put("nginx.conf", config))
        server = self.spawn("nginx.txt", path.hub, "nginx", *where)
        self.await_ready(server, lambda: is_listening(path.hub, path.listen_port), "nginx")
        return f"http{'s' * has_tls}://{endpoint(path.address, path.port)}"
