"""The plots of the page of `diff --samples`, read back from their SVG as a person would read them off the axes."""

import base64
import math
import re
import struct
import subprocess
import sys
import zlib
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.helpers.graphs import EXAMPLE
from tests.helpers.tosa import Region, tosa_file
from vgf_adapter.accuracy.images import image_layout, output_image
from vgf_adapter.analysis.numerics import (
    LOWEST_DB,
    Blame,
    Cause,
    GateResult,
    Histogram,
    ModuleDistance,
    Numerics,
    OutputDistance,
    Place,
    ValueRange,
)
from vgf_adapter.export.html import plots
from vgf_adapter.export.html.accuracy_page import (
    accuracy_blocks,
    channels_plot,
    harm_plot,
    histogram_plot,
    image_plots,
    samples_plot,
)
from vgf_adapter.export.html.markup import summary_html
from vgf_adapter.export.reports.document import Plot

MARKUP = "</title></svg><img src=x>&amp;\x1b##[error]"
PLACE = Place("RESCALE", "op_1", "main", None)
CAUSE = Cause(
    module="m1",
    kind="narrow-range",
    reads=None,
    tensor=PLACE,
    float_tensor=PLACE,
    sqnr_db=3,
    bits=8,
    step=4 / 255,
    float_range=ValueRange(-4, 4),
    quantised_range=ValueRange(-2, 2),
    clipped_share=0.1,
    typical_levels=200,
    outlier_channels=(),
    outlier_ratio=1,
    histogram=Histogram(-4, 4, (1, 1000, 0, 100)),
    channel_ranges=(ValueRange(-1, 1), ValueRange(-2, 4)),
)


def numerics(samples=(10, 20), harms=(0.1, 0.9), cause=CAUSE, name="m", **others):
    modules = [ModuleDistance(f"{name}{n}", 9, 1, "ADD", f"op_{n}", "main", None, 9, h) for n, h in enumerate(harms)]
    cause = replace(cause, module=f"{name}1")
    return Numerics(
        outputs=(OutputDistance(name, 12, 1, False, sample_sqnr_db=tuple(samples)),),
        measured="new",
        samples=len(samples),
        modules=tuple(modules),
        culprits=(cause.module,),
        sqnr_db_if_mended=30,
        blame=Blame(0, (0,), 12, 12, True, None, None, None, False, (cause,), None),
        **others,
    )


def marks(plot, tag, kind):
    return [each for each in plot.svg.iter(tag) if each.get("class").removesuffix(" dense") == kind]


def scales(plot):
    """From pixels to values, by the ticks that are drawn. A log scale gives the power of ten."""
    x_ticks = [float(re.match(r"M([\d.]+)", each.get("d"))[1]) for each in marks(plot, "path", "axis")[:-1]]
    xs = [float(each.text.replace(",", "")) for each in marks(plot, "text", "tick middle")[:-2]]
    y_ticks = [heights(each)[0] for each in marks(plot, "path", "level grid")]
    ys = [float(each.text.replace("k", "000")) for each in marks(plot, "text", "tick end")]
    ys = np.log10(ys) if "log scale" in "".join(plot.svg.itertext()) else ys
    return np.poly1d(np.polyfit(x_ticks, xs, 1)), np.poly1d(np.polyfit(y_ticks, ys, 1))


def heights(path):
    return [float(each) for each in re.findall(r"[ V]([\d.]+)", path.get("d"))]


def boxes(plot, kind):
    """Left, right, bottom and top."""
    across, up = scales(plot)
    sizes = ([float(each.get(key)) for key in ("x", "y", "width", "height")] for each in marks(plot, "rect", kind))
    return np.array([(across(x), across(x + width), up(y + height), up(y)) for x, y, width, height in sizes])


def levels(plot, kind):
    return np.array([scales(plot)[1](heights(each)) for each in marks(plot, "path", kind) if "h" not in each.get("d")])


def near(values, tolerance=0.1):
    return pytest.approx(np.array(values), abs=tolerance)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([3, 97], "0 20 40 60 80 100"),
        ([-0.09, 0.21, math.nan, math.inf], "-0.1 -0.05 0 0.05 0.1 0.15 0.2 0.25"),
        ([0, 0], "0 0.2 0.4 0.6 0.8 1"),
        ([-5, -5], "-5 -4 -3 -2 -1 0"),
        ([-3.4e38, 1], "-4e+38 -3e+38 -2e+38 -1e+38 0 1e+38"),
    ],
)
def test_an_axis_holds_its_values_between_round_numbers(values, labels):
    assert [label for _, label in plots.value_axis("", values).ticks] == labels.split()


