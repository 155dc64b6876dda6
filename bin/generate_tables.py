#!/usr/bin/env python3
"""Generate the fact tables in resources/ from their sources.

Only the tables whose source is given are written. With --check nothing is written, and the exit
status is 1 if one of those tables is out of date.
"""

import argparse
import copy
import itertools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

RESOURCES = Path(__file__).resolve().parent.parent / "resources"
Table = dict[str, Any]

MX_VALUE_TYPES = ("fp4e2m1", "fp6e2m3", "fp6e3m2", "fp8e4m3", "fp8e5m2", "mxint8")
TOSA_ELEMENT_TYPES = {
    "bool_t": "bool",
    **{f"i{bits}_t": f"int{bits}" for bits in (4, 8, 16, 32, 48, 64)},
    **{f"{name}_t": name for name in ("fp16", "bf16", "fp32", "fp8ue8m0", *MX_VALUE_TYPES)},
}
MX_EXTENSIONS = {name: "EXT-MX-" + name.removeprefix("mx").upper() for name in MX_VALUE_TYPES}
BLOCK_SCALED_EXTENSIONS = {f"bs32_fp8ue8m0_{name}": ["EXT-MX-COMMON", MX_EXTENSIONS[name]] for name in MX_VALUE_TYPES}
# What DEDUCE-EXT stands for in a row of the draft. The draft's introduction has this table, and its tosa.xml does not.
DEDUCED_EXTENSIONS = {
    **{name: [extension] for name, extension in MX_EXTENSIONS.items()},
    **{name: [f"EXT-{name.upper()}"] for name in ("int4", "int16", "int64", "bf16", "fp8e4m3", "fp8e5m2")},
    "fp8ue8m0": ["EXT-MX-COMMON"],
    **BLOCK_SCALED_EXTENSIONS,
}
EXTENDED_SETS = {
    "TOSA.001000.1": "extinst.tosa.001000.1",
    "Arm.MotionEngine.100": "extinst.arm.motion-engine.100",
    "Arm.ExperimentalMLOperations.1": "extinst.arm.experimental-ml-operations",
    "NonSemantic.Graph.DebugInfo.1": "extinst.nonsemantic.graph.debuginfo",
}
RESIZE_MODES = {"bilinear": "BILINEAR", "nearest": "NEAREST_NEIGHBOR"}
DRAFT_REVISION = "cd5acdd"
TOSA_TOOLS_VERSION = [2026, 11, 0]
VULKAN_ENUMS = ("VkFormat", "VkDescriptorType", "VkFilter", "VkSamplerAddressMode", "VkBorderColor")


def profile_alternatives(parent: Element | None) -> list[list[str]]:
    """Any one of the inner lists suffices; all names within it are needed."""
    profiles = [] if parent is None else parent.findall("op_profile")
    return [[p.attrib[key] for key in ("name", "and_name", "and_name2") if key in p.attrib] for p in profiles]


def tosa_argument(argument: Element) -> Table:
    """The facts of one `<argument>` of tosa.xml."""
    element_type, rank = argument.attrib["tensor-element-type"], argument.find("rank")
    components = re.match(r"\s*\[([a-z0-9_, ]+)\]", argument.findtext("description", ""))
    facts = {
        "name": argument.attrib["name"],
        "category": argument.attrib["category"],
        "type": argument.attrib["type"],
        "shape": argument.attrib["shape"],
        "element_type": TOSA_ELEMENT_TYPES.get(element_type, element_type),
        "components": components and components[1].replace(",", " ").split(),
        "rank": None if rank is None else [rank.attrib["min"], rank.attrib["max"]],
        "level_limits": [[x.attrib["value"], x.attrib["limit"]] for x in argument.findall("levellimit")],
        "ctc": [names[0] for names in profile_alternatives(argument.find("ctc"))],
        "ctc_remove": [names[0] for names in profile_alternatives(argument.find("ctc_remove"))],
    }
    return {key: value for key, value in facts.items() if value and value != "-"}


def row_types(row: Element, symbols: list[str]) -> Iterator[dict[str, str]]:
    """Each combination of types that a `<typesupport>` allows. The draft binds some symbols to sets of types."""
    sets = {
        each.attrib["name"]: [
            dtype
            for name in each.attrib["values"].split()
            for dtype in (BLOCK_SCALED_EXTENSIONS if name == "bs32_fp8ue8m0_set_t" else [TOSA_ELEMENT_TYPES[name]])
        ]
        for each in row.iter("type_set")
    }
    fixed = {symbol: TOSA_ELEMENT_TYPES.get(name, name) for symbol, name in row.items() if symbol in symbols}
    bindings = {each.attrib["type"]: each for each in row.iter("type_bind")}
    free = [symbol for symbol, each in bindings.items() if not (each.get("same_as") or each.get("access_elem_type"))]
    for chosen in itertools.product(*(sets[bindings[symbol].attrib["set"]] for symbol in free)):
        types = fixed | dict(zip(free, chosen, strict=True))
        for symbol, binding in bindings.items():
            if other := binding.get("same_as"):
                types[symbol] = types[other]
            elif other := binding.get("access_elem_type"):
                types[symbol] = "fp32" if types[other] in BLOCK_SCALED_EXTENSIONS else types[other]
        yield types


