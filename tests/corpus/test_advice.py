"""Advice on the cases, and on real exports."""

from collections import Counter

import pytest

import vgf_adapter
from tests.helpers.advice import advice
from tests.helpers.graphs import CORPUS
from tests.helpers.scoring import score

pytestmark = pytest.mark.corpus


@pytest.mark.parametrize(("folder", "count"), [("cases", 8), ("dialect", 6), ("hybrid", 5)])
def test_the_cases(folder, count):
    assert score("score_cases.py", CORPUS / folder, "advice") == [f"{count} of {count} right"]


def test_one_resize_would_halve_the_peak_of_nss():
    model = vgf_adapter.load(CORPUS / "public/nss_v0_1_1_int8.vgf", input_shapes=["1x544x960x12"])
    (piece,) = advice(model)
    assert (piece.at.name, piece.size) == ("RESIZE", 5 * 544 * 960 * 16)
    assert piece.gain.endswith("peak goes from 55.8 MiB to 25.9 MiB")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("public/mobilenet_v2.vgf", {"rescale-chain": 20}),
        ("public/nss_v0_1_1_int8.vgf", {"duplicate-operator": 1}),
        ("vulkan/clamp_twice.vgf", {"duplicate-operator": 1}),
        ("vulkan/clamp_other_bound.vgf", {}),
        ("exported/transformer_fp32_debug.vgf", {"duplicate-operator": 14}),
        ("programs/cnn_int8_default.pte", {"rescale-chain": 2, "constant-expression": 1}),
        ("programs/float_island.pte", {"float-region": 1, "rescale-chain": 1, "constant-expression": 1}),
        ("programs/shared_layer_4.pte", {"cpu-fallback": 3}),
        ("programs/tail_sort.pte", {}),
        ("programs/upscaler_int8.pte", {}),
        ("quantised/former_fp32.pte", {}),
    ],
)
def test_real_models(name, counts):
    assert Counter(piece.kind for piece in advice(CORPUS / name)) == counts
