"""From the lengths that are wanted for each name to the nearest call within the limits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from ..._base.dtypes import DType, Shape
from ..._base.tensors import Spec, round_up
from ..._ops.attributes import AttrType
from ..._ops.matching import Lengths, choices, dtype_of, is_among, known_values, shape_of
from ..._ops.roles import Attr
from ..._ops.signature import Signature, bare
from .case import Case
from .fitting import counting_names, fitted, longest_counted, with_other_lengths
from .limits import NO_LIMIT

#: (attribute's name, the values that it can take) -> one of them.
Pick = Callable[[str, Sequence[Any]], Any]
#: For an input that is broadcast: which of its name's last axes it has in full. It lacks any before those.
#: For one that is longer: which of its own last axes are not.
Masks = Mapping[str, Sequence[bool]]


def with_dtypes(case: Case, dtype: DType, index_dtype: DType | None = None) -> Case:
    """A template gets specs without shapes. A case keeps its indices' dtype, unless one is given."""
    signature = case.op.signature
    specs = []
    for name, spec in zip(signature.inputs, case.specs or [Spec(dtype, ())] * len(signature.inputs)):
        if name in signature.indexes:
            specs.append(Spec(index_dtype or spec.dtype, spec.shape))
        else:
            specs.append(Spec(dtype_of(signature, name, {"dtype": dtype}), spec.shape))
    return replace(case, specs=tuple(specs))


def sized(case: Case, wanted: Lengths, pick: Pick, masks: Masks, most: int = NO_LIMIT) -> Case | None:
    """A call with the dtypes, values and layouts of `case`, and no more than `most` elements in a tensor."""
    signature = case.op.signature
    lengths = _Sizing(case, wanted).within_limits(min(most, case.limits.max_elements))
    specs = [
        Spec(spec.dtype, _shape(case, name, lengths, masks.get(name)))
        for name, spec in zip(signature.inputs, case.specs)
    ]
    if signature.has_a_scalar_row(lengths) and specs[signature.inputs.index(signature.data[0])].shape:
        return None  # only a scalar may lack the axis of its rows
    attributes: dict[str, Any] = {}
    # A function for the choices may ask for any attribute that has none.
    late = [name for name, role in signature.having(Attr).items() if callable(role.choices)]
    for name in sorted(signature.attributes, key=late.__contains__):
        known = known_values(signature, lengths, specs, attributes)
        if name in signature.axes:
            allowed: Sequence[Any] = dims_of(signature, signature.axes[name].name, lengths)
        else:
            allowed = choices(case.op.name, signature, name, known)
        if not (allowed := _within_limits(case, name, allowed)):
            return None
        attributes[name] = pick(name, allowed)
    return fitted(replace(case, specs=tuple(specs), attributes=attributes))


def _within_limits(case: Case, name: str, allowed: Sequence[Any]) -> Sequence[Any]:
    """Of an attribute's values."""
    role = case.op.signature.roles[name]
    if stated := case.limits.stated_values(case.op, name):
        return [
            each for each in stated if (isinstance(role, Attr) and role.any_value) or is_among(each, allowed)
        ]
    is_plain = case.op.signature.types[name] not in (AttrType.LIST, AttrType.NUMBER)
    return allowed if is_plain else [each for each in allowed if case.limits.allows(case.op, name, each)]


def _shape(case: Case, name: str, lengths: Lengths, mask: Sequence[bool] | None) -> Shape:
    signature = case.op.signature
    words, is_longer = signature.words[name], signature.tensor_roles[name].longer
    shape = shape_of(words, lengths)
    if mask is None or ("longer-input" if is_longer else "broadcasting") in case.limits.without:
        return shape
    if is_longer:
        as_named = ([True] * len(shape) + list(mask))[-len(shape) :]
        return tuple(
            length if is_so else length + 1 + 2 * (length > 2) for length, is_so in zip(shape, as_named)
        )
    return shape_of(words, {**lengths, **{star: _masked(lengths[star], mask) for star in signature.stars}})


def _masked(axes: Shape, mask: Sequence[bool]) -> Shape:
    return tuple(length if is_full else 1 for length, is_full in zip(axes[::-1], mask[::-1]))[::-1]


def dims_of(signature: Signature, axis_name: str, lengths: Lengths) -> tuple[int, int]:
    """Where an axis is, counted from the front and from the back."""
    words = signature.words[signature.input_with(axis_name)]
    front = len(shape_of(words[: words.index(axis_name)], lengths))
    return front, front - max(len(shape_of(words, lengths)), 1)


def resized(case: Case, wanted: Lengths, masks: Masks | None = None) -> Case | None:
    """A call like this one, whose attributes and broadcasting change only as far as they must."""

    def nearest(name: str, allowed: Sequence[Any]) -> Any:
        value = case.attributes[name]
        if name in case.op.signature.axes:
            return allowed[value < 0]
        is_past_the_end = isinstance(allowed, range) and value > allowed[-1]
        return value if is_among(value, allowed) else allowed[-1 if is_past_the_end else 0]

    def the_same(name: str, allowed: Sequence[Any]) -> Any:
        return case.attributes[name] if name in open_ended else nearest(name, allowed)

    masks = masks_of(case) if masks is None else masks
    open_ended = [name for name, role in case.op.signature.having(Attr).items() if role.any_value]
    return (sized(case, wanted, the_same, masks) if open_ended else None) or sized(
        case, wanted, nearest, masks
    )


