"""Reads samples and labels as users save them. Only the samples that are being run are in memory."""

from __future__ import annotations

import os
import re
import shutil
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from vgf_adapter.accuracy.request import Labels
from vgf_adapter.errors import ReadError, UsageError
from vgf_adapter.execution.feeding import Arrays, GivenArray, assign, load_arrays, read_arrays, reading_arrays
from vgf_adapter.execution.interface import InterfaceTensor
from vgf_adapter.execution.tensors import Workspace, temporary_workspace
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import shape_text
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.own_process import piped_input
from vgf_adapter.support.units import plural

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ARRAY_SUFFIXES = (".npy", ".npz")
_CLASS_NUMBER = re.compile(r"\+?[0-9]+(\.0*)?([eE]\+?[0-9]+)?|[0-9]\.[0-9]+[eE]\+?[0-9]+")


class Samples(NamedTuple):
    """Inputs for a number of runs."""

    length: int
    read: Callable[[int], list[GivenArray]]
    """Gives a sample's arrays, by its index. Several threads may call it at once."""
    files: Sequence[str] = ()
    """Every file that is read."""
    names: Sequence[str] = ()
    """Of each sample, if each is a file."""

    def name(self, index: int) -> str:
        """For messages."""
        return self.names[index] if self.names else f"sample {index}"


@contextmanager
def open_samples(source: Arrays, inputs: Sequence[InterfaceTensor], labels: Labels | None = None) -> Iterator[Samples]:
    """`source` is a folder, or else stacked arrays, given as a run's inputs are. `labels` may lie in the folder.

    Expected outputs are read in the same way, with the outputs for `inputs`.
    """
    only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if isinstance(only, str | os.PathLike) and os.path.isdir(only):  # noqa: PTH112
        yield _folder_samples(Path(only), inputs, labels)
        return
    with temporary_workspace() as workspace:
        stacks = read_arrays(source, inputs, load=partial(_mapped_arrays, workspace))
        yield _stacked_samples(stacks, inputs)


