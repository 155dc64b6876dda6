"""Valid MLIR modules of one operator each, and small random changes to them."""

import re
from dataclasses import dataclass, replace

EXTENSIONS = [
    "int16",
    "int4",
    "bf16",
    "fp8e4m3",
    "fp8e5m2",
    "fft",
    "variable",
    "controlflow",
    "doubleround",
    "inexactround",
    "dynamic",
]
MX_EXTENSIONS = [
    "mx_common",
    "mx_fp4e2m1",
    "mx_fp6e2m3",
    "mx_fp6e3m2",
    "mx_fp8e4m3",
    "mx_fp8e5m2",
    "mx_int8",
    "mxfp",
    "mxfp_conv",
]
OF_INTEGERS = {"int16", "int4", "doubleround", "inexactround"}
OF_FLOATS = {"bf16", "fp8e4m3", "fp8e5m2", "fft", *MX_EXTENSIONS}

TYPES = [
    "i1",
    "i4",
    "i8",
    "i8",
    "i16",
    "i16",
    "i32",
    "i32",
    "i48",
    "i64",
    "f16",
    "f16",
    "bf16",
    "f32",
    "f32",
    "f64",
    "f8E4M3FN",
    "f8E5M2",
    "si8",
    "si32",
    "i7",
]
MX_TYPES = ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E4M3FN", "f8E5M2", "!tosa.mxint8"]
BLOCK_SCALED = [f"!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:{value}>" for value in MX_TYPES]
NUMBERS = (-2, -1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 8, 32, 63, 64, 9000)
SIZES = (0, 1, 1, 2, 3, 4, 5, 6, 8, 32, 33, 64, 20000)
MEMBERS = (
    ("SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND"),
    ("NEAREST_NEIGHBOR", "BILINEAR"),
    ("PROPAGATE", "IGNORE"),
    ("BLOCK_SIZE_1", "BLOCK_SIZE_32"),
    ("true", "false"),
    ("i32", "i48", "f16", "bf16", "f32"),
)

