"""Runs a command in this process, which spares the start of Python."""

from vgf_adapter.cli.root import root
from vgf_adapter.errors import VgfAdapterError


def command(*arguments):
    """The exit status."""
    try:
        return root.main([*map(str, arguments)], standalone_mode=False) or 0
    except VgfAdapterError as error:
        print(error)
        return 2


def files(folder):
    """The bytes of each file below a folder, by its name."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
