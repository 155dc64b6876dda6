"""Delegates of ExecuTorch's TOSA backend, whose data is a TOSA flatbuffer, in every command."""

from pathlib import Path

import pytest

import vgf_adapter
from tests.helpers.graphs import codes, load
from tests.helpers.program import Program
from tests.helpers.tosa import Region, chain, tosa_file

PROGRAMS = Path(__file__).parents[1] / "data/programs"
COND = PROGRAMS / "tosa_cond.pte"


def program(*delegates):
    """Each is a blob and its type, and reads an input of its own."""
    plan = Program().method()
    return plan.returns(*[plan.delegate(blob, [plan.input(text)], text, "TOSABackend") for blob, text in delegates])


def saved(tmp_path, data, name="model.pte"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def branching(type_text="fp32[4]", operator="ADD"):
    main, branches = Region(), [Region("then"), Region("else")]
    for branch in branches:
        branch.returns(branch.op(operator, [branch.input(type_text), branch.constant("fp32[1]", [1])], type_text))
    inputs = [main.constant("bool[1]", [True]), main.input(type_text)]
    return tosa_file(
        main.returns(main.op("COND_IF", inputs, type_text, then_graph="then", else_graph="else")), *branches
    )


def counter(size):
    main, type_text = Region(), f"fp32[{size}]"
    state = main.tensor(type_text, [0] * size, variable="state")
    total = main.op("ADD", [main.input(type_text), main.op("IDENTITY", [state], type_text)], type_text)
    main.connect("IDENTITY", [total], [state])
    return tosa_file(main.returns(total)), type_text


def test_an_export_is_measured_and_checked():
    path = PROGRAMS / "tosa_break.pte"
    (method,) = vgf_adapter.inspect(path).methods
    # Two rows go through Linear(4, 6) and Linear(6, 3).
    assert (method.macs, method.vgf_macs) == (2 * 4 * 6 + 2 * 6 * 3,) * 2
    assert [each.rule for each in vgf_adapter.check(path).findings] == ["not-checked.cpu"]


def test_regions_are_named_after_their_delegate():
    model = load(program((branching(), "fp32[4]"), (branching(), "fp32[4]")))
    ids = [f"forward delegate {index}{region}" for index in (0, 1) for region in ("", " then", " else")]
    assert [graph.id for graph in model.graphs] == ids
    assert codes(model) == []


def test_the_regions_of_a_shared_blob_are_stored_once(tmp_path):
    path = saved(tmp_path, program(*[(branching(), "fp32[4]")] * 3))
    assert vgf_adapter.inspect(path).constant_bytes == 1 + 4 + 4


def test_shapes_reach_the_regions_of_each_delegate_that_shares_a_blob(tmp_path):
    plan = Program().method()
    source = plan.input("fp32[4]")
    data = plan.returns(*[plan.delegate(branching("fp32[?]"), [source], "fp32[4]", "TOSABackend") for _ in range(2)])
    vgf_adapter.convert(saved(tmp_path, data), tmp_path / "out.mlir", input_shapes=["4"])
    assert "?" not in (tmp_path / "out.mlir").read_text()


def test_each_delegate_has_its_own_variables(tmp_path):
    path = saved(tmp_path, program(counter(2), counter(2), counter(3)))
    for graph, name in zip(vgf_adapter.load(path).graphs, ["state", "state #2", "state #3"], strict=True):
        operators = [each for each in graph.declarations + graph.operators if each.name.startswith("VARIABLE")]
        assert [each.attributes["name"] for each in operators] == [name] * 3
    assert not vgf_adapter.check(path).findings


def test_a_region_is_held_to_the_target_that_its_delegate_declares(tmp_path):
    path = saved(tmp_path, COND.read_bytes().replace(b"TOSA-1.0+FP+cf", b"TOSA-1.0+INT  "))
    blamed = {each.graph for each in vgf_adapter.check(path).findings if each.severity == "error"}
    assert blamed == {graph.id for graph in vgf_adapter.load(path).graphs}


def test_a_change_inside_a_region_is_found(tmp_path):
    old, new = (
        saved(tmp_path, program((branching(operator=name), "fp32[4]")), f"{name}.pte") for name in ("ADD", "SUB")
    )
    assert not vgf_adapter.diff(old, new).identical


def test_it_equals_what_is_extracted_and_exported_from_it(tmp_path):
    (delegate,) = vgf_adapter.extract(COND, tmp_path / "parts").delegates
    assert delegate.file == "delegate_0.tosa"
    assert (tmp_path / "parts" / delegate.file).read_bytes() in COND.read_bytes()
    for name in ("out.tosa", "out.mlir"):
        vgf_adapter.convert(COND, tmp_path / name)
    for name in ("parts/delegate_0.tosa", "out.tosa", "out.mlir"):
        assert vgf_adapter.diff(COND, tmp_path / name).identical, name


@pytest.mark.parametrize(
    ("blob", "code"),
    [
        (b"VGF1" + bytes(60), "delegate-broken"),
        (chain("ABS")[:40], "delegate-broken"),
        (tosa_file(Region("spare"), Region()), "not-read"),
        (tosa_file(Region(), version=(1, 7, 0)), "newer-version"),
    ],
)
def test_what_is_not_read_has_a_warning(blob, code):
    assert codes(load(program((blob, "fp32[4]")))) == [code]


@pytest.mark.vendor
@pytest.mark.parametrize("name", ["tosa_cond", "tosa_break"])
def test_it_computes_what_pytorch_does(name):
    inputs, expect = [PROGRAMS / f"{name}_in0.npy"], [PROGRAMS / f"{name}_out0.npy"]
    assert vgf_adapter.run(PROGRAMS / f"{name}.pte", inputs, expect=expect, tolerance=1e-5).status == "pass"
