"""Announcing a summary: as text or JSON, and in the files that were asked for."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from pathlib import Path

from .._base.errors import FileError
from .._files.tensor_files import require_distinct
from ..testing import Summary
from .printing import say


def require_report_files(args: Namespace) -> None:
    """Before the run, so that its verdict is not lost to a mistyped path."""
    if args.junit and args.report:
        require_distinct([Path(args.junit), Path(args.report)], [])
    for path in map(Path, filter(None, (args.junit, args.report))):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise FileError(path, "cannot write this file; check that its folder exists and may be written")


def announce(args: Namespace, summary: Summary, kept: Path | None = None) -> int:
    if args.junit:
        summary.write_junit(args.junit)
    if args.report:
        summary.write_report(args.report)
    if args.json:
        say(json.dumps(summary.as_json() | ({"kept": str(kept)} if kept else {}), indent=1))
    else:
        say(str(summary) + (f"\nThe failing cases are kept in {kept}" if kept else ""))
    return 0 if summary.ok else 1