def _folder_samples(folder: Path, inputs: Sequence[InterfaceTensor], labels: Labels | None) -> Samples:
    label_file = os.path.realpath(labels) if isinstance(labels, str | os.PathLike) else None
    with reading_arrays(str(folder)):
        paths = [path for path in folder.iterdir() if path.suffix.lower() in _ARRAY_SUFFIXES]
    paths = [path for path in paths if path.name[0] != "." and os.path.realpath(path) != label_file]
    paths.sort(key=_natural_order)
    if not paths:
        raise UsageError("holds no .npy or .npz file; save each sample as one, with numpy.save", path=str(folder))

    def read(index: int) -> list[GivenArray]:
        return _with_batch_axes(read_arrays(paths[index], inputs), inputs)

    return Samples(len(paths), read, list(map(str, paths)), [path.name for path in paths])


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """`2.npy` comes before `10.npy`."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", path.stem))], path.name


def _stacked_samples(stacks: list[GivenArray], inputs: Sequence[InterfaceTensor]) -> Samples:
    files = [stack.file for stack in stacks if stack.file]
    if not stacks:
        raise UsageError("no samples were given")
    if len(inputs) == 1 and len(stacks) > 1 and not any(stack.name for stack in stacks):
        # As `numpy.savez(file, *samples)` writes them.
        return Samples(len(stacks), lambda index: _with_batch_axes([_loaded(stacks[index], ...)], inputs), files)
    for position, stack in _assigned(stacks, inputs).items():
        _require_stack(stack, inputs[position])
    for stack in stacks:
        if len(stack.array) != len(stacks[0].array):
            first = f"{stacks[0].origin} holds {plural(len(stacks[0].array), 'sample')}"
            raise UsageError(f"{first}, but {stack.origin} holds {len(stack.array):,}")

    def read(index: int) -> list[GivenArray]:
        parts = [_loaded(stack, index)._replace(origin=f"sample {index} of {stack.origin}") for stack in stacks]
        return _with_batch_axes(parts, inputs)

    return Samples(len(stacks[0].array), read, files)


def _assigned(arrays: Sequence[GivenArray], tensors: Sequence[InterfaceTensor]) -> dict[int, GivenArray]:
    return assign(arrays, tensors, tensors[0].role if tensors else "input")


def _require_stack(stack: GivenArray, tensor: InterfaceTensor) -> None:
    shape, wanted = stack.array.shape, tensor.type.shape
    found = f"{stack.origin} has the shape {shape_text(shape)}"
    if shape and not shape[0]:
        raise UsageError(f"{found}, so it holds no sample")
    if not shape or (wanted is not None and len(shape) - 1 != len(wanted) and not _lacks_batch_axis(shape[1:], tensor)):
        stacked = shape_text((None, *(wanted or ()))).replace("?", "N", 1)
        raise UsageError(f"{tensor} is {tensor.type}, so N samples have the shape {stacked}, but {found}")


def _lacks_batch_axis(shape: tuple[int, ...], tensor: InterfaceTensor) -> bool:
    wanted = tensor.type.shape
    return wanted is not None and len(wanted) == len(shape) + 1 and wanted[0] in (1, None)


def _with_batch_axes(arrays: list[GivenArray], inputs: Sequence[InterfaceTensor]) -> list[GivenArray]:
    assigned = _assigned(arrays, inputs).items()
    lacking = {id(each) for position, each in assigned if _lacks_batch_axis(each.array.shape, inputs[position])}
    return [each._replace(array=each.array[None]) if id(each) in lacking else each for each in arrays]


def _loaded(stack: GivenArray, index: object) -> GivenArray:
    """The pages of a mapped file count as ours for as long as it stays mapped, so each read maps it afresh."""
    array = stack.array
    if stack.file and isinstance(array, np.memmap) and array.filename:
        array = np.load(array.filename, mmap_mode="r")
    return stack._replace(array=np.array(array[index]))  # type: ignore[call-overload]


def _mapped_arrays(workspace: Workspace, path: str) -> dict[str, Array]:
    """As `load_arrays`, but they stay on disk. A pipe and the members of an archive are copied there first."""
    file = Path(path)
    piped = piped_input(path) if path == STANDARD_INPUT else None
    with reading_arrays(path):
        if piped or not file.is_file():
            with piped or file.open("rb") as source, (file := workspace.new_path(".bin")).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        loaded = np.load(file, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.memmap):
            is_whole_file = loaded.offset + loaded.nbytes == file.stat().st_size
            # `load_arrays` says what is wrong with the rest.
            return {"": loaded} if is_whole_file else load_arrays(path)
        members = {}
        with loaded, zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                with archive.open(name) as source, (member := workspace.new_path(".npy")).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                members[name.removesuffix(".npy")] = np.load(member, mmap_mode="r", allow_pickle=False)
        return members


def read_labels(source: Labels, count: int) -> Array:
    """A row of class numbers for each of `count` samples. A row has several if the model takes a batch."""
    origin = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if origin is None:
        labels = np.asarray(source)
    elif origin.lower().endswith(_ARRAY_SUFFIXES):
        labels, *others = load_arrays(origin).values()
        if others:
            raise UsageError("holds several arrays; save the labels alone, with numpy.save", path=origin)
    else:
        labels = _text_labels(origin)
    with np.errstate(all="ignore"):
        are_classes = labels.dtype.kind in "iuf" and np.all((labels >= 0) & (labels < 2.0**31) & (labels % 1 == 0))
    if not are_classes:
        raise UsageError("the labels must be class numbers, from 0", path=origin)
    rows = len(labels) if labels.ndim and labels.size != count else labels.size
    if rows != count:
        raise UsageError(
            f"there {'is' if rows == 1 else 'are'} {plural(rows, 'label')} for {plural(count, 'sample')}", path=origin
        )
    return labels.astype(np.int64).reshape(count, -1)


def _text_labels(path: str) -> Array:
    """A spreadsheet may have quoted the numbers, or added empty cells."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ReadError(f"cannot be read: {error.strerror}", path=path) from error
    except UnicodeDecodeError as error:
        raise ReadError("is not UTF-8 text; save it as that, or as a .npy file", path=path) from error
    cells = [line.strip().rstrip(",;").strip('"') for line in lines]
    for number, cell in enumerate(cells, 1):
        if cell and not _CLASS_NUMBER.fullmatch(cell):
            found = shortened(lines[number - 1].strip(), 40)
            raise UsageError(f"line {number} is '{found}', but each line must be one class number", path=path)
    return np.array([float(cell) for cell in cells if cell])


def on_every_core(
    work: Callable[[_Item], _Result], items: Iterable[_Item], most: int | None = None
) -> Iterator[_Result]:
    """The results in order. Few items wait at once, so a failure ends the work soon. No more than `most` run."""
    cores = min(os.cpu_count() or 1, most or sys.maxsize)
    waiting: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(cores)
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * cores:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
