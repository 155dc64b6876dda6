import subprocess
import sys
import time

import pytest

from vgf_adapter.errors import ToolError
from vgf_adapter.support.processes import try_program


def test_our_own_work_begins_only_when_the_program_has_started(monkeypatch):
    events, start = [], subprocess.Popen

    def slow_start(*arguments, **options):
        time.sleep(0.1)
        process = start(*arguments, **options)
        events.append("started")
        return process

    monkeypatch.setattr(subprocess, "Popen", slow_start)
    finished = try_program([sys.executable, "-c", "print(7)"], "", meanwhile=lambda: events.append("our work"))
    assert (events, finished.output.strip()) == (["started", "our work"], b"7")


def test_our_own_work_does_not_wait_for_a_program_that_cannot_start(tmp_path):
    with pytest.raises(ToolError, match=r"cannot be started .*; install it"):
        try_program([str(tmp_path / "absent")], "install it", meanwhile=lambda: None)
