"""The results of a run as JUnit XML, for a CI server."""

from __future__ import annotations

import json
from xml.etree.ElementTree import Element, SubElement, tostring

from .._report import printable
from .._run.results import Results
from .json_form import as_json
from .text import as_text


def as_junit(results: Results) -> bytes:
    counts = {"tests": results.total, "failures": len(results.failures), "errors": 0}
    totals = {name: str(count) for name, count in counts.items()}
    root = Element("testsuites", totals)
    skipped = str(results.total - len(results.reports))  # Jenkins' schema allows this on a suite only
    suite = SubElement(root, "testsuite", totals, skipped=skipped, name=f"npuref {results.op}")
    properties, facts = SubElement(suite, "properties"), as_json(results)
    for name in ("version", "kernel", "target", "seed", "chosen", "limits", "options", "left_out"):
        value = facts[name] if isinstance(facts[name], str) else json.dumps(facts[name])
        SubElement(properties, "property", name=name, value=printable(value))
    failures = {failure.case: failure for failure in results.failures}
    for case in results.cases:
        test = SubElement(suite, "testcase", classname=results.op, name=case.id)
        if case in failures:
            failure = failures[case]
            SubElement(test, "failure", message=printable(failure.report.cause)).text = printable(
                str(failure)
            )
        elif case not in results.reports:
            SubElement(test, "skipped", message="the run stopped before this case")
    SubElement(suite, "system-out").text = printable(as_text(results))
    return bytes(tostring(root, "utf-8", xml_declaration=True))
