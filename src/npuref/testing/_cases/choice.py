"""How the cases of a run were chosen, so that a part is never taken for the whole."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

_PATTERNS_SHOWN = 3


class Choice(NamedTuple):
    #: As in "the quick level", and the number of cases that it has under the limits.
    source: str
    offered: int
    #: Each step that took only some of those.
    steps: Sequence[str] = ()
    #: The ids that the user wrote out, and that the source lacks.
    others: Sequence[str] = ()

    def then(self, step: str) -> Choice:
        return self._replace(steps=[*self.steps, step])

    def then_only(self, patterns: Sequence[str]) -> Choice:
        more = len(patterns) - _PATTERNS_SHOWN
        return self.then(f"--only {','.join(patterns[:_PATTERNS_SHOWN])}" + f" and {more} more" * (more > 0))

    def count_in(self, ids: Collection[str]) -> int:
        """How many of these are the source's."""
        return len(set(ids).difference(self.others))

    def in_words(self, ids: Collection[str]) -> str:
        ids, count = set(ids), self.count_in(ids)
        return (
            f"{count} of the {self.offered} cases of {self.source}"
            + f", and {len(ids) - count} from outside it" * (len(ids) > count)
            + f", chosen by {', then by '.join(self.steps)}" * bool(self.steps)
        )

    def left_out(self, ids: Collection[str]) -> list[str]:
        missing = self.offered - self.count_in(ids)
        return [f"{missing} of the {self.offered} cases of {self.source}"] * bool(missing)