# Each is `operator inputs -> outputs | attribute | ...`. An input with `=` is a constant, and `s` is a shape.
WINDOW = "pad = array<i64: 1, 1, 1, 1> | stride = array<i64: 1, 1>"
CONVOLVE = f"{WINDOW} | dilation = array<i64: 1, 1> | acc_type ="
NAN = "nan_mode = #tosa.nan_mode<PROPAGATE>"
RESCALE = "rounding_mode = #tosa.rounding_mode<SINGLE_ROUND> | input_unsigned = false | output_unsigned = false"
BLOCKS = "block_size = #tosa.block_size<BLOCK_SIZE_32>"
NO_BLOCKS = "block_size = #tosa.block_size<BLOCK_SIZE_1>"
RELEASED = [
    *(
        f"{name} f32[2,4] -> f32[2,4]"
        for name in ["abs", "ceil", "cos", "erf", "exp", "floor", "identity", "log", "reciprocal"]
    ),
    *(f"{name} f16[2,4] -> f16[2,4]" for name in ["rsqrt", "sigmoid", "sin", "tanh"]),
    *(f"{name} i32[2,4] -> i32[2,4]" for name in ["bitwise_not", "clz", "identity"]),
    *(f"{name} f32[2,4] f32[2,1] -> f32[2,4]" for name in ["add", "sub", "pow", "maximum", "minimum"]),
    *(
        f"{name} i32[1,4] i32[2,4] -> i32[2,4]"
        for name in ["add", "intdiv", "bitwise_and", "bitwise_or", "bitwise_xor"]
    ),
    *(f"logical_{name}_shift i8[4] i8[4] -> i8[4]" for name in ("left", "right")),
    *(f"logical_{name} i1[4] i1[1] -> i1[4]" for name in ("and", "or", "xor")),
    *(f"{name} f32[2,4] f32[2,4] -> i1[2,4]" for name in ("equal", "greater", "greater_equal")),
    *(f"reduce_{name} f32[2,4] -> f32[2,1] | axis = 1 : i32" for name in ("max", "min", "product", "sum")),
    *(f"reduce_{name} i1[2,4] -> i1[1,4] | axis = 0 : i32" for name in ("all", "any")),
    "logical_not i1[] -> i1[]",
    "arithmetic_right_shift i16[4] i16[4] -> i16[4] | round = true",
    "mul i32[2,4] i32[2,4] i8[1]=3 -> i32[2,4]",
    "mul f32[2,4] f32[1,4] i8[1]=0 -> f32[2,4]",
    "negate i8[4] i8[1]=1 i8[1]=2 -> i8[4]",
    "select i1[2,1] f32[2,4] f32[1,4] -> f32[2,4]",
    "table i8[4] i8[256]=1 -> i8[4]",
    "table i16[4] i16[513]=1 -> i32[4]",
    "clamp i8[4] -> i8[4] | min_val = 1 : i8 | max_val = 5 : i8",
    f"clamp f32[4] -> f32[4] | min_val = 1.0 : f32 | max_val = 5.0 : f32 | {NAN}",
    f"argmax f32[2,4] -> i32[2] | axis = 1 : i32 | {NAN}",
    f"avg_pool2d i8[1,8,8,4] i8[1]=1 i8[1]=0 -> i8[1,8,8,4] | kernel = array<i64: 3, 3> | {WINDOW} | acc_type = i32",
    f"max_pool2d f32[1,8,8,4] -> f32[1,8,8,4] | kernel = array<i64: 3, 3> | {WINDOW}",
    f"conv2d f32[1,8,8,32] f32[4,3,3,32] f32[4] f32[1]=0 f32[1]=0 -> f32[1,8,8,4] | {CONVOLVE} f32",
    f"conv2d i8[1,8,8,2] i8[4,3,3,2] i32[1] i8[1]=1 i8[1]=0 -> i32[1,8,8,4] | {CONVOLVE} i32",
    f"depthwise_conv2d f16[1,8,8,2] f16[3,3,2,2] f16[4] f16[1]=0 f16[1]=0 -> f16[1,8,8,4] | {CONVOLVE} f16",
    "conv3d f32[1,4,4,4,32] f32[3,2,2,2,32] f32[3] f32[1]=0 f32[1]=0 -> f32[1,2,2,2,3] | acc_type = f32"
    " | pad = array<i64: 0, 0, 0, 0, 0, 0> | stride = array<i64: 2, 2, 2> | dilation = array<i64: 1, 1, 1>",
    "transpose_conv2d f16[1,4,4,32] f16[5,3,3,32] f16[5] f16[1]=0 f16[1]=0 -> f16[1,9,9,5] | acc_type = f32"
    " | out_pad = array<i64: 0, 0, 0, 0> | stride = array<i64: 2, 2>",
    "matmul f32[1,2,4] f32[1,4,3] f32[1]=0 f32[1]=0 -> f32[1,2,3]",
    "matmul i8[2,2,4] i8[2,4,3] i8[1]=1 i8[1]=0 -> i32[2,2,3]",
    "fft2d f32[1,4,8] f32[1,4,8] -> f32[1,4,8] f32[1,4,8] | inverse = false",
    "rfft2d f32[1,4,8] -> f32[1,4,5] f32[1,4,5]",
    "concat f32[2,32] f32[3,32] -> f32[5,32] | axis = 0 : i32",
    "pad f32[2,4] s=1,0,2,2 f32[1]=0 -> f32[3,8]",
    "reshape f32[2,32] s=1,64 -> f32[1,64]",
    "reverse f32[2,32] -> f32[2,32] | axis = 1 : i32",
    "slice f32[4,64] s=1,32 s=2,32 -> f32[2,32]",
    "tile f32[2,32] s=2,1 -> f32[4,32]",
    "transpose f32[2,3,32] -> f32[3,2,32] | perms = array<i32: 1, 0, 2>",
    "gather f32[1,8,32] i32[1,3] -> f32[1,3,32]",
    "scatter i8[1,8,4] i32[1,3] i8[1,3,4] -> i8[1,8,4]",
    "resize f32[1,4,4,32] s=2,1,2,1 s=0,0 s=1,1 -> f32[1,8,8,32] | mode = #tosa.resize_mode<NEAREST_NEIGHBOR>",
    "resize i8[1,4,4,2] s=2,1,2,1 s=0,0 s=0,0 -> i32[1,7,7,2] | mode = #tosa.resize_mode<BILINEAR>",
    "cast f32[2,32] -> f16[2,32]",
    "cast i8[2,32] -> i32[2,32]",
    f"rescale i32[2,4] i32[1]=5 i8[1]=30 i32[1]=0 i8[1]=3 -> i8[2,4]"
    f" | scale32 = true | per_channel = false | {RESCALE}",
    f"rescale i8[2,4] i16[4]=5 i8[4]=9 i8[1]=1 i16[1]=0 -> i16[2,4] | scale32 = false | per_channel = true | {RESCALE}",
    "const -> f32[2,32]",
    "cond_if i1[] f32[2,4] -> f32[2,4]",
    "while_loop i1[1] f32[2,4] -> i1[1] f32[2,4]",
]
MX, SCALE = BLOCK_SCALED[0], "f8E8M0FNU"
DRAFT = [
    f"argmin f32[2,4] -> i32[2] | axis = 1 : i32 | {NAN}",
    "avg_pool2d_adaptive f32[1,8,8,4] f32[1]=0 f32[1]=0 s=3,3 s=1,1 s=1,1,1,1 -> f32[1,8,8,4] | acc_type = f32",
    "max_pool2d_adaptive i8[1,8,8,4] s=2,2 s=2,2 s=0,0,0,0 -> i8[1,4,4,4]",
    "matmul f16[2,1,3,4] f16[6,4,5] f16[1]=0 f16[1]=0 -> f32[2,6,3,5]",
    "matmul_t f32[2,3,32] f32[1,5,32] f32[1]=0 f32[1]=0 -> f32[2,3,5]",
    f"matmul_t {MX}[2,3,32] {MX}[2,5,32] f32[1]=0 f32[1]=0 -> bf16[2,3,5]",
    f"conv2d {MX}[1,8,8,32] {MX}[4,3,3,32] f16[4] f32[1]=0 f32[1]=0 -> f16[1,8,8,4] | {CONVOLVE} f32",
    f"cast f32[2,64] -> {MX}[2,64]",
    f"cast {MX}[2,64] -> bf16[2,64]",
    "cast i8[4] -> f32[4] | input_unsigned = true",
    f"slice {MX}[4,64] s=1,32 s=2,32 -> {MX}[2,32]",
    f"transpose {MX}[32,32] -> {MX}[32,32] | perms = array<i32: 0, 1>",
    f"cast_from_block_scaled f4E2M1FN[4,64] {SCALE}[4,2] -> f32[4,64] | {BLOCKS}",
    f"cast_to_block_scaled f32[4,64] -> f8E5M2[4,64] {SCALE}[4,2] | {BLOCKS}",
    f"matmul_t_block_scaled f6E2M3FN[2,3,32] {SCALE}[2,3,1] f6E2M3FN[1,5,32] {SCALE}[1,5,1] -> f32[2,3,5] | {BLOCKS}",
    f"conv2d_block_scaled f4E2M1FN[1,4,4,64] {SCALE}[1,4,4,2] f4E2M1FN[8,1,1,64] {SCALE}[8,1,1,2] f32[8]"
    f" s=0,0,0,0 s=1,1 s=1,1 -> f32[1,4,4,8] | {BLOCKS}",
    f"reshape_block_scaled f8E4M3FN[2,64] {SCALE}[2,2] s=4,32 -> f8E4M3FN[4,32] {SCALE}[4,1] | {BLOCKS}",
    f"reshape_block_scaled f32[2,4] s=8 -> f32[8] | {NO_BLOCKS}",
    "row_gather f32[2,8,32] i32[2,3] i32[1]=2 -> f32[2,6,32]",
    f"row_gather_block_scaled i8[2,8,4] i32[2,3] i32[1]=2 -> i8[2,6,4] | {NO_BLOCKS}",
    f"row_gather_block_scaled f4E2M1FN[2,8,32] {SCALE}[2,8,1] i32[2,3] i32[1]=2"
    f" -> f4E2M1FN[2,6,32] {SCALE}[2,6,1] | {BLOCKS}",
    *(
        f"{name}_shape s=4,6 s=2,3 -> s[2]"
        for name in ["add", "sub", "mul", "max", "min", "mod", "div_ceil", "div_floor"]
    ),
    *(f"{name}_shape s=4,6 -> s[2]" for name in ("exp2", "log2_ceil", "log2_floor")),
    "concat_shape s=4,6 s=1 -> s[3]",
    "slice_shape s=4,6,8 i32[1]=1 i32[1]=2 -> s[2]",
    "assert_equal_shape s=4,1 s=4,6 -> | allow_broadcast = true",
    "dim f32[2,32] -> s[1] | axis = 1 : i32",
]


