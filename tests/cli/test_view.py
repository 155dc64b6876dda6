"""The server of `view`, over HTTP on loopback."""

import http.client
import json
import mimetypes
import os
import re
import signal
import subprocess
import sys
from urllib.parse import quote, urlsplit

import psutil
import pytest

from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.vgf import weighted_vgf

ROUTES = [
    ("GET", "/"),
    ("GET", "/index.html"),
    ("GET", "/api/v1/get_extensions"),
    ("GET", "/api/v1/viewing?path=m.vgf"),
    ("GET", "/api/v1/send_command?json={}"),
    ("GET", "/apistream/server_director"),
    ("POST", "/apipost/v1/send_command"),
    ("POST", "/apipost/v1/upload"),
]


class Server:
    def __init__(self, folder, *arguments):
        (folder / "tmp").mkdir()
        command = [sys.executable, "-u", "-m", "vgf_adapter", "view", *arguments, "--no-browser", "--port", "0"]
        environment = os.environ | dict.fromkeys(("TMPDIR", "TEMP"), str(folder / "tmp"))
        self.process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
        self.address = urlsplit(next(line.strip() for line in self.process.stdout if line.startswith("http://")))
        self.token = self.address.query.removeprefix("token=")
        self.holder = {"Authorization": f"token {self.token}"}

    def send(self, path, method="GET", headers=None, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.address.port, timeout=60)
        connection.request(method, path, body, headers or {})
        return connection.getresponse()

    def get(self, path):
        return json.load(self.send(path, headers=self.holder))

    def convert(self, path, delete=False):
        command = {"cmdId": "convert", "extensionId": "vgf_adapter", "modelPath": path.as_posix(), "settings": {}}
        return self.get("/api/v1/send_command?json=" + quote(json.dumps(command | {"deleteAfterConversion": delete})))

    def viewing(self, path):
        return self.get("/api/v1/viewing?path=" + quote(path.as_posix()))

    def state(self):
        page = self.send("/", headers=self.holder).read().decode()
        return json.loads(re.search(r"const served = (.*);\n", page)[1])["state"]

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            self.process.communicate()


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("view"), EXAMPLE)
    yield server
    server.stop()


@pytest.fixture
def view(tmp_path):
    servers = []

    def start(*arguments):
        servers.append(Server(tmp_path, *arguments))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_a_stranger_gets_nothing(shared_server, method, path):
    for attempt in (path, f"{path.partition('?')[0]}?token=%C3%A9"):
        answer = shared_server.send(attempt, method)
        assert (answer.status, shared_server.token in answer.read().decode()) == (403, False)


def test_the_first_page_leaves_the_browser_nothing_to_send_elsewhere(shared_server):
    answer = shared_server.send(f"/?token={shared_server.token}")
    headers = [answer.getheader(name) for name in ("Set-Cookie", "Referrer-Policy", "Cache-Control")]
    assert (answer.status, headers) == (200, [None, "no-referrer", "no-store"])


def test_the_web_apps_files_are_all_that_needs_no_token(shared_server):
    assert shared_server.send("/static_files/favicon.svg").status == 200
    assert shared_server.send("/../server.py").status == 404


def test_only_the_holder_reads_a_file(shared_server, saved):
    path = "/api/v1/read_text_file?path=" + quote(str(saved("secret")))
    assert b"secret" not in shared_server.send(path).read()
    assert shared_server.get(path) == {"content": "secret"}


