"""Two oracles that any valid model gives for free: its own shapes, and its own validity."""

import random

import vgf_adapter
from vgf_adapter.ir import TensorType
from vgf_adapter.ir.editing import copy_graph, copy_model
from vgf_adapter.transforms.shapes import infer_shapes
from vgf_adapter.transforms.slices import Selection, operators_between, slice_model


def all_graphs(model):
    return model.graphs + [method.graph for method in model.methods]


def errors(model):
    return [(found.rule, found.message) for found in vgf_adapter.check(model).findings if found.severity == "error"]


def is_determined(operator):
    """Whether the operands say what shape the results have."""
    if operator.kind == "executorch":
        # A size may be a number that was read from a tensor, and such a number has no shape to infer.
        makers = [operator, *(value.producer for value in operator.inputs if value.producer)]
        if any(each.name.startswith(("aten::_local_scalar_dense", "executorch_prim::")) for each in makers):
            return False
        return bool(operator.subgraphs) or ("::" in operator.name and operator.name != "aten::searchsorted")
    if operator.kind not in ("tosa", "tosa-draft") or operator.name == "CUSTOM":
        return False
    shape_operands = [value for value in operator.inputs[1:] if value.type.dtype == "shape"]
    return all(value.origin.constant or value.origin.producer for value in shape_operands)


def erased(model, keep_ranks):
    """The model without the shapes of its results, or those of the inputs of its regions and delegates."""
    called = {graph for each in all_graphs(model) for operator in each.operators for _, graph in operator.subgraphs}

    def erase_in(graph):
        inner = {result.id for op in graph.operators if is_determined(op) for result in op.outputs}
        inner |= {port.resource.id for port in graph.inputs if graph in called}

        def erase(tensor_id, old):
            if tensor_id not in inner or old.shape is None or old.dtype == "shape":
                return old
            return TensorType(old.dtype, (None,) * len(old.shape) if keep_ranks else None)

        return copy_graph(graph, erase)

    return copy_model(model, erase_in)


def shapes(model):
    """Of every operand, result and resource. SPIR-V writes rank 0 as [1], so there the two are one."""
    found = {}
    for graph in all_graphs(model):
        holders = {resource.id: resource for resource in graph.resources}
        for operator in graph.operators:
            values = enumerate(operator.inputs + operator.outputs)
            holders |= {f"{operator.name} {operator.id} #{position}": value for position, value in values}
        for name, holder in holders.items():
            is_rank_0 = holder.type.shape == () and (graph.encoding == "spirv" or model.format == "pte")
            found[graph.id, name] = (1,) if is_rank_0 else holder.type.shape
    return found


def assert_shapes_come_back(model):
    wanted = {key: shape for key, shape in shapes(model).items() if shape is not None and None not in shape}
    for keep_ranks in (True, False):
        found = shapes(infer_shapes(erased(model, keep_ranks)))
        assert {key: (found[key], shape) for key, shape in wanted.items() if found[key] != shape} == {}


def random_slices(model, count):
    """(selection, slice) between operators chosen at random."""
    generator = random.Random(0)
    for graph in all_graphs(model):
        for _ in range(min(count, len(graph.operators))):
            start = generator.choice(graph.operators)
            later = operators_between(graph, [start], None)
            end = generator.choice([operator for operator in graph.operators if operator in later])
            selection = Selection(graph, operators_between(graph, [start], [end]), [end])
            yield selection, slice_model(model, [selection])
