import re
import shlex
import shutil

import pytest

from tests.helpers.graphs import ROOT


@pytest.mark.vendor
def test_the_output_that_is_shown_is_real(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    page = (ROOT / "docs" / "accuracy.md").read_text(encoding="utf-8")
    ((command, shown),) = re.findall(r"```shell\n\$ vgf-adapter (.*?)\n(.*?)```", page, re.DOTALL)
    printed = cli(*shlex.split(command)).out
    for part in shown.split("...\n"):
        assert part in printed
