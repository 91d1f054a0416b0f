"""The report on wrong elements: where they lie, what the first ones hold, and why."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, Shape, bits
from ..._ops.parts import Call, as_tuples, elements_at
from .._report import WRONG_VALUES, Outcome, Report, counted
from . import displacement
from .answer import Answer
from .diagnosis import FILLED, Diagnosis, diagnose
from .faults import elements_at_once
from .mismatches import Mismatches
from .sample import Sample, sample_of, slots_with

_SHOWN = 5
_TAIL = "only the tail is wrong"
#: A case with one of these causes may be shrunk until too few elements are wrong to show it.
TAKE_MANY_ELEMENTS = frozenset((WRONG_VALUES, _TAIL, displacement.CAUSE, *FILLED))


def explain(title: str, answer: Answer, wrong: Mapping[int, Mismatches], poisoned: bool) -> Report:
    """`wrong` is by the number of the output."""
    call, (first_slot, first) = answer.parts.call, next(iter(wrong.items()))
    outputs, shape = call.outputs, call.outputs[first_slot].shape
    wrong_places = np.unique(
        np.concatenate([each.places for slot, each in wrong.items() if slot in slots_with(call, first_slot)])
    )
    sample = sample_of(answer, first_slot, wrong_places)
    diagnosis = diagnose(sample, poisoned)
    causes = [finding.fault.name for finding in diagnosis.named]
    suspects = {fault.name for fault in diagnosis.suspects}
    at_once = elements_at_once(call)
    is_sampled = sample.wrong.sum() < first.count
    faults = list(_about_the_faults(diagnosis, sample, is_sampled))

    insights = []
    if not causes and 0 in wrong:
        distances = displacement.find_distances(answer, np.sort(first.places))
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
        is_open = not causes and suspects <= TAKE_MANY_ELEMENTS
        suspects.add(_TAIL)
        if all(each.is_surely_the_tail(itemsize, at_once) for each, itemsize in sizes):
            causes, pattern = [_TAIL] if is_open else causes, first.tail(sizes[0][1])

    lines = [line for slot, each in wrong.items() for line in _about_one_output(title, answer, slot, each)]
    words = [word for each in diagnosis.named for word in each.fault.limit.split(",") if word]
    return Report(
        Outcome.WRONG_VALUES,
        "\n  ".join(["\n".join(lines), *faults, *insights]),
        tuple(dict.fromkeys(causes)) or (WRONG_VALUES,),
        mismatches=sum(each.count for each in wrong.values()),
        total=sum(out.size for out in outputs),
        suspects=frozenset(suspects),
        first_wrong=(call.signature.outputs[first_slot], _index(first.first(1)[0], shape)),
        pattern=pattern,
        insights=tuple(insights),
        pictures=tuple((call.signature.outputs[slot], each.picture()) for slot, each in wrong.items()),
        guesses=tuple(fault.hint for fault in diagnosis.suspects if fault.hint and not diagnosis.named),
        limits=(("without", list(dict.fromkeys(words))),) * bool(words),
    )


def _index(place: int, shape: Shape) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(place, shape)))


def _about_one_output(title: str, answer: Answer, slot: int, wrong: Mismatches) -> Iterator[str]:
    parts, call = answer.parts, answer.parts.call
    name, out = call.signature.outputs[slot], call.outputs[slot]
    yield f"{title}: {name} differs at {wrong.count} of {out.size} elements"
    rows = []
    for index in (_index(place, out.shape) for place in wrong.first(_SHOWN)):
        block = parts.block_at(name, index)
        part = answer.with_goldens(block)
        within = tuple(at - cut.start for at, cut in zip(index, parts.within(name, block)))
        expected, actual = (_show(x[slot], within) for x in (part.goldens, part.outputs))
        sources = dict(_sources(part, slot, within))
        rows.append({"index": str(list(index)), **sources, "expected": expected, "actual": actual})
    table = [list(rows[0]), *([row.get(heading, "") for heading in rows[0]] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    tail = wrong.tail(out.itemsize) if wrong.is_surely_the_tail(out.itemsize, elements_at_once(call)) else ""
    yield f"  {'where':{widths[0]}}  [{wrong.picture_text()}]  {tail or wrong.pattern()}".rstrip()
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
                _show(elements_at(part, name, positions)[0], index)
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
            yield name, _show(x, (0,) * x.ndim)


def _show(x: Array, index: tuple[int, ...]) -> str:
    """One element, and its bits."""
    pattern = int(bits(x)[index])
    element = np.array([pattern], dtypes.unsigned(x.dtype)).view(x.dtype)
    if dtypes.is_nan(element)[0]:
        text = "-nan" if pattern >= dtypes.sign_mask(x.dtype) else "nan"
    else:
        text = str((element.astype(np.float32) if dtypes.name_of(x.dtype) == "bfloat16" else element)[0])
    return f"{text} (0x{pattern:0{2 * x.itemsize}x})"


def _about_the_faults(diagnosis: Diagnosis, sample: Sample, is_sampled: bool) -> Iterator[str]:
    def first_of(mask: Array) -> list[int]:
        return list(
            _index(sample.places[mask].min(), sample.answer.parts.call.outputs[sample.slots[0]].shape)
        )

    if len(diagnosis.named) == 1 and diagnosis.named[0].fault in diagnosis.suspects:
        yield diagnosis.named[0].fault.name
    elif diagnosis.named:
        unexplained, noun = sample.wrong.copy(), "sampled element" if is_sampled else "element"
        for fault, explained, _ in diagnosis.named:
            yield f"{fault.name} ({counted(int(explained.sum()), noun)}, the first at {first_of(explained)})"
            unexplained &= ~explained
        if unexplained.any():
            yield f"no known cause fits the others, the first at {first_of(unexplained)}"
