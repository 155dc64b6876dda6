"""Runs two models on samples, measures how far their outputs are apart, and finds the modules to blame.

`comparison` is the way in. Blame goes through these files in turn:

- `rounded_constants` and `roundings` find what the quantised model rounds, in terms of the float model's tensors.
- `simulation` says which module each rounding is due to, and what is left of them when some modules are mended.
- `experiments` runs the float model with those roundings.
- `culprit_search` chooses the experiments, and `causes` says why each culprit hurts.
"""
