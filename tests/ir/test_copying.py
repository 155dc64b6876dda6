from dataclasses import fields, is_dataclass

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, MODELS
from tests.helpers.shapes import all_graphs
from vgf_adapter.ir import Constant, Module, TensorType, Value
from vgf_adapter.ir.editing import GraphEdit, copy_graph, copy_model, tosa_operator


def parts(model):
    """Every mutable object of the IR that can be reached, through any field, in a fixed order."""
    found, waiting = {}, [model]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | tuple):
            waiting += item
        elif is_dataclass(item) and not item.__dataclass_params__.frozen and id(item) not in found:
            found[id(item)] = item
            waiting += [getattr(item, field.name) for field in fields(item) if not field.name.startswith("_")]
    return list(found.values())


@pytest.mark.parametrize("name", [*MODELS, *sorted(DATA.glob("programs/*.pte"))], ids=lambda path: path.name)
def test_a_copy_is_the_same_model_and_shares_only_its_bytes(name):
    model = vgf_adapter.load(DATA / name)
    copy = copy_model(model)
    assert {repr(part) for part in parts(copy)} == {repr(part) for part in parts(model)}
    originals = set(parts(model))
    assert all((part in originals) == isinstance(part, Constant | Module) for part in parts(copy))
    for old, new in zip(all_graphs(model), all_graphs(copy), strict=True):
        if old.encoding != "executorch":
            assert list(map(repr, parts(new))) == list(map(repr, parts(old)))
    blobs = [delegate.blob for delegate in model.delegates]
    if len(set(blobs)) == len(blobs):
        assert list(map(repr, parts(copy))) == list(map(repr, parts(model)))


def widened(_, old):
    return TensorType("fp64", old.shape)


@pytest.mark.parametrize("name", ["shader_skip_connection.vgf", "constant_as_output.vgf", "tosa_cond_if_v0_11.tosa"])
def test_every_holder_of_a_type_changes_and_the_original_does_not(name):
    model = vgf_adapter.load(DATA / name)
    copy = copy_model(model, lambda graph: copy_graph(graph, widened))
    assert {part.type.dtype for part in parts(copy) if hasattr(part, "type")} == {"fp64"}
    assert "fp64" not in {part.type.dtype for part in parts(model) if hasattr(part, "type")}


def test_a_retyped_constant_shares_its_bytes():
    (graph,) = vgf_adapter.load(DATA / "small_cnn_int8.vgf").graphs
    assert copy_graph(graph, widened).constants[0].stored is graph.constants[0].stored


def test_one_tensor_changes_in_every_segment_that_holds_it():
    (graph,) = vgf_adapter.load(DATA / "shader_skip_connection.vgf").graphs
    passed = graph.segments[0].operators[-1].outputs[0]
    copy = copy_graph(graph, lambda tensor_id, old: widened(tensor_id, old) if tensor_id == passed.id else old)
    changed = [part for part in parts(copy) if hasattr(part, "type") and part.type.dtype == "fp64"]
    assert {part.origin.id for part in changed} == {passed.id}
    assert [use.operator.inputs[use.position].type.dtype for use in copy.users(passed)] == ["fp64", "fp64"]


def test_an_alias_has_a_type_of_its_own():
    (graph,) = vgf_adapter.load(DATA / "push_constants_alias.vgf").graphs
    (alias,) = [resource for resource in graph.resources if resource.is_alias]
    copy = copy_graph(graph, lambda tensor_id, old: widened(tensor_id, old) if tensor_id == alias.id else old)
    (copied,) = [resource for resource in copy.resources if resource.is_alias]
    assert (copied.type.dtype, copied.origin.type) == ("fp64", alias.origin.type)


def test_a_substitute_replaces_an_operator_that_is_left_out():
    (graph,) = vgf_adapter.load(DATA / "small_cnn_int8.tosa").graphs
    last = graph.operators[-1]
    filler = Constant("filler", last.outputs[0].type, None)
    edit = GraphEdit(graph)
    edit.remove([last])
    edit.replace_uses(last.outputs[0], Value("filler", filler.type, constant=filler))
    copy = edit.copy()
    assert copy.outputs[0].resource.origin.constant is filler
    assert graph.outputs[0].resource.origin.producer is last


@pytest.mark.parametrize("name", ["shader_skip_connection.vgf", "multi_io.vgf", "small_cnn_int8.tosa"])
def test_every_reader_of_every_tensor_gets_what_was_inserted_after_it(name):
    (graph,) = vgf_adapter.load(DATA / name).graphs
    before = list(map(repr, parts(graph)))
    edit = GraphEdit(graph)
    for tensor in {value.id: value.origin for each in graph.operators for value in each.inputs + each.outputs}.values():
        passing = tosa_operator(f"after {tensor.id}", "IDENTITY", {"input1": tensor}, tensor.type)
        edit.insert([passing], after=tensor.producer)
        edit.replace_uses(tensor, passing.outputs[0])
    copy = edit.copy()
    reads = {operator.id: [value.id for value in operator.inputs] for operator in copy.operators}
    for operator in graph.operators:
        assert reads[operator.id] == [f"after {value.id}" for value in operator.inputs]
        assert all(reads[f"after {value.id}"] == [value.id] for value in operator.inputs)
        assert all(list(reads).index(each) < list(reads).index(operator.id) for each in reads[operator.id])
    assert [port.resource.origin.id for port in copy.outputs] == [
        f"after {port.resource.origin.id}" for port in graph.outputs
    ]
    assert list(map(repr, parts(graph))) == before


def test_chosen_outputs_take_the_place_of_the_old_ones():
    (graph,) = vgf_adapter.load(DATA / "small_cnn_int8.vgf").graphs
    inner = graph.operators[0].outputs[0]
    edit = GraphEdit(graph)
    edit.choose_outputs([inner])
    copy = edit.copy()
    assert [(port.name, port.resource.origin.producer) for port in copy.outputs] == [(inner.id, copy.operators[0])]
    assert [resource.id for resource in copy.resources if resource.role == "output"] == [f"{inner.id}__output"]


@pytest.mark.vendor
def test_an_edited_graph_computes_what_the_edit_says():
    model = vgf_adapter.load(DATA.parents[1] / "examples" / "quantisation" / "float.pte")
    (whole,) = model.graphs
    tensor = whole.inputs[0].resource.origin
    floor = tosa_operator("floor", "FLOOR", {"input1": tensor}, tensor.type)
    edit = GraphEdit(whole)
    edit.insert([floor], after=None)
    edit.replace_uses(tensor, floor.outputs[0])
    edited = copy_model(model, lambda graph: edit.copy() if graph is whole else copy_graph(graph))
    given = np.random.default_rng(0).uniform(-3, 3, model.inputs[0].type.shape).astype(np.float32)

    def output(source, array):
        return vgf_adapter.run(source, array).numpy(0)

    assert np.array_equal(output(edited, given), output(model, np.floor(given)))
    assert not np.array_equal(output(edited, given), output(model, given))
