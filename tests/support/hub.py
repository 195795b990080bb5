"""A mock of the Hugging Face Hub on loopback."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockHub(ThreadingHTTPServer):
    """Serves `directory` as every repository, at `commit`.

    Attributes:
        status: If set, the HTTP status of every response. 0 closes the connection instead.
        requests: The paths of all requests so far.
    """

    def __init__(self, directory, commit):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.directory, self.commit = directory, commit
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.status = None
        self.requests = []


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        path = hub.directory / self.path.rpartition("/")[2]
        if hub.status is not None:
            if hub.status:
                self.send_content(hub.status)
        elif "/resolve/" in self.path and path.is_file():
            self.send_content(200, path.read_bytes())
        elif "/resolve/" in self.path or "/tree/" in self.path:
            self.send_content(404, error_code="EntryNotFound")
        else:
            self.send_content(200, json.dumps({"id": "owner/name", "sha": hub.commit}).encode())

    do_HEAD = do_GET

    def send_content(self, status, content=b"", error_code=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", self.server.commit)
        if error_code:
            self.send_header("X-Error-Code", error_code)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
