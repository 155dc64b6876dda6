import pytest

from tests.helpers.graphs import CORPUS
from tests.helpers.scoring import score

pytestmark = [pytest.mark.corpus, pytest.mark.vendor]


def test_the_modules_that_would_mend_the_output_are_named():
    assert score("score_accuracy.py", CORPUS / "accuracy") == ["9 of 9 right"]