@pytest.mark.parametrize(
    ("headers", "uses_the_kept_token"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, True),
        ({"Origin": "https://forwarded.example.test", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
    ],
)
def test_a_forwarded_port_reloads_and_another_page_cannot(shared_server, headers, uses_the_kept_token):
    assert shared_server.send("/api/v1/get_extensions", headers=shared_server.holder | headers).status == 200
    assert (b"<script>" in shared_server.send("/", headers=headers).read()) == uses_the_kept_token


def test_the_token_for_starting_a_browser_works_once():
    from flask import Request

    from vgf_adapter.cli.server.access import Access

    access = Access()
    request = Request.from_values(query_string={"token": access.launch_token()})
    assert [access.admits(request), access.admits(request)] == [True, False]


@pytest.mark.skipif(os.name != "posix", reason="stops the server with a signal")
def test_no_request_deletes_anything_but_uploads(view, saved, tmp_path):
    server, precious = view(EXAMPLE), saved(EXAMPLE.read_bytes(), "precious/m.vgf")
    assert "graphCollections" in server.convert(precious, delete=True)
    part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="../../up.vgf"\r\n\r\n%b\r\n--x--\r\n'
    headers = server.holder | {"Content-Type": "multipart/form-data; boundary=x"}
    upload = json.load(server.send("/apipost/v1/upload", "POST", headers, part % EXAMPLE.read_bytes()))["path"]
    assert "graphCollections" in server.convert(tmp_path / upload, delete=True)
    server.stop()
    assert (server.process.returncode, precious.exists(), list((tmp_path / "tmp").iterdir())) == (0, True, [])


def test_an_upload_that_cannot_be_kept_is_refused_in_one_line(shared_server):
    part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="%b"\r\n\r\nmodel\r\n--x--\r\n'
    headers = shared_server.holder | {"Content-Type": "multipart/form-data; boundary=x"}
    answer = shared_server.send("/apipost/v1/upload", "POST", headers, part % (b"long" * 100))
    assert (answer.status, b"cannot be kept in the temporary folder" in answer.read()) == (507, True)


def test_the_server_follows_a_file_that_is_exported_over(view, saved):
    path = saved(weighted_vgf(bytes(36 << 20), (9 << 20,)), "m.vgf")
    server = view("m.vgf")
    assert "graphCollections" in server.convert(path)
    process = psutil.Process(server.process.pid)
    held = process.open_files() + (process.memory_maps() if sys.platform == "linux" else [])
    assert str(path) not in [entry.path for entry in held]

    events = server.send("/apistream/server_director", headers=server.holder)
    path.write_bytes(b"")
    assert b"refreshPage" in events.read()
    assert server.convert(path) == {"error": "m.vgf: the file is empty"}

    path.write_bytes(EXAMPLE.read_bytes())
    assert "graphCollections" in server.convert(path)
    macs = server.viewing(path)["heatMaps"][0]["MACs"]
    assert sum(result["value"] for result in macs["results"].values()) == 354_896


def test_two_models_of_one_name_are_told_apart(view, saved):
    first = saved(EXAMPLE.read_bytes(), "float/out/m.vgf")
    saved((DATA / "release_v0_11.vgf").read_bytes(), "int8/out/m.vgf")
    server = view("float", "int8")
    assert server.state()["uiState"]["paneStates"][0]["selectedCollectionLabel"] == "m.vgf (float/out)"
    assert server.convert(first)["graphCollections"][0]["label"] == "float/out"


def test_with_no_path_it_starts_and_follows_a_model_that_is_added(view, saved):
    server, path = view(), saved(EXAMPLE.read_bytes(), "m.vgf")
    assert server.state()["models"] == []
    events = server.send("/apistream/server_director", headers=server.holder)
    assert "graphCollections" in server.convert(path)
    assert list(server.viewing(path)["heatMaps"][0]) == ["MACs", "Memory"]
    # Adding a model is no reason to reload the page.
    assert [events.readline().strip() for _ in range(8)] == [b": heartbeat", b""] * 4
    path.write_bytes(b"")
    assert b"refreshPage" in events.read()


def test_with_no_path_an_option_for_a_model_is_refused(cli):
    done = cli("view", "--overlay", "times.csv", "--no-browser", "--port", "0")
    assert (done.returncode, "give a path" in done.err) == (2, True)


def test_a_script_is_served_as_one_whatever_the_system_calls_it(monkeypatch, tmp_path):
    from vgf_adapter.api.sources import ReadOptions
    from vgf_adapter.api.viewing import ViewedModels, view_settings
    from vgf_adapter.cli.server.access import Access
    from vgf_adapter.cli.server.routes import make_app
    from vgf_adapter.export.html.assets import web_app_folder

    # As Windows' registry can have it.
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    app = make_app(ViewedModels([], view_settings(ReadOptions(), ()), print), Access(), tmp_path)
    with app.test_client().get(next(web_app_folder().glob("main-*.js")).name) as answer:
        assert answer.mimetype.endswith("/javascript")


def test_with_no_model_to_show_it_does_not_start(cli, saved):
    done = cli("view", saved(b"", "empty.vgf"), "--no-browser", "--port", "0")
    assert (done.returncode, done.out, len(done.err.splitlines())) == (2, "", 1)