def with_deduced_extensions(names: list[str], types: dict[str, str]) -> list[str]:
    """Replaces DEDUCE-EXT. A row that then names nothing is one of plain floats."""
    if "DEDUCE-EXT" not in names:
        return names
    deduced = [extension for dtype in types.values() for extension in DEDUCED_EXTENSIONS.get(dtype, [])]
    return [name for name in dict.fromkeys(names + deduced) if name != "DEDUCE-EXT"] or ["PRO-FP"]


def tosa_operator(operator: Element, group: str) -> Table:
    """An operator's arguments and its rows of supported types. Rows that differ only in their needs become one."""
    symbols = [t.attrib["name"] for t in operator.iter("type")]
    rows: dict[object, Table] = {}
    for row in operator.iter("typesupport"):
        # Only the description says which mode of RESIZE a row is for.
        modes = [mode for word, mode in RESIZE_MODES.items() if word in row.attrib["mode"]]
        for types in row_types(row, symbols):
            new = {"types": types, "requires": [], **({"mode": modes[0]} if modes else {})}
            requires = rows.setdefault((frozenset(types.items()), *modes), new)["requires"]
            alternatives = [with_deduced_extensions(names, types) for names in profile_alternatives(row)]
            requires += [names for names in alternatives if names not in requires]
    arguments = [tosa_argument(a) for a in operator.iter("argument")]
    return {"group": group, "arguments": arguments, "type_rows": list(rows.values())}


def tosa_operand_info(root: Element, revision: str, years: str) -> Table:
    """The table of TOSA's operators, enums, profiles and levels."""
    version = ".".join(next(root.iter("version")).attrib[part] for part in ("major", "minor", "patch"))
    return {
        "source": f"tosa.xml of the TOSA specification {version} (arm/tosa-specification {revision})",
        "copyright": f"Copyright (c) {years} Arm Limited (or its affiliates)",
        "profiles": [p.attrib["name"] for p in root.iter("profile")],
        "extensions": {
            e.attrib["name"]: [p.text for p in e.iter("profile_supported")] for e in root.iter("profile_extension")
        },
        "levels": {
            level.attrib["name"].lower(): {k.upper(): int(v) for k, v in level.items() if k != "name"}
            for level in root.iter("level")
        },
        "enums": {
            enum.attrib["name"]: [
                {"name": v.attrib["name"], "value": int(v.attrib["value"]), "extension": v.get("extension")}
                for v in enum
            ]
            for enum in root.iter("enum")
        },
        "operators": {
            operator.findtext("name"): tosa_operator(operator, group.attrib["name"])
            for group in root.iter("operatorgroup")
            for operator in group.iter("operator")
        },
    }


def tosa_draft_operand_info(xml: Path) -> Table:
    """The table of the 1.1 draft, with what tosa-opt has changed in it since."""
    root = ElementTree.parse(xml).getroot()
    follow_tosa_opt({operator.findtext("name", ""): operator for operator in root.iter("operator")})
    table = tosa_operand_info(root, DRAFT_REVISION, "2020-2026")
    operators = table["operators"]
    operators["ARGMIN"] = operators["ARGMAX"]
    # tosa.xml gives these lists rank 4. The pseudocode indexes them with three numbers, as ROW_GATHER does.
    tensors = [each for each in operators["ROW_GATHER_BLOCK_SCALED"]["arguments"] if each["category"] != "attribute"]
    for argument, like in zip(tensors, operators["ROW_GATHER"]["arguments"], strict=True):
        argument.update(shape=like["shape"], rank=like["rank"])
    # tosa-opt keeps an older extension, EXT-MXFP, for the types and operators whose scales are tensors of their own.
    table["extensions"]["EXT-MXFP"] = ["PRO-FP"]
    for row in (row for operator in operators.values() for row in operator["type_rows"]):
        others = [name for name in next(iter(row["requires"]), []) if not name.startswith("EXT-MX-")]
        has_plain_types = BLOCK_SCALED_EXTENSIONS.keys().isdisjoint(row["types"].values())
        if has_plain_types and row["requires"] and others not in row["requires"]:
            row["requires"].append(others if "EXT-MXFP-CONV" in others else [*others, "EXT-MXFP"])
    for name in ("RESHAPE_BLOCK_SCALED", "ROW_GATHER_BLOCK_SCALED"):
        plain = with_optional_scales(operators[name], has_scales=False)
        operators[f"{name}/{sum(each['category'] == 'input' for each in plain['arguments'])}"] = plain
        operators[name] = with_optional_scales(operators[name], has_scales=True)
    tools = ".".join(map(str, TOSA_TOOLS_VERSION[:2]))
    return {"edition": f"arm/tosa-specification {DRAFT_REVISION}, as tosa-opt {tools} extends it", **table}