def test_each_modules_bar_is_as_high_as_its_harm_and_leads_to_its_node():
    plot = harm_plot(numerics(harms=(0.1, 0.6, 0.3)))
    assert boxes(plot, "plain") == near([(-0.4, 0.4, 0, 10), (1.6, 2.4, 0, 30)])
    assert boxes(plot, "bad") == near([(0.6, 1.4, 0, 60)])
    assert [link.node_id for _, link in plot.links] == ["op_0", "op_1", "op_2", "op_1"]


def test_among_a_thousand_modules_a_culprit_keeps_its_bar():
    plot = harm_plot(numerics(harms=(0.3, 0.2, *[0.0005] * 998)))
    assert (boxes(plot, "bad")[0, 3], plot.links[0][1].node_id) == (near(20), "op_1")
    assert len(plot.links) < 200


def test_each_samples_dot_is_at_its_sqnr():
    plot = samples_plot(numerics((20, 5, 15), gates=(GateResult("min_sqnr_db", 25, 12, False),)))
    assert levels(plot, "dot plain")[:, 0] == near([20, 5, 15])
    found = [levels(plot, kind)[0, 0] for kind in ("dot bad", "level pooled", "level mended", "level limit")]
    assert found == near([5, 12, 30, 25])


def test_among_thousands_of_samples_the_extremes_still_show():
    figures = [20.0] * 5000
    figures[1234], figures[4999] = 3, 28
    plot = samples_plot(numerics(figures))
    spans = levels(plot, "dot plain")
    assert ([spans.min(), spans.max()], len(spans) < 200) == (near([3, 28]), True)
    assert "worst: sample 1234, 3.0 dB" in plot.svg.itertext()


def test_samples_with_no_figure_lie_on_the_edges_and_leave_the_scale_alone():
    plot = samples_plot(numerics((20, None, LOWEST_DB)))
    assert [heights(marks(plot, "path", kind)[0])[0] for kind in ("dot equal", "dot bad")] == [plots.TOP, plots.BOTTOM]
    assert scales(plot)[1]([plots.BOTTOM, plots.TOP]) == near([0, 40])
    assert {"1 sample equal, on the top edge", "1 sample not comparable, on the bottom edge"} < set(plot.svg.itertext())


def test_equal_outputs_have_no_plots():
    equal = Numerics((OutputDistance("y", None, 0, False, sample_sqnr_db=(None, None)),), "new", samples=2)
    assert not any(isinstance(block, Plot) for block in accuracy_blocks(equal, (), shows_values=True))


def test_the_histogram_marks_what_lies_outside_the_quantised_range():
    plot = histogram_plot(CAUSE)
    assert boxes(plot, "range")[0, :2] == near([-2, 2], 0.01)
    assert boxes(plot, "plain")[:, [0, 1, 3]] == near([(-2, 0, 3)], 0.01)
    assert boxes(plot, "bad")[:, [0, 1, 3]] == near([(-4, -2, 0), (2, 4, 2)], 0.01)


def test_a_channels_bar_spans_its_values_and_marks_what_is_clipped():
    plot = channels_plot(CAUSE)
    assert boxes(plot, "range")[0, 2:] == near([-2, 2], 0.01)
    assert boxes(plot, "plain") == near([(-0.4, 0.4, -1, 1), (0.6, 1.4, -2, 4)], 0.01)
    assert boxes(plot, "bad") == near([(0.6, 1.4, 2, 4)], 0.01)
    outlier = channels_plot(replace(CAUSE, kind="outlier-channels", outlier_channels=(0,), step=9))
    assert boxes(outlier, "bad") == near([(-0.4, 0.4, -1, 1)], 0.01)


@pytest.mark.parametrize(
    ("changes", "count"), [({}, 4), ({"bits": None, "step": None}, 2), ({"histogram": Histogram(0, 1, (1, 1))}, 3)]
)
def test_without_values_no_plot_gives_away_a_weight_or_a_result(changes, count):
    found = numerics(cause=replace(CAUSE, **changes))
    plotted = [sum(isinstance(each, Plot) for each in accuracy_blocks(found, (), shows)) for shows in (True, False)]
    assert plotted == [4, count]


