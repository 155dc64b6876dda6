"""Faults are planted in small networks. NumPy says what mending them gains, and the report must say the same."""

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, ROOT, load
from tests.helpers.quantised import WIDTH, fake_quantised_sqnr, float_file, int8_file, layers, samples
from vgf_adapter.accuracy.blame import CulpritSearch
from vgf_adapter.accuracy.grids import Grid, fit_grid, rounded_weights
from vgf_adapter.analysis.numerics import QuantiserSettings
from vgf_adapter.export.reports.diff_report import diff_document
from vgf_adapter.export.reports.document import as_text
from vgf_adapter.export.reports.numerics_report import quantiser_lines

X = samples(3)
EXAMPLE = ROOT / "examples" / "quantisation"


def compared(network, debug_info=True, x=X, **options):
    old, new = (load(write(network, X, debug_info)) for write in (float_file, int8_file))
    return vgf_adapter.diff(old, new, samples=x, **options)


def lines(result):
    return [line.strip() for line in as_text(diff_document("a", "b", result, False), colour=False).splitlines()]


@pytest.mark.vendor
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"range_factor": 0.1}, "narrow-range"),
        ({"range_factor": 0.1, "relu": True}, "narrow-range"),
        ({"range_factor": 30}, "wide-range"),
        ({"range_factor": 1000}, "wide-range"),
        ({"greatest_weight": 3}, "coarse-weights"),
        ({"greatest_weight": 3, "is_matrix_in_float": True}, "coarse-weights"),
    ],
)
def test_a_planted_fault_is_found_with_its_cause_and_its_gain(fault, kind):
    network = layers(3, l1=fault)
    found = compared(network).numerics
    assert (found.culprits, found.worst_module, found.blame.causes[0].kind) == (("l1",), "l1", kind)
    assert found.outputs[0].sqnr_db == pytest.approx(fake_quantised_sqnr(network, X), abs=0.2)
    assert found.blame.modelled_sqnr_db == pytest.approx(found.outputs[0].sqnr_db, abs=0.2)
    # After a tensor that is rounded to one value, the later ranges are known only roughly.
    margin = 3 if fault == {"range_factor": 1000} else 0.7
    assert found.sqnr_db_if_mended == pytest.approx(fake_quantised_sqnr(network, X, ["l1"]), abs=margin)
    assert found.blame.settings.modules == (("l1", "after_l1") if "relu" in fault else ("l1",))
    assert [module.path for module in found.modules] == ["l0", "l1", "l2"]
    assert found.modules[1].harm > 0.9


@pytest.mark.vendor
def test_an_output_that_is_rounded_to_nothing_is_blamed():
    found = compared(layers(2, l1={"range_factor": 1000})).numerics
    assert (found.outputs[0].sqnr_db, found.culprits) == (0, ("l1",))


@pytest.mark.vendor
def test_outlier_channels_need_their_reader_mended_too():
    network = layers(3)
    network[0].weights[5] *= 60
    network[1].weights[:, 5] = 0
    result = compared(network)
    found, (cause, reader) = result.numerics, result.numerics.blame.causes
    assert found.culprits == ("l0", "l1")
    assert (cause.kind, cause.outlier_channels, reader.kind, reader.reads) == ("outlier-channels", (5,), "reader", "l0")
    assert (sum(cause.histogram.counts), len(cause.channel_ranges)) == (X[0].size * len(found.blame.samples), WIDTH)
    assert found.sqnr_db_if_mended == pytest.approx(fake_quantised_sqnr(network, X, found.culprits), abs=0.7)
    assert lines(result)[3] == "Mend l0 and l1: l0 has outlier channels."
    assert 'for name in ["l0", "l1"]: quantizer.set_module_name(name, None)' in lines(result)
    assert "quantizer.set_io(None)" in lines(result)


@pytest.mark.vendor
def test_a_spread_error_blames_nothing_and_gives_the_figure_for_16_bits():
    result = compared(layers(4))
    found = result.numerics
    assert (found.culprits, found.worst_module, found.sqnr_db_if_mended) == ((), None, None)
    assert found.blame.sqnr_db_in_16_bits > found.outputs[0].sqnr_db + 5
    assert [line.split()[:3] for line in lines(result)[1:5]] == [
        ["Over", "3", "samples,"],
        ["The", "worst", "samples"],
        ["No", "module", "stands"],
        ["With", "16-bit", "activations"],
    ]


@pytest.mark.vendor
def test_an_error_that_no_rounding_explains_gets_no_promise():
    result = compared(layers(3, l1={"miswired": True}))
    blame = result.numerics.blame
    assert (blame.reproduced, blame.parts_in, blame.parts_at.op) == (False, "l1", "RESCALE")
    assert (result.numerics.sqnr_db_if_mended, blame.sqnr_db_in_16_bits) == (None, None)
    assert lines(result)[4].startswith("No gain is promised")


@pytest.mark.vendor
def test_without_debug_info_an_operator_is_blamed():
    result = compared(layers(3, l1={"range_factor": 30}), debug_info=False)
    second = [each for each in load(int8_file(layers(3), X)).operators if each.name == "CONV2D"][1]
    assert (result.numerics.culprits, result.numerics.blame.settings) == ((f"CONV2D {second.id}",), None)
    assert "--emit-debug-info" in result.numerics.notes[0]


@pytest.mark.vendor
def test_only_a_gate_that_fails_pays_for_blame():
    network = layers(2, l1={"range_factor": 30})
    passed, failed = (compared(network, min_sqnr=limit).numerics for limit in (5, 25))
    assert (passed.passed, passed.blame, passed.modules) == (True, None, ())
    assert (failed.passed, failed.culprits) == (False, ("l1",))


