"""What someone at a laptop can read from the viewer and from pages. All these tests share one page."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import vgf_adapter
from tests.browser.actions import row, select, shown_map, switch_graph
from tests.helpers import vgf
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.tosa import chain
from vgf_adapter.builder import palette

pytestmark = pytest.mark.browser

PROGRAMS = DATA / "programs"
MARKUP = "<img src=x>"
# Where each drawn node is in the window. Labels are pixels on a canvas, so only the renderer knows.
NODE_BOXES = """pane => {
  const renderer = me_test.renderers[pane], camera = renderer.webglRendererThreejsService;
  const origin = renderer.container.nativeElement.getBoundingClientRect();
  return renderer.nodesToRender.map(({ node }) => {
    const [x, y] = [renderer.getNodeX(node), renderer.getNodeY(node)];
    const [from, to] = [camera.convertScenePosToScreen(x, y), camera.convertScenePosToScreen(x, y + node.height)];
    return { id: node.id, label: node.label, top: origin.y + from.y, zoom: (to.y - from.y) / node.height };
  });
}"""


@pytest.fixture
def open_page(laptop, tmp_path):
    def open_model(model, **options):
        vgf_adapter.convert(model, tmp_path / "page.html", **options)
        laptop.goto((tmp_path / "page.html").as_uri())
        laptop.wait_for_selector("webgl-renderer canvas")
        return laptop.locator("info-panel")

    return open_model


@pytest.fixture
def view(laptop, serve):
    def start(*arguments):
        laptop.goto(serve("-m", "vgf_adapter", "view", *arguments, "--no-browser", "--port", "0"))
        return laptop.locator("info-panel")

    return start


def node_boxes(page, pane=0):
    """Once the camera has come to rest."""
    before, boxes = None, []
    while boxes != before:
        page.wait_for_timeout(500)
        before, boxes = boxes, page.evaluate(NODE_BOXES, pane)
    return boxes


def assert_can_be_clicked(controls):
    """Each is whole in the window, with nothing over its middle."""
    assert controls.count() > 0
    is_on_top = """control => {
      const box = control.getBoundingClientRect();
      return control.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }"""
    for control in controls.all():
        expect(control).to_be_in_viewport(ratio=0.9)
        assert control.evaluate(is_on_top), control


def test_a_tall_graph_opens_readable_at_its_top_and_can_still_be_fitted(laptop, open_page, saved):
    open_page(saved(chain(*["ABS"] * 60)), group="none")
    expect(laptop.locator(".colour-key")).to_be_visible()
    toolbar = laptop.locator(".toolbar").bounding_box()
    below_toolbar = toolbar["y"] + toolbar["height"]
    first = min(node_boxes(laptop), key=lambda box: box["top"])
    assert first["zoom"] >= 0.99
    assert below_toolbar <= first["top"] < below_toolbar + 40

    laptop.locator(".zoom-fit").click()
    assert all(below_toolbar <= box["top"] < 680 for box in node_boxes(laptop))


def test_velas_cycles_lie_on_the_convolution_and_have_a_key_and_a_unit(laptop, open_page, saved):
    # Vela names the first convolution after the RESCALE that follows it.
    rescale = next(each.id for each in vgf_adapter.load(EXAMPLE).operators if each.name == "RESCALE")
    rows = f"Original Operator,NNG Operator,Op Cycles,Name\nConv2D,Conv2D,514335,{rescale}\nAdd,Add,1200,0__op_228\n"
    panel = open_page(EXAMPLE, overlays=[saved(rows, "vela.csv")], group="none")
    key = laptop.locator(".colour-key")
    expect(key.locator(".scale span")).to_have_text(["1,200 cycles", "514,335 cycles"])
    assert len(set(key.locator("i").evaluate_all("all => all.map(each => each.style.backgroundColor)"))) == 10

    select(laptop, "CONV2D")
    expect(row(panel, "Vela time (cycles)")).to_contain_text("514,335 cycles")


def test_a_picked_heat_map_stays_from_graph_to_graph(laptop, open_page, saved):
    figures = saved(f"node,{MARKUP} ({MARKUP})\ncall_2,1.5\n", "times.csv")
    panel = open_page(PROGRAMS / "conv_on_cpu.pte", overlays=[figures])
    key = laptop.locator(".colour-key")
    expect(key.locator(".scale")).to_have_text(f"1.5 {MARKUP}")
    assert key.locator("img").count() == 0

    panel.locator(".index-row", has_text="Memory").click()
    switch_graph(laptop, "forward delegate 0")
    expect(row(panel, "declared target")).to_be_visible()
    expect(key.locator(".scale")).to_contain_text("bytes")
    expect(shown_map(laptop)).to_contain_text("Memory")

    key.get_by_label("Heat map").select_option(label="MACs")
    switch_graph(laptop, "forward overview")
    expect(key.locator(".scale")).to_contain_text("55,296 MACs")


def test_layers_without_debug_info_are_named_for_their_work(laptop, open_page):
    open_page(EXAMPLE, group="blocks")
    labels = [box["label"] for box in node_boxes(laptop)]
    assert {"1. CONV2D 3x3", "2. residual: CONV2D x2"} <= set(labels)
    assert not [label for label in labels if re.match(r"\d+\. (\d|.*RESCALE)", label)]


def test_an_operator_with_no_frame_of_the_users_says_so(laptop, open_page, saved):
    trace = ["", f'  File "/env/site-packages/executorch/backends/{MARKUP}.py", line 76, in call']
    record = json.dumps({"torch_info": {"stack_trace": trace}})
    panel = open_page(saved(chain("MATMUL", locations=[record])))
    select(laptop, "MATMUL")
    expect(row(panel, "no source line")).to_contain_text("no frame in the model's own code")
    expect(row(panel, "nearest frame")).to_contain_text(f"executorch/backends/{MARKUP}.py:76")


def test_view_shows_a_model_that_its_overlay_does_not_fit_and_follows_it_to_the_cpu(laptop, view, saved):
    path = saved((PROGRAMS / "cnn_int8.pte").read_bytes(), "m.pte")
    panel = view(path, "--overlay", saved(f"node,ms\n{MARKUP},1\n", "other.csv"))
    expect(row(panel, "declared target")).to_be_visible()
    expect(shown_map(laptop)).to_contain_text("MACs")
    expect(laptop.get_by_role("alert")).to_contain_text(re.compile(r"shown without the overlay .*other\.csv"))

    path.write_bytes((PROGRAMS / "conv_on_cpu.pte").read_bytes())
    expect(row(panel, "delegation")).to_contain_text("3 operators on the CPU")
    expect(laptop.locator(".colour-key")).to_contain_text("55,296 MACs")

    # While the file stays the same program, a reload keeps the user's place.
    switch_graph(laptop, "forward delegate 0")
    laptop.wait_for_url(re.compile(r"delegate%200"))
    laptop.reload()
    expect(laptop.locator(".colour-key")).to_contain_text("MACs")
    expect(row(panel, "declared target")).to_be_visible()


def test_view_with_no_path_has_a_start_page_whose_models_open_as_from_the_command_line(laptop, view, saved, tmp_path):
    panel = view()
    start = laptop.locator("model-source-input")

    def add(path):
        start.locator("input[type=file]").set_input_files(path)
        assert_can_be_clicked(start.locator(".btn-view-models, .btn-delete-model-item"))
        start.locator(".btn-view-models").click()

    def go_back():
        laptop.go_back()
        start.locator(".btn-delete-model-item").click()

    # Its delegate is larger than its method.
    add(PROGRAMS / "conv_on_cpu.pte")
    expect(row(panel, "delegation")).to_contain_text("3 operators on the CPU")
    expect(laptop.locator(".colour-key")).to_contain_text("55,296 MACs")

    go_back()
    vgf_adapter.convert(saved(chain("ABS", type_text="fp32[1000]")), tmp_path / "m.mlir")
    add(tmp_path / "m.mlir")
    expect(row(panel, "format")).to_contain_text("TOSA MLIR")
    expect(laptop.locator(".colour-key")).to_contain_text("4,000 bytes")

    go_back()
    add(saved(vgf.vgf_file(names=("图像", "y")), "names.vgf"))
    expect(laptop.locator("webgl-renderer svg").first).to_contain_text("图像")
    assert laptop.outside == []


@pytest.mark.vendor
def test_a_failed_run_opens_on_the_operator_at_fault(laptop, cli, tmp_path):
    model, node = PROGRAMS / "conv_on_cpu.pte", "0__op_213"
    # The program opens on its method, but what differs is inside its delegate.
    np.save(tmp_path / "wrong.npy", ~vgf_adapter.run(model, keep=[node]).numpy(node))
    done = cli("run", model, "--expect", f"{node}=wrong.npy", "-o", "run.html")
    assert re.search(r"conv_on_cpu\.pte: fail \(.*\); wrote run\.html", done.err)
    laptop.goto((tmp_path / "run.html").as_uri())
    panel = laptop.locator("info-panel")
    expect(row(panel, "id")).to_contain_text(node)
    expect(row(panel, "error")).to_contain_text("run.tensor")

    switch_graph(laptop, "forward overview")
    expect(row(panel, "delegation")).to_be_visible()
    expect(shown_map(laptop)).to_contain_text("Findings")
    colours = laptop.evaluate("me_test.renderers[0].webglRendererNdpService.curNodeDataProviderResults()")
    (call,) = [each.id for each in vgf_adapter.load(model).entries[0].graph.operators if each.delegate]
    assert [node_id for node_id, each in colours.items() if each["bgColor"] == palette.SEVERITIES["error"]] == [call]
    assert_can_be_clicked(laptop.locator(".toolbar .mat-icon-container:visible, title-bar button:visible"))


def test_a_finding_in_a_summary_leads_to_its_node_in_any_graph(laptop, cli, tmp_path):
    done = cli("check", PROGRAMS / "conv_on_cpu.pte", "--target", "TOSA-1.0+FP", "--all", "-o", "check.html")
    assert done.err.endswith("conv_on_cpu.pte: fail; wrote check.html\n")
    laptop.goto((tmp_path / "check.html").as_uri())
    panel = laptop.locator("info-panel")
    for operator in ("DEPTHWISE_CONV2D", "aten::convolution", "REDUCE_SUM"):
        link = laptop.locator("body > header p a").filter(has_text=re.compile(f"^{operator} ")).first
        link.click()
        expect(row(panel, "op name")).to_contain_text(operator)
        expect(row(panel, "id")).to_contain_text(link.inner_text().split()[1])


@pytest.mark.vendor
def test_a_diff_opens_readable_on_its_culprit_with_an_error_map_that_is_not_green(laptop, cli, tmp_path):
    folder = EXAMPLE.parent / "quantisation"
    done = cli("diff", folder / "float.pte", folder / "int8.pte", "--input", folder / "input.npy", "-o", "diff.html")
    assert done.err.endswith("; wrote diff.html\n")
    laptop.goto((tmp_path / "diff.html").as_uri())
    culprit = laptop.locator("body > header p a").first.inner_text()
    expect(row(laptop.locator("info-panel").nth(1), "module")).to_contain_text(culprit)

    key = laptop.locator(".colour-key:visible")
    expect(key).to_be_visible()
    colours = key.locator(".scale i").evaluate_all("all => all.map(each => each.style.backgroundColor)")
    assert len(colours) == 10
    for red, green, blue in (map(int, re.findall(r"\d+", colour)) for colour in colours):
        assert green < min(red, blue)

    # The plots lie over the old model's pane until the report is narrowed.
    laptop.locator("body > header").evaluate("report => report.style.width = '0'")
    assert_can_be_clicked(laptop.locator(".toolbar .mat-icon-container:visible, title-bar button:visible"))
    for pane in (0, 1):
        size = laptop.locator("webgl-renderer").nth(pane).bounding_box()
        assert (size["width"] > 450, size["height"] > 400, node_boxes(laptop, pane)[0]["zoom"] >= 0.99) == (True,) * 3
