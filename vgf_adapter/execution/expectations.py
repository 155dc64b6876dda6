"""Tells what each expected array is for, and holds a tensor to one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.feeding import (
    Arrays,
    GivenArray,
    as_numbers,
    assign,
    from_dump,
    layout_advice,
    port_array,
    read_sources,
)
from vgf_adapter.execution.interface import InterfaceTensor, interface, kept_tensors, shown_graphs
from vgf_adapter.execution.statistics import Distance, distance, fitted_sqnr, in_runs, in_units_of
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Entry
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.lookup import Match, Names, quoted
from vgf_adapter.ir.types import QUANTISED_TYPES, is_float, shape_text

MIN_FITTED_SIZE = 4
"""A scale and an offset fit almost anything smaller."""


class Limits(NamedTuple):
    """How close a tensor must be. With none of them, it must be equal. All that are given must hold."""

    tolerance: float = 0
    rtol: float = 0
    """An element may be off by `tolerance`, plus this times the expected element's magnitude."""
    min_sqnr: float | None = None

    def broken_by(self, found: Distance, size: int) -> str | None:
        """Words for the limit that is broken, to follow "differs from FILE". None if all hold."""
        if found.past_tolerance and (self.tolerance or self.rtol or self.min_sqnr is None):
            error = found.largest_error
            how = "where only one is NaN or infinite" if error is None else f"by up to {error:.6g}"
            limit = f"{self.tolerance:g}" + (f" plus {self.rtol:g} of the expected value" if self.rtol else "")
            return f"{how}: {found.past_tolerance:,} of {size:,} elements are past the tolerance of {limit}"
        if found.largest_error is None:
            return "where only one is NaN or infinite"
        if self.min_sqnr is not None and found.sqnr_db is not None and found.sqnr_db < self.min_sqnr:
            return f"with an SQNR of {found.sqnr_db:.1f} dB, which is below {self.min_sqnr:g} dB"
        return None


class TensorComparison(NamedTuple):
    """How one tensor compares with one array."""

    distance: Distance | None
    """None if the shapes differ."""
    problem: str | None
    fitted: bool = False


class InnerArray(NamedTuple):
    """An array that is expected of a tensor or a module inside the model."""

    name: str
    given: GivenArray
    matches: Sequence[Match]
    """Empty for a recorded module of which the model names no operator."""
    is_recorded: bool
    """Whether it came with the results of other modules, as hooks record them, and was not asked for by itself."""


class Expected:
    """The arrays of `--expect`. Raises `UsageError` before the run for what could not be compared after it."""

    def __init__(self, arrays: Arrays | None, entry: Entry) -> None:
        self._entry = entry
        outputs = interface(entry, "output")
        input_names = {name for tensor in interface(entry, "input") for name in tensor.names}
        output_names = {name for tensor in outputs for name in tensor.names}
        self._port_names = input_names | output_names
        self._inner: dict[str, InnerArray] = {}
        for_outputs = []
        groups = read_sources(arrays, lambda name: self._is_port(name) or bool(self._find(name)))
        if arrays is not None and not groups:
            raise UsageError("`expect` holds no array, so nothing would be compared")
        # A dictionary that hooks have filled is taken as the archive that could be saved from it.
        if isinstance(arrays, Mapping):
            groups = [[each for group in groups for each in group]]
        for group in groups:
            inner = {each.name: self._find(each.name) for each in group if each.name and not self._is_port(each.name)}
            has_modules = any(match.is_module for matches in inner.values() for match in matches)
            # One archive or folder may hold the inputs too.
            spare = input_names if any(each.name not in input_names for each in group) else set()
            for each in group:
                if each.name in inner:
                    self._add_inner(each.name, each, inner[each.name], is_recorded=has_modules and len(group) > 1)
                elif each.name not in spare or each.name in output_names:
                    for_outputs.append(each)
        self.inner = list(self._inner.values())
        self.outputs: dict[int, GivenArray] = {}
        """By position."""
        for position, each in assign(for_outputs, outputs, "output").items():
            output = outputs[position]
            self.outputs[position] = comparable(port_array(each, entry, output), output.type.dtype, str(output))

    @cached_property
    def _names(self) -> Names:
        return Names(shown_graphs(self._entry))

    @cached_property
    def _kept_names(self) -> dict[str, str]:
        return {name: "/".join(key) for key, name in kept_tensors(self._entry, ["all"]).items()}

    def _find(self, name: str) -> list[Match]:
        """A file that `--keep` wrote is known by its name too."""
        return self._names.find(name) or self._names.find(self._kept_names.get(name, ""))

    def _is_port(self, name: str) -> bool:
        """The modules of a `Sequential` are called 0, 1 and so on, and come before the positions of outputs."""
        return name in self._port_names and not (name.isdigit() and self._names.knows(name))

    def _add_inner(self, name: str, given: GivenArray, matches: list[Match], is_recorded: bool) -> None:
        if not matches and not is_recorded:
            hint = self._names.suggestion(name)
            if not any(operator.location for graph in shown_graphs(self._entry) for operator in graph.operators):
                hint += "; the model has no debug info, so it names no modules"
            raise UsageError(f"{given.origin} is named {quoted(name)}, and no output is, nor any node or module{hint}")
        if name in self._inner:
            raise UsageError(f"--expect {quoted(name)} is given twice")
        if len(matches) > 1 and not all(match.is_module for match in matches):
            example = quoted(f"{matches[0].graph.id}/{name}")
            raise UsageError(f"--expect {quoted(name)}: several graphs have it; name one, as in {example}")
        for match in matches[:1]:
            for value in match.tensors[-1:]:
                written = [each for each in match.graph.resources if each.origin is value and not each.is_alias]
                given = from_dump(given, match.graph, written[0] if written else value, quoted(name))
        dtypes = [value.type.dtype for match in matches[:1] for value in match.tensors]
        self._inner[name] = InnerArray(name, comparable(given, (dtypes or [""])[0], quoted(name)), matches, is_recorded)


