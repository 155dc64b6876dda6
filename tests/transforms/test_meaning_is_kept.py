"""Exporting or slicing a random graph with regions and variables keeps what it computes."""

import random
import subprocess

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.mlir import parsed
from tests.helpers.oracles import oracle
from tests.helpers.stateful import FUNCTIONS, VARIABLES, Evaluation, Program
from vgf_adapter.api.slicing import sliced
from vgf_adapter.transforms.slices import operators_between
from vgf_adapter.writer.mlir import tosa_text
from vgf_adapter.writer.tosa_files import tosa_files


def as_tosa(model):
    (file,) = tosa_files(model)
    return b"".join(file.chunks)


def as_mlir(model):
    return "".join(tosa_text(model)[0]).encode()


class Interpreter:
    """Calls a model that was read back from a file. It stands in for `run`, which is too slow for so many."""

    def __init__(self, model):
        (self._graph,) = model.outermost_graphs
        declared = [each for graph in model.graphs for each in graph.declarations if each.name == "VARIABLE"]
        self._variables = {each.attributes["name"]: each.outputs[0].constant.numpy() for each in declared}
        assert len(self._variables) == len(declared), "a variable is declared twice"

    def call(self, inputs, graph=None):
        graph = graph or self._graph
        values = {port.resource.id: array for port, array in zip(graph.inputs, inputs, strict=True)}

        def read(value):
            return value.constant.numpy() if value.constant else values[value.id]

        for operator in graph.operators:
            results = self._results(operator, [read(value.origin) for value in operator.inputs])
            values.update(zip([value.id for value in operator.outputs], results, strict=True))
        return [read(port.resource.origin) for port in graph.outputs]

    def _results(self, operator, operands):
        regions = dict(operator.subgraphs)
        match operator.name:
            case "IDENTITY":
                return operands
            case "VARIABLE_READ":
                return [self._variables[operator.attributes["name"]]]
            case "VARIABLE_WRITE":
                self._variables[operator.attributes["name"]] = operands[0]
                return []
            case "COND_IF":
                return self.call(operands[1:], regions["then_graph" if operands[0] else "else_graph"])
            case "WHILE_LOOP":
                while self.call(operands, regions["cond_graph"])[0]:
                    operands = self.call(operands, regions["body_graph"])
                return operands
        return [FUNCTIONS[operator.name.lower()](*operands)]


def random_slice(program, seed):
    """A slice of any graph that runs, with the values that the whole program has at its inputs and its outputs."""
    choose, model, evaluation = random.Random(seed).choice, parsed(program.text()), Evaluation(program)
    evaluation.call()
    graphs = [
        graph for graph in model.graphs if any(op.location.names[0] in evaluation.visits for op in graph.operators)
    ]
    graph = choose([graphs[0], choose(graphs)])
    end = choose(graph.operators)
    start = choose([each for each in graph.operators if each in operators_between(graph, None, [end])])
    starts, ends = choose([([], [end.id]), ([start.id], []), ([start.id], [end.id]), ([end.id], [end.id])])
    part = sliced(model, starts, ends)

    visit = evaluation.visits[end.location.names[0]]
    known = {port.resource.id: array for port, array in zip(graph.inputs, visit.arguments, strict=True)}
    for operator in graph.operators:
        known |= {value.id: visit.values[value.name.removeprefix("%")] for value in operator.outputs}
    inputs = [
        known[port.resource.id] if port.resource.id in known else visit.variables_before[port.name]
        for port in part.inputs
    ]
    return part, inputs, [known[port.resource.origin.id] for port in part.outputs]


@pytest.mark.parametrize("export", [as_tosa, as_mlir])
def test_an_export_computes_the_same_call_after_call(export):
    for seed in range(40):
        program = Program(seed)
        model = parsed(program.text())
        written = load(export(model))
        evaluation, interpreter = Evaluation(program), Interpreter(written)
        for _ in range(2):
            np.testing.assert_equal(interpreter.call(program.inputs), evaluation.call(), f"seed {seed}")


@pytest.mark.parametrize("export", [as_tosa, as_mlir])
def test_a_slice_computes_what_its_part_of_the_whole_does(export):
    for seed in range(80):
        part, inputs, outputs = random_slice(Program(seed), seed)
        np.testing.assert_equal(Interpreter(load(export(part))).call(inputs), outputs, f"seed {seed}")


@pytest.mark.parametrize("seed", range(3))
def test_arms_tools_read_the_same_program_from_an_export(seed, saved):
    program = Program(seed)
    model = parsed(program.text())
    for command in (
        [oracle("tosa-translate"), "--deserialize", saved(as_tosa(model), "model.tosa")],
        [oracle("tosa-opt"), saved(as_mlir(model), "model.mlir")],
    ):
        text = subprocess.run(command, capture_output=True, check=True).stdout
        assert text.count(b"tosa.variable ") == len(VARIABLES)
        np.testing.assert_equal(Interpreter(load(text)).call(program.inputs), Evaluation(program).call())


@pytest.mark.vendor
@pytest.mark.parametrize("seed", range(4))
def test_an_export_and_a_slice_run(seed):
    program = Program(seed)
    whole = parsed(program.text()), program.inputs, Evaluation(program).call()
    for export, (model, inputs, outputs) in zip([as_tosa, as_mlir], [whole, random_slice(program, seed)], strict=True):
        result = vgf_adapter.run(load(export(model)), inputs)
        np.testing.assert_equal([result.numpy(position) for position in range(len(outputs))], outputs)
