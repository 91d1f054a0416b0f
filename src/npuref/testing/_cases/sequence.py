"""The built-in cases of any op, as one sequence. Its rules take turns, so any first part has some of each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._base.dtypes import Shape
from .case import Case
from .drawing import Dealer, Wish
from .in_a_row import calls_in_a_row
from .rules import Rules

# A rule has run out once it has given nothing new so many times, and more often than something new.
_MOST_MISSES = 150


def sequence(template: Case, shapes: Sequence[Shape] = ()) -> Iterator[Case]:
    """Distinct cases, without end unless the limits leave only a few. `shapes` are the main input's."""
    rules, seen = Rules(template, Dealer(template.seed)), set[str]()

    def new(calls: Iterable[Case | Wish | None]) -> Iterator[list[Case]]:
        return _new_runs(([case] if case else [] for case in rules.calls(calls)), seen)

    # Each rule with its share of the cases, for as long as it has any.
    shares = {new(rules.on_shapes(shapes)): 1.0} if shapes else {
        new(rules.landmarks()): 23,
        new(rules.several_axes()): 22,
        _new_runs(calls_in_a_row(rules, seen), seen): 14,
        new(rules.large()): 13,
        new(rules.ways_to_broadcast()): 11,
        new(rules.edges()): 9,
        new(rules.at_random()): 8,
        new(rules.corners()): 6,
        new(rules.hard_values()): 6,
        new(rules.each_layout()): 3,
        new(rules.huge()): 2.5,
    }  # fmt: skip
    given = dict.fromkeys(shares, 0)
    while given:
        rule = min(given, key=lambda rule: (given[rule] + 0.5) / shares[rule])
        run = next(rule, [])
        given[rule] += len(run)
        yield from run
        if not run:
            del given[rule]


def _new_runs(runs: Iterable[list[Case]], seen: set[str]) -> Iterator[list[Case]]:
    misses = 0
    for run in runs:
        is_new = run and not any(case.id in seen for case in run)
        misses += -1 if is_new else 1
        if is_new:
            seen.update(case.id for case in run)
            yield run
        elif misses > _MOST_MISSES:
            return
