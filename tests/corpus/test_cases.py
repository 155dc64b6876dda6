"""The recorded cases: small files with a command and its right outcome."""

import pytest

from tests.helpers.graphs import CORPUS
from tests.helpers.scoring import score

pytestmark = [pytest.mark.corpus, pytest.mark.vendor]


@pytest.mark.parametrize(
    ("folder", "kind", "count"),
    [
        ("verdicts", "run", 12),
        ("verdicts", "diff", 4),
        ("verdicts", "export", 4),
        ("verdicts", "check", 9),
        ("verdicts", "leaks", 7),
        ("verdicts", "entries", 3),
        ("verdicts", "files", 6),
        ("dialect", "misread", 8),
        ("dialect", "reads", 5),
        ("dialect", "verdict", 21),
        ("hybrid", "views", 4),
    ],
)
def test_every_case_is_right(folder, kind, count):
    assert score("score_cases.py", CORPUS / folder, kind) == [f"{count} of {count} right"]
