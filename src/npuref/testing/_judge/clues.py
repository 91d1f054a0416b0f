"""Gathering the clues of a wrong answer, and the causes that they show with no further call."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._base.dtypes import Array, bits
from .._clues import Clues
from .._report import WRONG_VALUES
from .facts import EXACT, facts_in
from .mistakes import agreement
from .sample import Sample


def gather(sample: Sample, poisoned: bool, layouts: Mapping[str, str], patterns: Mapping[str, bool]) -> Clues:
    """`patterns` are facts about all wrong elements together, each with whether it is more than chance."""
    with np.errstate(all="ignore"):  # a mistake overflows as the kernel does
        seen = [*facts_in(sample, poisoned), *((name, sample.wrong, sure) for name, sure in patterns.items())]
        mistakes, untried = [], []
        best: dict[str, tuple[tuple[bool, int], Array]] = {}
        for variant, agrees in agreement(sample, layouts):
            if agrees is None:
                untried.append(variant.name)
            elif count := int(np.count_nonzero(agrees & sample.wrong)):
                is_possible = bool((agrees | sample.wrong).all())
                mistakes += [variant] * is_possible
                if variant.name not in best or (is_possible, count) > best[variant.name][0]:
                    best[variant.name] = (is_possible, count), agrees
    explained = {name: agrees for name, agrees, _ in seen} | {
        name: agrees for name, (_, agrees) in best.items()
    }
    return Clues(
        sample.shares(explained),
        [name for name, _, is_sure in seen if is_sure],
        mistakes,
        untried,
        _only_value(sample),
    )


def _only_value(sample: Sample) -> int | None:
    slots = {slot for masks in sample.wrong_in_parts for slot, mask in enumerate(masks) if mask.any()}
    outputs = [bits(part.outputs[slot]) for part in sample.parts for slot in slots]
    ends = {int(end) for out in outputs for end in (out.min(), out.max())}
    return ends.pop() if len(ends) == 1 else None


def exact_names(clues: Clues) -> list[str]:
    """The facts and mistakes that give the very bits of the elements that they explain."""
    return [*(name for name in clues.facts if name in EXACT), *clues.mistake_names]


def seen_and_fitting(clues: Clues) -> tuple[list[str], list[str]]:
    """The causes that can be seen, and the mistakes that fit. Both are about the whole output.

    A few elements of any garbage agree with some fact, so one that leaves others unexplained is not named.
    """
    exact, mistakes = [name for name in clues.facts if name in EXACT], clues.mistake_names
    if seen := clues.whole_cover(exact):
        return seen, [name for name in mistakes if len(seen) > 1 and clues.whole_cover([name])]
    together = clues.whole_cover([*exact, *mistakes])
    seen = [name for name in together if name in exact]
    rest = Clues(clues.unexplained_by(seen))
    seen.append(next((name for name in clues.facts if rest.whole_cover([name])), WRONG_VALUES))
    return seen, [name for name in mistakes if name in together or rest.whole_cover([name])]
