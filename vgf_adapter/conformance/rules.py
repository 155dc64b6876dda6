"""Every rule's id, severity and meaning. Ids are kept for good; `docs/reference/rules.md` is written from this."""

from __future__ import annotations

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Rule(NamedTuple):
    """The severity that a rule's findings have unless a target file raises it, and what the rule means."""

    severity: Severity
    summary: str


_ERRORS = {
    "operator.unknown": "An operator claims to be TOSA, and is in no version of TOSA that we know.",
    "operand.count": "An operator has the wrong number of inputs or outputs.",
    "operand.attribute": "An attribute is missing, has the wrong type or length, or is no value of its enum.",
    "operand.type": "The element types match no row of the operator's supported data types.",
    "operand.rank": "A tensor's rank is outside the range that the operator allows.",
    "operand.shape": "Tensors that must share a shape or a dimension do not, or one has the wrong size.",
    "operand.dimension": "A tensor has a dimension below 1.",
    "operand.zero-point": "A zero point is not 0, and its type allows no other.",
    "operand.axis": "`axis` is not a dimension of the input.",
    "operand.constant": "An operand must be a compile-time constant, whatever the target.",
    "window.parameter": "A kernel, stride or dilation is below 1.",
    "window.pad": "Padding is negative, or too large for the kernel.",
    "window.remainder": "The stride does not divide the padded input exactly.",
    "window.output-shape": "The output's size is not what the input, kernel, stride and padding give.",
    "convolution.bias": "The bias has neither one element nor one for each output channel.",
    "fft.size": "The height or width is not a power of two.",
    "reduction.output-shape": "The output is not the input with `axis` reduced.",
    "clamp.bounds": "A bound is NaN, or `max_val` is below `min_val`.",
    "broadcast.inputs": "The inputs differ in rank, or in a dimension where neither is 1.",
    "broadcast.output-shape": "The output does not have the broadcast shape of the inputs.",
    "mul.shift": "`shift` is outside 0 to 63, or is not 0 for a type other than int32.",
    "shift.amount": "A constant shift amount is negative, or not below the width of the type.",
    "intdiv.zero": "A constant divisor holds 0.",
    "pow.domain": "A constant base is negative, an operand is not finite, or 0 is raised to a power of 0 or less.",
    "integer.overflow": "Constant operands are certain to overflow an integer operator.",
    "constant.range": "A constant holds a value outside its type: int4 runs from -7 to 7, and int48 has 48 bits.",
    "concat.inputs": "The inputs differ in rank, or in a dimension other than `axis`.",
    "pad.padding": "Padding is negative.",
    "reshape.size": "The input and the output differ in their number of elements, or two sizes are -1.",
    "slice.bounds": "The slice is empty, or reaches outside the input.",
    "transpose.perms": "`perms` is not a permutation of the input's dimensions.",
    "layout.output-shape": "The output of CONCAT, PAD, RESHAPE, SLICE, TILE or TRANSPOSE has the wrong shape.",
    "indices.range": "A constant index of GATHER or SCATTER is out of range.",
    "indices.repeated": "A SCATTER writes one place twice: its constant indices repeat, or outnumber the places.",
    "resize.size": "An input or output height or width is 16384 or more.",
    "resize.parameter": "`scale`, `offset` or `border` is out of range.",
    "resize.output-shape": "The output's size is not what `scale`, `offset` and `border` give exactly.",
    "rescale.mode": "`scale32`, `rounding_mode`, `per_channel` or an unsigned flag does not suit the tensors.",
    "rescale.scale": "A constant multiplier is negative, or a shift is outside 2 to 62.",
    "block-scale.shape": "In the 1.1 draft, blocks are not whole, or do not match the scales or `block_size`.",
    "shape.operands": "The operands of one of the draft's shape operators do not suit it, or its result.",
    "control-flow.condition": "A condition is not a single bool.",
    "control-flow.signature": "A region's inputs or outputs do not match the operator's.",
    "control-flow.region": "A region is missing, or calls itself.",
    "control-flow.isolation": "In MLIR, a region reads a value from outside that is not passed to it as an input.",
    "variable.declaration": "A variable is declared twice, with two types, or not at all.",
    "variable.type": "A read or write does not have the variable's type and shape.",
    "variable.uninitialised": "A variable with no initial value is read before anything writes it.",
    "graph.undefined": "A tensor is used, but never declared or never produced.",
    "graph.redefined": "A tensor is declared or written twice.",
    "graph.cycle": "An operator depends on its own result.",
    "graph.interface": "An input or output of the model is a shape, not a tensor.",
    "input.illegal-size": "The size given to a dynamic input breaks an operator.",
    "level.max-rank": "A tensor's rank is above the level's MAX_RANK.",
    "level.max-kernel": "A kernel, a dilated kernel, padding or an FFT size is above the level's MAX_KERNEL.",
    "level.max-stride": "A stride is above the level's MAX_STRIDE.",
    "level.max-scale": "A RESIZE scale is above the level's MAX_SCALE.",
    "level.max-size": "A tensor's size in bytes does not fit the level's MAX_LOG2_SIZE.",
    "level.max-nesting": "Control flow is nested deeper than the level's MAX_NESTING.",
    "level.max-tensor-list-size": "A list of tensors is longer than the level's MAX_TENSOR_LIST_SIZE.",
    "level.max-shape-len": "In the 1.1 draft, a shape has more values than the level's MAX_SHAPE_LEN.",
    "target.version": "An operator or an attribute belongs to the TOSA 1.1 draft, and the target is TOSA 1.0.",
    "target.declared": "An MLIR module's `tosa.target_env` has an extension that its version or its profiles lack.",
    "target.profile": "An operator needs a profile that the target lacks.",
    "target.extension": "An operator needs an extension that the target lacks.",
    "target.compile-time-constant": "An operand must be a compile-time constant, as the target lacks EXT-DYNAMIC.",
    "mlir.form": "MLIR's TOSA dialect refuses the way that a type, an attribute or the end of a region is written.",
    "container.module": "A module or a delegate cannot be decoded.",
    "container.index": "An index into one of a VGF's tables is out of range.",
    "container.binding": "A segment's bindings disagree with its module, or with its own inputs and outputs.",
    "container.descriptor-type": "A resource is bound as another type of descriptor than its module takes.",
    "container.push-range": "No push-constant range of a segment holds the whole block that its shader reads.",
    "container.type": "A module and the container disagree on a tensor's type or shape.",
    "container.constant-size": "A constant does not have the bytes that its type takes.",
    "container.constant": "A constant's values cannot be decoded, as its parts or strides do not fit its type.",
    "container.constant-unbound": "A graph constant is bound to no data.",
    "container.unwritten": "A resource is read, but is no input of the model and nothing has written it.",
    "container.sparsity": "A constant claims 2:4 sparsity that its values break.",
    "program.no-vgf": "An ExecuTorch program has no VGF or TOSA delegate, so nothing in it can be checked.",
    "program.delegate-call": "A call's tensors differ from those of its delegate in number, element type or shape.",
    "policy.forbidden-operator": "The target file forbids this operator.",
    "policy.operator-count": "There are more of an operator than the target file allows.",
    "policy.operator-name": "A target file nearly names a CPU operator of the program, and so does not limit it.",
    "policy.budget": "A cost is over its budget in the target file.",
    "policy.accuracy": "The outputs are further from those of the reference than the target file allows.",
    "policy.not-judged": "The target file sets a budget or a rule, but what it limits cannot be known.",
    "policy.interface": "The inputs or outputs are not those that the target file expects.",
    "policy.shader": "The target file allows no shaders.",
    "policy.dynamic-shape": "The target file allows no dynamic shapes.",
    "policy.cpu-operator": "An operator runs on the CPU, and the target file does not list it in `allowed_on_cpu`.",
    "policy.strict": "The check is strict, and a part of the model was not checked.",
    "run.require": "An operator broke a REQUIRE condition of the specification, or a CPU call failed, in a run.",
    "run.output": "An output of a run is not the one that was expected.",
    "run.tensor": "A tensor inside the model, or a module's result, is not the one that was expected.",
}
_WARNINGS = {
    "container.constant-ids": "Constant ids lie past the table, as converters 0.7 to 0.9 write them.",
    "container.graph-push-constants": "A graph segment has a push-constant range, which Vulkan forbids for a graph.",
    "graph.constant-undeclared": "A tensor has data, but no CONST operator declares it.",
    "table.slope": "Two neighbours in an int16 TABLE differ by more than int16 holds, so inputs there have no result.",
    "spirv.constant-operand": "EXT-DYNAMIC lets this operand vary, but SPIR-V's TOSA.001000.1 wants a constant.",
    "mlir.quantised-type": "A tensor has a `!quant.uniform` type. It is judged as its storage type.",
    "mlir.unsigned-type": "An operator computes with an unsigned type but sets no flag, so TOSA takes it as signed.",
    "file.newer-version": "The file's format is newer than any that we know.",
    "file.unknown": "The file holds something whose meaning or value we do not know.",
}
_NOTES = {
    "not-checked.operator": "A shader, a custom operator, a module without code, or an operator outside TOSA.",
    "container.no-push-range": "A shader reads push constants, and the file leaves their range to the application.",
    "not-checked.dynamic-shape": "A dynamic shape hides some of the operator's rules.",
    "not-checked.value": "Some rules depend on an operand whose values are not known.",
    "not-checked.target": "Part of the target, such as `u55`, is outside TOSA.",
    "not-checked.cpu": "An ExecuTorch program runs operators on the CPU, where TOSA's rules do not apply.",
    "not-checked.backend": "An ExecuTorch program calls another backend, whose work cannot be seen.",
    "not-checked.accuracy": "`[accuracy]` ran one method of a program, and others do work too.",
    "target.draft": "The model was judged by the draft of TOSA 1.1. The finding says which state of it.",
    "program.int4": "A delegate declares `+int4`. A VGF stores int4 as int8, so it cannot show whether it needs it.",
    "program.quantisation": "The CPU quantises the program's inputs or dequantises its outputs.",
    "advice.transposes": "TRANSPOSEs cancel each other, could be merged into one, or could be a RESHAPE.",
    "advice.rescale-chain": "A RESCALE feeds only another RESCALE.",
    "advice.constant-expression": "An operator reads only constants, so its result could be stored.",
    "advice.no-op": "An operator gives back its input unchanged.",
    "advice.duplicate-constant": "The same weights are stored more than once.",
    "advice.unused": "Nothing uses an operator's result, or an input.",
    "advice.overflow": "A convolution's bias and weights can overflow its accumulator.",
    "advice.float-region": "Part of a quantised model computes in floats.",
    "advice.cpu-fallback": "Operators that fell back to the CPU split a delegate, or cost MACs.",
    "advice.left-on-cpu": "The file shows what keeps some operators on the CPU, such as int64 or a rank.",
    "advice.int64-input": "An int64 input keeps an embedding on the CPU, or needs a cast there.",
    "advice.discarded-work": "A large result is computed, and most of it is sliced away.",
    "advice.duplicate-operator": "Several operators compute the same result from the same tensors.",
    "advice.not-in-vgf": "model-converter cannot put this operator in a VGF.",
}

