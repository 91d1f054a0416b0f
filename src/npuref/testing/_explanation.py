"""The report on wrong elements: where they lie, what the first ones hold, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from .._base.dtypes import Array
from . import _displacement as displacement
from ._diagnosis import FILLED, Diagnosis, diagnose
from ._kinds import verdict_of
from ._kinds.kind import Answer
from ._kinds.value_faults import show
from ._mismatches import Mismatches
from ._report import WRONG_VALUES, Report

_SHOWN = 5
_TAIL = "only the tail is wrong"
# Right elements that are sampled, beside the wrong ones.
_WITNESSES = 1 << 13


def explain(title: str, answer: Answer, wrong: Mapping[int, Mismatches], poisoned: bool) -> Report:
    """`wrong` is by the number of the output."""
    names, outputs = answer.op.signature.outputs, answer.outputs
    lines = [line for slot, each in wrong.items() for line in _about_one_output(title, answer, slot, each)]

    wrong_places = np.unique(np.concatenate([each.places for each in wrong.values()]))
    places = _places_to_sample(answer, wrong_places)
    diagnosis = diagnose(verdict_of(answer.op).sample(answer, places), poisoned)
    causes = [finding.fault.name for finding in diagnosis.named]
    suspects = {fault.name for fault in diagnosis.suspects}
    lines += [f"  {line}" for line in _about_the_faults(answer, diagnosis, places, wrong_places)]

    first = next(iter(wrong.values()))
    patterns = [first.pattern()] if first.count > 1 else []
    distances = displacement.find_distances(answer, first.places) if not causes and 0 in wrong else []
    suspects |= {displacement.CAUSE} if distances else set()
    if len(distances) == 1:
        (distance,) = distances
        side = "earlier" if distance < 0 else "later"
        patterns.append(f"the wrong elements are the right ones from {abs(distance):,} elements {side}")
        lines.append(f"  {patterns[-1]}")
        causes = [displacement.CAUSE]
    if all(each.tail(outputs[slot].itemsize) for slot, each in wrong.items()):
        suspects.add(_TAIL)
        if not causes and all(
            each.is_surely_the_tail(outputs[slot].itemsize) for slot, each in wrong.items()
        ):
            causes = [_TAIL]
    return Report(
        False,
        "\n".join(lines),
        tuple(dict.fromkeys(causes)) or (WRONG_VALUES,),
        sum(each.count for each in wrong.values()),
        outputs[0].size * len(outputs),
        frozenset(suspects),
        int(wrong_places[0]),
        tuple(patterns),
        tuple((names[slot], each.picture()) for slot, each in wrong.items()),
    )


def takes_many_elements(cause: str) -> bool:
    """Whether a case with this cause may be shrunk until too few elements are wrong to show it."""
    return cause in (WRONG_VALUES, _TAIL, displacement.CAUSE) or cause.endswith(FILLED)


def _index(answer: Answer, place: int) -> str:
    return str([int(coordinate) for coordinate in np.unravel_index(place, answer.outputs[0].shape)])


def _about_one_output(title: str, answer: Answer, slot: int, wrong: Mismatches) -> Iterator[str]:
    verdict, out = verdict_of(answer.op), answer.outputs[slot]
    yield f"{title}: {answer.op.signature.outputs[slot]} differs at {wrong.count} of {out.size} elements"
    table = [("index", verdict.heading, "expected", "actual")]
    for place in wrong.first(_SHOWN):
        one = verdict.sample(answer, np.array([place]))
        table.append(
            (_index(answer, place), verdict.describe(one), show(one.expected[slot]), show(one.actual[slot]))
        )
    widths = [max(map(len, column)) for column in zip(*table)]
    tail = wrong.tail(out.itemsize) if wrong.is_surely_the_tail(out.itemsize) else ""
    yield f"  {'where':{widths[0]}}  [{wrong.picture_text()}]  {tail or wrong.pattern()}".rstrip()
    for row in table:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()
    if wrong.count > _SHOWN:
        yield f"  and {wrong.count - _SHOWN} more"


def _places_to_sample(answer: Answer, wrong_places: Array) -> Array:
    """The wrong elements, the ones that follow the first of them, and others from all over the output."""
    size, most = answer.outputs[0].size, verdict_of(answer.op).most_sampled(answer)
    if size <= most and size <= 10 * _WITNESSES:
        return np.arange(size)
    witnesses = min(most // 4, _WITNESSES)
    near = np.arange(wrong_places[0], min(wrong_places[0] + witnesses // 2, size))
    spread = np.arange(witnesses) * 2_654_435_761 % size  # a step that falls in with no tile
    return np.unique(
        np.concatenate([wrong_places[:: -(-len(wrong_places) // max(most // 2, 1))], near, spread])
    )


def _about_the_faults(
    answer: Answer, diagnosis: Diagnosis, places: Array, wrong_places: Sequence[int] | Array
) -> Iterator[str]:
    named = [finding.fault for finding in diagnosis.named]
    is_all = len(named) == 1 and named[0] in diagnosis.suspects
    for fault, explained, _ in diagnosis.named:
        count, first = np.count_nonzero(explained), _index(answer, int(places[explained.argmax()]))
        sampled = (
            "" if np.isin(wrong_places, places).all() and len(places) > len(wrong_places) - 1 else " sampled"
        )
        yield fault.name + ("" if is_all else f" ({count}{sampled} elements, the first at {first})")
    if named and not is_all:
        unexplained = np.isin(places, wrong_places) & ~np.any(
            [each.explained for each in diagnosis.named], axis=0
        )
        if unexplained.any():
            first = _index(answer, int(places[unexplained.argmax()]))
            yield f"no known cause fits the others, the first at {first}"
    if words := ",".join(dict.fromkeys(fault.limit for fault in named if fault.limit)):
        option = f"without={words.split(',')}, or --without {words}"
        yield f"if the kernel need not take such values, state the limit: {option}"
    if not named:
        yield from (fault.hint for fault in diagnosis.suspects if fault.hint)
