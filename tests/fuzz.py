"""Coverage-guided fuzzing of every reader, through every command. It needs `pip install atheris`.

    python -m tests.fuzz TARGET WORK_FOLDER [libFuzzer options, such as -max_total_time=600]

The targets are vgf, tosa, spv, pte, mlir, kernels, tool-output, overlay, arrays, samples, labels, target-file and
records. WORK_FOLDER keeps the inputs that reach new code, and any that crash. To run one input again, give its path in
place of the options.
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import atheris

NOT_FUZZED = ("vgf_adapter.__main__", "vgf_adapter.main", "vgf_adapter.cli")


def instrument():
    """Most modules are imported on demand, which would be too late for atheris to follow them."""
    with atheris.instrument_imports(include=["vgf_adapter"], enable_loader_override=False):
        for module in walk_packages(import_module("vgf_adapter").__path__, "vgf_adapter."):
            if not module.name.startswith(NOT_FUZZED):
                import_module(module.name)


def main():
    instrument()
    targets = import_module("tests.fuzzing.targets")
    if len(sys.argv) < 3 or sys.argv[1] not in targets.TARGETS:
        sys.exit(__doc__)
    name, work, *options = sys.argv[1:]
    corpus, scratch = Path(work, name), Path(work, "scratch", name)
    for folder in (corpus, scratch):
        folder.mkdir(parents=True, exist_ok=True)
    target = targets.TARGETS[name](scratch)
    import_module("tests.fuzzing.harness").keep_other_programs_out()
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    defaults = [f"-artifact_prefix={corpus}-", "-timeout=20", "-rss_limit_mb=2048"]
    if not any(Path(option).is_file() for option in options):
        defaults.append(str(corpus))
    # NumPy's warnings would reach the user's terminal.
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([sys.argv[0], *defaults, *options], target.function, custom_mutator=target.mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
