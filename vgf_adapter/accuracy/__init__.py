"""Runs two models on samples, measures how far their outputs are apart, and finds the modules to blame.

`comparison` is the way in. Blame goes through these files in turn:

- `constants` and `roundings` find what the quantised model rounds, in terms of the float model's constants and tensors.
  `candidates` says where to look for each tensor.
- `simulation` says which module each rounding is due to, and what is left of them when some modules are mended.
- `experiments` runs the float model with those roundings.
- `blame` chooses the experiments, `causes` says why each culprit hurts, and `quantiser_settings` how to mend it.

The float model runs with one module's roundings at a time, which measures that module's harm. The worst modules are
then mended together with their readers, and each one that can be spared is dropped again. The search uses the samples
that were hurt most, and others confirm the gain. If those would still fail the gate, the next worst
modules are added.

Culprits must gain 10 dB, or enough to pass the gate. One or two modules that do so always count, and otherwise at most
a quarter of them. If the output is below 20 dB or the gate, the search aims for that figure, and in a model of 16
modules or more it may name three quarters.

A model that is a few decibels from float can be chaotic: in MiniLM's stock int8 export, one step in one element of the
first layer leaves PyTorch's own fake-quantised module 2 to 4 dB from itself. So the experiments are held to the size of
the error, and not to its values.
"""
