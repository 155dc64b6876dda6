"""Finds a tool: by its environment variable, in the bundled folders, then on PATH. Knows its version."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from platformdirs import user_data_path

from vgf_adapter.errors import ToolError
from vgf_adapter.support.processes import run_program, try_program
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, VULKAN_TOOLS, Tool, version_numbers

INSTALL = "run `vgf-adapter tools install`"
USE_NATIVE = "use --decoder native, which needs no tools and reads more"
_REINSTALL = f"{INSTALL} for one that works"


class Found(NamedTuple):
    """Where a tool is, and which kind of place that is."""

    path: str
    origin: str

    @property
    def is_pinned(self) -> bool:
        """Whether `tools install` put it there, from a wheel whose hash we know."""
        return self.origin in ("checkout", "user folder")


def _install_advice(tool: Tool) -> str:
    return "run `vgf-adapter tools install --vulkan`" if tool in VULKAN_TOOLS else INSTALL


def user_folder() -> Path:
    """Where `tools install` puts the tools by default."""
    return user_data_path("vgf-adapter", appauthor=False) / "tools"


def checkout_folder() -> Path | None:
    """`bin/vendor`, if we are running from a checkout."""
    root = Path(__file__).resolve().parents[2]
    return root / "bin" / "vendor" if (root / "bin" / "generate_tables.py").is_file() else None


def bundled_binary(tool: Tool, release_folder: Path) -> Path | None:
    """The tool in an unpacked wheel. Windows builds put it one folder deeper, and add `.exe`."""
    candidates = (release_folder / tool.wheel.folder).rglob(f"{tool.name}*")
    return next((path for path in candidates if tool.name in (path.stem, path.name) and path.is_file()), None)


def find(tool: Tool) -> Found:
    """The copy of the tool to run. Raises `ToolError`, which says what to do, if there is none or it is too old."""
    found = locate(tool)
    if not found.is_pinned:
        version = version_of(tool, found.path)
        if version is None or version_numbers(version) < version_numbers(tool.oldest):
            problem = f"is too old (version {version}" if version else "may be too old (it states no version"
            advice = _install_advice(tool)
            raise ToolError(f"{found.path}, from {found.origin}, {problem}, and we need {tool.oldest}); {advice}")
    return found


def other_copy_note(tool: Tool) -> str | None:
    """A sentence for a report, if the tool is not the pinned one. Many builds state the same version."""
    found = find(tool)
    if found.is_pinned:
        return None
    version = version_of(tool, found.path)
    return f"{tool.name} {version} came from {found.origin}, and may not be the tested one of {tool.wheel.release}."


def locate(tool: Tool) -> Found:
    """As `find`, but whatever the copy's version."""
    advice = _install_advice(tool)
    if not tool.is_layer and (chosen := os.environ.get(tool.variable)):
        if path := shutil.which(chosen):
            return Found(str(Path(path).absolute()), tool.variable)
        raise ToolError(f"{tool.variable} names '{chosen}', which is no program; correct it, or unset it and {advice}")
    for origin, folder in (("checkout", checkout_folder()), ("user folder", user_folder())):
        if folder and (binary := bundled_binary(tool, folder / tool.wheel.release)):
            return Found(str(binary), origin)
    if tool.is_layer:
        raise ToolError(f"Arm's emulation layer for Vulkan is not installed; {advice}")
    if path := shutil.which(tool.name):
        return Found(str(Path(path).absolute()), "PATH")
    raise ToolError(f"{tool.name} is not installed; {advice}, or set {tool.variable} to its path")


@cache
def version_of(tool: Tool, path: str) -> str | None:
    """The version that the program at `path` gives, if it gives one. Raises `ToolError` if it does not run."""
    output = _reference_model_version(path) if tool == REFERENCE_MODEL else run_program([path, "--version"], _REINSTALL)
    match = re.search(r'(LLVM )?version"?:? "?v?(\d[\w.]*)', output.decode("utf-8", "replace"))
    return None if match is None else (match[1] or "") + match[2]


def require_starts(tool: Tool, path: str) -> None:
    """Raises `ToolError` if the program does not run."""
    if tool != REFERENCE_MODEL:
        run_program([path, "--version"], _REINSTALL)
        return
    # It exits with 1 after its help, so only the text shows that it ran.
    finished = try_program([path, "--help"], _REINSTALL)
    if b"Usage:" not in finished.output:
        raise ToolError(f"{finished.failure}; {_REINSTALL}")


def _reference_model_version(path: str) -> bytes:
    """After its version, it looks for a model in the current folder, and aborts when it finds none."""
    with workspace("empty", b"") as folder:
        environment = environment_without_debugger(folder / "bin")
        finished = try_program([path, "--version"], _REINSTALL, folder=folder, environment=environment)
    if finished.status and not finished.output:
        raise ToolError(f"{finished.failure}; {_REINSTALL}")
    return finished.output


def environment_without_debugger(folder: Path) -> dict[str, str]:
    """On a fatal error, the reference model starts `gdb` on itself. In this new folder, that is `true`."""
    do_nothing = shutil.which("true", path=os.defpath) or shutil.which("true")
    if os.name != "posix" or do_nothing is None:
        return dict(os.environ)
    folder.mkdir()
    (folder / "gdb").symlink_to(Path(do_nothing).absolute())
    return os.environ | {"PATH": os.pathsep.join([str(folder), *os.get_exec_path()])}


@contextmanager
def workspace(name: str, content: bytes | memoryview) -> Iterator[Path]:
    """A temporary folder that holds a tool's input, which may have been piped, packed or inside a `.pte`."""
    try:
        with TemporaryDirectory(prefix="vgf-adapter-") as folder:
            Path(folder, name).write_bytes(content)
            yield Path(folder)
    except OSError as error:
        raise ToolError(f"the tool's temporary files cannot be used: {error.strerror}") from error


def run_to_file(command: list[str], output: str, folder: Path, advice: str) -> bytes:
    """Tools print warnings to standard output, so their results go to a file."""
    run_program([*command, "-o", output], advice, folder=folder)
    if not (folder / output).is_file():
        raise ToolError(f"{Path(command[0]).name} wrote nothing; {advice}")
    return (folder / output).read_bytes()
