"""The report of `check` as SARIF 2.1.0, within what GitHub's code scanning takes."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from vgf_adapter.conformance.findings import Finding
from vgf_adapter.conformance.rules import RULES, SEVERITIES, remedy
from vgf_adapter.export.reports.check_report import Checked, is_its_own_source, place
from vgf_adapter.export.reports.document import json_text
from vgf_adapter.ir.location import with_short_paths
from vgf_adapter.support.escaping import printable, shortened
from vgf_adapter.support.units import plural

MAX_RESULTS = 25_000
_MAX_MESSAGE_CHARACTERS = 2_000
_SOURCE_LOCATION_ID = 1
_Json = dict[str, Any]


class _Entry(NamedTuple):
    path: str
    finding: Finding
    position: int
    """Its place among its file's findings."""


def check_sarif(files: list[Checked], version: str) -> bytes:
    """One run. Files that could not be read, and the count of results left out, are its notifications."""
    entries = [_Entry(file.path, found, position) for file in files for position, found in enumerate(file.findings)]
    kept = _most_important(entries)
    rules = sorted({entry.finding.rule for entry in kept})
    notifications = [
        {"level": "error", "message": {"text": _plain(file.error)}, "locations": [_location(file.path)]}
        for file in files
        if file.error
    ]
    all_were_read = not notifications
    if left_out := len(entries) - len(kept):
        text = f"{plural(left_out, 'more finding')} left out, as a run may have {MAX_RESULTS:,}; --format json has all"
        notifications.append({"level": "warning", "message": {"text": text}})
    seen: Counter[str] = Counter()
    run = {
        "tool": {"driver": {"name": "vgf-adapter", "version": version, "rules": [_rule(rule) for rule in rules]}},
        "invocations": [{"executionSuccessful": all_were_read, "toolExecutionNotifications": notifications}],
        "results": [_result(entry, rules.index(entry.finding.rule), _fingerprint(entry, seen)) for entry in kept],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json_text(log) + b"\n"


def _most_important(entries: list[_Entry]) -> list[_Entry]:
    """Errors before warnings, and each file's first findings before any file's later ones."""
    if len(entries) <= MAX_RESULTS:
        return entries
    return sorted(entries, key=lambda entry: (SEVERITIES.index(entry.finding.severity), entry.position))[:MAX_RESULTS]


def _rule(rule: str) -> _Json:
    severity, summary = RULES[rule]
    help_text = f"{summary} {remedy(rule)}"
    return {
        "id": rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": help_text},
        "help": {"text": help_text, "markdown": help_text},
        "defaultConfiguration": {"level": severity},
    }


def _result(entry: _Entry, rule_index: int, fingerprint: str) -> _Json:
    finding = entry.finding
    location = _location(entry.path, finding.line)
    if finding.node_id:
        name = "/".join(filter(None, (finding.graph, finding.node_id)))
        location["logicalLocations"] = [{"name": finding.op or finding.node_id, "fullyQualifiedName": name}]
    message = {"text": _plain(": ".join(filter(None, (place(finding), finding.message))))}
    result = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": message,
        "locations": [location],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    }
    if finding.source_file and (finding.source_line or 0) > 0 and not is_its_own_source(finding, entry.path):
        source = _location(finding.source_file, finding.source_line)
        result["relatedLocations"] = [{"id": _SOURCE_LOCATION_ID, **source, "message": {"text": "The source line"}}]
        # GitHub shows a related location only where the message links to it.
        message["text"] += f" (see [the source line]({_SOURCE_LOCATION_ID}))"
    return result


def _fingerprint(entry: _Entry, seen: Counter[str]) -> str:
    """Tells one alert from another, from run to run. It leaves out node ids and lines, which each export shifts."""
    finding, path = entry.finding, _from_working_folder(entry.path).as_posix()
    identity = json.dumps([path, finding.rule, finding.graph, finding.op, finding.module])
    seen[identity] += 1
    return f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"


def _location(path: str, line: int | None = None) -> _Json:
    """A binary model has no lines, but GitHub shows no result that lacks one."""
    file = _from_working_folder(path)
    uri = file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}}


def _from_working_folder(path: str) -> Path:
    """Code scanning knows a file by its place in the checkout, and needs no folder above that."""
    file = Path(path)
    return file.relative_to(Path.cwd()) if file.is_absolute() and file.is_relative_to(Path.cwd()) else file


def _plain(text: str) -> str:
    """Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder."""
    text = shortened(printable(with_short_paths(text)), _MAX_MESSAGE_CHARACTERS)
    return text.replace("](", "]\\(").replace("{", "{{").replace("}", "}}")
