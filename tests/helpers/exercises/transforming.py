"""Inference, `--input-shape`, `--from` and `--to` on any model that can be read."""

from tests.helpers.exercises.checking import exercise_checking
from tests.helpers.exercises.drawing import exercise_drawing
from vgf_adapter.api.slicing import sliced
from vgf_adapter.errors import UsageError
from vgf_adapter.ir.model import has_open_sizes
from vgf_adapter.transforms.shapes import bind_input_shapes, infer_shapes
from vgf_adapter.transforms.shapes.inputs import model_inputs


def exercise_transforming(model):
    if has_open_sizes(model):
        model = infer_shapes(model)
        sizes = [[size or 7 for size in each.shape or ()] for each in model_inputs(model)]
        _exercise(lambda: bind_input_shapes(model, sizes))
    for graph in model.graphs[:1] + [method.graph for method in model.methods[:1]]:
        if operators := graph.operators:
            middle = [f"{graph.id}/{operators[len(operators) // 2].id}"]
            _exercise(lambda middle=middle: sliced(model, middle, []))


def _exercise(transform):
    try:
        transformed = transform()
    except UsageError as error:
        assert str(error).isprintable()
        return
    exercise_drawing(transformed)
    exercise_checking(transformed)
