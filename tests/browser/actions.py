"""What a user does in Model Explorer."""

import re

from playwright.sync_api import expect


def search(page, label, pane=0):
    page.wait_for_selector("webgl-renderer canvas")
    page.locator("search-bar input").nth(pane).press_sequentially(label)
    return page.locator("search-bar mat-tree-node.leaf").get_by_text(re.compile(rf"^\s*{label}")).first


def select(page, label):
    """Selects a node from the search bar, as a user would, and returns the side panel."""
    search(page, label).click(modifiers=["Alt"])
    return page.locator("info-panel")


def click_on_canvas(page, label, pane):
    """Only a click on the node itself moves the other pane. The search brings it to the middle, with an animation."""
    search(page, label, pane).click()
    page.locator("search-bar .btn-clear-container").click()
    for _ in range(60):
        page.wait_for_timeout(500)
        page.locator("webgl-renderer").nth(pane).click(delay=50)
        if "byte offset" in page.locator("info-panel").nth(pane).inner_text():
            return


def switch_graph(page, name):
    page.locator(".graph-selector-label").click()
    page.locator(".cdk-overlay-container").get_by_text(name).click()


def row(panel, heading):
    return panel.locator("tr", has=panel.page.get_by_text(heading, exact=True)).first


def shown_map(page):
    return page.locator("node-data-provider-summary-panel .index-row.selected")


def assert_shows_the_first_convolution(panel):
    for text in ("acc_type", "INT32", "int8[8, 3, 3, 3]", "stem.0", "55,296"):
        expect(panel).to_contain_text(text)
