"""What feeds a run: the user's arrays, checked as the reference model does not check them, or random ones."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.errors import ReadError, UsageError
from vgf_adapter.execution.interface import InterfaceTensor, interface
from vgf_adapter.execution.tensors import NARROW_FLOATS, decoded, element_bytes, value_limits
from vgf_adapter.ir import Entry
from vgf_adapter.ir.arrays import Array, numpy_type
from vgf_adapter.ir.lookup import did_you_mean, find_ports, quoted
from vgf_adapter.ir.types import is_float, shape_text
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.streams import piped_input
from vgf_adapter.support.units import listed, plural

ArraySource = Array | str | os.PathLike[str]
"""An array, or the path of a `.npy` or `.npz` file. Text may be `NAME=FILE`."""
Arrays = ArraySource | Sequence[ArraySource] | Mapping[str, ArraySource]
"""By position, unless they have names."""

_UNNAMED_KEY = re.compile(r"arr_\d+")


class GivenArray(NamedTuple):
    """One array, and where it came from."""

    array: Array
    origin: str
    """For messages: its file, or that it was given in memory."""
    name: str | None
    file: str | None = None


def read_arrays(
    given: Arrays | None, tensors: Sequence[InterfaceTensor], others: Sequence[InterfaceTensor] | None = None
) -> list[GivenArray]:
    """Every array that was given. `tensors` tells a name from a path that has `=` in it.

    An archive may hold more than the arrays for `tensors`: with `others`, only arrays for those; else any.
    """
    if given is None:
        return []
    names = {name for tensor in tensors for name in tensor.names}
    if isinstance(given, Mapping):
        named: list[tuple[str | None, ArraySource]] = [(str(name), source) for name, source in given.items()]
    else:
        sources = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
        named = [_split_name(source, names) for source in sources]
    return [array for name, source in named for array in _arrays_of(source, name, tensors, others)]


def assign(arrays: Sequence[GivenArray], tensors: Sequence[InterfaceTensor], role: str) -> dict[int, GivenArray]:
    """The array for each position that has one. Those without a name fill the free positions in order."""
    assigned: dict[int, GivenArray] = {}
    for array in arrays:
        if array.name is not None:
            tensor = _named(array, tensors, role)
            if assigned.setdefault(tensor.position, array) is not array:
                raise UsageError(f"{tensor} is given twice")
    if len(arrays) > len(tensors):
        given = f"{plural(len(arrays), 'array')} {'was' if len(arrays) == 1 else 'were'} given"
        raise UsageError(f"the model has {plural(len(tensors), role)}, but {given}; {interface_text(tensors)}")
    free = [tensor.position for tensor in tensors if tensor.position not in assigned]
    return assigned | dict(zip(free, [array for array in arrays if array.name is None], strict=False))


def interface_text(tensors: Sequence[InterfaceTensor]) -> str:
    """Such as `input 0 'image' is int8[1, 3, 32, 32]`."""
    return listed([f"{tensor} is {tensor.type}" for tensor in tensors], 8) or "it has none"


def _named(array: GivenArray, tensors: Sequence[InterfaceTensor], role: str) -> InterfaceTensor:
    name = array.name or ""
    matches = find_ports([tensor.port for tensor in tensors], role, name)
    if len(matches) > 1:
        raise UsageError(f"several {role}s are named {quoted(name)}; give them in order, or as {role}_0 and so on")
    if not matches:
        hint = did_you_mean(name, (tensor.name for tensor in tensors)) or f"; {interface_text(tensors)}"
        raise UsageError(f"{array.origin} is named {quoted(name)}, and no {role} is{hint}")
    return tensors[matches[0]]


def _split_name(source: ArraySource, names: set[str]) -> tuple[str | None, ArraySource]:
    if not isinstance(source, str) or "=" not in source or os.path.lexists(source):
        return None, source
    known = [name for name in names if source.startswith(f"{name}=")]
    name = max(known, key=len) if known else source.partition("=")[0]
    # A shell does not expand ~ after NAME=.
    return name, os.path.expanduser(source[len(name) + 1 :])  # noqa: PTH111


def _arrays_of(
    source: ArraySource, name: str | None, tensors: Sequence[InterfaceTensor], others: Sequence[InterfaceTensor] | None
) -> Iterator[GivenArray]:
    if not isinstance(source, str | os.PathLike):
        yield GivenArray(np.asarray(source), "the array", name)
        return
    path = os.fspath(source)
    members = _load(path)
    if name is not None and len(members) > 1 and name not in members:
        raise UsageError(f"{path} holds several arrays, and none is named '{shortened(name, 100)}'")
    names = {each for tensor in tensors for each in tensor.names}
    if name is not None:
        yield GivenArray(members[name] if name in members else next(iter(members.values())), path, name, path)
        return
    spare = _spare_keys(set(members), tensors, others) - names
    for key, array in members.items():
        if key not in spare:
            is_unnamed = key not in names and (len(members) == 1 or _UNNAMED_KEY.fullmatch(key))
            origin = f"{shortened(key, 100)} of {path}" if key else path
            yield GivenArray(array, origin, None if is_unnamed else key, path)


def _spare_keys(
    keys: set[str], tensors: Sequence[InterfaceTensor], others: Sequence[InterfaceTensor] | None
) -> set[str]:
    """One archive may hold the inputs and the expected outputs."""
    if others is None:
        return keys if tensors and all(tensor.names & keys for tensor in tensors) else set()
    of_others = {name for tensor in others for name in tensor.names}
    return of_others if keys - of_others else set()


def _load(path: str) -> dict[str, Array]:
    """The arrays of an archive by their keys, or that of a `.npy` file under an empty key. Nothing is unpickled."""
    piped = piped_input(path) if path == STANDARD_INPUT else None
    try:
        # NumPy seeks, which a pipe cannot.
        data = io.BytesIO(piped.read() if piped else Path(path).read_bytes())
        loaded = np.load(data, allow_pickle=False)
        members = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise ReadError(f"cannot be read: {error.strerror or error}", path=path) from error
    except (MemoryError, OverflowError) as error:
        raise ReadError("says that it holds an array that is too large for the memory", path=path) from error
    except Exception as error:
        # NumPy evaluates the header as a Python literal, and lets errors of every type through.
        is_pickle = "pickle" in str(error)
        problem = "is no .npy or .npz file of numbers (we never unpickle)" if is_pickle else "is cut short or damaged"
        raise ReadError(f"{problem}; write it with numpy.save", path=path) from error
    if isinstance(loaded, np.ndarray) and data.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
        raise ReadError("holds several arrays, one after another; write them with numpy.savez", path=path)
    if not members or not all(isinstance(member, np.ndarray) for member in members.values()):
        raise ReadError("is an archive, but not of NumPy arrays; write it with numpy.save or numpy.savez", path=path)
    return members


_LAYOUT_SLIPS = {(0, 3, 1, 2): ("NHWC", "NCHW"), (0, 2, 3, 1): ("NCHW", "NHWC")}
"""The transposition that mends it, and (what was given, what is wanted)."""
_MOST_RANDOM_ELEMENTS = 1 << 30
_SMALL_NUMBERS = (1, 7)
"""Wide integers are mostly indices, shifts or divisors, where zero or a large number breaks a rule."""


def input_arrays(given: Sequence[GivenArray], entry: Entry, seed: int | None) -> list[Array]:
    """An array that fits each input. With a seed, those that are not given are random."""
    inputs = interface(entry, "input")
    assigned = assign(given, inputs, "input")
    missing = [tensor for tensor in inputs if tensor.position not in assigned]
    if missing and seed is None:
        verb = "was" if len(given) == 1 else "were"
        count = f"the model has {plural(len(inputs), 'input')}, but only {len(given)} {verb} given"
        raise UsageError(f"{count}; {interface_text(missing)}")
    return [
        _fitted(assigned[tensor.position], tensor) if tensor.position in assigned else _random(tensor, seed or 0)
        for tensor in inputs
    ]


def as_numbers(array: Array, dtype: str) -> Array:
    """An array of bf16 or fp8 is saved as bare bytes; this reads them as that type. Any other is left as it is."""
    is_bare = array.dtype.kind == "V" and array.dtype.names is None
    if is_bare and dtype in NARROW_FLOATS and array.itemsize == element_bytes(dtype):
        return decoded(array.tobytes(), dtype).reshape(array.shape)
    return array


def layout_advice(shape: tuple[int, ...], tensor: InterfaceTensor) -> str:
    """Names the slip that an array of the wrong shape most likely comes from, after a `; `. Empty if none fits."""
    for order, (given, wanted) in _LAYOUT_SLIPS.items():
        if len(shape) == len(order) and _has_shape(tuple(shape[axis] for axis in order), tensor):
            return f"; it looks like {given} where the model has {wanted}, which array.transpose{order} mends"
    if _has_shape((1, *shape), tensor):
        return "; it lacks the batch dimension, which array[None] adds"
    return ""


def _fitted(given: GivenArray, tensor: InterfaceTensor) -> Array:
    array = as_numbers(given.array, tensor.type.dtype)
    if array.size == 1 and array.ndim <= 1 and tensor.type.shape in ((), (1,)):
        # SPIR-V writes rank 0 as [1], so users meet both.
        array = array.reshape(cast("tuple[int, ...]", tensor.type.shape))
    bound = f", at most {list(tensor.max_shape)}" if tensor.max_shape else ""
    wanted = f"{tensor} is {tensor.type}{bound}, but {given.origin}"
    if not _has_shape(array.shape, tensor):
        raise UsageError(f"{wanted} has the shape {shape_text(array.shape)}{layout_advice(array.shape, tensor)}")
    if not _has_type(array, tensor.type.dtype):
        advice = f"give {numpy_type(tensor.type.dtype).name}"
        if array.dtype.kind == "f" and tensor.type.dtype in ("int8", "uint8", "int16"):
            advice = "quantise it with the model's scale and zero point, which only a .pte holds"
        raise UsageError(f"{wanted} is {array.dtype.name}; {advice}")
    outlier = _value_out_of_range(array, tensor.type.dtype)
    if outlier is not None:
        raise UsageError(f"{wanted} holds {outlier}, which is out of that type's range")
    return array


def _value_out_of_range(array: Array, dtype: str) -> float | None:
    # fp8e4m3 has no infinity.
    numbers = array[~np.isnan(array) if dtype == "fp8e4m3" else np.isfinite(array)]
    if not numbers.size:
        return None
    least, greatest = value_limits(dtype)
    extremes: list[float] = [numbers.min().item(), numbers.max().item()]
    for extreme in extremes:
        # As a float64, the usual spelling of the greatest fp32 (3.4028235e38) is just past it, but rounds to it.
        with np.errstate(over="ignore"):
            rounded = numpy_type(dtype).type(extreme) if dtype in ("fp16", "fp32") else extreme
        if not least <= rounded <= greatest:
            return extreme
    return None


def _has_shape(shape: tuple[int, ...], tensor: InterfaceTensor) -> bool:
    wanted = tensor.type.shape
    if 0 in shape:
        return False
    if wanted is None:
        return True
    if len(shape) != len(wanted) or any(size not in (None, given) for given, size in zip(shape, wanted, strict=True)):
        return False
    return tensor.max_shape is None or all(a <= b for a, b in zip(shape, tensor.max_shape, strict=False))


def _has_type(array: Array, dtype: str) -> bool:
    """Any float serves for another. NumPy's and PyTorch's default integer serves for the wide ones."""
    if is_float(dtype):
        return array.dtype.kind == "f"
    wanted = numpy_type(dtype)
    if wanted.kind == "i" and wanted.itemsize >= 4:
        return array.dtype.kind == "i" and array.itemsize >= 4
    return (array.dtype.kind, array.itemsize) == (wanted.kind, wanted.itemsize)


def _random(tensor: InterfaceTensor, seed: int) -> Array:
    if tensor.type.element_count is None:
        raise UsageError(f"{tensor} is {tensor.type}; give it with --input, or give its size with --input-shape")
    dtype, shape = tensor.type.dtype, cast("tuple[int, ...]", tensor.type.shape)
    if not 0 < tensor.type.element_count <= _MOST_RANDOM_ELEMENTS:
        raise UsageError(f"{tensor} is {tensor.type}; a random input has 1 to {_MOST_RANDOM_ELEMENTS:,} elements")
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    generator = np.random.RandomState([seed, tensor.position])
    if is_float(dtype):
        return np.asarray(generator.standard_normal(shape))
    least, greatest = value_limits(dtype) if element_bytes(dtype) <= 2 else _SMALL_NUMBERS
    return np.asarray(generator.randint(int(least), int(greatest) + 1, shape, dtype="int32"))
