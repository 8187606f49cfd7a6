"""Not Kibana: only its status and its import, as its docs give them. Elasticsearch checks the passwords."""

import base64
import email
import json
import os
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def roles(authorization):
    url = f"{os.environ['ELASTICSEARCH_HOSTS']}/_security/_authenticate"
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url, headers={"Authorization": authorization})
        ) as reply:
            return json.load(reply)["roles"]
    except OSError:
        return []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        own = f"{os.environ['ELASTICSEARCH_USERNAME']}:{os.environ['ELASTICSEARCH_PASSWORD']}"
        is_ready = roles(f"Basic {base64.b64encode(own.encode()).decode()}") == ["kibana_system"]
        self.answer(
            200 if is_ready else 503, status={"overall": {"level": "available" if is_ready else "critical"}}
        )

    def do_POST(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        (part,) = email.message_from_bytes(
            head + self.rfile.read(int(self.headers["Content-Length"]))
        ).get_payload()
        if "kibana_admin" not in roles(self.headers["Authorization"] or ""):
            return self.answer(403, message="Forbidden")
        request = (self.path, part.get_param("name", header="content-disposition"), part.get_filename()[-7:])
        if (
            request != ("/api/saved_objects/_import?overwrite=true", "file", ".ndjson")
            or not self.headers["kbn-xsrf"]
        ):
            return self.answer(400, message="Bad Request")
        names = [json.loads(line)["id"] for line in part.get_payload(decode=True).splitlines()]
        print("imported", *names, flush=True)
        return self.answer(200, success=True, successCount=len(names))

    def answer(self, code, **body):
        self.send_response(code)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("", 5601), Handler).serve_forever()
