"""A small file cannot buy much work. Each runs in a process with capped memory and processor time."""

import struct

import pytest
import zstandard

from tests.support import vgf
from tests.support.flat import flatbuffer
from tests.support.tosa import Region, chain, single, tosa_file

resource = pytest.importorskip("resource")


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def tables_that_share_one_table():
    operator = {0: ("I", 32), 3: ["x"] * 2000}
    block = {1: [operator] * 2000}
    return flatbuffer({0: {0: ("i", 1), 1: ("i", 0)}, 1: [{1: [block] * 2000}] * 2000}, b"TOSA")


def segments_that_share_one_module():
    module = vgf.Assembler()
    value = module.x
    for _ in range(5000):
        value = module.op(vgf.ABS, value)
    return vgf.vgf_file([vgf.module(module.finish(value))], segments=[vgf.segment()] * 5000)


def composites_of_composites():
    module = vgf.Assembler()
    part = module.constant("OpConstant", module.f32, 0)
    for rank in range(1, 12):
        part = module.constant("OpConstantComposite", module.tensor_type(module.f32, [16] * rank), *[part] * 16)
    return module.finish(module.x)


def huge_splat():
    module = vgf.Assembler([2_000_000_000] * 100)
    splat = module.constant(
        "OpConstantCompositeReplicateEXT", module.tensor, module.constant("OpConstant", module.f32, 0)
    )
    return module.finish(module.op(28, module.op(vgf.ADD, module.x, splat), splat))


def type_that_contains_itself():
    module = vgf.Assembler()
    module.tensor = module.type("OpTypeTensorARM", module.bound, module.integer(1))
    return module.finish(module.op(vgf.ABS, module.x))


def nested_regions(depth, recursive=False):
    regions = [Region(f"r{level}") for level in range(depth + 1)]
    for level, region in enumerate(regions[: None if recursive else -1]):
        inner = f"r{(level + 1) % len(regions)}"
        region.op("COND_IF", [region.constant("bool[1]", [True])], [], then_graph=inner, else_graph=inner)
    return tosa_file(*regions)


def huge_count():
    data = bytearray(vgf.vgf_file())
    struct.pack_into("<Q", data, data.index(b"CONST00") + 8, 1 << 60)
    return bytes(data)


def bomb(start, declared):
    frame = zstandard.compress(bytes(1 << 26))
    header = b"\x28\xb5\x2f\xfd\xc0\x00" + struct.pack("<Q", 1 << 40)
    return header + frame if declared else zstandard.compress(start) + frame * 100


REFUSED = {
    "shared tables": (tables_that_share_one_table, "repeat or expand"),
    "shared module": (segments_that_share_one_module, "repeat or expand"),
    "composites": (composites_of_composites, "repeat or expand"),
    "count": (huge_count, "runs past the end"),
    "nesting": (lambda: nested_regions(600), "nesting of regions is 513, above the limit of 512"),
    "rank": (lambda: chain("ABS", type_text=f"fp32[{'1,' * 200}]"), "rank is 200, above the limit of 128"),
    "name": (lambda: vgf.vgf_file(names=("x" * 5000, "y")), "length is 5,000, above the limit of 4,096"),
    "attribute": (lambda: single("TRANSPOSE", ["fp32[1]"], "fp32[1]", perms=[0] * 2000), "above the limit of 1,024"),
    "operators": (
        lambda: flatbuffer({0: {0: ("i", 1)}, 1: [{1: [{1: [{}] * 1_000_001}]}]}, b"TOSA"),
        "more operators than the limit",
    ),
    "declared bomb": (lambda: bomb(b"", True), "limit of 2 GiB"),
    "bomb of no model": (lambda: bomb(b"", False), "not a model"),
    "bomb behind a header": (lambda: bomb(vgf.vgf_file(), False), "limit of 2 GiB"),
}
READ = {
    "huge splat": huge_splat,
    "type that contains itself": type_that_contains_itself,
    "region that contains itself": lambda: nested_regions(3, recursive=True),
    "regions that double at each level": lambda: nested_regions(200),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_with_the_limit(cli, saved, case):
    make, message = REFUSED[case]
    done = cli("convert", saved(make()), preexec_fn=capped)
    assert (done.returncode, done.err.count("\n")) == (2, 1)
    assert message in done.err


@pytest.mark.parametrize("case", READ)
def test_read_by_every_command(cli, saved, case):
    path = saved(READ[case]())
    for command in (["convert", "--stats"], ["check"], ["inspect", "--weights"], ["diff", path]):
        assert cli(*command, path, preexec_fn=capped, env={"OPENBLAS_NUM_THREADS": "1"}).returncode in (0, 1)
