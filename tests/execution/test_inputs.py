"""Every mistake in the arguments is found before the reference model is looked for, so these need none."""

import pickle
import shlex

import ml_dtypes
import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, load
from tests.helpers.tosa import Region, single, tosa_file
from vgf_adapter.errors import ReadError, UsageError
from vgf_adapter.execution.feeding import input_arrays, read_arrays
from vgf_adapter.execution.interface import entry_to_run, interface, kept_tensors, shown_graphs
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.tensors import Workspace

IMAGE = np.zeros((1, 3, 32, 32), np.int8)
ONES, TWOS = np.ones(2, np.float32), np.full(2, 2, np.float32)


def two_inputs():
    region = Region()
    operands = [region.input("fp32[2]", "a"), region.input("fp32[2]", "b=c")]
    return tosa_file(region.returns(region.op("SUB", operands, "fp32[2]")))


def arrays_for(source, given, seed=None):
    entry = entry_to_run(load(source))
    return input_arrays(read_arrays(given, interface(entry, "input")), entry, seed)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([IMAGE, IMAGE], "has 1 input, but 2 arrays were given"),
        (IMAGE.transpose(0, 2, 3, 1), r"looks like NHWC where the model has NCHW, which array.transpose\(0, 3, 1, 2\)"),
        (IMAGE[0], "lacks the batch dimension"),
        (IMAGE[..., :31], r"has the shape \[1, 3, 32, 31\]$"),
        (IMAGE.astype(np.uint8), "is uint8; give int8"),
        (IMAGE.astype(np.float32), "is float32; quantise it"),
        ({"image": IMAGE}, "is named 'image', and no input is"),
    ],
)
def test_a_wrong_input_is_named(given, message):
    with pytest.raises(UsageError, match=message):
        vgf_adapter.run(EXAMPLE, given)


def test_nchw_for_nhwc_is_named():
    with pytest.raises(UsageError, match="looks like NCHW where the model has NHWC"):
        arrays_for(single("ABS", ["fp32[1, 4, 5, 3]"], "fp32[1, 4, 5, 3]"), np.zeros((1, 3, 4, 5)))


@pytest.mark.parametrize(("dtype", "value"), [("int32", 2**31), ("int32", -(2**31) - 1), ("fp16", 7e4), ("fp32", 1e39)])
def test_a_value_that_the_type_cannot_hold_is_refused(dtype, value):
    with pytest.raises(UsageError, match="out of that type's range"):
        arrays_for(single("ABS", [f"{dtype}[2]"], f"{dtype}[2]"), np.array([0, value]))


@pytest.mark.parametrize(("declared", "given"), [((), (1,)), ((1,), ())])
def test_rank_0_and_one_element_stand_for_each_other(declared, given):
    (array,) = arrays_for(single("ABS", [f"fp32{list(declared)}"], f"fp32{list(declared)}"), np.ones(given))
    assert array.shape == declared


def test_a_size_past_a_programs_bound_is_refused():
    with pytest.raises(UsageError, match="at most"):
        arrays_for("programs/dynamic_nhwc.pte", np.zeros((1, 3, 999, 16)))


@pytest.mark.parametrize("shape", ["0,2000000000,2000000000,2000000000", "2000000000,2000000000,2000000000"])
def test_no_random_input_is_made_of_an_impossible_size(shape):
    with pytest.raises(UsageError, match="a random input has 1 to 1,073,741,824 elements"):
        arrays_for(single("ABS", [f"int32[{shape}]"], f"int32[{shape}]"), None, 0)


def test_a_missing_input_is_random_only_with_a_seed():
    with pytest.raises(UsageError, match="has 2 inputs, but only 1 was given; input 1 'b=c'"):
        arrays_for(two_inputs(), ONES)
    first, again, other = (arrays_for(two_inputs(), ONES, seed) for seed in (5, 5, 6))
    assert first[0].tolist() == [1, 1]
    assert first[1].tolist() == again[1].tolist() != other[1].tolist()
    assert np.array_equal(arrays_for(two_inputs(), None, 5)[1], first[1])


@pytest.mark.parametrize(
    "given",
    [
        ["one.npy", "two.npy"],
        ["b=c=two.npy", "one.npy"],
        ["input_1=two.npy", "0=one.npy"],
        {"b=c": TWOS, "a": "one.npy"},
        "named.npz",
        "plain.npz",
        ["a=named.npz", "two.npy"],
    ],
    ids=str,
)
def test_arrays_go_by_name_or_position(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    np.save("one.npy", ONES)
    np.save("two.npy", TWOS)
    np.savez_compressed("named.npz", **{"b=c": TWOS, "label": np.zeros(7), "a": ONES})
    np.savez("plain.npz", ONES, TWOS)
    assert [array.tolist() for array in arrays_for(two_inputs(), given)] == [[1, 1], [2, 2]]


def test_an_input_cannot_be_given_twice():
    with pytest.raises(UsageError, match="input 0 'a' is given twice"):
        arrays_for(two_inputs(), {"a": ONES, "input_0": TWOS})


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pkl"])
def test_nothing_is_unpickled(tmp_path, name):
    trap = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "x.npy", trap)
    np.savez(tmp_path / "x.npz", trap)
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(trap))
    with pytest.raises(ReadError, match="we never unpickle"):
        vgf_adapter.run(EXAMPLE, tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_a_file_that_is_cut_short_gets_one_line(tmp_path, name):
    np.save(tmp_path / "x.npy", IMAGE)
    np.savez(tmp_path / "x.npz", IMAGE)
    whole = (tmp_path / name).read_bytes()
    for length in (0, 3, 9, 60, 128, len(whole) - 1):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ReadError, match=r"write it with numpy\.save"):
            vgf_adapter.run(EXAMPLE, tmp_path / name)


