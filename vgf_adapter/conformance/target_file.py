"""Reads a target file: a device, and a team's rules for its models.

The fields' docstrings are the table of keys in `docs/reference/target-file.md`.
"""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from vgf_adapter.conformance.cpu_operator_names import cpu_operator_name, require_callable
from vgf_adapter.conformance.rules import ADVICE_PREFIX, RULES
from vgf_adapter.conformance.target import parse_level, parse_target, suggestion
from vgf_adapter.errors import UsageError
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.support.migrations import migrated_target_file
from vgf_adapter.support.tables import load_table

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT_VERSION = 2
_EXTENSIONS = ("vgf", "tosa", "pte", "bpte", "spv", "mlir", "mlirbc")
_TOSA_PREFIX = re.compile(r"^\s*tosa(?:\.|::)", re.IGNORECASE)
_QUANTITY = re.compile(r"\s*([0-9][0-9_]{0,20}(?:\.[0-9]{1,9})?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


def _operator_names() -> list[str]:
    sets = load_table("spirv_grammar")["extended_sets"]
    names = [entry[0] for name, members in sets.items() if "Debug" not in name for entry in members.values()]
    drawn_only = ("UNKNOWN", "CONST", "CONST_SHAPE")
    names += [name for name in load_table("tosa_flatbuffer_schema")["enums"]["Op"].values() if name not in drawn_only]
    return [*dict.fromkeys(names), "COMPUTE_SHADER"]


def _one_of(text: str, known: list[str], what: str, hint: str = "") -> str:
    for name in known:
        if name.lower() == text.strip().lower():
            return name
    raise ValueError(f"'{text}' is no {what}{hint or suggestion(text, known)}")


def _key(text: str, known: list[str]) -> str:
    """In TOML, a key belongs to the last heading above it, so one that is added to the end of a file is misplaced."""
    is_for_the_top = text.lower() in Policy.model_fields
    hint = "; move it above the first [heading], or directly under [methods.NAME]" if is_for_the_top else ""
    return _one_of(text, known, "key here", hint)


def _operator_name(text: str) -> str:
    """An operator of a graph, which may be spelled as in MLIR, or one on the CPU."""
    name, known = _TOSA_PREFIX.sub("", text), _operator_names()
    if "::" in name or "." in name:
        return cpu_operator_name(name)
    hint = suggestion(name, known)
    if text.islower() and name == text:
        hint = f"; an operator on the CPU is written as 'aten::{name}'{hint}"
    return _one_of(name, known, "operator", hint)


def _advice_rule(text: str) -> str:
    known = [rule.removeprefix(ADVICE_PREFIX) for rule in RULES if rule.startswith(ADVICE_PREFIX)]
    return ADVICE_PREFIX + _one_of(text.lower().replace("_", "-").removeprefix(ADVICE_PREFIX), known, "kind of advice")


def _element_type(text: str) -> str:
    """PyTorch's spellings, such as `torch.float32`, are taken too."""
    name = text.strip().lower().removeprefix("torch.").replace("bfloat", "bf").replace("float", "fp")
    if name not in ELEMENT_BITS:
        raise ValueError(f"'{text}' is no element type{suggestion(name, list(ELEMENT_BITS))}")
    return name


def _respelled(table: object, spell: Callable[[str], str]) -> dict[str, object]:
    if not isinstance(table, dict):
        raise ValueError("this must be a table")
    keys = [spell(key.replace("-", "_")) for key in table]
    if len(set(keys)) < len(keys):
        raise ValueError(f"'{max(keys, key=keys.count)}' is given twice")
    return dict(zip(keys, table.values(), strict=True))


def _quantity(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, str):
        return value
    match = _QUANTITY.fullmatch(value)
    if match is None:
        raise ValueError(f'\'{value}\' is no amount; write a number, or one such as "300M" or "4 MiB"')
    digits, prefix, is_binary = match.groups()
    power = _POWERS[prefix.lower()] if prefix else 0
    return int(Decimal(digits.replace("_", "")) * (1024 if is_binary else 1000) ** power)


def _dimension(value: object) -> object:
    if isinstance(value, str) and value != "?":
        raise ValueError(f"'{value}' is no size; write a number, or \"?\" for any")
    return None if value in ("?", -1) else value


def _sizes(value: object) -> object:
    """A list of sizes, or text as `--input-shape` takes it."""
    if not isinstance(value, str):
        return value
    from vgf_adapter.transforms.shapes import given_shapes

    try:
        # As a mapping's value, the text cannot start with a name.
        return list(given_shapes({"": value})[0].shape)
    except UsageError as error:
        raise ValueError(error.reason) from error


def _checked_by(parse: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        try:
            parse(text)
        except UsageError as error:
            raise ValueError(error.reason) from error
        return text

    return AfterValidator(validate)


def _path(text: str) -> str:
    """Between double quotes, TOML reads the `\\n` of `models\\net.pte` as a line end."""
    if any(character < " " for character in text):
        raise ValueError("this path holds a control character; write / in place of a backslash")
    return text


_Path = Annotated[str, AfterValidator(_path)]
_Count = Annotated[int, Field(ge=0)]
_Amount = Annotated[_Count, BeforeValidator(_quantity)]
_Dimension = Annotated[_Count | None, BeforeValidator(_dimension)]


class _Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        return _respelled(table, lambda key: _key(key, list(cls.model_fields)))


class OperatorRules(_Section):
    """The table `[operators]`."""

    forbidden: list[Annotated[str, AfterValidator(_operator_name)]] = []
    """A list of operators that the model may not have, such as `"CONV3D"` or `"aten::sort"`."""
    max: Annotated[dict[str, _Count], BeforeValidator(lambda table: _respelled(table, _operator_name))] = {}
    """A table from an operator's name to the most that there may be."""
    allowed_on_cpu: list[Annotated[str, AfterValidator(cpu_operator_name)]] | None = None
    """If it is given, any other CPU operator is an error, even one that quantises an input."""

    @field_validator("forbidden", "max")
    @classmethod
    def _limit_something(cls, names: Collection[str]) -> Collection[str]:
        require_callable(names)
        return names


class Budgets(_Section):
    """The table `[budgets]`."""

    macs: _Amount | None = None
    """The most MACs, on the CPU and in delegates together."""
    constant_bytes: _Amount | None = None
    """The most bytes of weights, inside and outside delegates."""
    peak_activation_bytes: _Amount | None = None
    """The most activation memory. It limits both the peak in each delegate and a method's planned memory."""
    cpu_macs: _Amount | None = None
    """The most MACs on the CPU."""
    float_macs: _Amount | None = None
    """The most MACs on floats, wherever they run."""
    delegates: _Amount | None = None
    """The most delegate calls, counting both branches of a `torch.cond`."""


class AdviceRules(_Section):
    """The table `[advice]`."""

    forbidden: list[Annotated[str, AfterValidator(_advice_rule)]] = []
    """The kinds of advice that are errors, such as `["transposes"]`."""


class ExpectedPort(_Section):
    """One table of `[[outputs]]`."""

    name: str | None = None
    """The tensor's exact name. A method's are `input_0`, `output_0` and so on."""
    dtype: Annotated[str, AfterValidator(_element_type)] | None = None
    """Its element type, such as `"int8"` or `"torch.float32"`."""
    shape: list[_Dimension] | None = None
    """Its sizes, where `"?"` allows any."""


class ExpectedInput(ExpectedPort):
    """One table of `[[inputs]]`."""

    check_at: Annotated[list[Annotated[int, Field(ge=1, lt=1 << 31)]], BeforeValidator(_sizes)] | None = None
    """The shape at which a dynamic input is judged, unless `--input-shape` gives one."""


class Policy(_Section):
    """The keys that a model, or one method of a program, is held to."""

    name: str | None = None
    """Any text, for people."""
    target: Annotated[str, _checked_by(parse_target)] | None = None
    """A target, such as `"TOSA-1.0+INT"`. By default everything is allowed."""
    level: Annotated[str, _checked_by(parse_level)] | None = None
    """`"8k"` or `"none"`. It overrides the target's, and `--level` overrides it."""
    allow_shaders: bool = True
    """`false` forbids shaders, and the CUSTOM operators that become them."""
    allow_dynamic_shapes: bool = True
    """`false` forbids tensors that are still dynamic or unranked once sizes are given."""
    operators: OperatorRules = Field(default_factory=OperatorRules)
    budgets: Budgets = Field(default_factory=Budgets)
    advice: AdviceRules = Field(default_factory=AdviceRules)
    inputs: list[ExpectedInput] | None = None
    """An `[[inputs]]` table for every input, even if it has no keys. They match by name, or else by position."""
    outputs: list[ExpectedPort] | None = None
    """The same for the outputs, without `check_at`."""


class AccuracyRules(_Section):
    """The table `[accuracy]`. Its paths start from the target file's folder."""

    reference: _Path | None = None
    """The model to compare with."""
    samples: _Path | None = None
    """The inputs to run both on, as for `--samples`."""
    labels: _Path | None = None
    """Each sample's class, as for `--labels`."""
    min_sqnr_db: float | None = None
    """The lowest SQNR that an output may have."""
    min_agreement: Annotated[float, Field(ge=0, le=1)] | None = None
    """The lowest share of samples that must get the same class."""


class ModelRules(Policy):
    """The keys that one model is held to."""

    accuracy: AccuracyRules = Field(default_factory=AccuracyRules)
    methods: dict[str, Policy] = {}
    """`[methods.NAME]` replaces any of the keys above, but `version` and `accuracy`, for one method."""

    def for_method(self, name: str) -> Policy:
        """The model's keys, with those of the method's own table in their place."""
        return _overridden(self, self.methods[name]) if name in self.methods else self

    def without_methods(self, names: Collection[str]) -> ModelRules:
        """The same rules, with no tables for these methods."""
        kept = {name: policy for name, policy in self.methods.items() if name not in names}
        return self.model_copy(update={"methods": kept})


class TargetFile(ModelRules):
    """A whole file."""

    version: Literal[2]
    """`2`, and the only key that is required. A file of version 1 is read as version 2."""
    models: dict[_Path, ModelRules] = {}
    """`[models."PATTERN"]` replaces any of the keys above, but `version`, for the models whose path matches."""

    def for_model(self, path: PurePath) -> ModelRules:
        """The keys at the top of the file, overridden by each table whose pattern matches, in the file's order."""
        rules: ModelRules = self
        for pattern, own in self.models.items():
            if _matches(pattern, path):
                methods = rules.methods | {
                    name: _overridden(rules.methods.get(name, policy), policy) for name, policy in own.methods.items()
                }
                rules = _overridden(rules, own).model_copy(update={"methods": methods})
        return rules

    @property
    def accuracy_tables(self) -> list[AccuracyRules]:
        """Each `[accuracy]` of the file that gives any key."""
        return [rules.accuracy for rules in (self, *self.models.values()) if rules.accuracy.model_fields_set]

    def idle_patterns(self, paths: Sequence[PurePath]) -> list[str]:
        """The patterns that match none of some models."""
        return [pattern for pattern in self.models if not any(_matches(pattern, path) for path in paths)]


def _matches(pattern: str, path: PurePath) -> bool:
    """Whether a pattern matches the end of a path from the target file's folder, or all of it after a leading `./`."""
    pattern = pattern.replace("\\", "/")
    steps = [step for step in pattern.split("/") if step not in ("", ".")]
    start = [] if pattern.startswith("./") else ["**"]
    steps = [*start, *steps, *(["**"] if pattern.endswith("/") else [])]
    # A model keeps its rules when it is compressed.
    return any(_matches_steps(steps, (*path.parts[:-1], name)) for name in {path.name, path.name.removesuffix(".zst")})


def _matches_steps(steps: Sequence[str], parts: Sequence[str]) -> bool:
    # Each number of parts that the steps so far can match.
    ends = {0}
    for step in steps:
        if step == "**":
            ends = {end for end in range(len(parts) + 1) if ends and end >= min(ends)}
        else:
            ends = {at + 1 for at, part in enumerate(parts) if at in ends and (part == step or fnmatchcase(part, step))}
    return len(parts) in ends


_Table = TypeVar("_Table", bound=_Section)


def _overridden(base: _Table, changes: _Section) -> _Table:
    given = {}
    for key in changes.model_fields_set:
        value = getattr(changes, key)
        given[key] = _overridden(getattr(base, key), value) if isinstance(value, _Section) else value
    return base.model_copy(update=given)


def read_target_file(path: str) -> TargetFile:
    """Raises `UsageError`, which names the key, for the first mistake in the file."""
    table = _read_toml(path)
    version = next((value for key, value in table.items() if key.lower() == "version"), None)
    if type(version) is not int or version < 1:
        raise UsageError(f"start the file with `version = {FORMAT_VERSION}`, without quotes", path=path)
    if version > FORMAT_VERSION:
        raise UsageError(
            f"its version is {version}, and we read up to {FORMAT_VERSION}; upgrade vgf-adapter", path=path
        )
    try:
        return TargetFile.model_validate(migrated_target_file(table))
    except ValidationError as error:
        raise _first_mistake(error, path) from error


def _first_mistake(error: ValidationError, path: str) -> UsageError:
    first = error.errors()[0]
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"] if step != "[key]"]
    place = "".join(steps).lstrip(".")
    if first["type"] == "list_type" and isinstance(first["input"], dict) and place.endswith(("inputs", "outputs")):
        reason = f"write [[{place}]], with two brackets, above each tensor"
    elif first["type"] == "dict_type" and place.endswith("methods"):
        reason = "write [methods.NAME] above the keys of each method"
    elif first["loc"][:1] == ("models",) and _is_unquoted_pattern(first["loc"], first["input"]):
        reason = 'write [models."PATTERN"], with the quotes, above the keys of those models'
    else:
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "this should")
    return UsageError(reason, path=path, section=place or None)


def _is_unquoted_pattern(place: tuple[int | str, ...], found: object) -> bool:
    """TOML reads `[models.net.pte]` as a table `pte` inside a table `net`."""
    if not isinstance(found, dict):
        return len(place) <= 2
    return len(place) == 2 and any(key.lower() in _EXTENSIONS for key in found)


def _read_toml(path: str) -> dict[str, object]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
        # What cannot be printed could not be named in a message.
        repr(table)
        return table
    except OSError as error:
        hint = "; give a target such as TOSA-1.0+INT, or a target file" if isinstance(error, FileNotFoundError) else ""
        raise UsageError(f"{error.strerror}{hint}", path=path) from error
    except UnicodeDecodeError as error:
        raise UsageError(
            "a target file is TOML in UTF-8, and this is not UTF-8", path=path, offset=error.start
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"this is not valid TOML: {error}{_look_alike_hint(text, error)}", path=path) from error
    except (ValueError, RecursionError) as error:
        raise UsageError("a number in it is too long, or a value is nested too deeply", path=path) from error


def _look_alike_hint(text: str, error: Exception) -> str:
    """Text that is pasted from a document may have curly quotes or no-break spaces, which are hard to see."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if character.isascii():
        return ""
    return f"; the character there is a {unicodedata.name(character, 'special one')}, so type it again in ASCII"
