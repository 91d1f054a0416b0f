"""A report's file: which file it may replace, and writing it whole or not at all."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from .containers import REPORT_SUFFIXES
from .errors import FileError
from .tensor_files import write_all

# Any JUnit file, or our page.
_START_OF_A_REPORT = re.compile(
    rb'(<\?xml [^>]*>)?\s*<testsuite|<!doctype html><html lang="en"><meta charset="utf-8"><title>\w+: '
)


def has_a_reports_name(path: Path) -> bool:
    return path.suffix.lower() in REPORT_SUFFIXES


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout. It is written, and never replaced."""
    return path.is_char_device() or path.is_fifo()


def is_earlier_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return bool(_START_OF_A_REPORT.match(stream.read(1000)))


def require_replaceable(path: Path) -> None:
    """Nobody can list all that a kernel reads, so whatever does not look like a report is left alone."""
    if not path.is_file() or is_earlier_report(path):
        return
    file = path.resolve()
    is_blank = file.stat().st_size == 0 and file.suffix != ".py"  # as mktemp makes it
    if not (has_a_reports_name(file) or is_blank):
        raise FileError(path, "this file is no report, so a report must not replace it; give another name")


def write_reports(reports: Mapping[Path, bytes]) -> None:
    streams = list(filter(is_stream, reports))
    for path in reports:
        require_replaceable(path)
    write_all({path: [data] for path, data in reports.items() if path not in streams})
    for path in streams:
        path.write_bytes(reports[path])
