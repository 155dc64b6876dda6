"""The tensors of a run. They live on disk, in the `.npy` files that the reference model reads and writes."""

from __future__ import annotations

import io
import itertools
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from vgf_adapter.analysis.quantisation import scale_origin, stated_zero_point
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.ir import Constant, Graph, Operator, TensorType
from vgf_adapter.ir.arrays import CHUNK_ELEMENTS, Array, numpy_type
from vgf_adapter.ir.constant import elements
from vgf_adapter.ir.stored import small_float_values
from vgf_adapter.ir.types import QUANTISED_TYPES, signless

_FILE_TYPES = {
    "bool": "|b1",
    "int4": "|i1",
    "int8": "|i1",
    "int16": "<i2",
    "int32": "<i4",
    "int48": "<i8",
    "int64": "<i8",
    "fp16": "<f2",
    "fp32": "<f4",
    "fp64": "<f8",
    "bf16": "<V2",
    "fp8e4m3": "<V1",
    "fp8e5m2": "|u1",
}
"""As the reference model spells each type in a file's header. It refuses any other spelling."""
NARROW_FLOATS = ("bf16", "fp8e4m3", "fp8e5m2")
"""The types that NumPy lacks. Users give and get them as float32."""


@dataclass(slots=True, eq=False)
class Tensor:
    """The values that one input or result had in a run."""

    path: Path
    type: TensorType
    """Always static."""
    graph: Graph
    id: str
    """Its `Value.id` in that graph."""
    operator: Operator | None = None
    """None for an input."""
    sources: tuple[Tensor, ...] = field(default=(), repr=False)
    """The tensors that it was computed from, across delegates too. Constants are not among them."""
    is_copy: bool = False
    """Whether it is only a method's tensor in the order that a delegate wants. A run shows no such copy."""

    @property
    def key(self) -> tuple[str, str]:
        """Its graph's id and its own."""
        return self.graph.id, self.id

    @property
    def node_id(self) -> str:
        """The node that shows it."""
        return self.operator.id if self.operator else self.id

    @property
    def shape(self) -> tuple[int, ...]:
        """Its dimensions."""
        return cast("tuple[int, ...]", self.type.shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return self.type.element_count or 0

    @property
    def data_bytes(self) -> int:
        """What its elements take in the file, where they come last."""
        return self.size * element_bytes(self.type.dtype)

    @property
    def zero_point(self) -> float:
        """The element that is no signal: that which stands for 0, if it is quantised and the model says which."""
        values = [each for each in self.operator.outputs if each.id == self.id] if self.operator else []
        if not values or self.type.dtype not in QUANTISED_TYPES:
            return 0
        origin = scale_origin(values[0])
        stated = stated_zero_point(origin)
        if stated is None and origin.producer and origin.producer.name == "TABLE" and self.size:
            # A table's entries hide its zero point. The mean leaves the least signal that any zero point could.
            return sum(float(chunk.sum(dtype=np.int64)) for chunk in self.chunks()) / self.size
        return stated or 0

    def chunks(self) -> Iterator[Array]:
        """Every element in row-major order, a run at a time."""
        width = element_bytes(self.type.dtype)
        with self.path.open("rb") as file:
            file.seek(-self.data_bytes, 2)
            while data := file.read(CHUNK_ELEMENTS * width):
                yield decoded(data, self.type.dtype)

    def array(self) -> Array:
        """All of it, in memory."""
        whole = np.empty(self.size, numpy_type(self.type.dtype))
        for start, chunk in zip(itertools.count(0, CHUNK_ELEMENTS), self.chunks()):
            whole[start : start + chunk.size] = chunk
        return whole.reshape(self.shape)

    def npy_chunks(self) -> Iterator[bytes]:
        """As a file that NumPy reads: unsigned where the model says so, and float32 for bf16 and fp8."""
        header = io.BytesIO()
        description = {"descr": numpy_type(self.type.dtype).str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(header, description)
        yield header.getvalue()
        for chunk in self.chunks():
            yield chunk.tobytes()


class Workspace:
    """A temporary folder: of one run, or of what the runs of a model share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers = itertools.count()
        self._paths: list[Path] = []

    def new_path(self, suffix: str) -> Path:
        """A name that is not in use. No text of the model goes into it."""
        path = self.folder / f"{next(self._numbers)}{suffix}"
        self._paths.append(path)
        return path

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """The files that are named within the block go when it ends."""
        first = len(self._paths)
        yield
        while len(self._paths) > first:
            self._paths.pop().unlink(missing_ok=True)

    def assign(self, targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
        """Gives each target the values of its source. A source may be among the targets."""
        with self.scratch():
            copies = [shutil.copyfile(source.path, self.new_path(".npy")) for source in sources]
            for target, copy in zip(targets, copies, strict=True):
                copy.replace(target.path)

    def store(
        self,
        array: Array,
        dtype: str,
        graph: Graph,
        tensor_id: str,
        operator: Operator | None = None,
        sources: tuple[Tensor, ...] = (),
    ) -> Tensor:
        """Writes an array, whose values the element type must be able to hold or round."""
        tensor = Tensor(self.new_path(".npy"), TensorType(dtype, array.shape), graph, tensor_id, operator, sources)
        header = {"descr": _file_type(dtype), "fortran_order": False, "shape": array.shape}
        # An expected float64 may round to an infinity.
        with tensor.path.open("wb") as file, np.errstate(all="ignore"):
            np.lib.format.write_array_header_1_0(file, header)
            _encoded(array, dtype).tofile(file)
        return tensor


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    """A folder that goes when the block ends."""
    try:
        with TemporaryDirectory(prefix="vgf-adapter-") as folder:
            yield Workspace(Path(folder))
    except OSError as error:
        raise ToolError(f"the run's temporary files cannot be used: {error.strerror}") from error


def element_bytes(dtype: str) -> int:
    """The bytes of one element in a file. Raises `UsageError` for a type that has no form there."""
    return int(_file_type(dtype)[2:])


def decoded(data: bytes, dtype: str) -> Array:
    """A file's elements as numbers."""
    count = len(data) // element_bytes(dtype)
    return elements(Constant("", TensorType(dtype, (count,)), data), 0, count)


def value_limits(dtype: str) -> tuple[float, float]:
    """The least and the greatest finite value of an element type."""
    if dtype == "bool":
        return 0, 1
    if dtype.startswith("uint"):
        return 0, (1 << int(dtype.removeprefix("uint"))) - 1
    if dtype.startswith("int"):
        half = 1 << (int(dtype.removeprefix("int")) - 1)
        return -half, half - 1
    greatest = _magnitudes(dtype)[-1] if dtype in NARROW_FLOATS else np.finfo(numpy_type(dtype)).max
    return -float(greatest), float(greatest)


def _file_type(dtype: str) -> str:
    if signless(dtype) not in _FILE_TYPES:
        raise UsageError(f"tensors of the type {dtype} cannot be passed to the reference model")
    return _FILE_TYPES[signless(dtype)]


def _encoded(array: Array, dtype: str) -> Array:
    if dtype not in NARROW_FLOATS:
        return np.asarray(array, numpy_type(dtype))
    # The bit patterns of a float's magnitudes are in order, so the nearest one is found by a search.
    magnitudes, wanted = _magnitudes(dtype), np.abs(array, dtype=np.float64).ravel()
    halfway = (magnitudes[:-1] + magnitudes[1:]) / 2
    below, above = np.searchsorted(halfway, wanted, "left"), np.searchsorted(halfway, wanted, "right")
    codes = np.where(below % 2 == 0, below, above)
    sign_bit = 1 << (8 * element_bytes(dtype) - 1)
    codes[np.isinf(wanted)] = len(magnitudes)
    codes[np.isnan(wanted)] = sign_bit - 1
    codes[np.signbit(array).ravel()] += sign_bit
    return np.asarray(codes, f"<u{element_bytes(dtype)}")


def _magnitudes(dtype: str) -> Array:
    """The finite values that are not negative, by bit pattern."""
    if dtype == "bf16":
        values = (np.arange(1 << 15, dtype="<u4") << 16).view("<f4")
    else:
        values = np.array(small_float_values(dtype)[:128], "<f4")
    return np.asarray(values[np.isfinite(values)], np.float64)
