"""One call of Arm's `tosa_reference_model`, and what its output means."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.execution.tensors import Workspace
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.processes import Finished, try_program
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL
from vgf_adapter.vendor_tools.lookup import INSTALL, environment_without_debugger, find

_BROKEN_RULE = re.compile(r"^REQUIRE\(\) fails AT .*\n(.*)", re.MULTILINE)
_REFUSAL = re.compile(r"^(?:\w*ERROR_IF\(\) fails|LEVEL_CHECK\(\) fails|FATAL ERROR) AT .*\n(.*)", re.MULTILINE)
_FUNCTION_PREFIX = re.compile(r"^(?:(?:Op\w+(?: failure)?|[\w:]+\(\)|apply_\w+):\s*)+")
_MAX_MESSAGE = 300
_SPEED_SETTINGS = {
    # Its OpenMP library would see us at work as a call starts, and keep to fewer cores for all of that call.
    "KMP_DYNAMIC_MODE": "thread_limit",
    # Its idle threads would spin on the core on which we measure the stage before.
    "OMP_WAIT_POLICY": "passive",
    # It holds every result, so most of its memory is new. Taken in huge pages, that costs far fewer page faults.
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.top_pad={64 << 20}",
}
"""Defaults for the program's environment. A system that does not know one ignores it."""


class Failure(NamedTuple):
    """Why a call gave no results."""

    reason: str
    is_broken_rule: bool
    """Whether the data broke one of TOSA's run-time rules. If not, the program refused the graph or crashed."""


class ReferenceModel:
    """The program. Making one raises `ToolError` if it is not installed."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = find(REFERENCE_MODEL).path
        self._environment = _SPEED_SETTINGS | environment_without_debugger(workspace.new_path(".bin"))

    def evaluate(self, description: Path, meanwhile: Callable[[], None], advice: str | None) -> Failure | None:
        """Runs what `describe` wrote. Raises `ToolError` if the program cannot start or takes too long.

        `advice` then ends the message.
        """
        # Without --terminate_early, it goes on to divide by zero or to read out of bounds.
        command = [self._path, "--test_desc", description.name, "--tosa_level", "NONE", "--terminate_early"]
        advice = advice or f"if it is not Arm's own build, {INSTALL}"
        finished = try_program(
            command, advice, folder=description.parent, environment=self._environment, meanwhile=meanwhile
        )
        return _failure(finished) if finished.status else None


def describe(
    graph_file: Path, chunks: Iterable[bytes], inputs: Mapping[str, Path], outputs: Mapping[str, Path]
) -> Path:
    """Writes a graph, and beside it the description of a call. The tensors' files, by name, are in the same folder."""
    with graph_file.open("wb") as file:
        file.writelines(chunks)
    description = {
        "tosa_file": graph_file.name,
        "ifm_name": list(inputs),
        "ifm_file": [path.name for path in inputs.values()],
        "ofm_name": list(outputs),
        "ofm_file": [path.name for path in outputs.values()],
    }
    path = graph_file.with_suffix(".json")
    path.write_text(json.dumps(description), encoding="utf-8")
    return path


def _failure(finished: Finished) -> Failure:
    text = finished.errors[:65536].decode("utf-8", "replace")
    if broken := _BROKEN_RULE.search(text):
        return Failure(_reason(broken[1]), is_broken_rule=True)
    if refusal := _REFUSAL.search(text):
        return Failure(f"{finished.name} refused it: {_reason(refusal[1])}", is_broken_rule=False)
    return Failure(finished.failure, is_broken_rule=False)


def _reason(line: str) -> str:
    return shortened(_FUNCTION_PREFIX.sub("", line.strip()).removesuffix("."), _MAX_MESSAGE)
