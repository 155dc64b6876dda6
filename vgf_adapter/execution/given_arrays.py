"""Reads the user's arrays, and tells which input or output each is meant for."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vgf_adapter.errors import ReadError, UsageError
from vgf_adapter.execution.entry import InterfaceTensor
from vgf_adapter.ir.arrays import Array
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
    matches = [tensor for tensor in tensors if tensor.name == array.name]
    matches = matches or [tensor for tensor in tensors if array.name in tensor.names]
    name = shortened(array.name or "", 100)
    if len(matches) > 1:
        raise UsageError(f"several {role}s are named '{name}'; give them in order, or as {role}_0 and so on")
    if not matches:
        raise UsageError(f"{array.origin} is named '{name}', and no {role} is; {interface_text(tensors)}")
    return matches[0]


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
