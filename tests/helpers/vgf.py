"""Small SPIR-V modules, VGFs and `.pte` files for tests, sound or broken on purpose."""

import struct

from tests.helpers.flat import flatbuffer
from vgf_adapter.spirv.instructions import OPCODES

FP32_FORMAT, TENSOR, NONE = 100, 1000460000, 0xFFFFFFFF
INT8_FORMAT = 14
INPUT, OUTPUT, INTERMEDIATE, CONSTANT = range(4)
RESCALE = 65
ADD, ABS, EXP, RESHAPE = 14, 31, 36, 56


class Assembler:
    """A graph module with one input and one output, both fp32 of one shape."""

    def __init__(self, shape=(4,)):
        self.bound, self.declarations, self.body = 4, [], []
        self.tosa, self.graph, self.x = 1, 2, 3
        self.u32, self.f32 = self.type("OpTypeInt", 32, 0), self.type("OpTypeFloat", 32)
        self.zero = self.constant("OpConstant", self.u32, 0)
        self.tensor = self.tensor_type(self.f32, shape)

    def new_id(self):
        self.bound += 1
        return self.bound - 1

    def type(self, name, *operands):
        self.declarations += instruction(name, result := self.new_id(), *operands)
        return result

    def constant(self, name, type_id, *operands):
        self.declarations += instruction(name, type_id, result := self.new_id(), *operands)
        return result

    def specialized(self, name, type_id, *default):
        """A specialization constant, whose SpecId is its own id."""
        result = self.constant(name, type_id, *default)
        self.declarations += instruction("OpDecorate", result, 1, result)
        return result

    def integer(self, value):
        return self.constant("OpConstant", self.u32, value)

    def tensor_type(self, element, shape):
        rank = self.integer(len(shape))
        array = self.type("OpTypeArray", self.u32, rank)
        extents = self.constant("OpConstantComposite", array, *map(self.integer, shape))
        return self.type("OpTypeTensorARM", element, rank, extents)

    def op(self, number, *operands):
        self.body += instruction("OpExtInst", self.tensor, result := self.new_id(), self.tosa, number, *operands)
        return result

    def finish(self, result):
        pointer = self.type("OpTypePointer", 0, self.tensor)
        variables = [self.constant("OpVariable", pointer, 0) for _ in range(2)]
        graph_type = self.type("OpTypeGraphARM", 1, self.tensor, self.tensor)
        words = [0x07230203, 0x10600, 0, self.bound, 0, *instruction("OpExtInstImport", 1, *text("TOSA.001000.1"))]
        for binding, variable in enumerate(variables):
            words += instruction("OpDecorate", variable, 33, binding) + instruction("OpDecorate", variable, 34, 0)
        words += self.declarations + instruction("OpGraphEntryPointARM", self.graph, *text("main"), *variables)
        words += instruction("OpGraphARM", graph_type, self.graph)
        words += instruction("OpGraphInputARM", self.tensor, self.x, self.zero) + self.body
        words += instruction("OpGraphSetOutputARM", result, self.zero) + instruction("OpGraphEndARM")
        return struct.pack(f"<{len(words)}I", *words)


def instruction(name, *operands):
    return [(len(operands) + 1) << 16 | OPCODES.get(name, name), *operands]


def text(string):
    raw = string.encode() + b"\0" * (4 - len(string.encode()) % 4)
    return struct.unpack(f"<{len(raw) // 4}I", raw)


def abs_module():
    module = Assembler()
    return module.finish(module.op(ABS, module.x))


def add_module(graph_constant_id=0):
    module = Assembler()
    return module.finish(
        module.op(ADD, module.x, module.constant("OpGraphConstantARM", module.tensor, graph_constant_id))
    )


def module(code, language=1, is_graph=True, name="module"):
    words = ("I", struct.unpack(f"<{len(code) // 4}I", code)) if code and language == 1 else code
    return {0: ("B", int(is_graph)), 1: name, 2: "main", 3: ("B", language), 4: code and {0: words}}


