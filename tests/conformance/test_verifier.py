"""Our verdict on small changes to valid MLIR, against that of tosa-opt.

VGF_ADAPTER_MUTANTS sets how many are made for each version of TOSA.
"""

import os
import re
import subprocess
from random import Random
from typing import NamedTuple

import pytest

import vgf_adapter
from tests.conformance.mutants import mutant, opened, valid_modules
from tests.helpers.mlir import parsed
from tests.helpers.oracles import oracle
from vgf_adapter.errors import ReadError

MUTANTS = int(os.environ.get("VGF_ADAPTER_MUTANTS", "400"))
CRASH = "tosa-opt crashed"
VALIDATE = "--tosa-validate=strict-op-spec-alignment=true"


class Difference(NamedTuple):
    """Where the specification is on our side. The patterns are for the operator's name, and for the refusal."""

    operators: str
    refusal: str
    reason: str


ANY = r"\w+"
TOSA_OPT_MISSES = [
    Difference("pad|tile", "layout.output-shape", "An ERROR_IF ties each output size to the input and the operand."),
    Difference(
        r"identity|resize|\w*conv\dd\w*|\w+_pool2d(_adaptive)?",
        r"must match input1|and (N|[IO]?C|C\*M) is",
        "The table of arguments gives the two tensors one shape, one batch or one number of channels.",
    ),
    Difference(r"\w+_shape", "shape.operands", "The pseudocode has these conditions on the values of shapes."),
    Difference(r"row_gather\w*|slice_shape", "operand.constant", "The table of arguments marks them as constants."),
    Difference("reshape_block_scaled", r"operand.type|\[target", "It has rows of types, which tosa-opt lacks."),
    Difference(
        r"argmax|argmin|dim|\w*gather\w*|scatter",
        r"needs PRO-\w+;",
        "The row needs a profile and an extension together, and tosa-opt asks only for the extension.",
    ),
    Difference("resize", r"output is int\d+; with the other", "Each integer row of types is for one mode only."),
    Difference("rescale", "rescale.scale", "apply_scale REQUIREs a shift of 2 to 62, and no negative multiplier."),
    Difference(
        "cond_if|while_loop",
        r"judged as an IDENTITY\) \[target",
        "A device need only support the types of its profiles and extensions, even where a region just passes them on.",
    ),
]
TOSA_OPT_WRONGLY_REFUSES = [
    Difference("table|transpose_conv2d|rescale", "-9223372036854775808", "It computes with its mark for an open size."),
    Difference(ANY, "not broadcast compatible with broadcasted", "An unranked input may have the size of the output."),
    Difference(ANY, r"requires \w+ of \[.*mxfp\b", "The draft has replaced this extension by one for each type."),
    Difference("reshape_block_scaled", r"new shape \(-1\)", "It computes with the -1 of a size to be inferred."),
    Difference("concat", r"compatible with 1.1.draft", "TOSA 1.0 has a row for int16 too, with EXT-INT16."),
    Difference("concat", r"requires any of \[(pro_fp|int16)\]", "For int16, each of the two rows is enough alone."),
]


def tosa_opt_refusals(modules, *options):
    """For each module, why tosa-opt refuses it, or None. One process judges them all, unless one crashes it."""
    texts = [module.text(f"m{number}") for number, module in enumerate(modules)]
    refusals = []
    while len(refusals) < len(texts):
        batch = [text + "// -----\n" for text in texts[len(refusals) :]]
        # A module that cannot be parsed follows each, so that the messages tell where each one's end.
        source = "".join(text + "end\n// -----\n" for text in batch)
        command = [oracle("tosa-opt"), "--split-input-file", "-o", os.devnull, *options]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        *finished, _ = done.stderr.split("\nend\n")
        for messages in finished:
            errors = re.findall(r"error: (.*)", messages)[:-1]
            refusals.append(errors[0] if errors else None)
        if len(finished) < len(batch):
            refusals.append(CRASH)
    return refusals


def our_refusals(module):
    try:
        findings = vgf_adapter.check(parsed(module.text("m"))).findings
    except ReadError as error:
        return [str(error)]
    return [f"{found.message} [{found.rule}]" for found in findings if found.severity == "error"]


def is_listed(differences, module, refusal):
    return any(
        re.fullmatch(each.operators, module.operator) and re.search(each.refusal, refusal) for each in differences
    )


def disagreement(module, theirs):
    """The refusal that the other side lacks, unless it is listed above."""
    ours = our_refusals(module)
    if theirs and not ours:
        return None if is_listed(TOSA_OPT_WRONGLY_REFUSES, module, theirs) else f"only tosa-opt: {theirs}"
    unlisted = [refusal for refusal in ours if not is_listed(TOSA_OPT_MISSES, module, refusal)]
    return f"only we: {unlisted[0]}" if unlisted and not theirs else None


def disagreements(is_draft, count):
    random, seeds = Random(30), valid_modules(is_draft)
    static = [mutant(random.choice(seeds), random) for _ in range(count)]
    refusals = tosa_opt_refusals(static, VALIDATE)
    pairs = list(zip(static, refusals, strict=True))
    # Its validation refuses every open size, so these are for its verifier alone. That leaves out the rules on
    # targets, types and levels, and so its pass counts only if the static twin passed too.
    twins = [(opened(module, random), refusal) for module, refusal in pairs[: count // 2]]
    for (module, of_twin), refusal in zip(twins, tosa_opt_refusals([module for module, _ in twins]), strict=True):
        if refusal or not of_twin:
            pairs.append((module, refusal))
    return [(found, module) for module, refusal in pairs if (found := disagreement(module, refusal))]


@pytest.mark.parametrize("is_draft", [False, True], ids=["1.0", "draft"])
def test_both_pass_the_modules_that_are_changed(is_draft):
    seeds = valid_modules(is_draft)
    assert [refusal for module in seeds for refusal in our_refusals(module)] == []
    assert list(filter(None, tosa_opt_refusals(seeds, VALIDATE))) == []


@pytest.mark.parametrize("is_draft", [False, True], ids=["1.0", "draft"])
def test_every_disagreement_is_one_that_the_specification_decides_for_us(is_draft):
    assert [f"{found}\n{module.text('m')}" for found, module in disagreements(is_draft, MUTANTS)] == []
