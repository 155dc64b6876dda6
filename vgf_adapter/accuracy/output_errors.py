"""How far each output of two models is apart, over all samples, and whether that passes the gates."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.images import image_layout
from vgf_adapter.accuracy.similarity import CONVINCING_DB, SIGNIFICANT_BITS, best_sqnr, have_one_shape
from vgf_adapter.analysis.numerics import LOWEST_DB, GateResult, OutputDistance, WorstSample
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.expectations import MIN_FITTED_SIZE
from vgf_adapter.execution.interface import InterfaceTensor
from vgf_adapter.execution.statistics import decibels, distance
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import is_float
from vgf_adapter.support.units import plural


class SampleError(NamedTuple):
    """All that is kept of one output of both models on one sample."""

    signal: float
    noise: float
    """Infinite if only one of the two is NaN or infinite somewhere."""
    largest: int | float | None
    sums: tuple[float, ...]
    """If the two are in other units: the count, and the sums of x, y, xx, yy and xy, where x is the reference."""
    classes: tuple[Array, Array] | None
    class_count: int
    has_nan: bool
    obstacle: str | None = None
    """Why the two cannot be compared."""
    remark: str | None = None
    is_image: bool = False


def sample_error(wanted: Tensor, found: Tensor, batch: int, looks_at_layout: bool, may_fit: bool = True) -> SampleError:
    """`wanted` is the reference's. `batch` is the number of items that the model takes at once."""
    types = f"it is {wanted.type} in one model, and {found.type} in the other"
    if not have_one_shape(wanted, found):
        remark = _layout_remark(wanted, found) if looks_at_layout and wanted.size == found.size else None
        return SampleError(0, math.inf, None, (), None, 0, has_nan=False, obstacle=types, remark=remark)
    apart = distance(zip(wanted.chunks(), found.chunks(), strict=True))
    signal, noise, has_nan, sums = 0.0, 0.0, False, np.zeros(6)
    needs_fit = may_fit and _have_other_units(wanted.type.dtype, found.type.dtype)
    # An expected array has the zero point of the output that it is for.
    zero_point = (wanted if wanted.operator else found).zero_point
    with np.errstate(all="ignore"):
        for x, y in zip(wanted.chunks(), found.chunks(), strict=True):
            x, y = x.astype(np.float64), y.astype(np.float64)  # noqa: PLW2901
            signal += float(np.square(x - zero_point).sum(where=np.isfinite(x)))
            noise += float(np.square(x - y).sum(where=np.isfinite(x)))
            has_nan = has_nan or bool(np.isnan(x).any() or np.isnan(y).any())
            if needs_fit:
                sums += (x.size, x.sum(), y.sum(), np.sum(x * x), np.sum(y * y), np.sum(x * y))
    is_far = looks_at_layout and apart.sqnr_db is not None and apart.sqnr_db < CONVINCING_DB
    old, new = (_top_classes(each, batch) if found.type.dtype in SIGNIFICANT_BITS else None for each in (wanted, found))
    return SampleError(
        signal=signal,
        noise=math.inf if apart.largest_error is None else noise,
        largest=apart.largest_error,
        sums=tuple(sums.tolist()) if needs_fit else (),
        classes=None if old is None or new is None else (old, new),
        class_count=wanted.size // (1 if old is None else len(old)),
        has_nan=has_nan,
        remark=_layout_remark(wanted, found) if is_far else None,
        is_image=image_layout(wanted.shape) is not None,
    )


def _top_classes(output: Tensor, batch: int) -> Array | None:
    """For each item, the class with the highest score, or -1 for NaN. None if the output is no set of scores."""
    sizes = [size for size in output.shape if size > 1]
    if not sizes or sizes[:-1] != ([batch] if batch > 1 else []):
        return None
    scores = output.array().reshape(batch, -1)
    return np.where(np.isnan(scores).any(axis=1), -1, scores.argmax(axis=1))


def batch_size(inputs: Sequence[Array]) -> int:
    """The number of items that a model takes at once."""
    return len(inputs[0]) if inputs and inputs[0].ndim > 1 else 1


def require_fit(labels: Array, errors: Sequence[SampleError]) -> None:
    """Takes each output's error on one sample. Raises `UsageError` unless the labels can be some output's classes."""
    scores = [error for error in errors if error.classes]
    if not scores:
        raise UsageError("labels need an output that is a score for each class, and there is none")
    if all(_classes(labels, error) is None for error in scores):
        classes, count = scores[0].classes, scores[0].class_count
        if classes and labels.shape[1] != len(classes[0]):
            raise UsageError(f"each sample needs {plural(len(classes[0]), 'label')}, but has {labels.shape[1]:,}")
        raise UsageError(f"a label is {labels.max()}, but the output's classes are 0 to {count - 1}")


def _classes(labels: Array, error: SampleError) -> Array | None:
    """The labels as class numbers of this output. None if they cannot be."""
    items = len(error.classes[0]) if error.classes else 0
    if labels.shape[1] == error.class_count != items and np.all(labels.sum(axis=1) == 1):
        labels = labels.argmax(axis=1)[:, None]
    return labels if labels.shape[1] == items and labels.max() < error.class_count else None


