"""The recorded answers on bindings, push constants and shaders."""

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS, MOBILENET
from tests.helpers.scoring import score

pytestmark = [pytest.mark.corpus, pytest.mark.vulkan]


def test_every_case_is_right():
    assert score("score_cases.py", CORPUS / "vulkan") == ["16 of 16 right"]


def test_shaders_give_the_recorded_outputs():
    assert score("score_runs.py", CORPUS / "vulkan") == ["5 of 5 right"]


@pytest.mark.vendor
@pytest.mark.parametrize(
    ("model", "given"),
    [(MOBILENET, "mobilenet_v2_in0.npy"), (CORPUS / "public/nss_v0_1_1_int8.vgf", "nss_64x96_in0.npy")],
)
def test_both_backends_give_the_same_bytes(model, given):
    reference, found = (
        vgf_adapter.run(model, CORPUS / "runs" / given, backend=each) for each in ("reference", "vulkan")
    )
    assert found.device
    for position in range(len(reference.outputs)):
        np.testing.assert_array_equal(found.numpy(position), reference.numpy(position), strict=True)
