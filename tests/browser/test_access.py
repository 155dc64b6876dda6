"""Who gets into `view`, in Chromium."""

import contextlib
import http.client
import http.server
import socket
import socketserver
import threading
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.graphs import EXAMPLE

pytestmark = pytest.mark.browser

REFUSAL = "Open the address that `vgf-adapter view` printed"


@pytest.fixture
def address(serve):
    return urlsplit(serve("-m", "vgf_adapter", "view", EXAMPLE, "--no-browser", "--port", "0"))


@pytest.fixture
def neighbour():
    """A second server on the same host, which keeps the path and the headers of each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Another server</p>")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def forwarded(address):
    """The address of `view` on another port, as `ssh -L` gives it."""

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((address.hostname, address.port)) as upstream:
                threading.Thread(target=copy, args=(self.request, upstream), daemon=True).start()
                copy(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address._replace(netloc=f"127.0.0.1:{server.server_address[1]}")
        server.shutdown()


def assert_shows_the_model(page):
    """The worker has laid the graph out, and the server has sent its heat maps."""
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354,896")


def status_of(address, path, headers):
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def test_what_another_local_server_receives_admits_nobody(page, address, neighbour, saved):
    page.goto(address.geturl())
    assert_shows_the_model(page)
    page.evaluate("url => fetch(url, {mode: 'no-cors', credentials: 'include'})", f"{neighbour.url}/fetched")
    page.evaluate("url => { location.href = url }", f"{neighbour.url}/followed")
    page.wait_for_url(f"{neighbour.url}/followed")
    page.goto(f"{neighbour.url}/typed")
    assert page.evaluate("[document.cookie, localStorage.length, window.name]") == ["", 0, ""]

    assert {"/fetched", "/followed", "/typed"} <= {path for path, _ in neighbour.received}
    token, read_file = address.query.removeprefix("token="), f"/api/v1/read_text_file?path={quote(str(saved('x')))}"
    assert token not in str(neighbour.received)
    for _, headers in neighbour.received:
        assert not {"cookie", "referer", "authorization"} & {name.lower() for name in headers}
        # A program can claim any origin.
        replayed = headers | {"Host": address.netloc, "Sec-Fetch-Site": "same-origin"}
        assert status_of(address, read_file, replayed) == 403
    assert status_of(address, f"{read_file}&token={token}", {}) == 200

    # Nor can its page send the user's browser in.
    page.evaluate("url => { location.href = url }", f"http://{address.netloc}/")
    expect(page.get_by_text(REFUSAL)).to_be_visible()


def test_the_holder_reloads_and_uploads_through_a_forwarded_port(page, forwarded):
    page.goto(f"http://{forwarded.netloc}/")
    expect(page.get_by_text(REFUSAL)).to_be_visible()
    page.goto(forwarded.geturl())
    assert_shows_the_model(page)
    page.reload()
    assert_shows_the_model(page)
    assert "token" not in page.url

    # A model that is not there leaves the web app on its list of files.
    page.goto(f"http://{forwarded.netloc}/?data=" + quote('{"models": [{"url": "absent.vgf"}]}'))
    page.locator(".btn-delete-model-item").click()
    page.locator("model-source-input input[type=file]").set_input_files(EXAMPLE)
    page.locator(".btn-view-models").click()
    expect(page.locator("info-panel")).to_contain_text("TOSA-1.0+INT, level 8k")
