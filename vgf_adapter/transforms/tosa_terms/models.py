"""A whole model in TOSA's terms, and what is lost on the way. The flatbuffer and MLIR writers both start here."""

from __future__ import annotations

from vgf_adapter.errors import WriteError
from vgf_adapter.ir import Constant, Graph, Model, Operator, Value
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.tosa_terms.graphs import cannot_write, in_tosa_terms
from vgf_adapter.transforms.variables import variable_declarations, variable_name


def outermost_graphs_in_tosa_terms(model: Model) -> list[Graph]:
    """Each graph that no other calls. Raises `WriteError` if there is none, or if any part has no form in TOSA."""
    for warning in model.file_warnings + [each for method in model.methods for each in method.graph.warnings]:
        if warning.is_damage:
            raise cannot_write("the model", warning.message)
    if not model.outermost_graphs:
        raise WriteError("the model holds no TOSA graph, so there is nothing to write as TOSA")
    return [in_tosa_terms(graph) for graph in model.outermost_graphs]


def initial_value(variable: Operator) -> Constant | None:
    """None if the VARIABLE has none. Raises `WriteError` if it has one that the file does not hold."""
    constant = variable.outputs[0].constant
    if constant and constant.stored is None:
        raise cannot_write(f"the variable '{variable_name(variable)}'", "its initial value is unknown")
    return constant


def declares_draft(model: Model) -> bool:
    """Whether the model says that it is newer than TOSA 1.0, and so may use types in ways that 1.0 does not."""
    return model.format in ("tosa", "mlir") and model.version.startswith("1.") and not model.version.startswith("1.0")


def losses(model: Model) -> list[str]:
    """A sentence for each thing that the model states and TOSA has no place for."""
    return _lost_strides(model) + _lost_types(model) + _lost_choices(model) + _lost_calls(model)


def graph_values(graph: Graph) -> list[Value]:
    """The tensors of a graph's interface, operators and variables, with repeats."""
    values = [port.resource.origin for port in graph.inputs + graph.outputs]
    for operator in [*graph.operators, *variable_declarations([graph]).values()]:
        values += operator.inputs + operator.outputs
    return values


def _lost_strides(model: Model) -> list[str]:
    ports = [port for graph in model.outermost_graphs for port in graph.inputs + graph.outputs]
    strided = [port.name or port.resource.id for port in ports if "strides" in port.resource.properties]
    return [f"TOSA has no strides, so those of {listed(strided, 3)} are left out"] if strided else []


def _lost_types(model: Model) -> list[str]:
    """Only MLIR states these. In another format, a tensor is unsigned because a RESCALE says so."""
    if model.format != "mlir":
        return []
    values = [value.origin for graph in model.graphs for value in graph_values(graph)]
    lost = []
    if any(value.quantisation for value in values):
        lost.append("quantised types are written as their storage types, without their scales and zero points")
    if any(map(_has_unflagged_unsigned_type, model.graphs)):
        lost.append("unsigned types are written signless; only the flags of a RESCALE still say which they are")
    return lost


def _has_unflagged_unsigned_type(graph: Graph) -> bool:
    """A RESCALE that reads or writes an unsigned tensor has a flag for it, or the graph would have been refused."""
    rescales = [operator for operator in graph.operators if operator.name == "RESCALE"]
    flagged = {value.id for operator in rescales for value in operator.inputs + operator.outputs}
    return any(value.type.dtype.startswith("uint") and value.id not in flagged for value in graph_values(graph))


def _lost_choices(model: Model) -> list[str]:
    has_any = any(warning.code == "specialization" for warning in model.warnings)
    return ["TOSA has no specialization constants, so each is fixed at its default"] if has_any else []


def _lost_calls(model: Model) -> list[str]:
    calls = [call for method in model.methods for call in method.graph.operators if not call.is_view]
    on_cpu = list(dict.fromkeys(call.name for call in calls if call.delegate is None))
    backends = sorted({delegate.backend for delegate in model.delegates if delegate.graph is None})
    lost = []
    if on_cpu:
        lost.append(f"only the VGF delegates are written, not the calls on the CPU: {listed(on_cpu, 5)}")
    if backends:
        lost.append(f"only the VGF delegates are written, not those of {listed(backends, 3)}")
    return lost
