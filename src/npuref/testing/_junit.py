"""A summary as JUnit XML, for a CI server."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from ._report import printable

if TYPE_CHECKING:
    from ._summary import Summary


def as_junit(summary: Summary) -> bytes:
    counts = {"tests": summary.total, "failures": len(summary.failures), "errors": 0}
    totals = {name: str(count) for name, count in counts.items()}
    root = Element("testsuites", totals)
    skipped = str(summary.total - len(summary.reports))  # Jenkins' schema allows this on a suite only
    suite = SubElement(root, "testsuite", totals, skipped=skipped, name=f"npuref {summary.op}")
    properties, facts = SubElement(suite, "properties"), summary.as_json()
    for name in ("version", "kernel", "target", "seed", "chosen", "limits", "options", "left_out"):
        value = facts[name] if isinstance(facts[name], str) else json.dumps(facts[name])
        SubElement(properties, "property", name=name, value=printable(value))
    failures = {failure.case: failure for failure in summary.failures}
    for case in summary.cases:
        test = SubElement(suite, "testcase", classname=summary.op, name=case.id)
        if case in failures:
            failure = failures[case]
            SubElement(test, "failure", message=printable(failure.report.cause)).text = printable(
                str(failure)
            )
        elif case not in summary.reports:
            SubElement(test, "skipped", message="the run stopped before this case")
    SubElement(suite, "system-out").text = printable(str(summary))
    return bytes(tostring(root, "utf-8", xml_declaration=True))