def masks_of(case: Case) -> Masks:
    signature, masks = case.op.signature, {}
    for name in with_other_lengths(case):
        words = signature.words[name]
        if signature.tensor_roles[name].longer:
            named = shape_of(words, case.form.lengths)
            masks[name] = [ours == theirs for ours, theirs in zip(case.tensors[name].shape, named)]
        else:
            first = next(place for place, word in enumerate(words) if word[0] == "*")
            labels = case.form.labels[name][first:]
            masks[name] = [label is not None for label in labels[: len(labels) - len(words[first + 1 :])]]
    return masks


def fewest_axes(signature: Signature, name: str) -> int:
    """A name with a * may have none, unless tuples count along it."""
    return int(name not in signature.stars or any(role.into == name for role in signature.indexes.values()))


def fewest_lengths(signature: Signature) -> Lengths:
    """Of a small call with the lowest ranks: a scalar, if the op takes one."""
    lengths = {name: (3,) * fewest_axes(signature, name) for name in signature.names}
    return lengths | {role.name: () for role in signature.axes.values() if role.scalar}


def ways_to_read(signature: Signature, shape: Shape) -> Iterator[Lengths]:
    """Each way in which the axes of the main input can divide among its names."""
    words = signature.words[signature.data[0]]
    if not shape and any(role.scalar for role in signature.axes.values()):
        yield dict.fromkeys(map(bare, words), ())
    ranks = (
        range(fewest_axes(signature, bare(word)), len(shape) + 1) if word[0] == "*" else [1] for word in words
    )
    for counts in (counts for counts in product(*ranks) if sum(counts) == len(shape)):
        starts = [sum(counts[:place]) for place in range(len(words))]
        yield {
            bare(word): shape[start : start + count]
            for word, start, count in zip(words, starts, counts)
            if not word.isdecimal()
        }


class _Sizing:
    """Each step changes the lengths as little as one limit demands."""

    def __init__(self, case: Case, wanted: Lengths) -> None:
        self._case, self._signature, self._limits = case, case.op.signature, case.limits
        self._axes = {name: list(wanted[name]) for name in self._signature.names}

    def within_limits(self, most: int) -> Lengths:
        signature = self._signature
        if "outer-axis" in self._limits.without:
            for role in signature.axes.values():
                names = signature.names_in(signature.input_with(role.name))
                self._axes |= {
                    name: [] for name in names[names.index(role.name) + 1 :] if name in signature.stars
                }
        for tensor in signature.words:
            self._merge_axes(tensor)
        longest = longest_counted(self._case)
        for name in signature.names:
            self._split_axes(name, min(self._limits.max_axis, longest.get(name, NO_LIMIT)))
        for words in signature.words.values():
            self._shrink(words, most)
        for name, index in signature.indexes.items():
            if index.unique:
                self._shrink(counting_names(self._case, name), math.prod(self._axes[index.into]))
        return {name: tuple(axes) for name, axes in self._axes.items()}

    def _names_in(self, tensor: str) -> list[str]:
        return [name for name in self._signature.names_in(tensor) if name in self._axes]

    def _shape(self, words: Sequence[str]) -> Shape:
        """A length that an attribute gives is not chosen yet, and counts as 1."""
        lengths = {name: tuple(axes) for name, axes in self._axes.items()}
        return shape_of(words, dict.fromkeys(self._signature.attributes, (1,)) | lengths)

    def _has_room(self, tensor: str, more: int) -> bool:
        return len(self._shape(self._signature.words[tensor])) + more <= self._limits.max_rank

    def _step(self, name: str, axis: int) -> int:
        """What the length of this axis must be a multiple of."""
        last = [each for each in self._names_in(self._signature.data[0]) if self._axes[each]][-1:]
        is_last = [name] == last and axis == len(self._axes[name]) - 1
        return self._limits.block(self._case.dtype) if is_last else 1

    def _merge_axes(self, tensor: str) -> None:
        while not self._has_room(tensor, 0):
            spare = [
                name
                for name in self._names_in(tensor)
                if len(self._axes[name]) > fewest_axes(self._signature, name)
            ]
            if not spare:
                return
            axes = max((self._axes[name] for name in spare), key=lambda axes: (len(axes), -math.prod(axes)))
            axes[:2] = [axes[0] * axes[1]] if len(axes) > 1 else []

    def _split_axes(self, name: str, longest: int) -> None:
        axes = self._axes[name]
        for from_the_back in range(1, self._limits.max_rank + 1):
            if (axis := len(axes) - from_the_back) < 0:
                return
            step = self._step(name, axis)
            steps, most = round_up(axes[axis], step) // step, max(longest // step, 1)
            having = [tensor for tensor in self._signature.words if name in self._names_in(tensor)]
            may_split = name in self._signature.stars and all(self._has_room(each, 1) for each in having)
            if steps > most and may_split:
                fewest = -(-steps // most)
                rows = next(
                    (rows for rows in range(fewest, fewest + min(fewest, 500)) if steps % rows == 0), fewest
                )
                axes[axis : axis + 1] = [rows, -(-steps // rows) * step]
            else:
                axes[axis] = min(steps, most) * step

    def _shrink(self, words: Sequence[str], most: int) -> None:
        """To so many elements. The longest axis gives way first, by at most half at a time."""
        names = [name for name in self._axes if name in words or f"*{name}" in words]
        while (size := math.prod(self._shape(words))) > most:
            long = [
                (length, name, axis)
                for name in names
                for axis, length in enumerate(self._axes[name])
                if length > self._step(name, axis)
            ]
            if not long:
                return
            length, name, axis = max(long)
            step = self._step(name, axis)
            self._axes[name][axis] = max(max(length * most // size, length // 2) // step, 1) * step
