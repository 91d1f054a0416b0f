"""The results of a run in plain dicts and lists. docs/running.md lists the keys."""

from __future__ import annotations

from typing import Any

from ..._base.version import __version__
from .._cases.limits import Limits
from .._options import declared
from .._report import Report
from .._run.groups import Failure
from .._run.results import Results
from .text import headline

# What a user states about the kernel.
_LIMITS = {*declared(Limits), "tile", "cores", "shapes"} - {"target"}


def as_json(results: Results) -> dict[str, Any]:
    choice, options = results.choice, results.options
    return {
        "ok": results.ok,
        "op": results.op,
        "version": __version__,
        "kernel": results.kernel,
        "target": options.get("target"),
        "seed": options.get("seed", 0),
        "summary": headline(results),
        "chosen": {
            "from": choice.source,
            "by": list(choice.steps),
            "offered": choice.offered,
            "run": choice.count_in([case.id for case in results.reports]),
        },
        "limits": {name: value for name, value in options.items() if name in _LIMITS},
        "options": {name: value for name, value in options.items() if name not in _LIMITS},
        "left_out": list(results.left_out),
        "notes": list(results.notes),
        "total": results.total,
        "failures": list(map(_failure_json, results.failures)),
        "smallest": list(map(_failure_json, results.smallest)),
        "cases": [
            {"id": case.id, "ok": results.verdict(case) == "passed", "verdict": results.verdict(case)}
            for case in results.cases
        ],
    }


def report_json(report: Report) -> dict[str, Any]:
    return {"cause": report.cause, "mismatches": report.mismatches, "report": report.text}


def _failure_json(failure: Failure) -> dict[str, Any]:
    return {"id": failure.case.id, **report_json(failure.report), "reproduce": failure.reproduce}