def follow_tosa_opt(operators: dict[str, Element]) -> None:
    """Edits the draft's XML where tosa-opt follows a later one. tests/conformance/test_verifier.py shows where."""
    for name in ("CONV2D", "CONV3D", "TRANSPOSE_CONV2D"):
        # A 16-bit result takes operands of its own type or narrower, and accumulates in that type or in fp32.
        (mixed,) = operators[name].findall("typesupport[@out_t='fp16_t'][type_set]")
        operators[name].remove(mixed)
        for half in ("fp16_t", "bf16_t"):
            row = copy.deepcopy(mixed)
            operands, accumulators = row.findall("type_set")
            row.set("out_t", half)
            operands.set("values", f"fp8e4m3_t fp8e5m2_t {half} bs32_fp8ue8m0_set_t")
            accumulators.set("values", f"{half} fp32_t")
            operators[name].append(row)
    # GATHER takes block-scaled types, as ROW_GATHER does.
    operators["GATHER"].append(operators["ROW_GATHER"].findall("typesupport")[-1])
    for name in ("CONCAT", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE"):
        for row in operators[name].iter("typesupport"):
            if row.get("in_out_t") in ("i8_t", "i16_t", "i32_t"):
                ElementTree.SubElement(row, "op_profile", name="PRO-FP")
    # Matrices may have any number of batch dimensions, which broadcast.
    for argument in (each for name in ("MATMUL", "MATMUL_T") for each in operators[name].iter("argument")):
        for rank in argument.findall("rank[@min='3']"):
            argument.set("shape", "-")
            rank.attrib.update(min="2", max="MAX_RANK")


def with_optional_scales(operator: Table, has_scales: bool) -> Table:
    """One form of an operator whose lists each hold a tensor, and its block scales if it has any."""
    arguments = []
    for argument in operator["arguments"]:
        if argument["type"] != "tensor_list_t":
            arguments.append(argument)
            continue
        tensor = {key: value for key, value in argument.items() if key not in ("shape", "level_limits")}
        tensor["type"] = "tensor_t"
        arguments.append(tensor | ({"shape": argument["shape"]} if argument["shape"].startswith("[") else {}))
        if has_scales:
            arguments.append(tensor | {"name": argument["name"] + "_scale", "element_type": "scale_t"})
    rows = [row for row in operator["type_rows"] if (row["types"]["scale_t"] != "-") == has_scales]
    return operator | {"arguments": arguments, "type_rows": rows}


def spirv_operand_kind(kind: Table) -> Table:
    """What is needed to tell the words of one kind of operand apart."""
    facts: Table = {"category": kind["category"]}
    if "bases" in kind:
        facts["bases"] = kind["bases"]
    if "enumerants" in kind:
        facts["enumerants"] = {
            str(int(str(e["value"]), 0)): [e["enumerant"], *(p["kind"] for p in e.get("parameters", []))]
            for e in kind["enumerants"]
        }
    return facts


def spirv_grammar(folder: Path) -> Table:
    """The table of SPIR-V's core instructions and of the extended sets that we read."""

    def read(stem: str) -> Any:
        return json.loads((folder / f"{stem}.grammar.json").read_text(encoding="utf-8"))

    def signature(instruction: Table, key: str) -> list[str]:
        operands = instruction.get("operands", [])
        return [instruction["opname"], *(o[key] + o.get("quantifier", "") for o in operands)]

    core = read("spirv.core")
    return {
        "source": "The SPIR-V grammars (KhronosGroup/SPIRV-Headers 0d25db9), MIT licence",
        "copyright": "Copyright (c) 2014-2024 The Khronos Group Inc.; 2022-2026 Arm Ltd.",
        "instructions": {str(i["opcode"]): signature(i, "kind") for i in core["instructions"]},
        "operand_kinds": {kind["kind"]: spirv_operand_kind(kind) for kind in core["operand_kinds"]},
        "extended_sets": {
            name: {str(i["opcode"]): signature(i, "name") for i in read(stem)["instructions"]}
            for name, stem in EXTENDED_SETS.items()
        },
    }


def flatbuffer_members(body: str, first: int) -> dict[str, str]:
    """An enum's or a union's names by number. The numbers count from `first` unless they are given."""
    members, number = {}, first
    for name, explicit in re.findall(r"(\w+)\s*(?:=\s*(\d+))?", body):
        number = int(explicit) if explicit else number
        members[str(number)] = name
        number += 1
    return members


def flatbuffer_fields(body: str, unions: set[str]) -> Iterator[list[str]]:
    """Fields in the order of their ids; a union takes two."""
    for name, kind in re.findall(r"(\w+)\s*:\s*(\[?\w+\]?)[^;]*;", body):
        if kind in unions:
            yield [f"{name}_type", "ubyte"]
        yield [name, kind]


def tosa_flatbuffer_schema(fbs: Path) -> Table:
    """The table of the enums and fields of tosa.fbs."""
    text = re.sub(r"//.*", "", fbs.read_text(encoding="utf-8"))
    blocks = re.findall(r"(enum|union|table)\s+(\w+)[^{]*\{([^}]*)\}", text)
    unions = {name for keyword, name, _ in blocks if keyword == "union"}
    return {
        "source": f"tosa.fbs of tosa-tools {'.'.join(map(str, TOSA_TOOLS_VERSION))}, Apache-2.0",
        "library_version": TOSA_TOOLS_VERSION,
        "copyright": "Copyright (c) 2020-2026 Arm Limited",
        "enums": {
            name: flatbuffer_members(body, first=int(keyword == "union"))
            for keyword, name, body in blocks
            if keyword != "table"
        },
        "tables": {name: list(flatbuffer_fields(body, unions)) for keyword, name, body in blocks if keyword == "table"},
    }


def vulkan_enums(xml: Path) -> Table:
    """The table of the Vulkan enums that a VGF uses."""
    root = ElementTree.parse(xml).getroot()
    enums: dict[str, dict[int, str]] = {name: {} for name in VULKAN_ENUMS}
    for owner in (*root.iter("enums"), *root.iter("feature"), *root.iter("extension")):
        for enum in owner.iter("enum"):
            members = enums.get(enum.get("extends", owner.attrib["name"]))
            if members is None or "alias" in enum.attrib or owner.get("supported") == "disabled":
                continue
            if "offset" in enum.attrib:
                extension = int(enum.get("extnumber") or owner.attrib["number"])
                value = 1_000_000_000 + 1000 * (extension - 1) + int(enum.attrib["offset"])
            else:
                value = int(enum.attrib["value"])
            members.setdefault(value, enum.attrib["name"])
    return {
        "source": "vk.xml of Vulkan 1.4.359 (KhronosGroup/Vulkan-Headers f9973cd), Apache-2.0 or MIT",
        "copyright": "Copyright (c) 2015-2026 The Khronos Group Inc.",
        "enums": {name: {str(k): v for k, v in sorted(members.items())} for name, members in enums.items()},
    }


def render(value: Any, indent: str = "") -> str:
    """JSON with a short item on each line, so that a new source gives a diff that can be reviewed."""
    flat = json.dumps(value)
    if len(flat) <= 160 or not isinstance(value, dict | list) or "requires" in value:
        return flat
    inner = indent + " "
    if isinstance(value, dict):
        items = [f"{inner}{json.dumps(key)}: {render(item, inner)}" for key, item in value.items()]
    else:
        items = [inner + render(item, inner) for item in value]
    return f"{flat[0]}\n" + ",\n".join(items) + f"\n{indent}{flat[-1]}"


def main() -> int:
    """Writes or checks the tables, and returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", type=Path, help="folder with spirv/*.grammar.json and tosa-*/tosa.xml")
    parser.add_argument("--tosa-fbs", type=Path, help="tosa.fbs from the tosa-tools wheel")
    parser.add_argument("--vk-xml", type=Path, help="registry/vk.xml from Vulkan-Headers")
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()

    tables = {}
    if args.spec:
        released = ElementTree.parse(args.spec / "tosa-1.0.2" / "tosa.xml").getroot()
        tables["tosa_1_0_operand_info"] = tosa_operand_info(released, "579876f", "2020-2025")
        tables["tosa_1_1_draft_operand_info"] = tosa_draft_operand_info(args.spec / "tosa-1.1-draft" / "tosa.xml")
        tables["spirv_grammar"] = spirv_grammar(args.spec / "spirv")
    if args.tosa_fbs:
        tables["tosa_flatbuffer_schema"] = tosa_flatbuffer_schema(args.tosa_fbs)
    if args.vk_xml:
        tables["vulkan_enums"] = vulkan_enums(args.vk_xml)
    if not tables:
        parser.error("give at least one source")

    stale = False
    for name, table in tables.items():
        path = RESOURCES / f"{name}.json"
        text = render({"generator": "bin/generate_tables.py", **table}) + "\n"
        if not args.check:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            print(f"{path.name} is out of date: run this script without --check", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
