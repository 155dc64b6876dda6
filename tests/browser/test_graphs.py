"""What the real Model Explorer makes of our graphs, heat maps and panels."""

import re

import pytest
from playwright.sync_api import expect

import vgf_adapter
from tests.browser.actions import row, select, shown_map
from tests.helpers import vgf
from tests.helpers.drawings import with_error
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.tosa import chain

pytestmark = pytest.mark.browser


@pytest.fixture
def open_page(page, tmp_path):
    def open_model(model, **options):
        vgf_adapter.convert(model, tmp_path / "page.html", **options)
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("webgl-renderer canvas")
        return page.locator("info-panel")

    return open_model


def sums(page):
    return row(page.locator("node-data-provider-summary-panel"), "Sum").locator("td:visible")


def test_the_plugin_opens_on_the_method_although_its_delegate_is_larger(page, open_in_host):
    open_in_host(DATA / "programs" / "conv_on_cpu.pte", "vgf_adapter")
    panel = page.locator("info-panel")
    expect(row(panel, "delegation")).to_contain_text("3 operators on the CPU, 81% of the MACs")
    expect(row(panel, "op node count")).to_contain_text(re.compile(r"count\s+8\s"))
    expect(row(panel, "file")).to_contain_text(str(DATA))


def test_an_error_in_the_second_delegate_shows_at_once_and_inside_it(page, open_page):
    panel = open_page(with_error("programs/mutable.pte", "forward delegate 1"))
    expect(row(panel, "error")).to_contain_text("forward delegate 1, MATMUL")
    expect(shown_map(page)).to_contain_text("Findings (count)")

    page.locator(".graph-selector-label").click()
    page.locator(".cdk-overlay-container").get_by_text("forward delegate 1").click()
    expect(row(panel, "declared target")).to_be_visible()
    expect(shown_map(page)).to_contain_text("Findings (count)")


def test_a_link_leads_from_a_finding_to_its_operator_in_a_closed_layer(page, open_page, saved):
    model = chain("ABS", "ABS", "EXP", "ABS", type_text="int32[4]", locations=["a/w", "a/x", "b/y", "b/z"])
    panel = open_page(saved(model), group="source")
    select(page, "1 error")
    row(panel, "1. EXP").get_by_text("0__op_2").click(modifiers=["Alt"])
    expect(row(panel, "op name")).to_contain_text("EXP")
    expect(row(panel, "namespace")).to_contain_text("b")


def test_an_unknown_cost_has_no_sum(page, open_page):
    open_page(DATA / "programs" / "xnn_vgf.pte")
    expect(shown_map(page)).to_contain_text("MACs, partly unknown")
    expect(sums(page)).to_have_text(["Sum", "-", "-"])


def test_an_overlay_shows_first_with_its_sum(page, open_page, saved):
    figures = saved("node;time (ms)\n0__op_211;1,5\n0__op_228;2,25\n", "times.csv")
    open_page(EXAMPLE, overlays=[figures])
    expect(shown_map(page)).to_contain_text("time (ms)")
    expect(sums(page).nth(1)).to_have_text("3.75")


def test_a_name_that_is_not_ascii_is_drawn_as_svg_text(page, open_page, saved):
    open_page(saved(vgf.vgf_file(names=("größe", "выход"))))
    expect(page.locator("webgl-renderer svg text", has_text="output: выход")).to_have_count(1)


def test_two_models_of_one_name_are_told_apart(page, serve, saved):
    paths = [saved(vgf.vgf_file(), f"{folder}/model.vgf") for folder in ("before", "after")]
    page.goto(serve("-m", "vgf_adapter", "view", *paths, "--no-browser", "--port", "0"))
    page.wait_for_selector("webgl-renderer canvas")
    page.locator(".graph-selector-label").click()
    for folder in ("before", "after"):
        expect(page.locator(".cdk-overlay-container")).to_contain_text(f"model.vgf ({folder})")


def test_the_menu_of_maps_follows_the_sizes_that_view_was_given(page, serve, saved):
    model = saved(chain("ABS", type_text="fp32[?,5]"), "dynamic.tosa")
    page.goto(serve("-m", "vgf_adapter", "view", model, "--input-shape", "7x5", "--no-browser", "--port", "0"))
    page.wait_for_selector("webgl-renderer canvas")
    page.get_by_text("Add per-node data").click()
    page.locator(".cdk-overlay-container").get_by_text("Memory").click()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(sums(page)).to_have_text(["Sum", "140", "140"])
