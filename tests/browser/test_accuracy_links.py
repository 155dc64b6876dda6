"""The page of `diff --samples` at a laptop's size: what shows at first, and where its links lead."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.actions import row
from tests.helpers.graphs import EXAMPLE
from tests.helpers.quantised import in_module
from tests.helpers.tosa import Region, tosa_file

pytestmark = [pytest.mark.browser, pytest.mark.vendor]

FOLDER = EXAMPLE.parent / "quantisation"
MARKUP = "</title></svg><img src=x>"
SELECTED = "() => me_test.renderers[1].appService.panes()[1].selectedNodeInfo?.nodeId"


def test_the_answer_shows_at_once_and_its_links_select_their_nodes(laptop, cli, tmp_path):
    cli("diff", FOLDER / "float.pte", FOLDER / "int8.pte", "--samples", FOLDER / "samples.npy", "-o", "page.html")
    laptop.goto((tmp_path / "page.html").as_uri())
    report, panel = laptop.locator("body > header"), laptop.locator("info-panel").nth(1)
    harm = report.locator("figure", has_text="harm to the output")
    for words in ("Mend blocks.0.conv2", "With it in float", "Each sample's SQNR", "PSNR", "are clipped"):
        expect(report.get_by_text(words).first).to_be_in_viewport()
    expect(row(panel, "difference")).to_contain_text("conv2")
    culprit = laptop.evaluate(SELECTED)

    for name, link in (("stem", report.get_by_role("link", name="it in float")), ("head", report.locator("p a").first)):
        harm.locator("a", has_text=name).click()
        expect(row(panel, "difference")).to_contain_text(name)
        link.click()
        expect(row(panel, "difference")).to_contain_text("conv2")
        assert laptop.evaluate(SELECTED) == culprit
    report.locator("summary a").click()
    expect(row(panel, "op name")).to_contain_text("output")
    report.locator("h1", has_text="Why").locator("a", has_text="RESCALE").click()
    expect(row(panel, "op name")).to_contain_text("RESCALE")

    sizes = "images => Promise.all(images.map(async (each) => { const image = new Image();"
    sizes += " image.src = each.href.baseVal; await image.decode(); return image.naturalWidth }))"
    assert report.locator("image").evaluate_all(sizes) == [16, 16, 16, 64]
    report.locator("summary").click(position={"x": 4, "y": 10})
    laptop.locator("search-bar input").first.click()
    assert laptop.outside == []


def scaled(step):
    region = Region()
    operands = [region.input("fp32[4]"), region.constant("fp32[1]", [step])]
    return tosa_file(region.returns(region.op("ADD", operands, "fp32[4]", in_module(MARKUP))))


def test_a_modules_name_is_text_in_a_plot(laptop, cli, saved, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 4), np.float32))
    cli("diff", saved(scaled(1), "a"), saved(scaled(2), "b"), "--samples", "x.npy", "-o", "page.html")
    laptop.goto((tmp_path / "page.html").as_uri())
    expect(laptop.locator("header svg text", has_text=f"A: {MARKUP}")).to_be_visible()
    expect(laptop.locator("header img")).to_have_count(0)