@pytest.mark.vendor
@pytest.mark.parametrize(("order", "measured"), [(1, "new"), (-1, "old")])
def test_the_example_blames_its_planted_module(order, measured):
    found = vgf_adapter.diff(
        *[EXAMPLE / "float.pte", EXAMPLE / "int8.pte"][::order], inputs=EXAMPLE / "input.npy"
    ).numerics
    assert (found.culprits, found.measured, found.first_difference) == (("blocks.0.conv2",), measured, None)
    drops = {module.path: module.drop_db for module in found.modules}
    assert drops.pop("blocks.0.conv2") > 20 > 10 > max(drops.values())
    assert found.blame.causes[0].tensor.node_id in {node.node_id for node in found.nodes if node.harm > 0.9}


@pytest.mark.vendor
def test_a_program_with_calls_on_the_cpu():
    """Its layers are a, ReLU, b, two sorts on the CPU, a cosine, c, tanh and d. The range of b is 30 times too wide.

    The first sort's result is quantised for the cosine, but not for the second sort. The figures are PyTorch's.
    """
    folder = DATA / "accuracy"
    files = folder / "sorting_fp32.pte", folder / "sorting_int8.pte"
    found = vgf_adapter.diff(*files, samples=folder / "sorting_samples.npy").numerics
    assert (found.culprits, [module.path for module in found.modules]) == (("b",), ["a", "b", "", "c", "tanh", "d"])
    assert (found.outputs[0].sqnr_db, found.sqnr_db_if_mended) == pytest.approx((21.1, 40.3), abs=1)


def searched(harms, lacking_db, goal_db):
    """Noises add up, and a module's stays until the next is mended too."""
    names = list(harms)

    def readers(module):
        return names[names.index(module) + 1 :][:1]

    def noise(mended):
        return sum(harm for name, harm in harms.items() if not {name, *readers(name)} <= mended)

    search = CulpritSearch(harms, readers, noise)
    return search.culprits(lacking_db, goal_db), search.noise.cache_info().misses


def test_the_search_finds_many_culprits_in_few_experiments():
    harms = {f"m{n}": 100.0 + n if n % 20 == 0 else 0.01 for n in range(200)}
    culprits, experiments = searched(harms, 20, 20)
    assert set(culprits) == {f"m{n}" for n in range(200) if n % 20 < 2}
    assert (culprits[0], experiments < 25) == ("m180", True)


def test_the_search_names_none_of_equal_modules():
    assert searched({f"m{n}": 1.0 for n in range(40)}, 16, 16) == ([], 2)


def test_culprits_are_widened_by_the_next_worst_until_they_are_enough():
    search = CulpritSearch({f"m{n}": 20.0 - n for n in range(20)}, lambda _: [], len)
    assert search.widened(["m0", "m9"], lambda mended: "m2" in mended) == ["m0", "m1", "m2", "m9"]
    assert search.widened(["m0", "m9"], lambda mended: "m19" in mended) == ["m0", "m9"]


def test_a_gate_is_worth_a_small_gain():
    harms = {f"m{n}": 10.0 if n in (3, 20) else 1.0 for n in range(40)}
    assert searched(harms, -5, 10)[0] == []
    assert set(searched(harms, 1.5, 1.5)[0]) == {"m3", "m4", "m20", "m21"}


@pytest.mark.parametrize("step", [0.001, 0.03, 1.5], ids=["mostly clipped", "sound", "a few values"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_grid_is_fitted_however_little_of_it_is_used(step, dtype):
    values, limits = np.random.RandomState(0).standard_normal(4000), np.iinfo(dtype)
    integers = np.clip(np.rint(values / step) + 7, limits.min, limits.max).astype(dtype)
    fit = fit_grid(values, integers, dtype, 7)
    assert (fit.grid, fit.misses) == (Grid(pytest.approx(step, rel=0.01), 7, limits.min, limits.max), 0)
    assert fit_grid(values[::-1], integers, dtype, 7).misses > 0.3


def test_a_16_bit_step_is_fitted_closely_beside_masked_values():
    """The quantiser puts a modest number in place of a mask's least float."""
    values = np.random.RandomState(0).standard_normal(4000) * 3 + 8
    integers = np.rint(values / 0.008).astype(np.int16)
    values[::2], integers[::2] = np.finfo(np.float32).min, -31000
    fit = fit_grid(values, integers, "int16", 0)
    assert (fit.grid.step, fit.misses) == (pytest.approx(0.008, rel=1e-3), 0)


def test_a_folded_batch_norm_is_no_error_of_the_weights():
    weights, steps = np.random.RandomState(0).standard_normal((2, 64)), np.array([[0.03], [-0.05]])
    integers = np.rint(weights / steps)
    assert rounded_weights(weights, integers) == pytest.approx(integers * steps, rel=1e-3)


def test_a_setting_for_an_inner_module_comes_after_that_of_the_outer_one():
    settings = QuantiserSettings(("a.b.c", "a"), ("a.b",), interface=False)
    assert list(quantiser_lines(settings, "None")) == [
        'quantizer.set_module_name("a", None)',
        'quantizer.set_module_name("a.b", quantizer.global_config)',
        'quantizer.set_module_name("a.b.c", None)',
    ]


@pytest.mark.vendor
def test_the_settings_name_the_largest_module_that_holds_only_culprits():
    """ExecuTorch would still quantise a Flatten in `head`, which neither file shows."""
    network = layers(3, l2={"range_factor": 30})
    for layer, name in zip(network, ("net.body.0", "net.body.1", "net.head.linear"), strict=True):
        layer.name = name
    found = compared(network).numerics
    assert found.culprits == ("net.head.linear",)
    assert found.blame.settings == QuantiserSettings(("net.head",), (), interface=True)
