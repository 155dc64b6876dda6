"""The work of `action.yml`: checks and exports models, compares them with a baseline, and writes the step summary.

Each part runs whatever became of the others. The exit status is the worst of theirs.
"""

import contextlib
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from vgf_adapter import __version__
from vgf_adapter.api.batch import Batch, one_file
from vgf_adapter.api.checking import Checker, CheckOptions, check_files
from vgf_adapter.api.comparing import compare
from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.api.output_folder import OutputFolder
from vgf_adapter.api.sources import ModelSource, ReadOptions, load
from vgf_adapter.conformance.gate import Gate
from vgf_adapter.errors import ToolError, UsageError, VgfAdapterError, WriteError
from vgf_adapter.export.reports.check_report import STATUSES, Checked, check_document, headroom_text
from vgf_adapter.export.reports.diff_report import diff_document
from vgf_adapter.export.reports.document import Table, as_markdown
from vgf_adapter.export.reports.sarif import check_sarif
from vgf_adapter.support.escaping import markdown
from vgf_adapter.support.units import UNKNOWN
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, TOOLS, tools_by_wheel
from vgf_adapter.vendor_tools.install import install
from vgf_adapter.vendor_tools.locating import find, user_folder

MAX_SUMMARY_BYTES = 1 << 20
"""GitHub drops a longer summary whole."""
ROOM_FOR_THE_LAST_LINE = 4096


class Section(NamedTuple):
    """A part of the summary, with the exit status that it calls for."""

    text: str
    status: int


def main() -> int:
    """Takes the action's inputs from the environment."""
    models, baseline, output = given("models"), given("baseline"), Path(given("output"))
    if not models:
        refuse("the input models is empty; give a folder, a file or a pattern")
    options, fails_on_change = CheckOptions(given("target") or None, strict=flag("strict")), flag("fail-on-change")
    with OutputFolder(output, "action", "") as folder:
        conformance, checked = check(models, options, folder)
        sections = [conformance, export(models, output)]
        if baseline:
            comparisons = compare_all(baseline, models, options, checked, folder)
            append("GITHUB_OUTPUT", f"changed={'true' if any(each.status for each in comparisons) else 'false'}\n")
            sections += comparisons if fails_on_change else [Section(each.text, 0) for each in comparisons]
        sections.append(save(folder, "summary.md", "\n".join(section.text for section in sections)))
    append("GITHUB_STEP_SUMMARY", summary(sections, output / "summary.md"))
    status = max(section.status for section in sections)
    if status:
        print("::error::The models did not pass. The summary of this job says why.")
    return status


def given(name: str) -> str:
    """One of the action's inputs."""
    return os.environ["INPUT_" + name.upper().replace("-", "_")].strip()


def flag(name: str) -> bool:
    """Any other word is refused, because `strict: yes` must not mean false."""
    if given(name).lower() not in ("true", "false"):
        refuse(f"the input {name} must be true or false")
    return given(name).lower() == "true"


def refuse(reason: str) -> NoReturn:
    """Ends the step, for a mistake in its inputs."""
    print(f"::error::{reason}")
    sys.exit(2)


def command(*arguments: str) -> Section:
    """Runs vgf-adapter, and lists why it could not do its work, if it could not."""
    # Without -I, the command and its workers would import from the checkout.
    line = [sys.executable, "-I", "-X", "utf8", "-m", "vgf_adapter", *arguments]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", errors="replace", check=False)
    print(done.stderr, end="", file=sys.stderr)
    if done.returncode == 0:
        return Section("", 0)
    return Section("".join(f"- {markdown(line)}\n" for line in done.stderr.splitlines()), 2)


def save(folder: OutputFolder, name: str, text: str) -> Section:
    """Has something to say only if a file of the user's is in the way."""
    try:
        folder.write(name, [text.encode()])
    except WriteError as error:
        return Section(f"- {markdown(str(error))}\n", 2)
    return Section("", 0)


def check(models: str, options: CheckOptions, folder: OutputFolder) -> tuple[Section, list[Checked]]:
    """Also writes the findings as SARIF, for code scanning. Each model is checked once, since that may run it."""
    try:
        install_reference_model_if_needed(options)
        results = check_files([models], options, ReadOptions(), "-", Batch(None, lambda results, _: results))
    except VgfAdapterError as error:
        return Section(f"## Conformance\n\n- {markdown(str(error))}\n", 2), []
    files = [Checked(each.path, each.result, each.error) for each in results]
    saved = save(folder, "check.sarif", check_sarif(files, __version__).decode())
    status = max(saved.status, *(STATUSES.index(file.status) for file in files))
    return Section(
        f"## Conformance\n\n{as_markdown(check_document(files, as_table=True))}\n{saved.text}", status
    ), files


