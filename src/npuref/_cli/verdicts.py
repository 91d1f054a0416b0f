"""Announcing a summary: as text or JSON, and in the files that were asked for."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path

from .._files.report_files import write_reports
from ..testing import Summary
from ..testing._junit import as_junit
from ..testing._page import as_page
from .printing import say


def make_room_for_reports(args: Namespace, case_folder: str | None) -> None:
    args.report_files.make_room([Path(name) for name in (args.junit, args.report) if name], case_folder)


def announce(args: Namespace, summary: Summary, kept: Path | None = None) -> int:
    forms = ((args.junit, as_junit), (args.report, as_page))
    write_reports({Path(name): form(summary) for name, form in forms if name})
    if args.json:
        say(json.dumps(summary.as_json() | ({"kept": str(kept)} if kept else {}), indent=1))
    else:
        say(str(summary) + (f"\nThe failing cases are kept in {kept}" if kept else ""))
    return 0 if summary.ok else 1