def comparable(given: GivenArray, dtype: str, label: str) -> GivenArray:
    """The array as numbers, for a tensor of that type. Raises `UsageError` if it holds anything else."""
    array = as_numbers(given.array, dtype)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{given.origin} is {array.dtype.name}, which cannot be compared with {label}")
    return given._replace(array=array)


def compare_output(output: InterfaceTensor, tensor: Tensor, expected: GivenArray, limits: Limits) -> TensorComparison:
    """An application sees an output's shape, so it must be the array's. Only for an SQNR is a scale fitted."""
    array = expected.array
    if (array.shape or (1,)) != (tensor.shape or (1,)):
        advice = layout_advice(array.shape, output._replace(type=tensor.type, max_shape=None))
        shapes = f"is {tensor.type}, but {expected.origin} has the shape {shape_text(array.shape)}"
        return TensorComparison(None, f"{output} {shapes}{advice}")
    fitted = limits.min_sqnr is not None and is_quantised(tensor, array) and array.size >= MIN_FITTED_SIZE
    found = compare(array, tensor.array(), limits, fitted, tensor.zero_point)
    if found.problem is None:
        return found
    problem = f"{output} differs from {expected.origin} {found.problem}"
    if array.dtype.kind == "f" and not is_float(tensor.type.dtype) and not fitted:
        problem += f"; it is {tensor.type.dtype}, so the {array.dtype.name} array may need to be quantised"
    elif array.dtype.kind == "f" and limits == Limits():
        problem += "; --rtol, --tolerance or --min-sqnr allows for rounding"
    return found._replace(problem=problem)


def is_quantised(tensor: Tensor, expected: Array) -> bool:
    """Whether a tensor's integers stand for the floats of an array, by a scale that we are not told."""
    return expected.dtype.kind == "f" and tensor.type.dtype in QUANTISED_TYPES


def compare(expected: Array, found: Array, limits: Limits, fitted: bool, zero_point: float = 0) -> TensorComparison:
    """Two arrays of one size, element by element. If `fitted`, `found` gets the scale and offset that suit it best."""
    expected, found = expected.ravel(), found.ravel()
    if fitted:
        found = in_units_of(expected, found)
    elif expected.dtype.kind == "f" and expected.itemsize > 4 and found.dtype == np.float32:
        # An expected float64 stands for the nearest fp32, as an input does.
        with np.errstate(all="ignore"):
            expected = expected.astype(np.float32)
    apart = distance(in_runs(expected, found), limits.tolerance, limits.rtol, zero_point)
    if fitted and apart.largest_error:
        apart = apart._replace(sqnr_db=fitted_sqnr(expected, found))
    return TensorComparison(apart, limits.broken_by(apart, found.size), fitted)