def test_a_models_text_stays_text_in_every_plot():
    place = Place(MARKUP, MARKUP, MARKUP, MARKUP)
    found = numerics(name=MARKUP, cause=replace(CAUSE, tensor=place), sample_names=(MARKUP, "/home/ann/data/b.npy"))
    found = replace(found, outputs=found.outputs * 2)
    images = [output_image(np.zeros((1, 1, 8, 8)), np.ones((1, 1, 8, 8)), 0, sample, False) for sample in (0, 1)]
    page = summary_html(list(accuracy_blocks(found, images, shows_values=True)), lambda link: [{"id": link.node_id}])
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page)
    assert ("img" in tags, tags.count("svg"), page.count("</svg>")) == (False, 6, 6)
    assert any(text.startswith("A: </title></svg><img src=x>&amp;") for text in texts)
    assert not re.search(r"\x1b|##\[|/home/ann", page)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((1, 3, 8, 8), "NCHW"),
        ((2, 540, 960, 4), "NHWC"),
        ((1, 1, 28, 28), "NCHW"),
        ((1, 12, 32, 32), None),
        ((1, 3, 3, 3), None),
        ((1, 1, 1, 1000), None),
        ((1, 32, 384), None),
    ],
)
def test_which_outputs_are_images(shape, layout):
    assert image_layout(shape) == layout


def pixels_of(image):
    png = base64.b64decode(image.get("href").split(",")[1])
    width, height = struct.unpack_from(">II", png, 16)
    rows = np.frombuffer(zlib.decompress(png[png.index(b"IDAT") + 4 : -16]), np.uint8).reshape(height, -1)
    return rows[:, 1:].reshape(height, width, 3)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("measured", ["new", "old"])
def test_both_results_and_their_difference_are_drawn(axes, measured):
    reference = np.tile(np.float32([1, 0.2, 0]), (2, 8, 10, 1))
    other = reference.copy()
    other[1, 2, 7, 2] = 0.6
    image = output_image(reference.transpose(axes), other.transpose(axes), 0, 0, needs_fit=False)
    assert (image.item, image.psnr_db) == (1, pytest.approx(10 * math.log10(240 / 0.36)))
    plot = next(image_plots(image, replace(numerics(), measured=measured)))
    old, new, difference, _ = map(pixels_of, plot.svg.iter("image"))
    assert [old[2, 7].tolist(), new[2, 7].tolist()][:: 1 if measured == "new" else -1] == [[255, 51, 0], [255, 51, 153]]
    assert np.argwhere(difference.any(axis=-1)).tolist() == [[2, 7]]


def test_a_large_image_is_thinned_without_losing_its_error():
    reference = np.full((1, 540, 960, 1), 100, np.uint8)
    other = reference.copy()
    other[0, 539, 301] = 49
    image = output_image(reference, other, 0, 0, needs_fit=False)
    assert image.psnr_db == pytest.approx(10 * math.log10(25 * 540 * 960))
    assert (image.whole.error.shape, image.whole.error[134, 75]) == ((135, 240), 51)
    assert (image.detail_corner, image.detail.error[63, 45]) == ((476, 256), 51)


def test_an_image_in_other_units_is_fitted():
    levels = np.arange(64, dtype=np.int8).reshape(1, 1, 8, 8)
    assert output_image(levels / 64 + 0.01, levels, 0, 0, needs_fit=True).whole.error.max() < 1e-12


def test_images_that_are_equal_or_have_nan_say_so():
    reference = np.zeros((1, 1, 8, 8))
    other = np.where(np.eye(8), np.nan, reference)
    equal, broken = (
        next(image_plots(output_image(each, other, 0, 0, False), numerics())) for each in (other, reference)
    )
    assert ("the images are equal" in equal.title, "no PSNR" in broken.title) == (True, True)
    assert pixels_of(list(broken.svg.iter("image"))[1])[0, :2].tolist() == [[0, 255, 255], [0, 0, 0]]


def brighter(step):
    region, image = Region(), "fp32[1,8,8,3]"
    return tosa_file(
        region.returns(region.op("ADD", [region.input(image), region.constant("fp32[1,1,1,1]", [step])], image))
    )


@pytest.mark.vendor
def test_the_page_shows_the_worst_samples_images_unless_values_are_left_out(cli, saved, tmp_path):
    np.save(
        tmp_path / "x.npy", np.ones((3, 1, 8, 8, 3), np.float32) * np.float32([0.9, 0.5, 0.7]).reshape(3, 1, 1, 1, 1)
    )
    command = ["diff", saved(brighter(0), "a"), saved(brighter(0.01), "b"), "--samples", "x.npy", "-o", "page.html"]
    cli(*command)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("on sample 1: PSNR 40.0 dB" in page, page.count("<image ")) == (True, 4)
    cli(*command, "--max-values", "0")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("Each sample&#x27;s SQNR" in page, page.count("<image ")) == (True, 0)


def test_a_diff_that_runs_nothing_loads_no_plots():
    program = (
        "import sys; from vgf_adapter.api.comparing import compare, ReadOptions;"
        "page = compare(sys.argv[1], sys.argv[1], ReadOptions()).page('a', 'b');"
        "print(b'.chart' in page, [name for name in sys.modules if name.endswith(('.plots', 'accuracy.images'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, EXAMPLE], text=True).strip() == "False []"
