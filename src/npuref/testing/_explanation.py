"""The report on wrong elements: where they lie, what the first ones hold, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from .._base.dtypes import Array
from . import _displacement as displacement
from ._diagnosis import FILLED, Diagnosis, diagnose
from ._kinds import verdict_of
from ._kinds.kind import Answer
from ._kinds.value_faults import show
from ._mismatches import Mismatches
from ._report import STATE_THE_LIMIT, WRONG_VALUES, Report, counted

_SHOWN = 5
_TAIL = "only the tail is wrong"
# Right elements that are sampled, beside the wrong ones.
_WITNESSES = 1 << 13


def explain(title: str, answer: Answer, wrong: Mapping[int, Mismatches], poisoned: bool) -> Report:
    """`wrong` is by the number of the output."""
    verdict, outputs = verdict_of(answer.op), answer.outputs
    wrong_places = np.unique(np.concatenate([each.places for each in wrong.values()]))
    places = _places_to_sample(answer, wrong_places)
    diagnosis = diagnose(verdict.sample(answer, places), poisoned)
    causes = [finding.fault.name for finding in diagnosis.named]
    suspects = {fault.name for fault in diagnosis.suspects}
    first, at_once = next(iter(wrong.values())), verdict.elements_at_once(answer)
    is_sampled = sum(each.count for each in wrong.values()) > sum(len(each.places) for each in wrong.values())
    faults = list(_about_the_faults(answer, diagnosis, places, wrong_places, is_sampled))

    insights = list(_limits_that_allow(diagnosis))
    if not causes and 0 in wrong:
        distances = displacement.find_distances(answer, first.places)
        # Data that repeats fits several distances, and whole slices or rising values fit one by chance.
        is_sure = (
            len(distances) == 1
            and not any(fault.can_be_named for fault in diagnosis.suspects)
            and (distances[0] % at_once or first.count >= 8 * at_once)
        )
        suspects |= {displacement.CAUSE} if distances else set()
        if is_sure:
            causes, side = [displacement.CAUSE], "earlier" if distances[0] < 0 else "later"
            insights.append(
                f"the wrong elements are the right ones from {counted(abs(distances[0]), 'element')} {side}"
            )
    pattern = first.pattern()
    sizes = [(each, outputs[slot].itemsize) for slot, each in wrong.items()]
    if all(each.tail(itemsize) for each, itemsize in sizes):
        is_open = not causes and all(map(takes_many_elements, suspects))
        suspects.add(_TAIL)
        if all(each.is_surely_the_tail(itemsize, at_once) for each, itemsize in sizes):
            causes, pattern = [_TAIL] if is_open else causes, first.tail(sizes[0][1])

    lines = [line for slot, each in wrong.items() for line in _about_one_output(title, answer, slot, each)]
    return Report(
        False,
        "\n  ".join(["\n".join(lines), *faults, *insights]),
        tuple(dict.fromkeys(causes)) or (WRONG_VALUES,),
        mismatches=sum(each.count for each in wrong.values()),
        total=outputs[0].size * len(outputs),
        suspects=frozenset(suspects),
        first_wrong=int(wrong_places[0]),
        pattern=pattern,
        insights=tuple(insights),
        pictures=tuple((answer.op.signature.outputs[slot], each.picture()) for slot, each in wrong.items()),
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
    tail = (
        wrong.tail(out.itemsize)
        if wrong.is_surely_the_tail(out.itemsize, verdict.elements_at_once(answer))
        else ""
    )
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
    answer: Answer, diagnosis: Diagnosis, places: Array, wrong_places: Array, is_sampled: bool
) -> Iterator[str]:
    def first_of(mask: Array) -> str:
        return _index(answer, int(places[mask.argmax()]))

    if not diagnosis.named:
        yield from (fault.hint for fault in diagnosis.suspects if fault.hint)
    elif len(diagnosis.named) == 1 and diagnosis.named[0].fault in diagnosis.suspects:
        yield diagnosis.named[0].fault.name
    else:
        unexplained = np.isin(places, wrong_places)
        noun = "sampled element" if is_sampled or unexplained.sum() < len(wrong_places) else "element"
        for fault, explained, _ in diagnosis.named:
            yield f"{fault.name} ({counted(int(explained.sum()), noun)}, the first at {first_of(explained)})"
            unexplained &= ~explained
        if unexplained.any():
            yield f"no known cause fits the others, the first at {first_of(unexplained)}"


def _limits_that_allow(diagnosis: Diagnosis) -> Iterator[str]:
    if words := ",".join(dict.fromkeys(each.fault.limit for each in diagnosis.named if each.fault.limit)):
        yield f"{STATE_THE_LIMIT}without={words.split(',')}, or --without {words}"
