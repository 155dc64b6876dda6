"""Small ExecuTorch programs for tests. A type is text, such as `fp32[1, 4]`; a value is its index in the table."""

import struct

from tests.helpers.flat import flatbuffer
from tests.helpers.tosa import parse_type

SCALAR_TYPES = {"uint8": 0, "int8": 1, "int32": 3, "int64": 4, "fp32": 6, "complex64": 9, "bool": 11}
NULL, INT, BOOL, DOUBLE, TENSOR, STRING, INT_LIST, DOUBLE_LIST, BOOL_LIST, TENSOR_LIST = range(1, 11)
KERNEL_CALL, DELEGATE_CALL, MOVE_CALL, JUMP_FALSE_CALL = range(1, 5)


def _double(number):
    return struct.unpack("<Q", struct.pack("<d", number))[0]


def _layout(type_text):
    dtype, shape = parse_type(type_text)
    number = SCALAR_TYPES[dtype] if dtype in SCALAR_TYPES else int(dtype.removeprefix("type"))
    return ("B", number), ("i", shape)


class Program:
    def __init__(self):
        self.plans, self.blobs = [], []
        self.constants = [b""]

    def method(self, name="forward"):
        self.plans.append(Plan(self, name))
        return self.plans[-1]

    def file(self):
        root = {1: [plan.table() for plan in self.plans], 2: [{0: data} for data in self.constants]}
        return flatbuffer(root | {3: [{0: blob} for blob in self.blobs]}, b"ET12")


class Plan:
    def __init__(self, program, name):
        self.program, self.name = program, name
        self.values, self.inputs, self.outputs = [], [], []
        self.instructions, self.kernels, self.delegates = [], [], []
        self.pytrees = None

    def value(self, kind, content):
        self.values.append({0: ("B", kind), 1: content})
        return len(self.values) - 1

    def literal(self, value):
        if value is None:
            return self.value(NULL, {})
        if isinstance(value, bool):
            return self.value(BOOL, {0: ("B", int(value))})
        if isinstance(value, int):
            return self.value(INT, {0: ("q", value)})
        if isinstance(value, float):
            return self.value(DOUBLE, {0: ("Q", _double(value))})
        if isinstance(value, str):
            return self.value(STRING, {0: value})
        return self.value(INT_LIST, {0: ("q", [self.literal(item) for item in value])})

    def tensor(self, type_text, bounded=False, fields=None):
        """The type `typeN[...]` has the scalar type N."""
        scalar_type, sizes = _layout(type_text)
        return self.value(TENSOR, {0: scalar_type, 2: sizes, 6: {}, 8: ("B", int(bounded))} | (fields or {}))

    def input(self, type_text, **options):
        self.inputs.append(self.tensor(type_text, **options))
        return self.inputs[-1]

    def constant(self, type_text, data):
        """Equal data is stored once, as ExecuTorch does."""
        if data not in self.program.constants:
            self.program.constants.append(data)
        return self.tensor(type_text, fields={5: ("I", self.program.constants.index(data)), 6: None})

    def external(self, type_text, name):
        return self.tensor(type_text, fields={6: None, 9: {1: name, 2: ("B", 1)}})

    def step(self, kind, fields):
        self.instructions.append({0: ("B", kind), 1: fields})
        return fields

    def kernel(self, name, arguments, output, **options):
        """`name` may end with its overload, as in `aten::add.Tensor_out`. By default that is `out`."""
        name, _, overload = name.partition(".")
        self.kernels.append({0: name, 1: overload or "out"})
        result = self.tensor(output, **options)
        self.step(KERNEL_CALL, {0: ("I", len(self.kernels) - 1), 1: ("i", [*arguments, result, result])})
        return result

    def declare_delegate(self, blob, backend="VgfBackend"):
        if blob not in self.program.blobs:
            self.program.blobs.append(blob)
        self.delegates.append({0: backend, 1: {0: ("B", 0), 1: ("I", self.program.blobs.index(blob))}})

    def delegate(self, blob, arguments, output, backend="VgfBackend"):
        self.declare_delegate(blob, backend)
        result = self.tensor(output)
        self.step(DELEGATE_CALL, {0: ("I", len(self.delegates) - 1), 1: ("i", [*arguments, result])})
        return result

    def jump_false(self, condition, destination):
        return self.step(JUMP_FALSE_CALL, {0: ("i", condition), 1: ("I", destination)})

    def cond(self, condition, if_true, if_false, output):
        """Each branch is a function that adds its calls and returns its result."""
        result = self.tensor(output)
        to_false_branch = self.jump_false(condition, 0)
        self.step(MOVE_CALL, {0: ("i", if_true()), 1: ("i", result)})
        to_end = self.jump_false(self.literal(False), 0)
        to_false_branch[1] = ("I", len(self.instructions))
        self.step(MOVE_CALL, {0: ("i", if_false()), 1: ("i", result)})
        to_end[1] = ("I", len(self.instructions))
        return result

    def returns(self, *values):
        """Gives the file of the whole program."""
        self.outputs += values
        return self.program.file()

    def table(self):
        interface = {3: ("i", self.inputs), 4: ("i", self.outputs)}
        code = {5: [{2: self.instructions}], 6: self.kernels, 7: self.delegates}
        return {0: self.name, 1: self.pytrees, 2: self.values, **interface, **code, 8: ("q", [0, 64, 32])}


def bundle(program):
    """A `.bpte` with no test data."""
    return flatbuffer({2: program}, b"BP08")


def ptd_file(name, type_text, data):
    """A `.ptd` with one tensor."""
    scalar_type, sizes = _layout(type_text)
    entry = {0: name, 1: ("I", 0), 2: {0: scalar_type, 1: sizes}}
    plain = flatbuffer({1: [{0: ("Q", 0), 1: ("Q", len(data))}], 2: [entry]}, b"FT01")
    header = b"FH01" + struct.pack("<IQQQQ", 40, 48, len(plain) - 8, len(plain) + 40, len(data))
    return struct.pack("<I", struct.unpack_from("<I", plain)[0] + 40) + b"FT01" + header + plain[8:] + data
