"""Naming the faults behind wrong elements, but only those that the evidence tells from the others.

Each fault is tried on a sample, element by element. It *explains* the wrong elements that are what it would
give, and *misses* those that it would change but that are something else.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._base.dtypes import Array, bits, is_nan
from .faults import ONLY_POSITIONS, Fault, likely_faults
from .sample import Sample

UNWRITTEN = "never written: the wrong elements hold what the buffer was filled with"
_FILLED = "a stretch of the output holds one value"
FILLED = (_FILLED, f"never written, or cleared: {_FILLED}")
_FALSE_POISON = 0xAA

# Evidence is counted in bits: a coincidence with n of them happens about once in 2**n times.
_ENOUGH = 9
_FEWEST_FOR_A_PART = 12
_BITS_FOR_A_VALUE = 3


def poison(right: Array) -> Array:
    """Values that are wrong wherever `right` is right, however a kernel's bools are read."""
    if right.dtype.kind == "b":
        return np.asarray((bits(right) == 0) * np.uint8(_FALSE_POISON)).view(bool)
    return np.asarray(~bits(right)).view(right.dtype)


class Finding(NamedTuple):
    fault: Fault
    explained: Array
    #: Whether it misses nothing at all. If not, it acts only on some stretch, such as the tail.
    is_everywhere: bool


class Diagnosis(NamedTuple):
    #: The faults that are named, each with the wrong elements of the sample that it accounts for.
    named: list[Finding]
    #: The faults that would account for all of them, whether or not that is enough to name them.
    suspects: list[Fault]


def diagnose(sample: Sample, poisoned: bool) -> Diagnosis:
    """`poisoned` says that the outputs began as `poison`."""
    wrong = sample.wrong
    with np.errstate(all="ignore"):  # a model of a fault overflows as the fault does
        findings = list(
            _findings(sample, chain(_faults_of_the_buffer(sample, poisoned), likely_faults(sample)))
        )
    suspects = [each.fault for each in findings if (each.explained == wrong).all()]

    # Take whatever explains the most of what is left. If several explain the same, none may be named.
    steps, left = [], wrong.copy()
    while most := max((np.count_nonzero(each.explained & left) for each in findings), default=0):
        best = next(each for each in findings if np.count_nonzero(each.explained & left) == most)
        share = best.explained & left
        rivals = [each._replace(explained=share) for each in findings if (each.explained | ~share).all()]
        steps.append(rivals)
        left &= ~share
    named = [found for rivals in steps if (found := _choose(rivals, sample, is_alone=len(steps) == 1))]
    # Whatever spoilt the unexplained elements may have spoilt a few others so that they fit some fault.
    unexplained = int(wrong.sum()) - sum(int(each.explained.sum()) for each in named)
    if unexplained:
        named = [
            each
            for each in named
            if np.count_nonzero(each.explained) >= max(4 * unexplained, _FEWEST_FOR_A_PART)
        ]
    return Diagnosis(named, suspects)


def _findings(sample: Sample, faults: Iterable[Fault]) -> Iterator[Finding]:
    """The faults that explain something, and that no right element speaks against."""
    wrong, signature = sample.wrong, sample.answer.op.signature
    # An op that computes each element alone may have a fault in one stretch, as in its loop for the tail.
    has_local_faults = not (signature.indexes or signature.row_names)
    for fault in faults:
        fits = fault.fits(sample)
        places = np.flatnonzero(fits & wrong)
        if len(places) and fault.is_visible:
            yield Finding(fault, fits & wrong, True)
        elif len(places):
            misses = ~fits & ~(wrong & fault.fits(sample.as_if_right()))
            against, between = misses & ~wrong, slice(places[0], places[-1])
            # Another fault may have spoilt a few of the elements that this one changes.
            if not against[between].any() and np.count_nonzero(misses[between]) <= len(places) // 20:
                is_everywhere = not against.any() and np.count_nonzero(misses) <= len(places) // 4
                if is_everywhere or has_local_faults:
                    yield Finding(fault, fits & wrong, bool(is_everywhere))


def _choose(rivals: Sequence[Finding], sample: Sample, is_alone: bool) -> Finding | None:
    """The one to name among faults that explain the same elements, if there is one."""
    visible = [each for each in rivals if each.fault.is_visible]
    guesses = [each for each in rivals if not each.fault.is_visible]
    guesses = [each for each in guesses if each.is_everywhere] or guesses
    # A buffer may begin with all bits clear or set. If a fault predicts any other value, that says more.
    if (held := bits(sample.actual[0])[rivals[0].explained]).all() and (~held).any():
        guesses = [each for each in guesses if each.fault.fits is not _is_filled] or guesses
    is_sure = len({each.fault.name for each in guesses}) == 1 and guesses[0].fault.can_be_named
    is_sure = is_sure and _evidence(guesses[0], sample) >= _ENOUGH * (1 if is_alone else 2)
    # That positions are wrong can be seen, but a guess tells how.
    if is_sure and all(each.fault.name == ONLY_POSITIONS for each in visible):
        return guesses[0]
    return visible[0] if visible else None


def _evidence(finding: Finding, sample: Sample) -> float:
    """How unlikely it is that a fault should be right by chance: about the values, and about the places."""
    count, size = int(finding.explained.sum()), len(finding.explained)
    expected, actual = (bits(x[0])[finding.explained][:64] for x in (sample.expected, sample.actual))
    distinct = max(len(np.unique(expected)), len(np.unique(actual)))
    is_filled = finding.fault.fits is _is_filled
    if (
        sample.parts[0].form.outputs[sample.slots[0]].dtype.kind == "b"
    ):  # a wrong bool has only one value to take
        values = count / 4 if is_filled or count == size else 0
    else:
        values = _BITS_FOR_A_VALUE * distinct
    if is_filled or not finding.is_everywhere:
        return values - _BITS_FOR_A_VALUE
    choices = math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(size - count + 1)
    return values + choices / math.log(2)


def _faults_of_the_buffer(sample: Sample, poisoned: bool) -> Iterator[Fault]:
    wrong = sample.wrong
    if poisoned:
        # A false is as likely to have been computed as to have been left there.
        is_certain = sample.actual[0].dtype.kind != "b" or (bits(sample.actual[0]) == _FALSE_POISON).any()
        if is_certain:
            yield Fault(UNWRITTEN, _is_poison, is_visible=True)
    if np.count_nonzero(wrong) > 1:
        value = sample.actual[0][wrong][:1]
        is_usual_fill = not poisoned and (len(set(value.tobytes())) == 1 or is_nan(value)[0])
        yield Fault(FILLED[bool(is_usual_fill)], _is_filled)


def _is_poison(sample: Sample) -> Array:
    pairs = zip(sample.expected, sample.actual)
    return np.asarray(np.any([bits(poison(right.astype(x.dtype))) == bits(x) for right, x in pairs], axis=0))


def _is_filled(sample: Sample) -> Array:
    """From the first wrong element to the last, the first output holds one value, which makes them wrong."""
    wrong = sample.wrong
    fits, places = ~wrong, np.flatnonzero(wrong)
    if len(places):
        stretch = slice(places[0], places[-1] + 1)
        expected, actual = (bits(x[0])[stretch] for x in (sample.expected, sample.actual))
        fits[stretch] = (actual == actual[0]).all() and (expected != actual)[wrong[stretch]].all()
    return fits
