"""Fetches a tool's wheel with the user's own installer, so that mirrors and proxies apply."""

from __future__ import annotations

import re
import shutil
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from vgf_adapter.errors import ToolError, WriteError
from vgf_adapter.support.processes import run_program
from vgf_adapter.vendor_tools.catalogue import WHEEL_PYTHON, Tool, Wheel, this_system, why_unsupported
from vgf_adapter.vendor_tools.locating import bundled_binary, require_starts

_DOWNLOAD_SECONDS = 1800
_STAGING = ".staging-"
_COMPANION = re.compile(r"[^/]+\.libs/|.*/\.dylibs/|(.*/)?(licen[cs]es?/|(licen[cs]e|notice)[^/]*$)", re.IGNORECASE)
_LAYER_LIBRARY = re.compile(r"(lib)?VkLayer_\w+\.(so|dylib|dll)")


def install(wheel: Wheel, tools: Sequence[Tool], root: Path) -> bool:
    """Puts the wheel's `tools` under `root`, and returns whether there was anything to do.

    The folder appears in one step, complete and tried. One that lacks a tool is replaced.
    """
    final = root / wheel.release
    if all(_works(tool, final) for tool in tools):
        return False
    try:
        root.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(root)
        with TemporaryDirectory(prefix=_STAGING, dir=root) as folder:
            unpacked, kept = Path(folder, "wheel"), Path(folder, "kept")
            _fetch(wheel, unpacked)
            _keep_essentials(tools, unpacked, kept)
            for tool in tools:
                _try(tool, kept)
            if final.exists():
                final.rename(Path(folder, "replaced"))
            kept.rename(final)
    except OSError as error:
        raise WriteError(f"{wheel.release} cannot be installed here: {error.strerror}", path=str(root)) from error
    return True


def _binary(tool: Tool, folder: Path) -> Path:
    binary = bundled_binary(tool, folder)
    if binary is None:
        raise ToolError(f"the wheel of {tool.wheel.release} for this system has no {tool.name}")
    return binary


def _try(tool: Tool, folder: Path) -> None:
    """Raises `ToolError` unless the tool is in the folder and runs."""
    binary = _binary(tool, folder)
    if not tool.is_layer:
        require_starts(tool, str(binary))


def _works(tool: Tool, folder: Path) -> bool:
    try:
        _try(tool, folder)
    except ToolError:
        return False
    return True


def _remove_abandoned(root: Path) -> None:
    """What an install left that was killed outright."""
    for folder in root.glob(f"{_STAGING}*"):
        if folder.stat().st_mtime < time.time() - _DOWNLOAD_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def _fetch(wheel: Wheel, target: Path) -> None:
    """The installer checks the wheel's hash, and unpacks it into `target`, not into any environment."""
    requirements = target.with_name("requirements.txt")
    hashes = " ".join(f"--hash=sha256:{digest}" for digest in wheel.sha256)
    requirements.write_text(f"{wheel.distribution}=={wheel.version} {hashes}\n", encoding="ascii")
    options = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--python-version", WHEEL_PYTHON]
    command = [*_installer(), *options, "--target", str(target), "--requirement", str(requirements)]
    advice = f"check that your package index serves {wheel.distribution} {wheel.version}"
    try:
        run_program(command, advice, seconds=_DOWNLOAD_SECONDS)
    except ToolError as error:
        # The installer is the judge of what fits, but all it says is that it found no such version.
        if reason := why_unsupported(wheel, this_system()):
            raise ToolError(f"{wheel.distribution} {wheel.version} {reason}") from error
        raise


def _installer() -> list[str]:
    # Some pips hold a wheel's Requires-Python to the Python that runs them, whatever `--python-version` says.
    pip = ["install", "--no-user", "--no-compile", "--no-input", "--ignore-requires-python"]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", *pip]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable, "--link-mode=copy"]
    if path := shutil.which("pip3") or shutil.which("pip"):
        return [path, *pip]
    raise ToolError("neither pip nor uv was found; install one, such as with `python -m ensurepip`")


def _keep_essentials(tools: Sequence[Tool], unpacked: Path, kept: Path) -> None:
    """Moves the binaries, their libraries and the licences, each to its place: a binary finds its libraries by that."""
    binaries = [_binary(tool, unpacked) for tool in tools]
    binary_folders = {binary.parent for binary in binaries}
    for binary in binaries:
        binary.chmod(0o755)
    for path in list(unpacked.rglob("*")):
        relative = path.relative_to(unpacked)
        is_library = (path.suffix == ".dll" and path.parent in binary_folders) or _LAYER_LIBRARY.fullmatch(path.name)
        if path.is_file() and (path in binaries or is_library or _COMPANION.match(relative.as_posix())):
            (kept / relative).parent.mkdir(parents=True, exist_ok=True)
            path.rename(kept / relative)
