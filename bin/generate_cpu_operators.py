#!/usr/bin/env python3
"""Writes the table of the operators that an ExecuTorch program can call.

- `kernels` is ExecuTorch's own set, with the names of each one's arguments, which a `.pte` does not store. `run` calls
  no other operator.
- `kept` and `replaced` say which of PyTorch's operators come through export, and what the others become.

Run it with a Python that has `executorch` installed, and give it a checkout of ExecuTorch and that checkout's commit:

    python bin/generate_cpu_operators.py path/to/executorch cff6f4dd32
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

torch = import_module("torch")
exir = import_module("executorch.exir")

ROOT = Path(__file__).parent.parent
TABLE = ROOT / "resources/cpu_operators.json"
KERNEL_LISTS = (
    "kernels/portable/functions.yaml",
    "kernels/optimized/optimized.yaml",
    "kernels/quantized/quantized.yaml",
    "backends/cortex_m/ops/operators.yaml",
)
# Programs call these too, although they are in none of those lists.
OTHER_KERNELS = re.compile(
    r"executorch_prim::.*|aten::(sort\.values.*|searchsorted\..*_out|sym_size\.int|sym_numel|_local_scalar_dense)"
)
LIBRARIES = ("aten", "dim_order_ops", "executorch_prim", "quantized_decomposed")
# ExecuTorch's own passes make these changes, after PyTorch's decompositions.
RENAMED = {
    "aten::_to_copy": "dim_order_ops::_to_dim_order_copy",
    "aten::clone": "dim_order_ops::_clone_dim_order",
    "aten::empty": "dim_order_ops::_empty_dim_order",
    "aten::quantize_per_channel": "quantized_decomposed::quantize_per_channel",
    "aten::quantize_per_tensor": "quantized_decomposed::quantize_per_tensor",
    "aten::dequantize": "quantized_decomposed::dequantize_per_tensor",
}
# Calls of common operators, which are exported to see what they become. A tuple is the shape of a tensor.
SAMPLES: dict[str, list[list[Any]]] = {
    **{f"conv{rank}d": [[(1, 2, *[4] * rank), (2, 2, *[3] * rank)]] for rank in (1, 2, 3)},
    **{f"conv_transpose{rank}d": [[(1, 2, *[4] * rank), (2, 2, *[3] * rank)]] for rank in (1, 2, 3)},
    **{name: [[(2, 4), 1]] for name in ("softmax", "log_softmax", "argsort")},
    **{name: [[(2, 4)]] for name in ("silu", "hardswish", "hardsigmoid", "relu6", "flatten", "t", "square")},
    **{name: [[(1, 2, 4, 4), [2, 2]]] for name in ("max_pool2d", "adaptive_avg_pool2d", "pad")},
    "linear": [[(2, 4), (3, 4)], [(2, 4), (3, 4), (3,)]],
    "matmul": [[(2, 4), (4, 3)], [(2, 2, 4), (2, 4, 3)]],
    "layer_norm": [[(2, 4), [4]]],
    "group_norm": [[(1, 4, 2, 2), 2]],
    "batch_norm": [[(1, 2, 4, 4), None, None, (2,), (2,), False, 0.1, 1e-5, False]],
    "reshape": [[(2, 4), [4, 2]]],
    "transpose": [[(2, 4), 0, 1]],
    "transpose_copy": [[(2, 4), 0, 1]],
    "roll": [[(2, 4), [1], [1]]],
    "narrow": [[(2, 4), 1, 0, 2]],
    "upsample_nearest2d": [[(1, 2, 4, 4), [8, 8], None]],
    "upsample_bilinear2d": [[(1, 2, 4, 4), [8, 8], False, None]],
    "upsample_bicubic2d": [[(1, 2, 4, 4), [8, 8], False, None]],
    "upsample_trilinear3d": [[(1, 2, 4, 4, 4), [8, 8, 8], False, None]],
    "pixel_shuffle": [[(1, 4, 2, 2), 2]],
    "pixel_unshuffle": [[(1, 1, 4, 4), 2]],
    "select_scatter": [[(2, 4), (4,), 0, 0]],
    **{name: [[(2, 4), 1]] for name in ("split", "unbind", "glu", "rsub", "fill")},
    **{name: [[(2, 4)]] for name in ("logit", "tril", "t_copy")},
    **{name: [[[2, 4]]] for name in ("ones", "zeros")},
    **{f"reflection_pad{rank}d": [[(1, 2, *[4] * rank), [1, 1] * rank]] for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d": [[(1, 2, *[4] * rank), [1, 1] * rank]] for rank in (1, 2, 3)},
    "masked_fill": [[(2, 4), torch.ones(2, 4, dtype=torch.bool), 0.0]],
    "floor_divide": [[(2, 4), (2, 4)]],
    "scaled_dot_product_attention": [[(1, 2, 4, 4)] * 3],
}


def main(checkout: Path, commit: str) -> None:
    """An operator is kept if any of its overloads comes through export. Where there is a sample, that decides."""
    import_module("torch.ao.quantization.fx._decomposed")
    kernels = _kernels(checkout)
    with_kernel = {name.partition(".")[0] for name in kernels if name.partition("::")[0] in LIBRARIES}
    decomposed = set(import_module("executorch.exir.tracer")._default_decomposition_table())
    overloads = _functional_overloads()
    replaced = {name for name, found in overloads.items() if all(_is_replaced(each, decomposed) for each in found)}
    # Export adds these calls after it has replaced the others: to write buffers back, ask for sizes, and copy views.
    replaced -= {name for name in with_kernel if name.endswith("_") or "::sym_" in name}
    views = (name for name, found in overloads.items() if any(_stays_a_view(each, decomposed) for each in found))
    replaced -= {f"{name}_copy" for name in views}
    kept = ({*overloads, *with_kernel} - replaced) - set(RENAMED)

    becomes = {name: [new] for name, new in RENAMED.items()}
    for function, calls in SAMPLES.items():
        name = f"aten::{function}"
        if name in (exported := _exported(function, calls)):
            kept.add(name)
        else:
            becomes[name] = exported
    kept -= set(becomes)
    if contradicted := {new for news in becomes.values() for new in news} - kept:
        raise SystemExit(f"real exports contradict the table on {sorted(contradicted)}")
    for name in sorted(replaced - kept - set(becomes)):
        functional = name.removesuffix("_")
        twins = [twin for twin in (functional, f"{functional}_copy") if twin in kept]
        becomes[name] = twins or becomes.get(functional, [])
    versions = ", ".join(f"{package} {metadata.version(package)}" for package in ("executorch", "torch"))
    table = {
        "source": f"pytorch/executorch {commit}, {versions}",
        "generator": "bin/generate_cpu_operators.py",
        "kept": sorted(kept),
        "replaced": {name: " ".join(news) for name, news in sorted(becomes.items())},
        "kernels": dict(sorted(kernels.items())),
    }
    TABLE.write_text(json.dumps(table, indent=0) + "\n", encoding="utf-8")


def _kernels(checkout: Path) -> dict[str, str]:
    """Those that ExecuTorch implements, and the rest of Core ATen, which is the set that it is defined on."""
    registered = {_full_name(schema): schema for schema in torch._C._jit_get_all_schemas()}
    core = {
        name for name, found in _functional_overloads().items() if any(torch.Tag.core in each.tags for each in found)
    }
    schemas = [
        schema
        for name, schema in registered.items()
        if OTHER_KERNELS.fullmatch(name) or (schema.name in core and any(each.is_out for each in schema.arguments))
    ]
    for path in KERNEL_LISTS:
        for entry in import_module("yaml").safe_load((checkout / path).read_text()):
            text = entry.get("func") or entry["op"]
            text = text if "::" in text else f"aten::{text}"
            schemas.append(torch._C.parse_schema(text) if "(" in text else registered[text])
    return {
        _full_name(schema): " ".join(each.name for each in schema.arguments if not each.is_out) for schema in schemas
    }


def _full_name(schema: Any) -> str:
    return f"{schema.name}.{schema.overload_name}".removesuffix(".")


def _functional_overloads() -> dict[str, list[Any]]:
    """By operator. Those that write to an `out` argument are left out, as export chooses them last."""
    overloads: dict[str, list[Any]] = defaultdict(list)
    for full_name in torch._C._dispatch_get_all_op_names():
        name, _, overload_name = full_name.partition(".")
        library, _, function = name.partition("::")
        if library in LIBRARIES:
            overload = getattr(getattr(getattr(torch.ops, library), function), overload_name or "default")
            if not any(argument.is_out for argument in overload._schema.arguments):
                overloads[name.lower()].append(overload)
    return overloads


def _is_replaced(overload: Any, decomposed: set[Any]) -> bool:
    """Export decomposes some operators, and replaces each that makes a view or writes in place."""
    changes = _decomposes(overload, decomposed) or overload.is_view or overload._schema.is_mutable
    return overload.namespace == "aten" and bool(changes)


def _stays_a_view(overload: Any, decomposed: set[Any]) -> bool:
    return bool(overload.is_view) and not _decomposes(overload, decomposed)


def _decomposes(overload: Any, decomposed: set[Any]) -> bool:
    """By export's table, or because PyTorch defines it in terms of others."""
    return overload in decomposed or bool(overload._can_decompose())


def _exported(function: str, calls: list[list[Any]]) -> list[str]:
    """The operators that the calls become, without those that only move data if there are others."""
    names = {name for arguments in calls for name in _export(getattr(torch.ops.aten, function), arguments)}
    return sorted({name for name in names if not name.endswith(("_copy", "_dim_order"))} or names)


def _export(function: Callable[..., Any], arguments: list[Any]) -> list[str]:
    def forward(_module: object, *tensors: object) -> object:
        given = iter(tensors)
        return function(*(next(given) if isinstance(each, tuple) else each for each in arguments))

    module = type("Sample", (torch.nn.Module,), {"forward": forward})()
    tensors = tuple(torch.ones(each) for each in arguments if isinstance(each, tuple))
    # Some samples stay outside Core ATen, which this check would refuse.
    config = exir.EdgeCompileConfig(_check_ir_validity=False)
    nodes = exir.to_edge(torch.export.export(module, tensors), compile_config=config).exported_program().graph.nodes
    return [node.target._schema.name for node in nodes if hasattr(node.target, "_schema")]


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
