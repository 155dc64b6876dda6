"""Gives a dynamic model its shapes. The formulas are in `tosa/shapes/`; this package walks a model with them."""

from vgf_adapter.transforms.shapes.binding import at_upper_bound, bind_input_shapes, bind_inputs, infer_shapes
from vgf_adapter.transforms.shapes.inputs import given_shapes, input_shape_hint, matching_size_hint

__all__ = [
    "at_upper_bound",
    "bind_input_shapes",
    "bind_inputs",
    "given_shapes",
    "infer_shapes",
    "input_shape_hint",
    "matching_size_hint",
]
