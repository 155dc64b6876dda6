import json
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import missing

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
# The host checks for a new version as it starts, and has no switch for that.
STOCK_SERVER = """
import socket, sys
from model_explorer import server
server._check_new_version = lambda *_: {}
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
server.start(host="127.0.0.1", port=port, no_open_in_browser=True, extensions=sys.argv[1:])
"""
expect.set_options(timeout=120_000)


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    with new_page(browser, 1500, 950) as page:
        yield page


@pytest.fixture(scope="session")
def laptop(browser):
    """One page for many tests, of the size that a browser has on a screen of 1366 x 768."""
    with new_page(browser, 1366, 680) as page:
        yield page


def new_page(browser, width, height):
    """Lets no request leave this machine, and lists in `outside` those that tried."""
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(120_000)
    page.outside, page.requests = [], []

    def route(route):
        page.requests.append(route.request.url)
        if route.request.url.startswith(("http://127.0.0.1:", "file:", "blob:", "data:")):
            route.continue_()
        else:
            page.outside.append(route.request.url)
            route.abort()

    page.route("**/*", route)
    return page


@pytest.fixture
def serve():
    """Starts a server, and returns the address that it prints."""
    processes = []

    def start(*arguments):
        processes.append(
            subprocess.Popen([sys.executable, "-u", *map(str, arguments)], stdout=subprocess.PIPE, text=True)
        )
        return next(line.strip() for line in processes[-1].stdout if re.match(r"http://127\.0\.0\.1:", line))

    yield start
    for process in processes:
        process.terminate()
        process.communicate()


@pytest.fixture
def open_in_host(page, serve):
    def open_model(path, *extensions):
        data = quote(json.dumps({"models": [{"url": str(path)}]}))
        page.goto(f"{serve('-c', STOCK_SERVER, *extensions)}/?data={data}")

    return open_model
