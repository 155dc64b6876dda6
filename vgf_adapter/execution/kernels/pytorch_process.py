"""Keeps PyTorch in a process of its own, since arguments that it does not expect can make it crash."""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from vgf_adapter.errors import ToolError
from vgf_adapter.ir import Operator
from vgf_adapter.ir.arrays import Array

# It must find the modules that we find, and not those of the current folder.
_START = "import sys; sys.path[:] = sys.argv[1:]; import vgf_adapter.execution.kernels.pytorch_kernels as k; k.serve()"
_ONE_CALL_AT_A_TIME = threading.Lock()


def run_with_pytorch(call: Operator, arguments: Sequence[Any], inputs: Sequence[Array]) -> list[Array]:
    """The results of a call that `require_kernel` has let through. Each array in `arguments` is one of `inputs`."""
    typed_inputs = [(array, value.type.dtype) for array, value in zip(inputs, call.inputs, strict=True)]
    request = call.name, call.attributes["overload"], arguments, typed_inputs, [value.type for value in call.outputs]
    with _ONE_CALL_AT_A_TIME:
        process = _process(os.getpid())
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            reply: list[Array] | Exception = pickle.load(process.stdout)
        except BaseException as error:
            # After an interruption too, as its late reply would be taken for that of the next call.
            _stop(process)
            _process.cache_clear()
            if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise ToolError(f"PyTorch crashed in {call.id} ({call.name})") from error
            raise
    if isinstance(reply, Exception):
        raise reply
    return reply


@cache
def _process(_owner_id: int) -> subprocess.Popen[bytes]:
    """It serves every call, since PyTorch takes seconds to start. A forked copy of us gets its own."""
    command = [sys.executable, "-c", _START, *sys.path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    atexit.register(_stop, process)
    return process


def _stop(process: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes the pipes and waits.
    with suppress(OSError), process:
        process.kill()
