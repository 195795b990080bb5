"""Downloads, from a server that the test runs on loopback."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from langscout.data import download
from langscout.data.download import Download, download_all
from langscout.data.parallel import extract_members
from langscout.errors import UserError
from tests.support.studies import find_free_port

CONTENT = b"a O\n" * 100


@pytest.fixture
def server(monkeypatch):
    """Serve each `(status, body)` of `responses` in turn, with the Content-Length of CONTENT."""
    monkeypatch.setattr(download, "FIRST_RETRY_DELAY_SECONDS", 0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.request_paths.append(self.path)
            status, body = self.server.responses.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.request_paths, http_server.url = (
            [],
            f"http://127.0.0.1:{http_server.server_port}",
        )
        threading.Thread(target=http_server.serve_forever, args=[0.01]).start()
        yield http_server
        http_server.shutdown()


@pytest.fixture
def fetch(tmp_path, server):
    def fetch_file():
        request = Download(
            f"{server.url}/commit/a.txt", "corpus/a.txt", hashlib.sha256(CONTENT).hexdigest()
        )
        download_all([request], tmp_path / "cache", tmp_path / "raw")
        return (tmp_path / "raw/corpus/a.txt").read_bytes()

    return fetch_file


def test_download_retries_failures_and_caches_file(server, fetch):
    server.responses = [(503, CONTENT), (200, CONTENT[:9]), (200, CONTENT.upper()), (200, CONTENT)]
    assert fetch() == fetch() == CONTENT
    assert server.request_paths == ["/commit/a.txt"] * 4


@pytest.mark.parametrize(
    ("responses", "cause"), [([(200, CONTENT.upper())] * 4, "altered"), ([(404, CONTENT)], "404")]
)
def test_failed_download_leaves_no_file(server, fetch, tmp_path, responses, cause):
    server.responses = list(responses)
    with pytest.raises(UserError, match=f"corpus/a.txt.*{cause}"):
        fetch()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_corrupt_cached_file_is_downloaded_again(server, fetch, tmp_path):
    server.responses = [(200, CONTENT)] * 2
    fetch()
    next((tmp_path / "cache").iterdir()).write_text("damaged")
    assert fetch() == CONTENT


def test_mirror_directory_without_file_raises_error(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(UserError, match=r"lacks corpus/a\.txt"):
        fetch()


def test_mirror_directory_is_verified_against_checksum(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", str(tmp_path / "mirror"))
    (tmp_path / "mirror/corpus").mkdir(parents=True)
    (tmp_path / "mirror/corpus/a.txt").write_text("other")
    with pytest.raises(UserError, match="altered"):
        fetch()


def test_mirror_url_replaces_host(server, fetch, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", f"{server.url}/mirror/")
    server.responses = [(200, CONTENT)]
    assert fetch() == CONTENT
    assert server.request_paths == ["/mirror/corpus/a.txt"]


def test_connection_error_message_omits_password(fetch, monkeypatch):
    monkeypatch.setenv("LANGSCOUT_MIRROR", f"http://me:s3cret@127.0.0.1:{find_free_port()}")
    with pytest.raises(UserError, match="Check the network") as caught:
        fetch()
    assert "s3cret" not in str(caught.value)


def test_extract_members_writes_only_requested_regular_files(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        for name in ("../outside", "./set/requested", "./set/other"):
            member = tarfile.TarInfo(name)
            member.size = 1
            tar.addfile(member, io.BytesIO(b"x"))
        link = tarfile.TarInfo("./set/link")
        link.type, link.linkname = tarfile.SYMTYPE, "../../outside"
        tar.addfile(link)
    with pytest.raises(UserError, match="has no set/link"):
        extract_members(tmp_path / "a.tar.gz", ["set/requested", "set/link"], tmp_path / "out")
    assert sorted(p.name for p in tmp_path.rglob("*") if not p.is_dir()) == [
        "a.tar.gz",
        "requested",
    ]
