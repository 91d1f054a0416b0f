"""The results of a run as one HTML page, for a reviewer. It has no script, and needs no other file."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator, Sequence

from ..._base import dtypes
from .._cases.case import Case
from .._cases.layouts import ALL_LAYOUTS, is_stated
from .._report import printable
from .._run.groups import Failure
from .._run.results import Results
from .json_form import as_json
from .text import cases_run, heading, headline

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff }
body { max-width: 92em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { padding: .5em .7em; border-radius: 6px; font-size: 1.6em }
h2 { margin-top: 1.6em; border-bottom: 1px solid #d0d7de }
h3 { font-size: 1.05em; margin-bottom: .4em }
table { border-collapse: collapse; margin: .6em 0 }
th, td { border: 1px solid #d0d7de; padding: .2em .6em }
th { text-align: left; background: #f6f8fa; white-space: nowrap }
.grid { display: block; overflow-x: auto }
.grid td { text-align: center; white-space: nowrap }
pre { background: #f6f8fa; padding: .8em; white-space: pre-wrap; font-size: 13px }
.passed { background: #d9f2df; color: #0f5323 }
.failed { background: #ffdcd7; color: #86061d; font-weight: 600 }
.open { background: #fff4c5 }
svg { width: 100%; height: 28px; background: #d9f2df; display: block; fill: #cf222e }
svg { shape-rendering: crispEdges }
figure { margin: .5em 0 }
figcaption { color: #57606a; font-size: 13px }
summary { cursor: pointer }
"""
_CAPTION = "from its first element to its last. Red is wrong, and a higher bar has more wrong elements."
_SIZES = {
    "0": 0,
    "1": 1,
    "to 64": 64,
    "to 4K": 1 << 12,
    "to 64K": 1 << 16,
    "to 1M": 1 << 20,
    "to 16M": 1 << 24,
    "more": 1 << 63,
}


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def as_page(results: Results) -> bytes:
    return "\n".join(_page(results)).encode()


def _page(results: Results) -> Iterator[str]:
    word, facts = "passed" if results.ok else "failed", as_json(results)
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{_text(headline(results))}</title>'
    yield f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    yield f'<h1 class="{word}">{word.upper()} - {_text(headline(results))}</h1>'
    stated = {name: value for name, value in results.options.items() if name not in ("target", "seed")}
    rows = {
        "Kernel": results.kernel,
        "Cases run": cases_run(results),
        "Target": facts["target"] or "none",
        "Seed": facts["seed"],
        "Limits and options": "; ".join(f"{name} = {value}" for name, value in stated.items()) or "none",
        "npuref version": facts["version"],
    }
    yield (
        "<table>" + "".join(f"<tr><th>{name}<td>{_text(value)}" for name, value in rows.items()) + "</table>"
    )
    yield "<h2>What was left out</h2>"
    yield (
        "<ul>"
        + "".join(f"<li>{_text(each)}" for each in [*results.left_out, *results.notes] or ["Nothing."])
        + "</ul>"
    )

    if results.groups:
        yield "<h2>What is wrong</h2>"
    for group in results.groups:
        yield f"<h3>{_text(heading(group))}</h3>"
        yield from _failure(group.smallest)

    yield "<h2>What was tested</h2>"
    yield "<p>Each cell gives the cases that passed, out of all. An empty cell has no case.</p>"
    yield "<h3>By the number of elements in the largest tensor</h3>"
    yield from _grid(results, list(_SIZES), _size_class)
    yield "<h3>By layout</h3>"
    yield from _grid(results, (*ALL_LAYOUTS, "other"), _layouts)

    yield "<h2>Each case</h2>"
    for failure in results.failures:
        yield f"<details><summary>failed: {_text(failure.case.id)}: {_text(failure.report.cause)}</summary>"
        yield from (*_failure(failure), "</details>")
    for verdict in ("not run", "passed"):
        if ids := [case.id for case in results.cases if results.verdict(case) == verdict]:
            yield (
                f"<details><summary>{verdict}: {len(ids)} cases</summary><pre>"
                + _text("\n".join(ids))
                + "</pre></details>"
            )
    yield "</html>\n"


def _failure(failure: Failure) -> Iterator[str]:
    for name, shares in failure.report.pictures:
        # Even one wrong element among millions gets a bar that can be seen.
        bars = "".join(
            f'<rect x="{part}" y="{6 - 6 * share:.1f}" width="1" height="10"/>'
            for part, share in enumerate(shares)
            if share
        )
        yield f'<figure><svg viewBox="0 0 {len(shares)} 10" preserveAspectRatio="none">{bars}</svg>'
        yield f"<figcaption>{_text(name)}, {_CAPTION}</figcaption></figure>"
    yield f"<pre>{_text(failure)}</pre>"


def _size_class(case: Case) -> list[str]:
    size = case.size * all(spec.size for spec in case.specs)
    return [next(name for name, most in _SIZES.items() if size <= most)]


def _layouts(case: Case) -> list[str]:
    return ["other" if is_stated(layout) else layout for layout in case.layouts.values()] or ["dense"]


def _grid(
    results: Results, columns: Sequence[str], columns_of: Callable[[Case], Sequence[str]]
) -> Iterator[str]:
    cells: dict[tuple[str, str], list[str]] = {}
    for case in results.cases:
        if isinstance(case, Case):
            for column in set(columns_of(case)):
                cells.setdefault((dtypes.name_of(case.dtype), column), []).append(results.verdict(case))
    yield '<table class="grid"><tr><th>' + "".join(f"<th>{column}" for column in columns)
    for dtype in (name for name in dtypes.ALL if any(name == row for row, _ in cells)):
        yield f"<tr><th>{dtype}"
        for verdicts in (cells.get((dtype, column), []) for column in columns):
            style = "failed" if "failed" in verdicts else "open" if "not run" in verdicts else "passed"
            yield f'<td class="{style}">{verdicts.count("passed")}/{len(verdicts)}' if verdicts else "<td>"
    yield "</table>"
