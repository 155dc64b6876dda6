#!/usr/bin/env python3
"""Installs this checkout into the Python that runs the script, without the packages that no command of ours uses.

    python bin/install_light.py

pip cannot leave out what a dependency requires. So each package that requires an unused one is installed alone, and
then all else that it requires. pip's own settings, such as PIP_CONSTRAINT, apply as usual.
"""

import importlib
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNUSED = {
    # Its readers of TFLite, TensorFlow and StableHLO.
    "ai-edge-model-explorer": "ai-edge-model-explorer-adapter",
    # Completion at IPython's prompt. Model Explorer imports IPython only to show itself in a notebook.
    "ipython": "jedi",
}
"""A package, and the requirement of it that is left out. Each is required by one that comes before it, or by us."""


def main() -> None:
    """Exits with pip's status if pip fails."""
    pip_install("--no-deps", str(ROOT))
    wanted = requirements_of("vgf-adapter")
    for package, unused in UNUSED.items():
        pip_install("--no-deps", *(line for line in wanted if name_in(line) == package))
        wanted = [line for line in wanted + requirements_of(package) if name_in(line) not in (package, unused)]
    pip_install("--no-warn-conflicts", *wanted)
    print(f"Installed vgf-adapter {metadata.version('vgf-adapter')} without {' and '.join(UNUSED.values())}.")


def pip_install(*arguments: str) -> None:
    """Python compiles a module when it is first imported. Compiling all of them now would only add to the size."""
    # A `pip.py` in the working folder must not run. -I also hides the user's own packages, but Python 3.10 has no -P.
    pip = [sys.executable, "-P" if sys.version_info >= (3, 11) else "-I", "-m", "pip"]
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    if status := subprocess.run([*pip, "install", *options, *arguments], check=False).returncode:
        sys.exit(status)


def requirements_of(package: str) -> list[str]:
    """What an installed package requires, without its extras."""
    importlib.invalidate_caches()
    return [line for line in metadata.requires(package) or [] if not re.search(r"\bextra\s*==", line)]


def name_in(requirement: str) -> str:
    """The package that a requirement names, spelled as the index spells it."""
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


if __name__ == "__main__":
    main()