def install_reference_model_if_needed(options: CheckOptions) -> None:
    """Only a target file that asks for accuracy runs models."""
    file = Checker(options, ReadOptions()).file
    if file and file.accuracy_tables:
        try:
            find(REFERENCE_MODEL)
        except ToolError:
            install(REFERENCE_MODEL.wheel, tools_by_wheel(TOOLS)[REFERENCE_MODEL.wheel], user_folder())


def export(models: str, output: Path) -> Section:
    """Writes a page for each model."""
    pages = output / "pages"
    written = command("convert", "--format", "html", "-o", f"{pages}{os.sep}", "--", models)
    return Section(f"## Pages\n\nThe pages are in {markdown(pages.as_posix())}.\n{written.text}", written.status)


def compare_all(
    baseline: str, models: str, options: CheckOptions, checked: list[Checked], folder: OutputFolder
) -> list[Section]:
    """Pairs models by their paths inside the two folders. Two single files are a pair, whatever their names."""
    old_inputs, new_inputs = find_inputs([baseline]), find_inputs([models])
    heading = Section("## Changes from the baseline\n", 0)
    for entry in old_inputs + new_inputs:
        if entry.error or not Path(entry.path).exists():
            reason = entry.error or f"{entry.path} does not exist"
            return [heading, Section(f"Nothing was compared: {markdown(reason)}\n", 2)]
    old = {entry.name: entry.path for entry in old_inputs}
    new = {entry.name: entry.path for entry in new_inputs}
    if Path(baseline).is_file() and Path(models).is_file():
        old = dict.fromkeys(new, baseline)
    # Nothing was checked if the target is wrong, and the summary says so already.
    checker, by_path = Checker(options, ReadOptions()) if checked else None, {file.path: file for file in checked}
    sections = [heading]
    for name in sorted(old | new):
        if name in old and name in new:
            gate = checker.gate(new[name]) if checker else None
            sections.append(compare_pair(old[name], new[name], gate, folder, f"diffs/{Path(name).as_posix()}.html"))
            if gate:
                sections.append(headroom(old[name], by_path[new[name]], gate))
        else:
            sections.append(Section(f"### {markdown(name)} was {'added' if name in new else 'removed'}\n", 1))
    return sections


def compare_pair(old: str, new: str, gate: Gate | None, folder: OutputFolder, page: str) -> Section:
    """Models that differ also get a page that shows both."""
    try:
        with one_file(new):
            compared = compare(at_checked_sizes(old, gate), at_checked_sizes(new, gate), ReadOptions())
        result = compared.result
        text = as_markdown(diff_document(old, new, result, True, False))
        if result.damaged or not (result.differs or result.complete):
            return Section(text, 2)
        saved = save(folder, page, compared.page(old, new).decode()) if result.differs else Section("", 0)
    except VgfAdapterError as error:
        return Section(f"- {markdown(str(error))}\n", 2)
    return Section(text + saved.text, max(int(result.differs), saved.status))


def at_checked_sizes(path: str, gate: Gate | None) -> ModelSource:
    """A dynamic model has a cost only at the sizes of the target file's `check_at`, if those fit it."""
    model = load(path)
    with contextlib.suppress(UsageError):
        if gate and (sized := gate.at_checked_sizes(model)) is not model:
            return sized
    return path


def headroom(old: str, new: Checked, gate: Gate) -> Section:
    """How each budget's headroom moved. The baseline is held to the rules of the model that it is compared with."""
    if new.result is None or not new.result.budgets:
        return Section("", 0)
    before = {}
    with contextlib.suppress(VgfAdapterError), one_file(old):
        before = {(use.key, use.method): use for use in gate.check(load(old)).budgets}
    rows = []
    for use in new.result.budgets:
        earlier = before.get((use.key, use.method), replace(use, value=None))
        moved = UNKNOWN if earlier.value is None or use.value is None else f"{earlier.value - use.value:+,}"
        rows.append((use.key, use.method or "", headroom_text(earlier), headroom_text(use), moved))
    return Section(as_markdown([Table("Headroom", ("Budget", "Method", ">Baseline", ">Now", ">Change"), rows)]), 0)


def summary(sections: list[Section], whole: Path) -> str:
    """The sections that fit. The file `whole` has them all."""
    kept, room = [], MAX_SUMMARY_BYTES - ROOM_FOR_THE_LAST_LINE
    for section in sections:
        size = len(section.text.encode()) + 1
        if size <= room:
            kept.append(section.text)
            room -= size
    if left_out := len(sections) - len(kept):
        kept.append(f"*{left_out} of the reports did not fit here. {markdown(whole.as_posix())} has them all.*\n")
    return "\n".join(kept)


def append(variable: str, text: str) -> None:
    """Adds to the file that GitHub names in an environment variable."""
    with Path(os.environ[variable]).open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())
