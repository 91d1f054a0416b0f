"""The results of a run as text, and the lines that the other reports share with that."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from .._cases.case import Case
from .._run.groups import Group
from .._run.results import Results


def as_text(results: Results) -> str:
    lines = [headline(results)]
    for group in results.groups:
        _, report, reproduce = group.smallest
        lines += ["", f"{heading(group)}. The smallest:", textwrap.indent(report.text, "  ")]
        # The command may hold a script of several lines, which an indent would change.
        lines.append(f"    reproduce: {reproduce}")
    return "\n".join([*lines, *[""] * bool(results.groups), *_about(results)])


def headline(results: Results) -> str:
    has_elements = any(
        isinstance(case, Case) and any(spec.size for spec in case.output_specs) for case in results.cases
    )
    start = f"{results.op}: " + "no element was judged, since no case has one; " * (not has_elements)
    if results.ok:
        return f"{start}all {results.total} cases passed"
    skipped = results.total - len(results.reports)
    return (
        f"{start}{len(results.failures)} of {results.total} cases failed"
        + f", and {skipped} were not run" * bool(skipped)
    )


def cases_run(results: Results) -> str:
    return results.choice.in_words([case.id for case in results.reports])


def heading(group: Group) -> str:
    return f"{len(group.failures)} x {group.cause}" + f" (on {', '.join(group.dtypes)})" * bool(group.dtypes)


def _about(results: Results) -> Iterator[str]:
    if not results.is_an_object:
        yield f"Tested: {results.kernel}"
    yield f"Run: {cases_run(results)}."
    if results.left_out:
        target = f" (the target is {results.options['target']})" if results.options.get("target") else ""
        yield f"Left out{target}: {'; '.join(results.left_out)}."
    yield from results.notes
