"""Keeps a folder of pages in step with its index."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from vgf_adapter.api.outputs import foreign_file_error, is_replaceable
from vgf_adapter.export.html.index import index_page, linked_pages
from vgf_adapter.export.reports.convert_report import Outcome
from vgf_adapter.support.files import file_identity, write_error, write_whole
from vgf_adapter.support.marks import is_our_index


class Site:
    """Making one reads the index that is there, and raises `WriteError` if it is not ours."""

    def __init__(self, index_path: str) -> None:
        self._index = Path(index_path)
        self._earlier_pages: list[Path] = []
        if not os.path.lexists(index_path):
            return
        try:
            text = self._index.read_bytes() if self._index.is_file() else b""
        except OSError as error:
            raise write_error(index_path, error) from error
        if not is_our_index(text):
            raise foreign_file_error(index_path)
        self._earlier_pages = [self._index.parent / link for link in linked_pages(text)]

    def finish(self, outcomes: Sequence[Outcome]) -> None:
        """Writes the index, after removing the pages that the earlier one listed and this one does not.

        Left there, the page of a model that is gone, or that now fails, would still look healthy.
        """
        current = {file_identity(path) for outcome in outcomes for path in outcome.outputs}
        folder = self._index.parent.resolve()
        for page in self._earlier_pages:
            is_stale = file_identity(str(page)) not in current and page.resolve().is_relative_to(folder)
            if is_stale and is_replaceable(str(page), "html"):
                try:
                    page.unlink()
                except OSError as error:
                    raise write_error(str(page), error) from error
        write_whole(str(self._index), [index_page(outcomes, self._index.parent)])
