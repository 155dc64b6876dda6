"""Peak memory and traffic, as written and with accumulators fused."""

import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS, load
from tests.helpers.tosa import Region, single, tosa_file


def figures(source, **options):
    result = vgf_adapter.inspect(load(source), **options)
    fused = result.fused
    return (result.peak_activation_bytes, result.traffic_bytes), (fused.peak_activation_bytes, fused.traffic_bytes)


def layer(activation, returns_sums=False):
    """10 bytes go in, the sums take 400, and each later result 100."""
    region = Region()
    sums = region.op(
        "MATMUL", [region.input("int8[1,10,1]"), region.constant("int8[1,1,10]", [1] * 10)], "int32[1,10,10]"
    )
    result = region.op(activation, [region.op("RESCALE", [sums], "int8[1,10,10]")], "int8[1,10,10]")
    return tosa_file(region.returns(result, *[sums] * returns_sums))


def test_an_accumulator_is_fused_with_its_rescale_and_its_clamp():
    assert figures(layer("CLAMP")) == ((500, 410 + 500 + 200), (110, 110))


def test_another_operator_after_the_rescale_is_not_fused():
    assert figures(layer("ABS"))[1] == (200, 110 + 200)


def test_an_accumulator_that_is_an_output_is_stored():
    written, fused = figures(layer("CLAMP", returns_sums=True))
    assert written == fused


def test_a_dynamic_size_makes_both_unknown():
    assert figures(single("ABS", ["fp32[?]"], "fp32[?]")) == ((None, None), (None, None))


@pytest.mark.corpus
def test_neural_super_sampling():
    written, fused = figures(CORPUS / "public" / "nss_v0_1_1_int8.vgf", input_shapes=[(1, 544, 960, 12)])
    assert (round(written[1] / 1e6), round(fused[1] / 1e6)) == (473, 220)
