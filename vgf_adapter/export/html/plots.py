"""Plain SVG for pages: a chart with its axes and its key, and a row of images. The colours are in plots.css."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from vgf_adapter.export.reports.document import Link, Plot
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.location import with_short_paths

# In pixels.
WIDTH = 410
LEFT, RIGHT, TOP, BOTTOM = 60, 398, 14, 114
_KEY_TOP = BOTTOM + 44
_LINE = 15
_LETTER = 6
"""No browser is at hand to measure text, so this is a generous mean."""
_LEAST_MARK = 1.5
_MOST_COLUMNS = (RIGHT - LEFT) // 2
_MOST_STEPS = 6


class Axis(NamedTuple):
    """A linear scale. `title` has the unit."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`. What lies outside is put on the edge."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


def number(value: float, digits: int = 3) -> str:
    """Short enough for an axis, such as `0.25` or `48.5k`."""
    for size, suffix in ((1e3, "k"), (1e6, "M"), (1e9, "G")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.{digits}g}{suffix}"
    return f"{value:.{digits}g}"


def value_axis(title: str, values: Iterable[float]) -> Axis:
    """Holds all the finite values, and ends on round numbers."""
    finite = [value for value in values if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    if math.isclose(low, high, rel_tol=1e-4):
        low, high = min(low, 0), max(high, 0) if low else 1
    step = _round_step(high - low)
    ticks = [count * step for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(title, ticks[0], ticks[-1], [(tick, number(tick, digits=6)) for tick in ticks])


def index_axis(title: str, count: int) -> Axis:
    """Gives each of `count` things a place of width 1, around its index."""
    step = max(1, round(_round_step(count)))
    return Axis(title, -0.5, count - 0.5, [(index, f"{index:,}") for index in range(0, count, step)])


def count_axis(title: str, most: int) -> Axis:
    """For the logarithms of counts. It starts below 1, so that a lone outlier has a bar."""
    decades = max(1, math.ceil(math.log10(most)))
    powers = range(0, decades + 1, math.ceil(decades / 4))
    return Axis(title, -0.5, decades, [(power, number(10**power)) for power in powers])


def _round_step(span: float) -> float:
    least = span / _MOST_STEPS
    decade = 10.0 ** math.floor(math.log10(least))
    return next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)


def columns(count: int) -> list[range]:
    """The indices that share each column of a chart. Each has its own, unless there are too many to tell apart."""
    shown = min(count, _MOST_COLUMNS)
    return [range(*ends) for ends in pairwise(count * column // shown for column in range(shown + 1))] if count else []


class Chart:
    """Marks are placed in the axes' units, and a `kind` is a class of plots.css. Later marks cover earlier ones."""

    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self._title = title
        self._svg = Element("svg", {"class": "chart"})
        self._links: list[tuple[Element, Link]] = []
        self._key_x, self._key_y = 0, _KEY_TOP
        for value, words in y.ticks:
            self.level("grid", value)
            _text(self._svg, "tick end", LEFT - 5, self._down(value) + 4, words)
        for value, words in x.ticks:
            _add(self._svg, "path", "axis", d=f"M{self._across(value):.1f} {BOTTOM}v4")
            _text(self._svg, "tick middle", min(self._across(value), WIDTH - len(words) * 3), BOTTOM + 15, words)
        _add(self._svg, "path", "axis", d=f"M{LEFT} {TOP}V{BOTTOM}H{RIGHT}")
        _text(self._svg, "tick middle", (LEFT + RIGHT) / 2, BOTTOM + 28, x.title)
        _text(self._svg, "tick middle", -(TOP + BOTTOM) / 2, 10, y.title).set("transform", "rotate(-90)")

    def box(
        self, kind: str, xs: tuple[float, float], ys: tuple[float, float], tip: str = "", link: Link | None = None
    ) -> None:
        """However small, it stays visible. With a tip, all of its column answers to the mouse."""
        x, width = _extent(*map(self._across, xs))
        y, height = _extent(*map(self._down, ys))
        parent = self._group(tip, link) if tip else self._svg
        if tip:
            _add(parent, "rect", "column", x=x, y=TOP, width=width, height=BOTTOM - TOP)
        _add(parent, "rect", kind, x=x, y=y, width=width, height=height)

    def dot(self, kind: str, x: float, ys: tuple[float, float], tip: str) -> None:
        """A dot, which is drawn out into a line if `ys` differ."""
        low, high = map(self._down, ys)
        _add(self._group(tip, None), "path", f"dot {kind}", d=f"M{self._across(x):.1f} {low:.1f}V{high:.1f}")

    def level(self, kind: str, y: float) -> None:
        """A line across the chart."""
        _add(self._svg, "path", f"level {kind}", d=f"M{LEFT} {self._down(y):.1f}H{RIGHT}")

    def label(self, x: float, y: float, words: str) -> None:
        """Just above a point."""
        _text(self._svg, "label middle", self._across(x), self._down(y) - 3, words)

    def key(self, kind: str, words: str, link: Link | None = None) -> None:
        """An entry under the chart. The end of a module's path says most, so a long one loses its start."""
        most = (WIDTH - 16) // _LETTER
        words = with_short_paths(words)
        shown = words if len(words) <= most else f"{words[:10]}…{words[11 - most :]}"
        width = 16 + len(shown) * _LETTER
        if self._key_x + width > WIDTH:
            self._key_x, self._key_y = 0, self._key_y + _LINE
        entry = self._group(words, link)
        if kind.startswith("level"):
            _add(entry, "path", kind, d=f"M{self._key_x} {self._key_y - 4}h12")
        else:
            _add(entry, "rect", f"swatch {kind}", x=self._key_x + 1, y=self._key_y - 9, width=10, height=10)
        _text(entry, "key", self._key_x + 16, self._key_y, shown)
        self._key_x += width + 8

    def plot(self) -> Plot:
        """The finished chart."""
        _set_size(self._svg, WIDTH, self._key_y + 4)
        return Plot(self._title, self._svg, self._links)

    def _across(self, x: float) -> float:
        return LEFT + self.x.share(x) * (RIGHT - LEFT)

    def _down(self, y: float) -> float:
        return BOTTOM - self.y.share(y) * (BOTTOM - TOP)

    def _group(self, tip: str, link: Link | None) -> Element:
        group = SubElement(self._svg, "g" if link is None else "a")
        SubElement(group, "title").text = with_short_paths(tip)
        if link is not None:
            self._links.append((group, link))
        return group


def _extent(one: float, other: float) -> tuple[float, float]:
    size = max(abs(one - other), _LEAST_MARK)
    return (one + other - size) / 2, size


_IMAGE_WIDTH, _IMAGE_HEIGHT = 270, 150
_LEAST_IMAGE_ROOM = 170
_NOT_A_NUMBER = (0, 1, 1)
_ERROR_COLOURS = ((0, 0, 0), (0.45, 0.1, 0.5), (0.95, 0.45, 0.1), (1, 1, 0.75))
"""From no error to the largest. Each is lighter than the last, and none is near the cyan of NaN."""


def image_row(title: str, images: Sequence[tuple[str, Array]], error: Array) -> Plot:
    """Captioned images, whose channels run from 0 to 1, and then their error with its colour key."""
    rows, across = error.shape
    zoom = min(_IMAGE_WIDTH / across, _IMAGE_HEIGHT / rows)
    width, height, room = across * zoom, rows * zoom, max(across * zoom + 8, _LEAST_IMAGE_ROOM)
    largest = float(np.nan_to_num(error).max())
    svg = Element("svg", {"class": "images"})
    for place, (caption, pixels) in enumerate([*images, ("Difference", _error_colours(error / (largest or 1)))]):
        _text(svg, "key", place * room, 12, caption)
        _image(svg, pixels, place * room, 16, width, height)
    left, top = len(images) * room, height + 20
    _text(svg, "tick", left, top + 9, "0")
    _image(svg, _error_colours(np.linspace(0, 1, 64)[None]), left + 10, top, 90, 10)
    _text(svg, "tick", left + 104, top + 9, f"{largest:.3g}")
    if any(np.isnan(pixels).any() for _, pixels in images):
        _text(svg, "tick", 0, top + 9, "Cyan is NaN or infinity.")
    _set_size(svg, left + room, top + 12)
    return Plot(title, svg)


def _error_colours(shares: Array) -> Array:
    stops = np.linspace(0, 1, len(_ERROR_COLOURS))
    return np.stack([np.interp(shares, stops, channel) for channel in zip(*_ERROR_COLOURS, strict=True)], axis=-1)


def _image(svg: Element, pixels: Array, x: float, y: float, width: float, height: float) -> None:
    colours = np.where(np.isnan(pixels).any(axis=-1, keepdims=True), _NOT_A_NUMBER, pixels)
    address = "data:image/png;base64," + base64.b64encode(_png(np.rint(colours.clip(0, 1) * 255))).decode()
    kind = "magnified" if width >= pixels.shape[1] else "reduced"
    _add(svg, "image", kind, x=x, y=y, width=width, height=height, href=address, preserveAspectRatio="none")


def _png(colours: Array) -> bytes:
    """8-bit RGB. Each row starts with a 0, for no filter."""
    height, width, _ = colours.shape
    rows = np.pad(colours.astype(np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    chunks = b"IHDR" + struct.pack(">IIB4B", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows.tobytes())
    framed = (struct.pack(f">I{len(each)}sI", len(each) - 4, each, zlib.crc32(each)) for each in (*chunks, b"IEND"))
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _add(parent: Element, tag: str, kind: str, **attributes: float | str) -> Element:
    spelt = {name: value if isinstance(value, str) else f"{round(value, 1):g}" for name, value in attributes.items()}
    return SubElement(parent, tag, {"class": kind, **spelt})


def _text(parent: Element, kind: str, x: float, y: float, words: str) -> Element:
    element = _add(parent, "text", kind, x=x, y=y)
    element.text = words
    return element


def _set_size(svg: Element, width: float, height: float) -> None:
    svg.attrib |= {"width": f"{width:.0f}", "viewBox": f"0 0 {width:.0f} {height:.0f}"}
