"""The results of a run, with each way of showing them."""

from __future__ import annotations

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..._base.report_files import write_reports
from .._run.results import Results
from .json_form import as_json
from .junit import as_junit
from .page import as_page
from .text import as_text, headline


class Summary(Results):
    @classmethod
    def of(cls, results: Results) -> Summary:
        return cls(**{each.name: getattr(results, each.name) for each in fields(results)})

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<{headline(self)}>"

    def __str__(self) -> str:
        return as_text(self)

    def require(self) -> None:
        """Raise AssertionError with the summary, unless all cases passed."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(str(self))

    def as_json(self) -> dict[str, Any]:
        """What was run and what came of it, in plain dicts and lists."""
        return as_json(self)

    def write_junit(self, path: str | os.PathLike[str]) -> None:
        write_reports({Path(path): as_junit(self)})

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file."""
        write_reports({Path(path): as_page(self)})