@dataclass(frozen=True)
class Operand:
    dtype: str
    shape: tuple | None
    values: tuple | None = None

    def __str__(self):
        if self.dtype == "s":
            return f"!tosa.shape<{self.shape[0]}>"
        sizes = "*x" if self.shape is None else "".join(f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.dtype}>"

    def constant(self):
        if self.dtype == "s":
            values = f"dense<{list(self.values) or ''}> : tensor<{len(self.values)}xindex>"
            return f'"tosa.const_shape"() <{{values = {values}}}> : () -> {self}'
        value = float(self.values[0]) if re.search("(^|:)b?f", self.dtype) else self.values[0]
        return f'"tosa.const"() <{{values = dense<{value}> : {self}}}> : () -> {self}'


@dataclass(frozen=True)
class Module:
    operator: str
    inputs: tuple
    outputs: tuple
    attributes: tuple
    is_draft: bool
    parts: frozenset
    level: str = "8k"
    idle: tuple = ()

    def text(self, name):
        profiles = ", ".join(sorted(part for part in self.parts if part.startswith("pro_")))
        extensions = ", ".join(sorted(part for part in self.parts if not part.startswith("pro_")))
        target = f'specification_version = "{"1.1.draft" if self.is_draft else "1.0"}", level = "{self.level}"'
        target = f"#tosa.target_env<{target}, profiles = [{profiles}], extensions = [{extensions}]>"
        given = list(enumerate(self.inputs + self.idle))
        arguments = ", ".join(f"%v{at}: {each}" for at, each in given if each.values is None)
        returned = {f"%r#{at}": str(each) for at, each in enumerate(self.outputs) if each.dtype != "s"}
        types = ", ".join(returned.values())
        lines = [
            f"module @{name} attributes {{tosa.target_env = {target}}} {{",
            f"func.func @main({arguments}) -> ({types}) {{",
            *(f"%v{at} = {each.constant()}" for at, each in given if each.values is not None),
            (f"%r:{len(self.outputs)} = " if self.outputs else "") + self._operation(),
            f"return {', '.join(returned)} : {types}" if returned else "return",
        ]
        return "\n".join(lines) + "\n}}\n"

    def _operation(self):
        if self.operator == "const" and len(self.outputs) == 1:
            return replace(self.outputs[0], values=(1,)).constant()
        operands = ", ".join(f"%v{at}" for at in range(len(self.inputs)))
        signature = f"({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"
        return f'"tosa.{self.operator}"({operands}) {self._regions()} {{{", ".join(self.attributes)}}} : {signature}'

    def _regions(self):
        """Each passes on what it is given. A loop's condition is its first variable."""
        if self.operator not in ("cond_if", "while_loop"):
            return ""
        passed = self.inputs[1:] if self.operator == "cond_if" else self.inputs
        label = ", ".join(f"%a{at}: {each}" for at, each in enumerate(passed))

        def region(results):
            names = ", ".join(f"%a{at}" for at in range(len(results)))
            return f'{{\n^bb0({label}):\n"tosa.yield"({names}) : ({", ".join(map(str, results))}) -> ()\n}}'

        return f"({region(passed if self.operator == 'cond_if' else passed[:1])}, {region(passed)})"

    def with_operands(self, change):
        """`change` is given each input and output with its position."""
        operands = tuple(change(at, each) for at, each in enumerate(self.inputs + self.outputs))
        return replace(self, inputs=operands[: len(self.inputs)], outputs=operands[len(self.inputs) :])


