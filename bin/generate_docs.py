#!/usr/bin/env python3
"""Write the parts of docs/reference/ that come from the code.

A part lies between `<!-- generated: NAME -->` and `<!-- end -->`, and the function in `PARTS` with that name writes it.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import get_args

import click
from pydantic import BaseModel

import vgf_adapter
from vgf_adapter.cli.root import root
from vgf_adapter.conformance.rules import RULES, SEVERITIES
from vgf_adapter.conformance.target_file import TargetFile
from vgf_adapter.vendor_tools.catalogue import TOOLS, VULKAN_TOOLS

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "reference"
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_READING = ("input_shapes", "method", "decoder")
"""Every function takes these, so they are listed once."""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| " + " | ".join(headings) + " |", "|---" * len(headings) + "|", *lines])


def _subcommands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command is not None
        context = click.Context(command, parent, name)
        yield from _subcommands(command, context) if isinstance(command, click.Group) else [context]


def commands() -> str:
    """Each command's help, without its examples, and then every option once, with the commands that take it."""
    contexts = list(_subcommands(root, click.Context(root, info_name="vgf-adapter")))
    descriptions = []
    takers: dict[tuple[str, str], list[str]] = {}
    for context in contexts:
        name = context.command_path.removeprefix("vgf-adapter ")
        usage = " ".join([name, *context.command.collect_usage_pieces(context)[1:]])
        descriptions.append((f"`{usage}`", inspect.cleandoc(context.command.help or "").partition("\b")[0]))
        for parameter in context.command.params:
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
                takers.setdefault(record, []).append(name)
    options = sorted(takers.items(), key=lambda item: item[0][0].partition("--")[2])
    rows = [(f"`{flags}`", ", ".join(names), meaning) for (flags, meaning), names in options]
    return "\n\n".join(
        [
            "## The commands",
            _table(("Command", "What it does"), descriptions),
            "## Their options",
            _table(("Option", "Commands", "Meaning"), rows),
        ]
    )


def rules() -> str:
    """A table for each severity."""
    sections = []
    for severity in SEVERITIES:
        rows = [(f"`{name}`", rule.summary) for name, rule in RULES.items() if rule.severity == severity]
        sections += [f"## {severity.capitalize()}s", _table(("Rule", "Meaning"), rows)]
    return "\n\n".join(sections)


def _field_docstrings(section: type[BaseModel]) -> dict[str, str]:
    """Python keeps no docstring of a field, so they are read from the source."""
    found = {}
    for owner in section.__mro__[: section.__mro__.index(BaseModel)]:
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for field, after in pairwise(ast.iter_child_nodes(definition)):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[ast.unparse(field.target)] = ast.literal_eval(after.value)
    return found


def _keys(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A key without a docstring is a `KeyError`, so that none goes undocumented."""
    docstrings = _field_docstrings(section)
    for name, field in section.model_fields.items():
        kind = field.annotation
        if inspect.isclass(kind) and not get_args(kind) and issubclass(kind, BaseModel):
            yield from _keys(kind, f"{prefix}{name}.")
            continue
        yield f"`{prefix}{name}`", docstrings[name]
        if name == "inputs":
            yield from _keys(get_args(get_args(kind)[0])[0], "inputs[].")


def target_keys() -> str:
    """Every key of a target file."""
    return _table(("Key", "Value"), sorted(_keys(TargetFile), key=lambda row: row[0] != "`version`"))


def tools() -> str:
    """Arm's binaries."""
    rows = [
        (
            f"`{tool.name}`",
            tool.purpose,
            f"{tool.wheel.distribution} {tool.wheel.version}",
            f"glibc {tool.wheel.oldest_glibc}, macOS {tool.wheel.oldest_macos}",
            "" if tool.is_layer else tool.oldest,
        )
        for tool in (*TOOLS, *VULKAN_TOOLS)
    ]
    return _table(("Tool", "Needed for", "From", "Oldest system", "Oldest version"), rows)


def _parameters(function: Callable[..., object]) -> inspect.Signature:
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name not in _READING])


def python() -> str:
    """The public functions and errors, with their docstrings."""
    sections = ["## Functions", f"Each also takes the keywords {', '.join(f'`{name}`' for name in _READING)}."]
    errors = []
    for name in vgf_adapter.__all__:
        thing = getattr(vgf_adapter, name)
        docstring = inspect.getdoc(thing) or ""
        if inspect.isfunction(thing):
            sections += [f"### {name}", f"`{name}{_parameters(thing)} -> {thing.__annotations__['return']}`", docstring]
        elif issubclass(thing, Exception):
            errors.append((f"`{name}`", docstring))
    return "\n\n".join([*sections, "## Errors", _table(("Class", "Meaning"), errors)])


PARTS = {part.__name__: part for part in (commands, rules, target_keys, tools, python)}


def current(text: str) -> str:
    """A page's text, with each generated part as the code now gives it."""
    return _PART.sub(lambda part: f"{part[1]}\n{PARTS[part[2]]()}\n\n{part[3]}", text)


if __name__ == "__main__":
    for page in FOLDER.glob("*.md"):
        page.write_text(current(page.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
