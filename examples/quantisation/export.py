"""Exports a small network as float.pte and int8.pte, with an input and PyTorch's results for it.

One module's range is made too narrow on purpose, so that the guides have a fault to find.
It needs torch, executorch, ai-ml-sdk-model-converter and tosa-tools.
"""

from pathlib import Path

import numpy as np
import torch
from executorch.backends.arm.quantizer import VgfQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

INPUT_SHAPE = (1, 3, 16, 16)


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.relu = nn.ReLU()
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x):
        return x + self.conv2(self.relu(self.conv1(x)))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.blocks = nn.Sequential(Block(8), Block(8))
        self.head = nn.Conv2d(8, 4, 1)

    def forward(self, x):
        x = self.stem(x)
        x = self.blocks(x)
        return self.head(x)


def compile_spec(target):
    """Debug info gives each operator its module and its source line."""
    spec = VgfCompileSpec(target, compiler_flags=["--emit-debug-info"])
    return spec.dump_intermediate_artifacts_to("artifacts").dump_debug_info(VgfCompileSpec.DebugMode.TOSA)


def quantised(network, example, spec):
    quantizer = VgfQuantizer(spec).set_global(get_symmetric_quantization_config(is_per_channel=True))
    observed = prepare_pt2e(torch.export.export(network, (example,)).module(), quantizer)
    for _ in range(16):
        observed(torch.randn(INPUT_SHAPE))
    narrow_range(observed, "blocks.0.conv2")
    return convert_pt2e(observed)


def narrow_range(observed, path):
    """The fault: the module's observer acts as if calibration had seen only an eighth of its range."""
    for node in observed.graph.nodes:
        paths = [each for each, _ in node.meta.get("nn_module_stack", {}).values()]
        if node.op == "call_function" and path in paths:
            observer = observed.get_submodule(next(iter(node.users)).target)
            observer.min_val /= 8
            observer.max_val /= 8


def record_modules(network, example):
    """Saves the result of each module, for `run --expect modules.npz`."""
    results = {}

    def record(path):
        def hook(module, arguments, result):
            tensor = result[0] if isinstance(result, tuple) else result
            if torch.is_tensor(tensor):
                results.setdefault(path, tensor.detach().float().numpy().copy())

        return hook

    hooks = [module.register_forward_hook(record(path)) for path, module in network.named_modules() if path]
    network(example)
    np.savez("modules.npz", **results)
    for hook in hooks:
        hook.remove()


def save(network, example, spec, name):
    program = to_edge_transform_and_lower(
        torch.export.export(network, (example,)),
        partitioner=[VgfPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    Path(name).write_bytes(program.to_executorch().buffer)


if __name__ == "__main__":
    torch.manual_seed(0)
    network, example = Network().eval(), torch.randn(INPUT_SHAPE)
    np.save("input.npy", example.numpy())
    np.save("samples.npy", np.random.RandomState(0).standard_normal((8, *INPUT_SHAPE[1:])).astype(np.float32))
    np.save("expected.npy", network(example).detach().numpy())
    record_modules(network, example)
    save(network, example, compile_spec("TOSA-1.0+FP"), "float.pte")
    int8_spec = compile_spec("TOSA-1.0+INT")
    save(quantised(network, example, int8_spec), example, int8_spec, "int8.pte")
