"""Random programs with regions and variables, as MLIR text, and what they compute, by NumPy alone."""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np

VECTOR, COUNTER, FLAG = "tensor<3xf32>", "tensor<i32>", "tensor<i1>"
VARIABLES = {"u": [1.0, 2.0, 3.0], "v": [-40.0, 50.0, 60.0], "x": [700.0, -800.0, 900.0]}
"""The function's first input is called `x` too."""
FUNCTIONS = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "greater": np.greater}


@dataclass
class Step:
    """`%name = tosa.kind operands`. `detail` is a constant's values or a variable's name."""

    name: str
    kind: str
    operands: list
    types: list
    detail: object = None
    regions: list = field(default_factory=list)

    @property
    def results(self):
        return [f"{self.name}_{index}" for index in range(len(self.types))]


@dataclass
class Block:
    arguments: list
    steps: list = field(default_factory=list)
    returned: list = field(default_factory=list)


class Program:
    """Each operator has its step's name as its location. Values are whole numbers, and a loop turns 0 to 2 times."""

    def __init__(self, seed, length=10):
        self._random = random.Random(seed)
        self._numbers = itertools.count()
        self._types = {}
        self.main = self._block([VECTOR, VECTOR])
        vectors = self._fill(self.main, length, depth=2)
        self.main.returned = [vectors[-1], self._random.choice(vectors)]
        self.inputs = [np.array([self._random.randint(-999, 999) for _ in range(3)], np.float32) for _ in range(2)]

    def _block(self, types):
        names = [f"a{next(self._numbers)}" for _ in types]
        self._types.update(zip(names, types, strict=True))
        return Block(names)

    def _add(self, block, kind, operands, types, detail=None, regions=()):
        step = Step(f"n{next(self._numbers)}", kind, operands, types, detail, list(regions))
        self._types.update(zip(step.results, types, strict=True))
        block.steps.append(step)
        return step.results

    def _number(self, block, value):
        return self._add(block, "const", [], [COUNTER], value)[0]

    def _fill(self, block, length, depth):
        """Adds steps, and gives all the block's vectors."""
        choose = self._random.choice
        vectors = [name for name in block.arguments if self._types[name] == VECTOR]
        for _ in range(length):
            kind = choose(["read", "read", "write", "write", "compute", "compute", *["if", "while"][: 2 * depth]])
            if kind == "read":
                vectors += self._add(block, "variable_read", [], [VECTOR], choose(list(VARIABLES)))
            elif kind == "write":
                self._add(block, "variable_write", [choose(vectors)], [], choose(list(VARIABLES)))
            elif kind == "compute":
                operands = [vectors[-1], choose(vectors)]
                vectors += self._add(block, choose(["add", "add", "sub", "sub", "maximum"]), operands, [VECTOR])
            else:
                vectors += (self._if if kind == "if" else self._while)(block, choose(vectors), depth - 1)
        return vectors

    def _if(self, block, vector, depth):
        branches = [self._block([VECTOR]), self._block([VECTOR])]
        for branch in branches:
            branch.returned = self._fill(branch, self._random.randint(0, 3), depth)[-1:]
        flag = self._add(block, "const", [], [FLAG], self._random.random() < 0.5)
        return self._add(block, "cond_if", [*flag, vector], [VECTOR], regions=branches)

    def _while(self, block, vector, depth):
        condition, body = self._block([COUNTER, VECTOR]), self._block([COUNTER, VECTOR])
        self._fill(condition, self._random.randint(0, 1), 0)
        condition.returned = self._add(
            condition, "greater", [condition.arguments[0], self._number(condition, 0)], [FLAG]
        )
        left = self._add(body, "sub", [body.arguments[0], self._number(body, 1)], [COUNTER])
        body.returned = left + self._fill(body, self._random.randint(1, 3), depth)[-1:]
        turns = self._number(block, self._random.randint(0, 2))
        return self._add(block, "while_loop", [turns, vector], [COUNTER, VECTOR], regions=[condition, body])[1:]

    def text(self):
        lines = [f"tosa.variable @{name} = dense<{values}> : {VECTOR}" for name, values in VARIABLES.items()]
        x, y = self.main.arguments
        arguments = f'%{x}: {VECTOR} {{tosa.tensor_name = "x"}}, %{y}: {VECTOR}'
        lines.append(f"func.func @main({arguments}) -> ({VECTOR}, {VECTOR}) {{")
        return "\n".join([*lines, self._block_text(self.main, "func.return"), "}\n"])

    def _block_text(self, block, end):
        last = f'"{end}"({_values(block.returned)}) : ({self._types_of(block.returned)}) -> ()'
        return "\n".join([*(f'{self._step_text(step)} loc("{step.name}")' for step in block.steps), last])

    def _step_text(self, step):
        start = f"{_values(step.results)} = " if step.results else ""
        if step.kind.startswith("variable"):
            return f"{start}tosa.{step.kind} @{step.detail}{''.join(', %' + each for each in step.operands)} : {VECTOR}"
        middle = f" <{{values = dense<{str(step.detail).lower()}> : {step.types[0]}}}>" if step.kind == "const" else ""
        if step.regions:
            middle = f" ({', '.join(map(self._region_text, step.regions))})"
        signature = f"({self._types_of(step.operands)}) -> ({self._types_of(step.results)})"
        return f'{start}"tosa.{step.kind}"({_values(step.operands)}){middle} : {signature}'

    def _region_text(self, block):
        arguments = ", ".join(f"%{name}: {self._types[name]}" for name in block.arguments)
        return f"{{\n^bb0({arguments}):\n{self._block_text(block, 'tosa.yield')}\n}}"

    def _types_of(self, names):
        return ", ".join(self._types[name] for name in names)


def _values(names):
    return ", ".join(f"%{name}" for name in names)


@dataclass
class Visit:
    """One pass through a block."""

    arguments: list
    variables_before: dict
    values: dict


class Evaluation:
    """Calls a program. Its variables keep their values from call to call."""

    def __init__(self, program):
        self._program = program
        self._variables = {name: np.array(values, np.float32) for name, values in VARIABLES.items()}
        self.visits = {}
        """By the name of a step, the last pass through its block."""

    def call(self):
        return self._run(self._program.main, self._program.inputs)

    def _run(self, block, arguments):
        values = dict(zip(block.arguments, arguments, strict=True))
        visit = Visit(arguments, dict(self._variables), values)
        for step in block.steps:
            values.update(zip(step.results, self._step(step, [values[each] for each in step.operands]), strict=True))
            self.visits[step.name] = visit
        return [values[name] for name in block.returned]

    def _step(self, step, operands):
        if step.kind == "const":
            return [np.array(step.detail, bool if step.types == [FLAG] else np.int32)]
        if step.kind == "variable_read":
            return [self._variables[step.detail]]
        if step.kind == "variable_write":
            self._variables[step.detail] = operands[0]
            return []
        if step.kind == "cond_if":
            return self._run(step.regions[0 if operands[0] else 1], operands[1:])
        if step.kind == "while_loop":
            while self._run(step.regions[0], operands)[0]:
                operands = self._run(step.regions[1], operands)
            return operands
        return [FUNCTIONS[step.kind](*operands)]
