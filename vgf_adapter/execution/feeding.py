"""What feeds a run: the user's arrays, checked as the reference model does not check them."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.errors import ReadError, UsageError
from vgf_adapter.execution.device_memory import from_memory, memory_size
from vgf_adapter.execution.interface import InterfaceTensor, interface
from vgf_adapter.execution.random_inputs import random_input
from vgf_adapter.execution.tensors import NARROW_FLOATS, decoded, element_bytes, value_limits
from vgf_adapter.ir import Entry, Graph, Resource, TensorType, Value
from vgf_adapter.ir.arrays import Array, numpy_type
from vgf_adapter.ir.lookup import MAX_NAME, did_you_mean, port_positions, quoted
from vgf_adapter.ir.types import in_memory_order, is_float, memory_bytes, shape_text
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.own_process import piped_input
from vgf_adapter.support.units import listed, plural

ArraySource = Array | str | os.PathLike[str]
"""An array, or the path of a `.npy` file, an `.npz` file, a raw dump or a folder. Text may be `NAME=FILE`."""
Arrays = ArraySource | Sequence[ArraySource] | Mapping[str, ArraySource]
"""By position, unless they have names."""
Loader = Callable[[str], dict[str, Array]]
"""Gives the arrays of a file, as `load_arrays` does."""

RAW = np.dtype([("raw", "u1")])
"""Marks the bytes of a file that has no header. Only the tensor that they are for tells what they mean."""

_NUMPY_STARTS = (np.lib.format.MAGIC_PREFIX, b"PK\x03\x04", b"PK\x05\x06")
_NEVER_RAW = (".npy", ".npz", ".pkl", ".pickle", ".pt", ".pth", ".csv", ".txt", ".json", ".png", ".jpg", ".dds")
_UNNAMED_KEY = re.compile(r"arr_\d+")


class GivenArray(NamedTuple):
    """One array, and where it came from."""

    array: Array
    origin: str
    """For messages: its file, or that it was given in memory."""
    name: str | None
    file: str | None = None


def read_arrays(
    given: Arrays | None, inputs: Sequence[InterfaceTensor], load: Loader | None = None
) -> list[GivenArray]:
    """The arrays for some inputs. An archive that names them all may hold others too, such as expected outputs."""
    names = {name for tensor in inputs for name in tensor.names}
    arrays = []
    for group in read_sources(given, names.__contains__, load):
        in_group = {each.name for each in group}
        is_complete = inputs and not any(in_group.isdisjoint(tensor.names) for tensor in inputs)
        arrays += [each for each in group if each.name in names or not is_complete]
    return arrays


def read_sources(
    given: Arrays | None, is_known: Callable[[str], bool], load: Loader | None = None
) -> list[list[GivenArray]]:
    """The arrays of each file, folder or array that was given. `is_known` tells a name from a part of a path."""
    if given is None:
        return []
    load = load or load_arrays
    if isinstance(given, Mapping):
        return [_arrays_of(source, str(name), is_known, load) for name, source in given.items()]
    sources = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    return [_arrays_of(*_split_name(source, is_known), is_known, load) for source in sources]


def named_files(given: object) -> list[str]:
    """Every file that the arguments may stand for: as `FILE`, as `NAME=FILE`, or in a folder."""
    sources = given.values() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
    texts = [os.fspath(each) for each in sources if isinstance(each, str | os.PathLike)]
    paths = [text[start + 1 :] for text in texts for start in range(-1, len(text)) if start < 0 or text[start] == "="]
    return paths + [str(file) for path in paths if path for file in _files_in(path)]


def assign(arrays: Sequence[GivenArray], tensors: Sequence[InterfaceTensor], role: str) -> dict[int, GivenArray]:
    """The array for each position that has one. Those without a name fill the free positions in order."""
    assigned: dict[int, GivenArray] = {}
    positions = port_positions([tensor.port for tensor in tensors], role)
    for array in arrays:
        if array.name is not None:
            tensor = _only_match(array, positions.get(array.name, []), tensors, role)
            if assigned.setdefault(tensor.position, array) is not array:
                raise UsageError(f"{tensor} is given twice")
    if len(arrays) > len(tensors):
        given = f"{plural(len(arrays), 'array')} {'was' if len(arrays) == 1 else 'were'} given"
        raise UsageError(f"the model has {plural(len(tensors), role)}, but {given}; {_interface_text(tensors)}")
    free = [tensor.position for tensor in tensors if tensor.position not in assigned]
    return assigned | dict(zip(free, [array for array in arrays if array.name is None], strict=False))


def _interface_text(tensors: Sequence[InterfaceTensor]) -> str:
    """Such as `input 0 'image' is int8[1, 3, 32, 32]`."""
    return listed([f"{tensor} is {tensor.type}" for tensor in tensors], 8) or "it has none"


def _only_match(
    array: GivenArray, matches: list[int], tensors: Sequence[InterfaceTensor], role: str
) -> InterfaceTensor:
    name = array.name or ""
    if len(matches) > 1:
        raise UsageError(f"several {role}s are named {quoted(name)}; give them in order, or as {role}_0 and so on")
    if not matches:
        hint = did_you_mean(name, (tensor.name for tensor in tensors)) or f"; {_interface_text(tensors)}"
        raise UsageError(f"{array.origin} is named {quoted(name)}, and no {role} is{hint}")
    return tensors[matches[0]]


def _split_name(source: ArraySource, is_known: Callable[[str], bool]) -> tuple[ArraySource, str | None]:
    if not isinstance(source, str) or "=" not in source or os.path.lexists(source):
        return source, None
    names = [source[:place] for place, character in enumerate(source) if character == "="]
    name = next(filter(is_known, reversed(names)), names[0])
    # A shell does not expand ~ after NAME=.
    return os.path.expanduser(source[len(name) + 1 :]), name  # noqa: PTH111


def _arrays_of(
    source: ArraySource, name: str | None, is_known: Callable[[str], bool], load: Loader
) -> list[GivenArray]:
    if not isinstance(source, str | os.PathLike):
        return [GivenArray(np.asarray(source), "the array", name)]
    path = os.fspath(source)
    if path and os.path.isdir(path):  # noqa: PTH112
        members = {file.stem: array for file in _files_in(path) for array in load(str(file)).values()}
        if not members:
            raise ReadError("is a folder with no .npy file in it", path=path)
    else:
        members = load(path)
    if name is not None:
        if len(members) > 1 and name not in members:
            raise UsageError(f"{path} holds several arrays, and none is named {quoted(name)}")
        return [GivenArray(members[name] if name in members else next(iter(members.values())), path, name, path)]
    arrays = []
    for key, array in members.items():
        is_named = bool(key) and ((len(members) > 1 and not _UNNAMED_KEY.fullmatch(key)) or is_known(key))
        origin = f"{shortened(key, MAX_NAME)} of {path}" if key else path
        arrays.append(GivenArray(array, origin, key if is_named else None, path))
    return arrays


def _files_in(folder: str) -> list[Path]:
    return sorted(file for file in Path(folder).glob("*.npy") if not file.name.startswith("."))


def load_arrays(path: str) -> dict[str, Array]:
    """The arrays of an archive by their keys, or that of a `.npy` file under an empty key. Nothing is unpickled."""
    piped = piped_input(path) if path == STANDARD_INPUT else None
    with reading_arrays(path):
        # NumPy seeks, which a pipe cannot.
        data = io.BytesIO(piped.read() if piped else Path(path).read_bytes())
        if not data.getvalue().startswith(_NUMPY_STARTS) and not path.lower().endswith(_NEVER_RAW):
            return {"": np.frombuffer(data.getvalue(), RAW)}
        loaded = np.load(data, allow_pickle=False)
        members = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    if isinstance(loaded, np.ndarray) and data.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
        raise ReadError("holds several arrays, one after another; write them with numpy.savez", path=path)
    if not members or not all(isinstance(member, np.ndarray) for member in members.values()):
        raise ReadError("is an archive, but not of NumPy arrays; write it with numpy.save or numpy.savez", path=path)
    return members


@contextmanager
def reading_arrays(path: str) -> Iterator[None]:
    """Turns whatever NumPy raises for a file into one line."""
    try:
        yield
    except ReadError:
        raise
    except OSError as error:
        raise ReadError(f"cannot be read: {error.strerror or error}", path=path) from error
    except (MemoryError, OverflowError) as error:
        raise ReadError("says that it holds an array that is too large for the memory", path=path) from error
    except Exception as error:
        # NumPy evaluates the header as a Python literal, and lets errors of every type through.
        is_pickle = "pickle" in str(error)
        problem = "is no .npy or .npz file of numbers (we never unpickle)" if is_pickle else "is cut short or damaged"
        raise ReadError(f"{problem}; write it with numpy.save", path=path) from error


_LAYOUT_SLIPS = {(0, 3, 1, 2): ("NHWC", "NCHW"), (0, 2, 3, 1): ("NCHW", "NHWC")}
"""The transposition that mends it, and (what was given, what is wanted)."""


def input_arrays(given: Sequence[GivenArray], entry: Entry, seed: int | None) -> list[Array]:
    """An array that fits each input. With a seed, those that are not given are random."""
    inputs, given = interface(entry, "input"), _without_numbers(given, entry)
    for tensor in inputs:
        # This refuses a type that no array can stand for, such as a shape.
        element_bytes(tensor.type.dtype)
    assigned = assign(given, inputs, "input")
    missing = [tensor for tensor in inputs if tensor.position not in assigned]
    if missing and seed is None:
        verb = "was" if len(given) == 1 else "were"
        count = f"the model has {plural(len(inputs), 'input')}, but only {len(given)} {verb} given"
        raise UsageError(f"{count}; {_interface_text(missing)}")
    return [
        _fitted(port_array(assigned[each.position], entry, each), each)
        if each.position in assigned
        else random_input(entry, each, seed or 0)
        for each in inputs
    ]


def _without_numbers(given: Sequence[GivenArray], entry: Entry) -> Sequence[GivenArray]:
    """An argument that is no tensor is fixed when a method is exported. It may be given in its place all the same."""
    parameters = entry.inputs
    if len(given) != len(parameters) or any(each.name for each in given):
        return given
    for each, parameter in zip(given, parameters, strict=True):
        if not parameter.is_tensor and each.array.ravel().tolist() != [parameter.value]:
            fixed = f"{parameter.node_id} is no tensor, and the export fixed it at {parameter.value!r}"
            raise UsageError(f"{fixed}, but {each.origin} holds another value")
    return [each for each, parameter in zip(given, parameters, strict=True) if parameter.is_tensor]


def port_array(given: GivenArray, entry: Entry, tensor: InterfaceTensor) -> GivenArray:
    """`from_dump`, for an input or an output."""
    return from_dump(given, entry.graph, tensor.port.resource, str(tensor))


def from_dump(given: GivenArray, graph: Graph, holder: Resource | Value, label: str) -> GivenArray:
    """Raw bytes as the tensor that an application dumped them from. Any other array is left as it is."""
    if given.array.dtype != RAW:
        return given
    strides = holder.strides if isinstance(holder, Resource) else ()
    order = graph.details(holder.origin).dim_order
    stored = TensorType(holder.type.dtype, in_memory_order(holder.type.shape, order))
    wanted = f"{label} is {holder.type}" + (f" with the strides {list(strides)}" if strides else "")
    if stored.element_count is None:
        raise UsageError(f"{wanted}, and the raw bytes of {given.origin} tell no shape; give it with --input-shape")
    size, found = memory_size(stored, strides), given.array.size
    # The padding after the last element may be left out.
    if found not in (size, memory_bytes(stored, strides, with_last_padding=False)):
        sizes = f"takes {plural(size, 'byte')}, but {given.origin} has {found:,}"
        raise UsageError(f"{wanted}, which {sizes}; it is no .npy or .npz file, so it was read as raw bytes")
    array = decoded(from_memory(given.array.tobytes(), stored, strides), stored.dtype)
    array = array.reshape(cast("tuple[int, ...]", stored.shape))
    return given._replace(array=array.transpose(np.argsort(order).tolist()) if order else array)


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
