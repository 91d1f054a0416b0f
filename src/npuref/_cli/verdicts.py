"""Announcing the results: as text or JSON, and in the files that were asked for."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path

from .._base.printing import say
from .._base.report_files import write_reports
from ..testing._reports.json_form import as_json
from ..testing._reports.junit import as_junit
from ..testing._reports.page import as_page
from ..testing._reports.text import as_text
from ..testing._run.results import Results


def make_room_for_reports(args: Namespace, case_folder: str | None) -> None:
    args.report_files.make_room([Path(name) for name in (args.junit, args.report) if name], case_folder)


def announce(args: Namespace, results: Results, kept: Path | None = None) -> int:
    forms = ((args.junit, as_junit), (args.report, as_page))
    write_reports({Path(name): form(results) for name, form in forms if name})
    if args.json:
        say(json.dumps(as_json(results) | ({"kept": str(kept)} if kept else {}), indent=1))
    else:
        say(as_text(results) + (f"\nThe failing cases are kept in {kept}" if kept else ""))
    return 0 if results.ok else 1
