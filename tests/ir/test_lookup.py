"""One lookup serves every option that takes a name."""

from pathlib import Path

import pytest

import vgf_adapter
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Port, Resource, TensorType
from vgf_adapter.ir.lookup import Names, port_positions

CNN = Path(__file__).parents[2] / "examples" / "small_cnn.vgf"


@pytest.fixture(scope="module")
def graph():
    return vgf_adapter.load(CNN).graphs[0]


def test_a_node_goes_by_its_id_or_its_tensor_with_or_without_its_graph(graph):
    pool = next(operator for operator in graph.operators if operator.name == "MAX_POOL2D")
    for name in (pool.id, pool.outputs[0].name, f"{graph.id}/{pool.id}"):
        (match,) = Names([graph]).find(name)
        assert (match.node_ids, match.tensors) == ([pool.id], pool.outputs)
    assert Names([graph]).find(f"other/{pool.id}") == []


def test_a_module_gives_only_the_tensors_that_leave_it(graph):
    (match,) = Names([graph]).find("block.conv1")
    assert match.module_depth == 1 and len(match.operators) > 1
    assert match.tensors == match.operators[-1].outputs


def test_an_output_stands_for_what_is_stored_in_it(graph):
    (match,) = Names([graph]).find(graph.outputs[0].name)
    assert match.tensors == graph.operators[-1].outputs


def test_a_misspelt_name_gets_the_closest(graph):
    with pytest.raises(UsageError, match=r"--keep 'blok.conv1': .* did you mean 'block.conv1'\?"):
        Names([graph]).require("blok.conv1", "--keep")


@pytest.mark.parametrize(
    ("name", "positions"), [("input_1", [0]), ("x", [1, 2]), ("c", [2]), ("input_2", [2]), ("1", [1]), ("", [])]
)
def test_a_port_goes_by_its_own_name_before_its_position(name, positions):
    named = {"a": "input_1", "b": "x", "c": "x", "d": ""}
    ports = [Port(own, Resource(node_id, "input", TensorType("int8", (1,)))) for node_id, own in named.items()]
    assert port_positions(ports, "input").get(name, []) == positions
