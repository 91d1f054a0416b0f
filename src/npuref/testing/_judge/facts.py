"""What can be seen in a wrong output, with no guess at how the kernel works."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, bits, differs, is_float, is_nan
from ..._ops.parts import Call, elements_at, positions_of, rows_of
from .answer import wrong_elements
from .changes import as_on_arm
from .sample import MOST_ELEMENTS, Sample

#: Each of these gives the very bits of a wrong element.
EXACT = _UNWRITTEN, _OTHER_ZERO, _UNCHANGED, _OTHER_TIE, _QUIETED, _OTHER_NAN, _OTHER_TRUE, _ROUNDED = (
    "never written: the wrong elements hold what the buffer was filled with",
    "only the sign of zero differs",
    "each wrong element is the input, unchanged",
    "only the choice among ties differs from the stable one that exact demands",
    "signalling NaNs were quieted",
    "the bits of NaNs were changed",
    "true is stored as another byte than 1",
    "an integer was rounded to float32",
)
#: No input has such a result, so even one such element is worth a line.
IMPOSSIBLE = _OUTSIDE, _TWICE, _NOT_IN_ROW = (
    "an index lies outside its axis",
    "an index is given twice",
    "a value is not in its row",
)
_ONLY_POSITIONS = "the values are right, and only the indices are wrong"
OF_ELEMENTS = (*EXACT, *IMPOSSIBLE, _ONLY_POSITIONS)

_FALSE_POISON = 0xAA
# Each costs a pass over the rows.
_VALUES_SOUGHT_IN_A_ROW = 32


def poison(right: Array) -> Array:
    """Values that are wrong wherever `right` is right, however a kernel's bools are read."""
    if right.dtype.kind == "b":
        return np.asarray((bits(right) == 0) * np.uint8(_FALSE_POISON)).view(bool)
    return np.asarray(~bits(right)).view(right.dtype)


def facts_in(sample: Sample, poisoned: bool) -> Iterator[tuple[str, Array, bool]]:
    """Each fact, the elements that agree with it, and whether it is sure.

    `poisoned` says that the outputs began as `poison`.
    """
    masks: dict[str, list[list[Array]]] = {}
    for number, (part, wrong) in enumerate(zip(sample.parts, sample.wrong_in_parts)):
        for slot in (slot for slot, mask in enumerate(wrong) if mask.any()):
            for name, mask in (*_in_bits(part, slot, poisoned), *_in_rows(part, slot, wrong[slot])):
                if (mask := mask & wrong[slot]).any():
                    masks.setdefault(name, [list(map(np.zeros_like, each)) for each in sample.wrong_in_parts])
                    masks[name][number][slot] = mask
    for name in (name for name in OF_ELEMENTS if name in masks):
        yield name, sample.flat(masks[name]), name != _UNWRITTEN or any(map(_surely_has_poison, sample.parts))


def _surely_has_poison(part: Call) -> bool:
    """A false may have been computed. So may the poison for a zero, by a kernel that adds to its output."""
    for out, right in zip(part.outputs, part.goldens):
        is_telling = bits(out) != 0 if out.dtype.kind == "b" else bits(right) != 0
        if (is_telling & (bits(out) == bits(poison(right)))).any():
            return True
    return False


def _in_bits(part: Call, slot: int, poisoned: bool) -> Iterator[tuple[str, Array]]:
    name, right, out = part.signature.outputs[slot], part.goldens[slot], part.outputs[slot]
    if poisoned and name in part.signature.outs:
        yield _UNWRITTEN, bits(out) == bits(poison(right))
    if out.dtype.kind == "b":  # a wrong one has only one value to take, so no other fact says anything
        yield _OTHER_TRUE, (bits(out) != 0) == right
        return
    if len(part.inputs) == 1 and (part.inputs[0].dtype, part.inputs[0].shape) == (out.dtype, out.shape):
        yield _UNCHANGED, bits(out) == bits(part.inputs[0])
    if is_float(out.dtype):
        quieted = bits(out) == bits(right) | bits(right).dtype.type(dtypes.quiet_bit(out.dtype))
        yield _OTHER_ZERO, ~differs(right, out, any_zero=True)
        yield _QUIETED, is_nan(right) & quieted
        yield _OTHER_NAN, is_nan(right) & is_nan(out) & ~quieted
    elif out.itemsize >= 4:
        rounded = right.astype(np.float32)
        yield _ROUNDED, (out == rounded.astype(out.dtype)) | (out == as_on_arm(rounded, out.dtype))


def _in_rows(part: Call, slot: int, wrong: Array) -> Iterator[tuple[str, Array]]:
    names, out = part.signature.outputs, part.outputs[slot]
    if positions := positions_of(part, names[slot]):
        yield _NOT_IN_ROW, _not_in_its_row(part, positions, out, wrong)
    elif names[slot] in part.signature.positions:
        if_ties_are_open = dict(zip(names, wrong_elements(part, False)))
        outside = (out < 0) | (out >= rows_of(part, names[slot])[0].shape[-1])
        yield _OUTSIDE, outside
        yield _TWICE, elements_at(part, names[slot], out)[1] & ~outside
        yield _OTHER_TIE, ~if_ties_are_open[names[slot]]
        for values in (name for name in names if positions_of(part, name) == names[slot]):
            yield _ONLY_POSITIONS, if_ties_are_open[names[slot]] & ~if_ties_are_open[values]


def _not_in_its_row(part: Call, positions: str, values: Array, wrong: Array) -> Array:
    x, layout = rows_of(part, positions)
    given, suspects = layout.of(values), layout.of(wrong)
    missing = np.zeros(given.shape, bool)
    columns: Sequence[int] = np.unique(np.nonzero(suspects)[-1])[:_VALUES_SOUGHT_IN_A_ROW].tolist()
    for column in columns:
        missing[..., column] = True
        for start in range(0, x.shape[-1], MOST_ELEMENTS):
            stretch, value = x[..., start : start + MOST_ELEMENTS], given[..., column, None]
            missing[..., column] &= differs(stretch, value, any_nan=True, any_zero=True).all(-1)
    return layout.back(missing, values.shape)
