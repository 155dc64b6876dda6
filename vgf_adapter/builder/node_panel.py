"""What the side panel says of an operator or a constant, and which constants get statistics there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache

from vgf_adapter.analysis.cost import Cost
from vgf_adapter.analysis.quantisation import Quantisation
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.host_text import Json, attribute, model_attributes
from vgf_adapter.ir import Constant, Graph, Model, Operator, Port, Resource, SourceLocation
from vgf_adapter.ir.graph import AttributeValue, TensorDetails
from vgf_adapter.ir.text import attribute_text, may_hold_weights, memory_texts, preview_text, vulkan_texts
from vgf_adapter.ir.types import UniformQuantisation, shape_text
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import exact, listed
from vgf_adapter.tosa import specification

_MAX_ATTRIBUTE_TEXT = 2000
# Enough for what a model repeats, without holding the text of a large model's every weight.
_REMEMBERED = 4096


class Describer:
    """Describes the nodes of one model. Equal attributes are one object, made once: a large model repeats most."""

    def __init__(self, model: Model, options: ViewOptions) -> None:
        self._max_values = options.max_values
        self._with_statistics, self.statistics_cut_short = _choose_constants(model, options)
        self._quantisation = Quantisation()
        self._scale = cache(self._scale_attribute)
        self._zero_points = cache(_zero_points_attribute)
        self._type_text = cache(str)
        self._statistics = cache(_statistics_text)
        self._link = cache(_specification_link)
        # `typed`, because True equals 1.
        self._own = lru_cache(_REMEMBERED, typed=True)(_own_attributes)
        self._settings_by_id: dict[int, list[Json]] = {}
        self._cost = lru_cache(_REMEMBERED)(_cost_attributes)
        self._location = lru_cache(_REMEMBERED)(_location_attributes)
        self.constant = lru_cache(_REMEMBERED)(self._constant_attributes)

    def operator(self, operator: Operator, cost: Cost | None) -> list[Json]:
        """Its attributes and constant operands, then where it came from, its cost, and its place in the file."""
        # Readers give operators with equal attributes one dictionary.
        if id(operator.attributes) not in self._settings_by_id:
            self._settings_by_id[id(operator.attributes)] = self._settings(operator)
        attributes = self._settings_by_id[id(operator.attributes)].copy()
        for name, value in zip(operator.input_names, operator.inputs, strict=True):
            if value.constant is not None:
                attributes += self.constant(name, value.constant)
                if value.quantisation is not None:
                    attributes += self.quantisation(value.quantisation, f"{name} ")
        if operator.name == "RESCALE" and len(operator.inputs) == 5:
            _, multiplier, shift, input_zp, output_zp = operator.inputs
            attributes.append(self._scale(multiplier.constant, shift.constant))
            attributes.append(self._zero_points(input_zp.constant, output_zp.constant))
        elif operator.name == "TABLE" and len(operator.inputs) == 2:
            attributes.append(self._table_attribute(operator.inputs[1].constant))
        if operator.location is not None:
            attributes += self._location(operator.location)
        if cost is not None:
            attributes += self._cost(cost)
        if operator.spirv_id is not None:
            attributes.append({"key": "spv id", "value": f"%{operator.spirv_id}"})
        if operator.offset is not None:
            attributes.append({"key": "byte offset", "value": str(operator.offset)})
        if operator.line is not None:
            attributes.append(attribute("line in the file", str(operator.line)))
        if operator.kind == "tosa":
            attributes.append(self._link(operator.name))
        return attributes

    def _settings(self, operator: Operator) -> list[Json]:
        """A shader's source is shown whole."""
        attributes: list[Json] = []
        if operator.kind == "shader":
            for key, setting in operator.attributes.items():
                attributes += model_attributes(key, attribute_text(setting))
            return attributes
        for key, setting in operator.attributes.items():
            if self._max_values == 0 and may_hold_weights(operator, setting):
                attributes += model_attributes(key, "...")
                continue
            # The cache would take -0.0 for 0.0.
            attributes += _own_attributes(key, setting) if type(setting) is float else self._own(key, setting)
        return attributes

    def declaration(self, declaration: Operator) -> list[Json]:
        """A CONST, CONST_SHAPE or VARIABLE: as an operator, with the name and the values of its tensor."""
        attributes = self.operator(declaration, None)
        if declaration.outputs:
            tensor = declaration.outputs[0]
            attributes = model_attributes("tensor", tensor.name) + attributes
            if tensor.constant is not None:
                key = "initial_value" if declaration.name == "VARIABLE" else "values"
                attributes += self.constant(key, tensor.constant)
        return attributes

    def quantisation(self, stated: UniformQuantisation, prefix: str = "") -> list[Json]:
        """The scale and the zero point that a tensor's type states."""
        texts = {"scale": self._per_channel(stated.scales), "zero point": self._per_channel(stated.zero_points)}
        if stated.axis is not None:
            texts["quantised axis"] = str(stated.axis)
        if stated.storage_range is not None:
            texts["stored range"] = "{} to {}".format(*stated.storage_range)
        if stated.expressed_dtype != "fp32":
            texts["stands for"] = stated.expressed_dtype
        return [attribute(prefix + key, text) for key, text in texts.items()]

    def _per_channel(self, numbers: tuple[float, ...]) -> str:
        if len(numbers) == 1:
            return str(numbers[0])
        return f"[{listed([str(number) for number in numbers[: self._max_values + 1]], self._max_values)}]"

    def _table_attribute(self, table: Constant | None) -> Json:
        entries = self._quantisation.table_range(table) if table else None
        return attribute("table range", f"{entries[0]} to {entries[1]}" if entries else "unknown")

    def _scale_attribute(self, multiplier: Constant | None, shift: Constant | None) -> Json:
        scales = self._quantisation.scale_range(multiplier, shift) if multiplier and shift else None
        if multiplier is None or scales is None:
            return attribute("effective scale", "unknown")
        text = f"{scales[0]:.6g}" if scales[0] == scales[1] else f"{scales[0]:.6g} to {scales[1]:.6g}"
        return attribute("effective scale", text if multiplier.type.element_count == 1 else f"{text} (per channel)")

    def _constant_attributes(self, key: str, constant: Constant) -> list[Json]:
        attributes = [attribute(key, f"{self._type_text(constant.type)} {preview_text(constant, self._max_values)}")]
        if constant.sparsity_dimension is not None:
            attributes.append(
                attribute(f"{key} sparsity", f"declared 2:4 along dimension {constant.sparsity_dimension}")
            )
        if constant in self._with_statistics:
            attributes.append(attribute(f"{key} statistics", self._statistics(constant)))
        return attributes


