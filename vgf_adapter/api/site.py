"""Keeps a folder of pages in step with its index, when one batch after another is written there."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from vgf_adapter.api.outputs import remove_if_ours, require_replaceable, write_export
from vgf_adapter.export.html.index import PagePlace, index_page, index_rows, read_rows
from vgf_adapter.export.reports.convert_report import Outcome


class Site:
    """The index remembers from which folder each page's model came: as a number, since a path may hold a name."""

    def __init__(self, index_path: str, pages: Mapping[str, str]) -> None:
        """`pages` has the page of each model of this batch. Raises `WriteError` if the index there is not ours."""
        self.index_path, self._folder = index_path, Path(index_path).parent
        is_ours = require_replaceable(index_path, "html", is_our_choice=True) == "us"
        rows = read_rows(Path(index_path).read_bytes()) if is_ours else []
        self._earlier = {row.place.page: row for row in rows if ".." not in Path(row.place.page).parts}
        self._origins: dict[str, Path] = {}
        self._places = {model: self._place(model, page) for model, page in pages.items()}

    def is_taken(self, model: str) -> bool:
        """Whether its page would replace that of a model from another folder."""
        place = self._places[model]
        earlier = self._earlier.get(place.page)
        return earlier is not None and earlier.place != place and (self._folder / place.page).exists()

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        """Writes the index, with the models of earlier batches too. A model that is gone loses its page."""
        places = {model: place for model, place in self._places.items() if not self.is_taken(model)}
        rows, renewed = index_rows(outcomes, places, self._folder), {place.page for place in places.values()}
        for name, row in self._earlier.items():
            if name in renewed:
                continue
            page, origin = self._folder / name, self._origins.get(row.place.origin)
            if origin and not os.path.lexists(origin / name.removesuffix(".html")):
                remove_if_ours(str(page), "html")
            elif row.status == "error" or page.exists():
                rows.append(row)
        write_export(self.index_path, [index_page(rows)], "html", is_our_choice=True)

    def _place(self, model: str, page: str) -> PagePlace:
        name = Path(os.path.relpath(page, self._folder))
        origin = Path(model).absolute().joinpath(*[".."] * len(name.parts))
        origin = Path(os.path.normpath(origin)).resolve()
        try:
            # Relative, so that a project can move. Another drive has no such path.
            way = os.path.relpath(origin, self._folder.resolve())
        except ValueError:
            way = str(origin)
        number = f"{zlib.crc32(os.fsencode(Path(way).as_posix())):08x}"
        self._origins[number] = origin
        return PagePlace(name.as_posix(), number)
