"""The real Model Explorer, in Chromium."""

import pytest
from playwright.sync_api import expect

import vgf_adapter
from tests.browser.actions import assert_shows_the_first_convolution, select
from tests.helpers import vgf
from tests.helpers.graphs import DATA, EXAMPLE

pytestmark = pytest.mark.browser


def test_a_vgf_through_the_plugin(page, open_in_host):
    open_in_host(EXAMPLE, "vgf_adapter")
    expect(page.locator("info-panel")).to_contain_text("TOSA-1.0+INT, level 8k")
    assert_shows_the_first_convolution(select(page, "CONV2D"))


def test_its_json_without_the_plugin(page, open_in_host, tmp_path):
    vgf_adapter.convert(EXAMPLE, tmp_path / "graph.json")
    open_in_host(tmp_path / "graph.json")
    assert_shows_the_first_convolution(select(page, "CONV2D"))


def test_a_heat_map_from_the_plugins_menu(page, open_in_host):
    open_in_host(EXAMPLE, "vgf_adapter")
    page.wait_for_selector("webgl-renderer canvas")
    page.get_by_text("Add per-node data").click()
    page.locator(".cdk-overlay-container").get_by_text("MACs").click()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354896")


def test_an_error_reads_well_in_the_popup(page, open_in_host, saved):
    open_in_host(saved(b"version https://git-lfs.github.com/spec/v1", "<b>.vgf"), "vgf_adapter")
    page.locator("model-source-input .error-info-container").first.hover()
    expect(page.locator(".cdk-overlay-container")).to_contain_text("<b>.vgf: this is a Git LFS pointer")


def test_view_preloads_heat_maps_and_calls_nobody(page, serve):
    page.goto(serve("-m", "vgf_adapter", "view", EXAMPLE, DATA / "release_v0_11.vgf", "--no-browser", "--port", "0"))
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354,896")
    assert page.evaluate("fetch('/api/v1/check_new_version').then(r => r.json())")["runningVersion"] == ""
    assert page.outside == []


def test_view_follows_the_file_with_its_heat_maps(page, serve, saved):
    path = saved(EXAMPLE.read_bytes(), "m.vgf")
    page.goto(serve("-m", "vgf_adapter", "view", path, "--no-browser", "--port", "0"))
    figures = page.locator("node-data-provider-summary-panel")
    expect(figures).to_contain_text("354,896")
    assert "token" not in page.url
    path.write_bytes((DATA / "small_cnn_v2_int8_debug.vgf").read_bytes())
    macs = vgf_adapter.inspect(path).macs
    expect(page.locator("info-panel")).to_contain_text(f"{macs:,}")
    expect(figures).to_contain_text(f"{macs:,}")


def test_view_says_on_the_page_which_model_it_cannot_read(page, serve, saved):
    page.goto(serve("-m", "vgf_adapter", "view", EXAMPLE, saved(b"", "a&amp;b.vgf"), "--no-browser", "--port", "0"))
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354,896")
    expect(page.get_by_role("alert")).to_contain_text("a&amp;b.vgf: the file is empty")


def test_view_opens_models_whatever_their_names_end_in(page, serve, saved):
    bare, numbered = saved(EXAMPLE.read_bytes(), "model"), saved(EXAMPLE.read_bytes(), "model.v2")
    page.goto(serve("-m", "vgf_adapter", "view", bare, numbered, "--no-browser", "--port", "0"))
    expect(page.locator("node-data-provider-summary-panel")).to_contain_text("354,896")
    page.locator("graph-selector").click()
    expect(page.get_by_text("model.v2.bin", exact=True)).to_be_visible()


def test_view_draws_names_that_are_not_ascii(page, serve, saved):
    path = saved(vgf.vgf_file(names=("图像", "y")), "m.vgf")
    page.goto(serve("-m", "vgf_adapter", "view", path, "--no-browser", "--port", "0"))
    expect(page.locator("webgl-renderer svg").first).to_contain_text("图像")