def _operand(word):
    dtype, shape, values = re.fullmatch(r"([^[=]+)(?:\[(.*)\])?(?:=(.*))?", word).groups()
    values = values and tuple(map(int, values.split(",")))
    return Operand(dtype, (len(values),) if shape is None else tuple(map(int, re.findall(r"\d+", shape))), values)


def module_of(line, is_draft):
    """From a line such as those above. Its target has every profile and extension."""
    parts = {"pro_int", "pro_fp", *EXTENSIONS, *(("int64", "shape", *MX_EXTENSIONS) if is_draft else ())}
    signature, *attributes = line.split(" | ")
    (operator, *inputs), outputs = (side.split() for side in signature.split(" ->"))
    operands = (tuple(map(_operand, side)) for side in (inputs, outputs))
    return Module(operator, *operands, tuple(attributes), is_draft, frozenset(parts))


def valid_modules(is_draft):
    return [module_of(line, is_draft) for line in RELEASED + (DRAFT if is_draft else [])]


def _any_type(module, random):
    return random.choice(TYPES + ([SCALE, *MX_TYPES, *BLOCK_SCALED] if module.is_draft else [MX, "f4E2M1FN"]))


def _some_tensors(module, random, alike):
    """The positions of one tensor, or of all for which `alike` gives the same as for it."""
    tensors = {at: each for at, each in enumerate(module.inputs + module.outputs) if each.dtype != "s"}
    if not tensors:
        return set()
    first = random.choice(list(tensors))
    together = random.random() < 0.6
    return {at for at, each in tensors.items() if at == first or (together and alike(each) == alike(tensors[first]))}