def resource(category, shape=(4,), vk_format=FP32_FORMAT, alias=NONE):
    descriptor = NONE if category == CONSTANT else TENSOR
    return {0: ("I", descriptor), 1: ("I", vk_format), 2: ("B", category), 3: {0: ("q", shape)}, 6: ("I", alias)}


def slots(resources):
    return [{0: ("I", binding), 1: ("I", index)} for binding, index in enumerate(resources)]


def segment(inputs=(0,), outputs=(1,), module_index=0, bound=None, constants=(), is_graph=True, name="segment"):
    descriptors = slots([*inputs, *outputs] if bound is None else bound)
    table = {0: ("B", int(is_graph)), 1: name, 2: ("I", module_index), 3: [{0: descriptors}]}
    bindings = [{0: ("I", key), 1: ("I", index)} for key, index in enumerate(constants)]
    return table | {4: slots(inputs), 5: slots(outputs), 7: ("I", (1, 1, 1)), 9: bindings}


def vgf_file(
    modules=None, resources=None, segments=None, constants=(), inputs=(0,), outputs=(1,), names=("x", "y"), minor=5
):
    """By default, one ABS. A constant is (resource index, bytes), and perhaps its sparsity dimension.

    The last of the names is the output's.
    """
    records, payload = bytearray(), bytearray()
    for index, data, *sparsity in constants:
        records += struct.pack("<IiQQ", index, *(sparsity or [-1]), len(data), len(payload))
        payload += data + bytes(-len(data) % 8)
    sequence = {0: segments or [segment()], 1: slots(inputs), 2: slots(outputs), 3: [*names[:-1]], 4: [names[-1]]}
    sections = [
        flatbuffer({0: modules or [module(abs_module())]}),
        flatbuffer(sequence),
        flatbuffer({0: resources or [resource(INPUT), resource(OUTPUT)]}),
        b"CONST00\0" + struct.pack("<Q", len(constants)) + records + payload,
    ]
    header, body = b"VGF1" + struct.pack("<4x3B5x", 0, minor, 0), b""
    for section in sections:
        header += struct.pack("<QQ", 128 + len(body), len(section))
        body += section + bytes(-len(section) % 8)
    return header.ljust(128, b"\0") + body.removesuffix(bytes(-len(sections[-1]) % 8))


def weighted_vgf(data=bytes(16), shape=(4,), binding=(0,), sparsity=()):
    """One ADD with a constant."""
    return vgf_file(
        [module(add_module())],
        [resource(INPUT), resource(OUTPUT), resource(CONSTANT, shape)],
        [segment(constants=binding)],
        [(2, data, *sparsity)],
    )


def pte_file(*delegates, in_segments=False, order=()):
    """A delegate is (backend, payload, declared target)."""
    tables = [
        {0: backend, 1: {0: ("B", int(in_segments)), 1: ("I", i)}, 2: [{0: "tosa_spec", 1: target.encode()}]}
        for i, (backend, _, target) in enumerate(delegates)
    ]
    calls = [{0: ("B", 2), 1: {0: ("I", index)}} for index in order]
    program = {1: [{0: "forward", 5: [{2: calls}], 7: tables}]}
    payloads = [payload for _, payload, _ in delegates]
    if not in_segments:
        return flatbuffer(program | {3: [{0: payload} for payload in payloads]}, b"ET12")
    starts = [sum(map(len, payloads[:i])) for i in range(len(payloads))]
    extents = [{0: ("Q", start), 1: ("Q", len(payload))} for start, payload in zip(starts, payloads, strict=True)]
    plain = flatbuffer(program | {4: extents}, b"ET12")
    root, size = struct.unpack_from("<I", plain)[0] + 32, len(plain) + 32
    extended = b"eh00" + struct.pack("<IQQ8x", 24, size, size)
    return struct.pack("<I", root) + b"ET12" + extended + plain[8:] + b"".join(payloads)
