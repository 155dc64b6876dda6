"""What the pages of `diff`, `run` and `check` hold, and what the commands say of them."""

import base64
import gzip
import html
import json
import re
from xml.etree.ElementTree import Element, SubElement

import pytest

from tests.helpers.graphs import EXAMPLE
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.export.html.markup import summary_html
from vgf_adapter.export.reports.document import Link, Plot, Sentence, Table, as_markdown, as_text

MARKUP = '"><img src=x>'


def everything_in(path):
    """The summary and the unpacked data, without the viewer's own code."""
    page = path.read_text(encoding="utf-8")
    packed = re.search(r'id="model">([^<]+)<', page)[1]
    return re.search("<header>.*</header>", page, re.DOTALL)[0] + gzip.decompress(base64.b64decode(packed)).decode()


def weighted(first):
    """Its weights are `first` and the next four numbers. One stands alone, and the others pass through an operator."""
    region = Region()
    weights = region.op("IDENTITY", [region.constant("int32[4]", list(range(first + 1, first + 5)))], "int32[4]")
    above = region.op("GREATER", [region.input("int32[4]"), region.constant("int32[1]", [first])], "bool[4]")
    return tosa_file(region.returns(above, region.op("GREATER", [region.input("int32[4]"), weights], "bool[4]")))


@pytest.mark.parametrize("command", ["diff old new", pytest.param("run new", marks=pytest.mark.vendor), "check new"])
def test_a_page_can_be_shared_without_weights(cli, saved, tmp_path, command):
    saved(weighted(7654310), "old")
    saved(weighted(7654320), "new")
    found = []
    for options in ([], ["--max-values", "0"]):
        cli(*command.split(), "-o", "page.html", *options)
        found.append(re.findall(r"7,?654,?3\d\d|7\.654", everything_in(tmp_path / "page.html")))
    assert {"7654320", "7654321"} <= set(found[0])
    assert found[1] == []


def test_nor_does_it_hold_those_of_another_dialect(cli, saved, tmp_path):
    for name, first in (("old.mlir", 7654310), ("new.mlir", 7654320)):
        text = f"""func.func @main() -> tensor<1xi32> {{
          %0 = stablehlo.constant dense<{first}> : tensor<1xi32>
          %1 = "other.scale"(%0) {{weights = dense<{first + 1}> : tensor<1xi32>}} : (tensor<1xi32>) -> tensor<1xi32>
          %2 = tosa.abs %1 : (tensor<1xi32>) -> tensor<1xi32>
          return %2 : tensor<1xi32>
        }}"""
        saved(text, name)
    for options, expected in (([], True), (["--max-values", "0"], False)):
        cli("diff", "old.mlir", "new.mlir", "-o", "page.html", *options)
        assert ("76543" in everything_in(tmp_path / "page.html")) == expected


def test_a_limit_on_values_is_refused_where_it_would_do_nothing(cli):
    done = cli("diff", EXAMPLE, EXAMPLE, "--format", "json", "--max-values", "0")
    assert (done.returncode, done.out, "--max-values is for pages" in done.err) == (2, "", True)


@pytest.mark.parametrize(
    ("command", "status", "line"),
    [
        ("diff good bad -o x.html", 1, r"good to bad: 1 added, 1 removed, 0 changed.*; wrote x\.html"),
        ("check bad -o x.html", 1, r"bad: fail; wrote x\.html"),
        ("check good bad -o x.xml", 1, r"2 files: 1 passed, 1 failed; wrote x\.xml"),
        pytest.param("run good -o x.html", 0, r"good: pass \(.*\); wrote x\.html", marks=pytest.mark.vendor),
    ],
)
def test_a_report_in_a_file_leaves_its_verdict_on_the_screen(cli, saved, tmp_path, command, status, line):
    saved(chain("ABS", type_text="int32[4]"), "good")
    saved(chain("EXP", type_text="int32[4]"), "bad")
    done = cli(*command.split())
    assert (done.returncode, done.out, (tmp_path / command.split()[-1]).exists()) == (status, "", True)
    assert re.fullmatch(line, done.err.strip())


def test_the_page_of_a_check_is_for_one_model(cli):
    done = cli("check", EXAMPLE, EXAMPLE, "-o", "x.html")
    assert (done.returncode, "a page is for one model" in done.err) == (2, True)


def test_links_and_plots_are_for_pages_and_hold_a_models_text_as_text():
    link, svg = Link(MARKUP, MARKUP, "a\n#[b"), Element("svg")
    anchor = SubElement(svg, "a")
    SubElement(anchor, "text", fill=MARKUP).text = MARKUP
    report = [Sentence("See ", link, "."), Plot(MARKUP, svg, [(anchor, link)]), Table("", ["Node"], [[link]])]
    plain = [f"See {MARKUP}.", Table("", ["Node"], [[MARKUP]])]
    assert (as_text(report, colour=False), as_markdown(report)) == (as_text(plain, colour=False), as_markdown(plain))

    page = summary_html(report, lambda link: [{"graph": link.graph, "node": link.node_id}])
    assert ("<svg><a " in page, "<img" in page) == (True, False)
    destinations = [json.loads(html.unescape(each)) for each in re.findall('data-panes="(.*?)"', page)]
    assert destinations == [[{"graph": MARKUP, "node": "a\n#[b"}]] * 3
