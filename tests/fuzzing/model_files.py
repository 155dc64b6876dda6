"""The targets that take a model, or a part of one."""

import json
import math
import struct
from unittest import mock

import numpy as np
import zstandard

import vgf_adapter
from tests.conformance.mutants import BLOCKS, CONVOLVE, MX, NO_BLOCKS, SCALE, module_of
from tests.fuzzing.harness import Target
from tests.fuzzing.mutators import mutate_json, mutate_tokens, mutate_words
from tests.helpers.exercise import exercise, read
from tests.helpers.exercises.running import refused_in_one_line
from tests.helpers.exercises.writing import exercise_writing
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.kernels import ANSWERS, kernel_call
from tests.helpers.program import Program
from tests.parser.test_ethos_u import END, START, block, stream
from vgf_adapter.execution.kernels import run_kernel
from vgf_adapter.ir import Constant
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.parser.vendor_decoder import spirv_dialect
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.support.limits import Budget
from vgf_adapter.writer.mlir import mlir_chunks
from vgf_adapter.writer.tosa_files import tosa_files

TARGET_FILE = EXAMPLE.with_name("device.toml")
LARGEST_SEED = 15_000
MOST_ELEMENTS_TO_RUN = 100_000
DRAFT_OPERATORS = (
    f"cast f32[4,64] -> {MX}[4,64]",
    f"slice {MX}[4,64] s=0,32 s=4,32 -> {MX}[4,32]",
    f"cast_from_block_scaled f4E2M1FN[4,64] {SCALE}[4,2] -> f32[4,64] | {BLOCKS}",
    f"cast_to_block_scaled f32[4,64] -> f8E5M2[4,64] {SCALE}[4,2] | {BLOCKS}",
    f"reshape_block_scaled f32[2,4] s=8 -> f32[8] | {NO_BLOCKS}",
    "matmul f32[2,1,3,4] f32[6,4,5] f32[1]=0 f32[1]=0 -> f32[2,6,3,5]",
    "matmul_t f32[3,4] f32[5,4] f32[1]=0 f32[1]=0 -> f32[3,5]",
    f"conv2d f16[1,8,8,2] f16[4,3,3,2] f16[4] f16[1]=0 f16[1]=0 -> f16[1,8,8,4] | {CONVOLVE} f32",
    "row_gather f32[2,8,4] i32[2,3] i32[1]=2 -> f32[2,6,4]",
    "max_pool2d_adaptive i8[1,8,8,4] s=2,2 s=2,2 s=0,0,0,0 -> i8[1,4,4,4]",
    "concat_shape s=4,6 s=1 -> s[3]",
    "dim f32[2,4] -> s[1] | axis = 1 : i32",
    "exp2_shape s=1,3 -> s[2]",
    "div_floor_shape s=4 s=2 -> s[1]",
    "add i64[4] i64[4] -> i64[4]",
)


def model_target(extension, _scratch):
    """Through convert, check, inspect, diff, extract and run, with input shapes and slices."""
    seeds = [path.read_bytes() for path in sorted(DATA.rglob(f"*.{extension}"))] + _made_seeds(extension)
    seeds = [seed for seed in seeds if len(seed) <= LARGEST_SEED]
    reference = read(min(seeds, key=len))

    def target(data):
        model = exercise(data, reference)
        if model is None:
            return
        exercise_writing(model)
        with refused_in_one_line():
            vgf_adapter.check(model, target=TARGET_FILE, advice=True, strict=True)
        if _is_small(model):
            with refused_in_one_line():
                vgf_adapter.run(model, seed=0)

    mutator = mutate_tokens if extension == "mlir" else mutate_words
    return Target(target, [*seeds, zstandard.compress(seeds[0])], mutator)


def _made_seeds(extension):
    """What no file in `tests/data` has."""
    drafts = [module_of(line, is_draft=True).text("m").encode() for line in DRAFT_OPERATORS]
    if extension == "mlir":
        return drafts + [b"".join(mlir_chunks(vgf_adapter.load(path))[0]) for path in sorted(DATA.glob("*.tosa"))]
    seeds = []
    if extension == "tosa":
        for draft in drafts:
            with refused_in_one_line():
                seeds += [b"".join(file.chunks) for file in tosa_files(read(draft))]
    if extension == "pte":
        for blob in (stream(64), START + block("scratch_size", b"key", is_key=True) + END):
            plan = Program().method()
            seeds.append(plan.returns(plan.delegate(blob, [plan.input("int8[4]")], "int8[4]", "EthosUBackend")))
        plan = Program().method()
        indexes = plan.constant("int64[2]", struct.pack("<2q", 1, 0))
        rows = plan.kernel("aten::index_select", [plan.input("fp32[3, 4]"), plan.literal(0), indexes], "fp32[2, 4]")
        seeds.append(plan.returns(plan.kernel("aten::permute_copy", [rows, plan.literal([1, 0])], "fp32[4, 2]")))
    return seeds


def _is_small(model):
    """`run` makes an array for each input, however large."""
    types = [port.type for graph in model.all_graphs for port in graph.inputs]
    operators = [operator for graph in model.all_graphs for operator in graph.operators]
    types += [value.type for operator in operators for value in operator.inputs + operator.outputs]
    return all((each.element_count or 0) <= MOST_ELEMENTS_TO_RUN for each in types)


def kernels_target(_scratch):
    """One CPU call, as a line of `kernel_answers.jsonl`. A program can give any argument any type and value."""

    def target(data):
        try:
            answer = json.loads(data)
            results = [(each["dtype"], _shape(each, may_be_open=True)) for each in answer["results"]]
            call, inputs = kernel_call(answer["kernel"], list(map(_argument, answer["arguments"])), *results)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return
        with refused_in_one_line():
            for result, value in zip(run_kernel(call, inputs), call.outputs, strict=True):
                assert result.dtype == numpy_type(value.type.dtype)

    return Target(target, [json.dumps(answer).encode() for answer in ANSWERS if answer["results"]], mutate_json)


def _argument(described):
    """Raises `ValueError` for what no program can hold. A tensor's values are repeated to fill its shape."""
    if isinstance(described, list):
        return list(map(_argument, described))
    if not isinstance(described, dict):
        return described
    shape = _shape(described)
    if math.prod(shape) > MOST_ELEMENTS_TO_RUN:
        raise ValueError
    with np.errstate(all="ignore"):
        return described | {"values": np.resize(np.array(described["values"], numpy_type(described["dtype"])), shape)}


def _shape(tensor, may_be_open=False):
    sizes = [0 if size is None and may_be_open else size for size in tensor["shape"]]
    if not isinstance(tensor["dtype"], str) or not all(type(size) is int and 0 <= size < 1 << 31 for size in sizes):
        raise ValueError
    return tuple(tensor["shape"])


def tool_output_target(_scratch):
    """What `mlir-translate` prints for `--decoder tools`. Only making the seed needs the tool."""
    module = SpirvModule((DATA / "spv_graph.spv").read_bytes(), 0, Budget(1 << 50))
    seed = spirv_dialect.deserialise(module, "", *spirv_dialect._OPTIONS).encode()

    def target(data):
        with (
            mock.patch.object(spirv_dialect, "deserialise", lambda *_: data.decode("utf-8", "replace")),
            refused_in_one_line(),
        ):
            entry_point = module.graph_entry_points[0]
            spirv_dialect.lift_with_tools(module, entry_point, "0__", lambda _, kind, name: Constant(name, kind, None))

    return Target(target, [seed], mutate_tokens)
