"""Exported pages and their index, in Chromium and Firefox."""

import functools
import http.server
import json
import os
import re
import subprocess
import sys
import threading
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from tests.browser.actions import assert_shows_the_first_convolution, click_on_canvas, select
from tests.helpers import vgf
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.oracles import oracle
from tests.helpers.tosa import Region, tosa_file

pytestmark = pytest.mark.browser

CHANGED = DATA / "small_cnn_v2_int8_debug.vgf"
# Firefox cannot be driven without a build of Playwright's own, so a page of ours watches the exported one and reports.
WATCHER = """<!doctype html><iframe src="models/page.html" width="1400" height="900"></iframe><script>
const timer = setInterval(() => {
  const page = frames[0].document;
  const panel = page.querySelector("node-data-provider-summary-panel")?.innerText ?? "";
  if (page.querySelector("webgl-renderer canvas") && panel.includes("Sum")) {
    clearInterval(timer);
    fetch("/report", { method: "POST", body: panel });
  }
}, 250);
</script>"""


@pytest.fixture
def web_server(tmp_path):
    """Serves the test's folder on loopback, and keeps what is posted to it."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            if self.path == "/report":
                server.report = self.rfile.read(int(self.headers["Content-Length"])).decode()
                server.has_report.set()
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        server.has_report, server.url = threading.Event(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def site(cli, saved, tmp_path):
    """A batch with a model of each status."""
    saved(EXAMPLE.read_bytes(), "models/a good #1.vgf")
    saved((DATA / "programs" / "conv_on_cpu.pte").read_bytes(), "models/deep/fallback.pte")
    saved(b"", "models/empty.vgf")
    region = Region()
    saved(tosa_file(region.returns(region.op("EXP", [region.input("int8[2]")], "int8[2]"))), f"models/{'z' * 150}.tosa")
    cli("convert", "models", "-o", "pages/nightly/", "--format", "html")
    return tmp_path / "pages" / "nightly"


def test_a_page_needs_nothing_else(page, cli, tmp_path):
    cli("convert", EXAMPLE, "-o", "a page #1.html")
    page.goto((tmp_path / "a page #1.html").as_uri())
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354,896")
    assert_shows_the_first_convolution(select(page, "CONV2D"))
    assert len([url for url in page.requests if not url.startswith(("blob:", "data:"))]) == 1


@pytest.mark.parametrize("name", ["</script><img src=x>", "[click](example.test)"])
def test_names_stay_text_in_a_page(page, cli, saved, tmp_path, name):
    cli("convert", saved(vgf.vgf_file(names=(name, "y"))), "-o", "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    panel = select(page, "input: ")
    expect(panel.locator("tr", has_text="role")).to_contain_text("input")
    expect(panel).to_contain_text(name)
    assert panel.locator("a, img").count() == 0


def test_a_link_keeps_its_selection_unless_it_was_cut_short(page, cli, tmp_path):
    cli("convert", EXAMPLE, "-o", "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert_shows_the_first_convolution(select(page, "CONV2D"))
    page.wait_for_url(lambda url: '"selectedNodeId":"0__' in unquote(url))
    link = page.url
    page.goto(link)
    assert_shows_the_first_convolution(page.locator("info-panel"))
    page.goto(link[: link.index("selectedGraphId")])
    page.wait_for_selector("webgl-renderer canvas")
    expect(page.locator("info-panel")).to_contain_text("smallest target")


def test_the_index_tallies_gives_reasons_and_sorts(page, site):
    page.set_viewport_size({"width": 1000, "height": 700})
    page.goto((site / "index.html").as_uri())
    assert page.locator("li").all_inner_texts() == ["1 not converted", "1 failed", "1 passed in part", "1 passed"]
    statuses = page.locator("td:nth-child(2)").all_inner_texts()
    assert "the file is empty" in statuses[0]
    assert "EXP" in statuses[1]
    assert "3 operators on the CPU" in statuses[2]
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000

    macs = page.locator("td:nth-child(4)")
    page.get_by_role("button", name="MACs").click()
    # Of the program's 68,256 MACs, 55,296 are on the CPU.
    assert macs.all_inner_texts() == ["", "0", "68.3 k", "354.9 k"]
    page.get_by_role("button", name="MACs").click()
    assert macs.all_inner_texts() == ["354.9 k", "68.3 k", "0", ""]


def test_a_site_in_a_subfolder_of_a_web_server_links_both_ways(page, site, web_server):
    index = f"{web_server.url}/pages/nightly/index.html"
    page.goto(index)
    for name, shown in (("a good #1.vgf", "354,896"), ("fallback.pte", "55,296")):
        page.get_by_role("link", name=name).click()
        expect(page.locator("node-data-provider-summary-panel")).to_contain_text(shown)
        page.get_by_role("link", name="All models").click()
        expect(page).to_have_url(index)
    assert all(url.startswith((f"{web_server.url}/pages/nightly/", "blob:", "data:")) for url in page.requests)


@pytest.fixture
def display():
    """On Linux, Firefox has WebGL only if there is a display, even when it is headless."""
    if sys.platform != "linux":
        yield {}
        return
    with subprocess.Popen([oracle("Xvfb"), "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_a_page_opens_in_firefox(cli, saved, web_server, display):
    cli("convert", EXAMPLE, "-o", "models/page.html")
    saved(WATCHER, "watcher.html")
    # Firefox's own requests go to the test's server, as a proxy that passes nothing on.
    preferences = {"webgl.force-enabled": True, "network.proxy.type": 1}
    for scheme in ("http", "ssl"):
        preferences |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": web_server.server_port}
    lines = [f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items()]
    profile = saved("".join(lines), "profile/user.js").parent
    command = [oracle("firefox-esr"), "--headless", "--profile", profile, f"{web_server.url}/watcher.html"]
    with subprocess.Popen(command, env=os.environ | display, stderr=subprocess.DEVNULL) as firefox:
        has_report = web_server.has_report.wait(120)
        firefox.terminate()
    assert has_report
    assert "354,896" in web_server.report


def test_a_diff_page_links_its_panes(page, cli, tmp_path):
    cli("diff", EXAMPLE, CHANGED, "--format", "html", "-o", "diff.html")
    page.goto((tmp_path / "diff.html").as_uri())
    click_on_canvas(page, "DEPTHWISE_CONV2D", pane=1)
    assert_both_panes_show_the_changed_convolution(page)
    assert page.outside == []


def test_a_diff_page_leads_with_the_summary_and_its_list_moves_both_panes(page, cli, tmp_path):
    cli("diff", EXAMPLE, CHANGED, "--format", "html", "-o", "diff.html")
    page.goto((tmp_path / "diff.html").as_uri())
    for words in ("2 added", "MACs"):
        expect(page.locator("body > header")).to_contain_text(words)
    page.locator("#changes a", has_text="DEPTHWISE_CONV2D").click()
    assert_both_panes_show_the_changed_convolution(page)


def test_a_diff_page_says_what_it_could_not_compare(page, cli, saved, tmp_path):
    broken = saved(vgf.vgf_file([vgf.module(bytes(8))]), "broken.vgf")
    assert cli("diff", broken, broken, "--format", "html", "-o", "diff.html").returncode == 2
    page.goto((tmp_path / "diff.html").as_uri())
    header = page.locator("body > header").inner_text().lower()
    assert "compared" in header
    assert "no differences" not in header


@pytest.mark.vendor
def test_wide_tables_leave_room_for_the_sentences_of_a_run(page, cli, tmp_path):
    cli("run", EXAMPLE.parent / "quantisation" / "int8.pte", "-o", "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    assert page.locator("body > header p").first.bounding_box()["width"] > 250


def assert_both_panes_show_the_changed_convolution(page):
    for pane, kernel in enumerate(("int8[3, 3, 8, 1]", "int8[5, 5, 8, 1]")):
        panel = page.locator("info-panel").nth(pane)
        expect(panel).to_contain_text("pad: [1, 1, 1, 1] -> [2, 2, 2, 2]")
        expect(panel).to_contain_text(re.compile(rf"weight\s+{re.escape(kernel)}"))
