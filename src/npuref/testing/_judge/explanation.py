"""The report on wrong elements: where they lie, what the first ones hold, and why."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ..._base.dtypes import Shape
from ..._ops.parts import Call, as_tuples, elements_at
from .._report import WRONG_VALUES, Outcome, Report
from .answer import Answer
from .clues import gather, seen_and_fitting
from .evidence import element
from .facts import IMPOSSIBLE
from .mismatches import Mismatches
from .patterns import elements_at_once, patterns_in
from .sample import Sample

_SHOWN = 5


def explain(
    title: str, answer: Answer, wrong: Mapping[int, Mismatches], poisoned: bool, layouts: Mapping[str, str]
) -> Report:
    """`wrong` is by the number of the output."""
    call, (slot, first) = answer.parts.call, next(iter(wrong.items()))
    patterns = list(patterns_in(answer, wrong, poisoned))
    clues = gather(Sample(answer, wrong), poisoned, layouts, {each.name: each.is_sure for each in patterns})
    causes, fits = seen_and_fitting(clues)
    lines = [line for each in wrong.items() for line in _about_one_output(title, answer, *each)]
    return Report(
        Outcome.WRONG_VALUES,
        "\n".join(lines),
        tuple(causes),
        mismatches=sum(each.count for each in wrong.values()),
        total=sum(out.size for out in call.outputs),
        clues=clues,
        explained_by=tuple(cause for cause in causes if cause != WRONG_VALUES),
        fits=tuple(fits),
        first_wrong=(call.signature.outputs[slot], _index(first.first(1)[0], call.outputs[slot].shape)),
        pattern=_pattern(call, slot, first),
        insights=(
            *(name for name in clues.facts if name in IMPOSSIBLE),
            *(each.detail for each in patterns if each.detail),
        ),
        pictures=tuple((call.signature.outputs[slot], each.picture()) for slot, each in wrong.items()),
    )


def _pattern(call: Call, slot: int, wrong: Mismatches) -> str:
    itemsize = call.outputs[slot].itemsize
    return (
        wrong.tail(itemsize)
        if wrong.is_surely_the_tail(itemsize, elements_at_once(call))
        else wrong.pattern()
    )


def _index(place: int, shape: Shape) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(place, shape)))


def _about_one_output(title: str, answer: Answer, slot: int, wrong: Mismatches) -> Iterator[str]:
    call = answer.parts.call
    name, out = call.signature.outputs[slot], call.outputs[slot]
    yield f"{title}: {name} differs at {wrong.count} of {out.size} elements"
    rows = []
    for index in (_index(place, out.shape) for place in wrong.first(_SHOWN)):
        part, within = answer.at(name, index)
        expected, actual = (element(x[slot], within) for x in (part.goldens, part.outputs))
        sources = dict(_sources(part, slot, within))
        rows.append({"index": str(list(index)), **sources, "expected": expected, "actual": actual})
    table = [list(rows[0]), *([row.get(heading, "") for heading in rows[0]] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    yield f"  {'where':{widths[0]}}  [{wrong.picture_text()}]  {_pattern(call, slot, wrong)}".rstrip()
    for row in table:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()
    if wrong.count > _SHOWN:
        yield f"  and {wrong.count - _SHOWN} more"


def _sources(part: Call, slot: int, index: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    """A heading and a cell for each input that one element of a part was plainly computed from."""
    signature = part.signature
    for name, positions in zip(signature.outputs, part.outputs):
        if name in signature.positions and positions.shape == part.outputs[slot].shape:
            along = signature.positions[name].along
            last = math.prod(part.form.lengths[along]) - 1
            held = (
                element(elements_at(part, name, positions)[0], index)
                if 0 <= positions[index] <= last
                else f"outside [0, {last}]"
            )
            yield f"{signature.input_with(along)} at the kernel's index", held
            return
    for name, x in zip(signature.inputs, part.inputs):
        if name in signature.indexes:
            tuples = as_tuples(part, name)[0]
            if tuples.size == tuples.shape[-1]:
                yield "tuple", str(tuple(tuples.reshape(-1).tolist()))
        elif x.size == 1:
            yield name, element(x, (0,) * x.ndim)
