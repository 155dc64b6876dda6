"""The work of `action.yml`: checks and exports models, compares them with a baseline, and writes the step summary.

Each part runs whatever became of the others. The exit status is the worst of theirs.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, NoReturn

from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.api.output_folder import OutputFolder
from vgf_adapter.errors import WriteError
from vgf_adapter.support.escaping import markdown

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
    is_strict, fails_on_change = flag("strict"), flag("fail-on-change")
    with OutputFolder(output, "action", "") as folder:
        sections = [check(models, given("target"), is_strict, folder), export(models, output)]
        if baseline:
            comparisons = compare(baseline, models, folder)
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


def command(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs vgf-adapter. Any exit status but 0 and 1 becomes 2."""
    # Without -I, the command and its workers would import from the checkout.
    line = [sys.executable, "-I", "-X", "utf8", "-m", "vgf_adapter", *arguments]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", errors="replace", check=False)
    done.returncode = done.returncode if done.returncode in (0, 1) else 2
    print(done.stderr, end="", file=sys.stderr)
    return done


def reasons(done: subprocess.CompletedProcess[str]) -> str:
    """Why a command could not do its work, as a list."""
    return "".join(f"- {markdown(line)}\n" for line in done.stderr.splitlines() if done.returncode == 2)


def run(*arguments: str) -> Section:
    """What the command prints, followed by its reasons."""
    done = command(*arguments)
    return Section(f"{done.stdout}\n{reasons(done)}", done.returncode)


def save(folder: OutputFolder, name: str, text: str) -> Section:
    """Has something to say only if a file of the user's is in the way."""
    try:
        folder.write(name, [text.encode()])
    except WriteError as error:
        return Section(f"- {markdown(str(error))}\n", 2)
    return Section("", 0)


def run_into(folder: OutputFolder, name: str, *arguments: str) -> Section:
    """Saves what the command prints. If it printed nothing, an earlier file of that name goes."""
    done = command(*arguments)
    saved = save(folder, name, done.stdout) if done.stdout else Section("", 0)
    return Section(reasons(done) + saved.text, max(done.returncode, saved.status))


def check(models: str, target: str, is_strict: bool, folder: OutputFolder) -> Section:
    """Also writes the findings as SARIF, for code scanning."""
    options = ["--target", target] if target else []
    if is_strict:
        options.append("--strict")
    report = run("check", *options, "--format", "markdown", "--", models)
    sarif = run_into(folder, "check.sarif", "check", *options, "--format", "sarif", "--", models)
    problems = sarif.text if sarif.status > report.status else ""
    return Section(f"## Conformance\n\n{report.text}{problems}", max(report.status, sarif.status))


def export(models: str, output: Path) -> Section:
    """Writes a page for each model."""
    pages = output / "pages"
    written = run("convert", "--format", "html", "-o", f"{pages}{os.sep}", "--", models)
    problems = written.text if written.status else ""
    return Section(f"## Pages\n\nThe pages are in {markdown(pages.as_posix())}.\n{problems}", written.status)


def compare(baseline: str, models: str, folder: OutputFolder) -> list[Section]:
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
    sections = [heading]
    for name in sorted(old | new):
        if name in old and name in new:
            sections.append(compare_pair(old[name], new[name], folder, f"diffs/{Path(name).as_posix()}.html"))
        else:
            sections.append(Section(f"### {markdown(name)} was {'added' if name in new else 'removed'}\n", 1))
    return sections


def compare_pair(old: str, new: str, folder: OutputFolder, page: str) -> Section:
    """Models that differ also get a page that shows both."""
    report = run("diff", "--format", "markdown", "--", old, new)
    if report.status != 1:
        return report
    drawn = run_into(folder, page, "diff", "--format", "html", "--", old, new)
    return Section(report.text + drawn.text, max(report.status, drawn.status))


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