def resource_attributes(resource: Resource, ports: list[Port]) -> list[Json]:
    """`ports` are the inputs and outputs that it serves."""
    attributes = model_attributes("name", ", ".join(port.name for port in ports)) if ports else []
    attributes += [attribute("role", resource.role), attribute("type", str(resource.type))]
    texts = vulkan_texts(resource.vulkan) if resource.vulkan else memory_texts(resource)
    if ports and (descriptors := ports[0].descriptors):
        texts["set"] = ", ".join(str(descriptor.set) for descriptor in descriptors)
        texts["binding"] = ", ".join(str(descriptor.binding) for descriptor in descriptors)
    for heading, text in texts.items():
        attributes += model_attributes(heading, text)
    if resource.is_alias and resource.previous:
        attributes.append(attribute("alias of", resource.previous.id))
    return attributes


def tensor_attributes(details: TensorDetails) -> list[Json]:
    """What a program says of one of its tensors besides its type."""
    attributes = model_attributes("name in PyTorch", details.name) if details.name else []
    if details.max_shape is not None:
        attributes.append(attribute("largest shape", shape_text(details.max_shape)))
    if details.dim_order is not None:
        attributes.append(attribute("dimension order", shape_text(details.dim_order)))
    return attributes


def _own_attributes(key: str, setting: AttributeValue) -> list[Json]:
    text = attribute_text(setting)
    if len(text) > _MAX_ATTRIBUTE_TEXT and isinstance(setting, bytes | str):
        text = f"{shortened(text, _MAX_ATTRIBUTE_TEXT)} ({len(setting):,} in all)"
    return model_attributes(key, text)