def change_type(module, random):
    chosen, dtype = _some_tensors(module, random, lambda each: each.dtype), _any_type(module, random)
    if dtype in BLOCK_SCALED or dtype == "!tosa.mxint8":
        # Their constants have a syntax of their own.
        chosen -= {at for at, each in enumerate(module.inputs) if each.values}
        chosen = set() if module.operator == "const" else chosen
    return module.with_operands(lambda at, each: replace(each, dtype=dtype) if at in chosen else each)


def change_rank(module, random):
    chosen, added = _some_tensors(module, random, lambda each: len(each.shape)), random.choice((-2, -1, -1, 1, 1, 5))
    return module.with_operands(
        lambda at, each: replace(each, shape=(1,) * added + each.shape[max(-added, 0) :]) if at in chosen else each
    )


def change_size(module, random):
    chosen = _some_tensors(module, random, lambda each: len(each.shape))
    axis, size = random.randrange(60), random.choice(SIZES)
    return module.with_operands(
        lambda at, each: replace(each, shape=_with_item(each.shape, axis, size)) if at in chosen else each
    )


def _with_item(items, position, item):
    return tuple(item if at == position % len(items) else each for at, each in enumerate(items))


def change_constant(module, random):
    constants = [at for at, each in enumerate(module.inputs) if each.values]
    if not constants:
        return module
    position = random.choice(constants)
    old = module.inputs[position]
    values = _with_item(old.values, random.randrange(60), random.choice(NUMBERS))
    if random.random() < 0.25:
        values = random.choice((old.values[1:], (*old.values, 1), old.values * 9)) if old.dtype == "s" else None
    new = replace(old, values=values, shape=(len(values),) if old.dtype == "s" else old.shape)
    return replace(module, inputs=_with_item(module.inputs, position, new))


def change_attribute(module, random):
    if not module.attributes:
        return module
    position = random.randrange(len(module.attributes))
    name, value = module.attributes[position].split(" = ")
    choices = [None, value.replace("i32", "i64"), value.replace("i64", "i32"), re.sub(r", \d+>", ">", value)]
    for number in re.finditer(r"(?<![\w.])\d+", value):
        choices += [value[: number.start()] + str(random.choice(NUMBERS)) + value[number.end() :] for _ in range(3)]
    for members in MEMBERS:
        choices += [re.sub(rf"\b({'|'.join(members)})\b", member, value) for member in members * 2]
    new = random.choice([choice for choice in choices if choice != value])
    attributes = _with_item(module.attributes, position, new and f"{name} = {new}")
    return replace(module, attributes=tuple(filter(None, attributes)))


def change_target(module, random):
    parts = {part for part in sorted(module.parts) if part.startswith("pro_") or random.random() < 0.6}
    if {"pro_int", "pro_fp"} <= parts:
        parts -= random.choice((set(), {"pro_int", *OF_INTEGERS}, {"pro_fp", *OF_FLOATS}))
    return replace(module, parts=frozenset(parts), level=random.choice(("8k", "none")))


def change_operand_count(module, random):
    idle = Operand(_any_type(module, random), random.choice(((4,), (32,), (1,) * 7, (0,), (65536, 65536))))
    changes = ({"inputs": module.inputs[:-1]}, {"inputs": module.inputs + module.inputs[-1:]}, {"idle": (idle,)})
    return replace(module, **random.choice(changes))


CHANGES = (*[change_type] * 3, change_rank, change_size, change_size, *[change_constant, change_attribute] * 2)


def mutant(module, random):
    """One or two changes, and often a smaller target."""
    changed = module
    while changed == module:
        for change in random.choices((*CHANGES, change_operand_count), k=random.choice((1, 1, 1, 2))):
            changed = change(changed, random)
        if random.random() < 0.3:
            changed = change_target(random.choice((module, changed, changed)), random)
    return changed


def opened(module, random):
    """With one size of a tensor that is no constant left open, or its rank."""
    position, axis = random.randrange(len(module.inputs + module.outputs) or 1), random.randrange(60)

    def change(at, each):
        if at != position or each.values is not None or each.dtype == "s" or module.operator == "const":
            return each
        return replace(each, shape=_with_item(each.shape, axis, "?") if axis < 30 else None)

    return module.with_operands(change)
