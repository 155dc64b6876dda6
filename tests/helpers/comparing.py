"""Short ways to compare two test models and to look at the outcome."""

from dataclasses import astuple

import vgf_adapter
from tests.helpers.graphs import load
from vgf_adapter.export.reports.diff_report import diff_document
from vgf_adapter.export.reports.document import as_text


def diff(old, new):
    """Each is bytes, a path, or the name of a file in `tests/data`."""
    return vgf_adapter.diff(load(old), load(new))


def counts(result):
    return len(result.added), len(result.removed), len(result.changed), len(result.interface)


def fields(result):
    """(field, old, new) for everything that changed in operators."""
    return [astuple(field) for change in result.changed for field in change.fields]


def report(result, list_all=False):
    """The lines of the text, with single spaces."""
    text = as_text(diff_document("old", "new", result, as_markdown=False, list_all=list_all), colour=False)
    return [" ".join(line.split()) for line in text.splitlines()]
