"""Shapes and slices of the reference corpus's models."""

import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS
from tests.helpers.scoring import score
from tests.helpers.shapes import assert_shapes_come_back, errors, random_slices
from vgf_adapter.errors import ReadError
from vgf_adapter.transforms.shapes.inputs import model_inputs

pytestmark = pytest.mark.corpus

# Their faults are for the recorded cases to find, and some show only when a model runs or meets another.
WRONG_ON_PURPOSE = ("dialect", "verdicts")
NSS = CORPUS / "public" / "nss_v0_1_1_int8.vgf"


def test_the_scorer():
    assert score("score_shapes.py", CORPUS / "shapes") == ["30 of 30 right"]


def test_neural_super_sampling():
    assert all(operator.outputs[0].type.shape[3] for operator in vgf_adapter.load(NSS).operators)
    assert vgf_adapter.inspect(NSS, input_shapes=["1x544x960x12"]).macs == 6_542_622_720
    (found,) = vgf_adapter.check(NSS, input_shapes=["1x540x960x12"]).findings
    assert "536 or 544 for dimension 1" in found.message


def test_the_legal_heights_of_neural_super_sampling():
    model = vgf_adapter.load(NSS)
    heights = [*range(1, 41), 16376, 16384]
    legal = [height for height in heights if not vgf_adapter.check(model, input_shapes=[(1, height, 8, 12)]).findings]
    assert legal == [8, 16, 24, 32, 40, 16376]


def valid_models():
    for path in sorted(CORPUS.rglob("*")):
        is_model = {".vgf", ".tosa", ".spv", ".pte", ".mlir"}.intersection(path.suffixes)
        if is_model and path.parent.name not in WRONG_ON_PURPOSE:
            try:
                model = vgf_adapter.load(path)
            except ReadError:
                continue
            if all(rule == "program.no-vgf" for rule, _ in errors(model)):
                yield model


def test_erased_shapes_come_back_and_slices_stay_valid():
    count = 0
    for model in valid_models():
        count += 1
        # The operands of a dynamic model need not determine a size that its file declares.
        if not any(each.is_dynamic for each in model_inputs(model)):
            assert_shapes_come_back(model)
        for _, part in random_slices(model, 2 if len(model.operators) > 1 else 0):
            assert all(rule == "program.no-vgf" for rule, _ in errors(part)), model.name
    assert count > 1800
