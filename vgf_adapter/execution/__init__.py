"""Runs a model, and measures and compares its tensors.

    entry = entry_to_run(model)
    require_runnable(model, entry, path)
    arrays = input_arrays(read_arrays(files, interface(entry, "input")), entry, seed)
    with prepare(model, entry, [array.shape for array in arrays]) as runner:
        outputs = runner.compute(arrays)

A runner makes any number of runs, from several threads too, and writes each TOSA file once. A tensor goes by a
`TensorKey`: its graph's id and its own. A run may start and end at any tensors, inside delegates too, and computes
only what lies between:

        (result,) = runner.compute({(graph.id, "0__op_7"): array}, wanted=[(graph.id, "0__op_12")])

`runner.run` takes the same, and leaves the tensors on disk for as long as its block lasts. Its `watch` is shown every
tensor on the way, and its `state` carries buffers and variables from one run to the next.

`prepare` takes the reference model unless it is given a `BackendChoice`. Vulkan runs each segment's module as it is
stored, so it shows only the tensors between segments, and takes no notice of an edit to a graph.

What runs:      `runner` prepares, `cuts` plans the steps, and `stepping` takes them. CPU calls go to `kernels`, and
                graphs to the `stepping.Backend` that `backends` chooses: `reference_model`, with `regions` and
                `accumulators`; or `vulkan`, with `scenario` and `device_memory`. `obstacles` refuses what cannot run.
What feeds it:  `feeding` and `random_inputs`, for the inputs that `interface` describes, and `push_constants`.
What judges it: `recording`, `expectations` and `inner_tensors`. Two models are compared in `accuracy/`.
"""