def _zero_points_attribute(*constants: Constant | None) -> Json:
    heads = [constant.head(1) if constant else None for constant in constants]
    return attribute("zero points", "input {}, output {}".format(*(head[0] if head else "unknown" for head in heads)))


def _location_attributes(location: SourceLocation) -> list[Json]:
    module, module_class = location.modules[-1] if location.modules else (None, None)
    parts = {
        "module": module,
        "module class": module_class,
        "aten operator": location.aten_operator,
        "location": "; ".join(location.names),
        "source line": location.position,
        "source code": location.code,
        "no source line": _why_no_source_line(location),
        "nearest frame": location.nearest_frame,
    }
    return [item for key, text in parts.items() if text for item in model_attributes(key, text)]


def _why_no_source_line(location: SourceLocation) -> str | None:
    if location.nearest_frame:
        return "its stack trace has no frame in the model's own code"
    is_from_pytorch = location.modules or location.aten_operator
    return "the exporter kept no stack trace" if is_from_pytorch and not location.file else None


def cost_texts(cost: Cost) -> dict[str, str]:
    """Each figure in full, by its heading in the panel."""
    names = ("MACs", "constant bytes", "activation bytes", "peak activation bytes")
    return {name: exact(figure) for name, figure in zip(names, cost, strict=True)}


def _cost_attributes(cost: Cost) -> list[Json]:
    return [attribute(key, text) for key, text in cost_texts(cost).items() if text != "0"]


def _specification_link(name: str) -> Json:
    info = specification.operator_info(name)
    return attribute("specification", f"[TOSA 1.0 {name}]({info.url})" if info else "unknown")


# Within this budget the viewer still opens at once.
_BUDGET_BYTES, _BUDGET_CONSTANTS = 64 << 20, 2000


def _choose_constants(model: Model, options: ViewOptions) -> tuple[set[Constant], bool]:
    """The constants that get statistics, and whether the budget left any out."""
    if options.statistics == "none":
        return set(), False
    if options.statistics == "all":
        return set(_summarisable(model)), False
    if sum(len(graph.constants) for graph in model.graphs) > _BUDGET_CONSTANTS:
        return set(), True
    sizes = _summarisable(model)
    chosen, bytes_left = set(), _BUDGET_BYTES
    for constant, size in sizes.items():
        if size <= bytes_left:
            chosen.add(constant)
            bytes_left -= size
    return chosen, len(chosen) < len(sizes)


def _summarisable(model: Model) -> dict[Constant, int]:
    """The stored bytes of each constant that has several known values, in the order of their first use."""
    sizes = {}
    for graph in model.all_graphs:
        for constant in _constants(graph):
            has_several = (constant.type.element_count or 0) > 1
            if constant.stored is not None and has_several and constant.type.dtype != "shape":
                sizes[constant] = len(constant.stored)
    return sizes


def _constants(graph: Graph) -> Iterator[Constant]:
    values = [value for operator in graph.operators for value in operator.inputs]
    values += [value for declaration in graph.declarations for value in declaration.outputs]
    values += [resource.origin for resource in graph.resources]
    yield from (value.constant for value in values if value.constant is not None)
    yield from graph.constants


def _statistics_text(constant: Constant) -> str:
    """Only this needs NumPy, which is slow to import."""
    from vgf_adapter.analysis.weights import statistics

    return str(statistics(constant))