@pytest.mark.parametrize(
    "header",
    [
        b"{'descr': '|i1', 'fortran_order': False, b'shape': (2,)}",
        b"{'descr': (), 'fortran_order': False, 'shape': (2,)}",
        b"{[]: 1}",
    ],
)
def test_a_damaged_header_gets_one_line(tmp_path, header):
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + bytes(2))
    with pytest.raises(ReadError, match="is cut short or damaged"):
        vgf_adapter.run(EXAMPLE, tmp_path / "x.npy")


def test_a_closed_standard_input_is_not_called_damaged(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(ReadError, match="nothing is piped to standard input"):
        vgf_adapter.run(EXAMPLE, "-")


def test_an_absurd_size_gets_one_line(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|i1", "fortran_order": False, "shape": (10**18,)})
    with pytest.raises(ReadError, match="too large"):
        vgf_adapter.run(EXAMPLE, tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("dtype", "oracle"),
    [("bf16", ml_dtypes.bfloat16), ("fp8e4m3", ml_dtypes.float8_e4m3fn), ("fp8e5m2", ml_dtypes.float8_e5m2)],
)
def test_narrow_floats_round_as_ml_dtypes_does(tmp_path, dtype, oracle):
    values = np.concatenate([np.arange(-4096, 4096) / 16, np.arange(-512, 512) / 4096, [np.nan]]).astype(np.float32)
    stored = Workspace(tmp_path).store(values, dtype, None, "x")
    np.testing.assert_array_equal(stored.array(), values.astype(oracle).astype(np.float32))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "the seed is -1"),
        ({"seed": 2**32}, "must be 0 to 4,294,967,295"),
        ({"tolerance": float("nan"), "expect": IMAGE}, "must be 0 or more"),
        ({"tolerance": 1}, "needs arrays to compare"),
        ({"rtol": -1, "expect": IMAGE}, "relative tolerance is -1; it must be 0 or more"),
        ({"min_sqnr": float("nan"), "expect": IMAGE}, "take finite numbers"),
        ({"min_sqnr": 0}, "--min-sqnr needs arrays to compare"),
        ({"keep": "nothing"}, "--keep 'nothing': the model has no such"),
        ({"keep": ["all", "nothing"]}, "--keep 'nothing': the model has no such"),
        ({"output": EXAMPLE}, "must name a folder"),
        ({"expect": [IMAGE, IMAGE]}, "has 1 output, but 2 arrays"),
        ({"expect": np.array(["cat"])}, "cannot be compared"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(UsageError, match=message):
        vgf_adapter.run(EXAMPLE, **options)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("programs/xnn_vgf.pte", r"XnnpackBackend \(call_0\) is a delegate that only .* \(call_1 after it\)"),
        ("programs/kv_two_methods.pte", "choose a method with --method"),
        ("tosa_custom_v0_11.tosa", "CUSTOM 0__op_0 is computed by code that the application supplies"),
        ("shader_only.vgf", "is a shader, which only --backend vulkan runs; no TOSA operator comes before or after it"),
        ("dynamic_minus_one.vgf", "give its size with --input-shape"),
        ("spv_two_graphs.spv", r"several graphs \(first, second\)"),
    ],
)
def test_what_cannot_run_is_named(name, message):
    with pytest.raises(UsageError, match=message):
        vgf_adapter.run(DATA / name, backend="reference")


@pytest.mark.parametrize("name", ["shader_skip_connection.vgf", "grid_sample_fp32_debug.vgf", "bespoke.vgf"])
def test_the_slices_that_are_advised_can_run(cli, tmp_path, name):
    with pytest.raises(UsageError) as refusal:
        vgf_adapter.run(DATA / name, backend="reference")
    command, after = refusal.value.reason.split("`")[1::2]
    for arguments in (shlex.split(command)[1:], ["convert", DATA / name, *shlex.split(after), "-o", "part.tosa"]):
        assert cli(*arguments).returncode == 0
        part = load(tmp_path / "part.tosa")
        assert part.operators
        require_runnable(part, entry_to_run(part), "part.tosa")


def test_a_kept_node_is_meant_in_each_delegate_unless_its_graph_is_named():
    entry = entry_to_run(load("graph_break_fp32.pte"))
    first, second = shown_graphs(entry)[1:]
    node = first.operators[0].id = second.operators[0].id
    assert list(kept_tensors(entry, [node]).values()) == [f"delegate_0__{node}", f"delegate_1__{node}"]
    assert kept_tensors(entry, [f"{second.id}/{node}"]) == {(second.id, node): f"delegate_1__{node}"}
