"""Printing a verdict, for people or as JSON."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..testing import Report, Summary


def say(text: str) -> None:
    """Print, even a path or a kernel's words that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def announce(args: Namespace, text: str, verdict: dict[str, Any]) -> int:
    say(json.dumps(verdict, indent=1) if args.json else text)
    return 0 if verdict["ok"] else 1


def fields(report: Report) -> dict[str, Any]:
    return {"cause": report.cause, "mismatches": report.mismatches, "report": report.text}


def announce_summary(args: Namespace, summary: Summary, kept: Path | None = None) -> int:
    failures = [
        {"id": case.id, **fields(report), "reproduce": line} for case, report, line in summary.failures
    ]
    verdict = {"ok": summary.ok, "op": summary.op, "total": summary.total, "failures": failures}
    if kept:
        return announce(
            args, f"{summary}\n\nThe failing cases are kept in {kept}", {**verdict, "kept": str(kept)}
        )
    return announce(args, str(summary), verdict)