_GROUPS: dict[Severity, dict[str, str]] = {"error": _ERRORS, "warning": _WARNINGS, "note": _NOTES}
RULES = {rule: Rule(severity, summary) for severity, group in _GROUPS.items() for rule, summary in group.items()}
ADVICE_PREFIX = "advice."
MADE_BY_EXPORTER = "was made by the exporter"
"""The `cause` of advice on what no change in PyTorch would mend."""

# By a rule's id, or else by the part of it before the dot.
_REMEDIES = {
    "operator": "Correct the operator's name. If it is from a newer TOSA, upgrade vgf-adapter.",
    "target": "Export the model for the target, or give a target that has what the model needs.",
    "input": "Give the input one of the sizes that the finding names, and pad or crop the data to it.",
    "level": "Make the tensor or the parameter smaller, or check against level none if the device allows it.",
    "container": "The file is damaged, or its writer has a bug. Convert the model again.",
    "container.no-push-range": "This is no fault. `vgf-adapter inspect --bindings` lists what the shader reads.",
    "file": "A newer vgf-adapter may read it. Until then, the check is partial.",
    "mlir": "Write it as the finding says, and each quantised type as its storage type, before you convert the model.",
    "policy": "Change the model, or the target file and options that it is checked with.",
    "program": "`vgf-adapter inspect` shows what the program runs where.",
    "not-checked": "This is no fault, but the check is partial, and `--strict` fails it.",
    "advice": "The finding says what it costs and what to try. It fails a model only if a target file forbids it.",
    "run": "`vgf-adapter run --keep` saves the tensors around the operator.",
}


def remedy(rule: str) -> str:
    """What to do about a finding of the rule."""
    of_tosa = "TOSA 1.0 gives no reliable result for this. Correct the operator where the model is exported."
    return _REMEDIES.get(rule) or _REMEDIES.get(rule.partition(".")[0], of_tosa)