class PooledError:
    """One output over all samples."""

    def __init__(self, output: InterfaceTensor, errors: Sequence[SampleError]) -> None:
        self.output = output
        self._errors = errors
        self.obstacle = next((error.obstacle for error in errors if error.obstacle), None)
        self.signals = [error.signal for error in errors]
        self.noises = [error.noise for error in errors]
        """Of each sample, in the reference's units."""
        self._is_equal = not self.obstacle and not any(error.largest != 0 for error in errors)
        self.is_fitted = not self.obstacle and bool(errors[0].sums)
        if self.is_fitted and not self._is_equal:
            self._fit(np.array([error.sums for error in errors]))
        self.has_nan = any(error.has_nan for error in errors)

    @property
    def sqnr_db(self) -> float | None:
        """All of the signal's power over all of the error's. None if the outputs are equal."""
        return None if self._is_equal else decibels(sum(self.signals), sum(self.noises))

    def is_image(self, sample: int) -> bool:
        """Whether both results on a sample can be shown as images."""
        return not self.obstacle and self._errors[sample].is_image

    def notes(self) -> Iterator[str]:
        """What the figures do not say."""
        if self.obstacle:
            yield f"{self.output} was not compared: {self.obstacle}"
        elif not all(map(math.isfinite, self.noises)):
            yield f"{self.output} has NaN or infinity where the other model has not"
        elif self.has_nan:
            yield f"{self.output} has NaN in both models, so no gate on it can pass"
        if self._errors[0].remark and (self.sqnr_db or 0) < CONVINCING_DB:
            yield f"{self.output} has another layout: {self._errors[0].remark}"

    def distance(self, labels: Array | None, is_old_reference: bool) -> OutputDistance:
        """The figures for the report."""
        each = [
            None if error.largest == 0 else decibels(signal, noise)
            for error, signal, noise in zip(self._errors, self.signals, self.noises, strict=True)
        ]
        worst = min(range(len(each)), key=lambda index: math.inf if (db := each[index]) is None else db)
        sizes = [error.largest for error in self._errors if error.largest is not None]
        agreement = accuracy = None
        if all(error.classes for error in self._errors):
            old, new = map(np.concatenate, zip(*(each.classes for each in self._errors if each.classes), strict=True))
            agreement = float(np.mean((old == new) & (old >= 0)))
            right = None if labels is None else _classes(labels, self._errors[0])
            if right is not None and right.size == old.size:
                shares = float(np.mean(old == right.ravel())), float(np.mean(new == right.ravel()))
                accuracy = shares if is_old_reference else (shares[1], shares[0])
        return OutputDistance(
            name=self.output.name or self.output.node_id,
            sqnr_db=self.sqnr_db,
            largest_error=max(sizes) if len(sizes) == len(each) and not self.is_fitted else None,
            fitted=self.is_fitted,
            worst_sample=WorstSample(worst, each[worst]),
            sample_sqnr_db=tuple(each),
            top1_agreement=agreement,
            top1_accuracy=accuracy,
        )

    def _fit(self, sums: Array) -> None:
        """One scale and one offset serve all samples. The signal is then the reference's variance."""
        count, x, y, xx, yy, xy = sums.T
        if count.sum() < MIN_FITTED_SIZE:
            self.obstacle = "it has another type in each model, and is too small to fit a scale to"
            self.is_fitted, self.noises = False, [math.inf] * len(count)
            return
        with np.errstate(all="ignore"):
            x_mean, y_mean = x.sum() / count.sum(), y.sum() / count.sum()
            signals = xx - 2 * x_mean * x + count * x_mean**2
            others = yy - 2 * y_mean * y + count * y_mean**2
            shared = xy - x_mean * y - y_mean * x + count * x_mean * y_mean
            # A quantiser's scale is positive, so a tensor that moves the other way explains nothing.
            scale = shared.sum() / others.sum() if shared.sum() > 0 else 0.0
            noises = np.maximum(signals - 2 * scale * shared + scale**2 * others, 0)
        self.signals, self.noises = signals.tolist(), np.where(np.isfinite(noises), noises, math.inf).tolist()


def gates(
    outputs: Sequence[OutputDistance], is_whole: bool, min_sqnr_db: float | None, min_agreement: float | None
) -> Iterator[GateResult]:
    """Every output must reach a limit. `is_whole` is false if one could not be compared, or has NaN."""
    if min_sqnr_db is not None:
        least = min((each.sqnr_db for each in outputs if each.sqnr_db is not None), default=-LOWEST_DB)
        yield GateResult("min_sqnr_db", min_sqnr_db, least if is_whole else None, is_whole and least >= min_sqnr_db)
    if min_agreement is not None:
        shares = [each.top1_agreement for each in outputs if each.top1_agreement is not None]
        share = min(shares) if shares and is_whole else None
        yield GateResult("min_agreement", min_agreement, share, share is not None and share >= min_agreement)


def _layout_remark(wanted: Tensor, found: Tensor) -> str | None:
    """Whether an output is far from the other model's only because its elements lie in another order."""
    if not any(sum(size != 1 for size in tensor.shape) > 1 for tensor in (wanted, found)):
        return None
    best = best_sqnr(wanted, found)
    if best is not None and best < CONVINCING_DB:
        return None
    return "with its axes rearranged, " + ("it would be equal" if best is None else f"its SQNR would be {best:.1f} dB")


def _have_other_units(one: str, other: str) -> bool:
    """Whether only one of two element types is a float, or they are two kinds of quantised integer."""
    if is_float(one) or is_float(other):
        return is_float(one) != is_float(other)
    return one != other and one in SIGNIFICANT_BITS and other in SIGNIFICANT_BITS
