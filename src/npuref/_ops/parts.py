"""A call with its tensors, and the parts that it can be cut into. Each part is a call of the same op."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.dtypes import Array, Shape, bits
from .._fast import blocks, take
from .._fast.blocks import Block
from .._fast.rows import along
from .attributes import Attrs
from .matching import Form, Label, Labels
from .signature import Signature

_ALL = slice(0, None)
# Memory gives fewer bytes from one place hardly quicker than this many.
_SHORTEST_READ = 512


class Call(NamedTuple):
    """In a part, the lengths of `form` are still those of the whole call."""

    signature: Signature
    form: Form
    inputs: Sequence[Array]
    attrs: Attrs
    outputs: Sequence[Array] = ()
    #: The right outputs, for a call under judgement, if they are at hand.
    goldens: Sequence[Array] = ()

    def input(self, name: str) -> Array:
        return self.inputs[self.signature.inputs.index(name)]


class Parts:
    """A block is a slice of each of the `axes`, and names one part of the call. `whole` is never cut."""

    def __init__(self, call: Call, whole: str | None = None) -> None:
        self.call, self._index = call, _scattering_index(call)
        self.axes = tuple(label for label in call.form.free if label[0] != whole)
        self._labels, self._source = call.form.labels, call.signature.source
        if self._source:
            (out,) = call.signature.outputs
            self.axes = tuple((out, axis) for axis in range(call.outputs[0].ndim))
            self._labels = {**self._labels, out: self.axes}
        if self._index:
            table = call.signature.indexes[self._index].into
            self.axes = (*((table, axis) for axis in range(len(call.form.lengths[table]))), *self.axes)
            places = flat_places(call, self._index).reshape(-1)
            self._order = np.argsort(places)
            self._places = places[self._order]

    @property
    def shape(self) -> Shape:
        labels = self._labels[self.call.signature.outputs[0]]
        return tuple(self.call.outputs[0].shape[labels.index(label)] for label in self.axes)

    def positions_in(self, elements: int) -> int:
        """How many positions along the axes give parts of about this many elements in each tensor."""
        call, signature = self.call, self.call.signature
        tensors = dict(zip(signature.outputs, call.outputs))
        if not (self._index or self._source):  # a table is only looked into, and never copied
            tables = {signature.input_with(role.into) for role in signature.indexes.values()}
            tensors |= {name: x for name, x in zip(signature.inputs, call.inputs) if name not in tables}
        each_position = (
            math.prod(length for length, label in zip(x.shape, self._labels[name]) if label not in self.axes)
            for name, x in tensors.items()
        )
        return max(elements // max(*each_position, 1), 1)

    def blocks(self, elements: int) -> list[Block]:
        """The empty block names the whole call."""
        if max([x.size for x in (*self.call.inputs, *self.call.outputs)]) <= elements:
            return [()]
        runs = blocks.split(self.shape, size := self.positions_in(elements))
        return (
            blocks.tiles(self.shape, size) if self._source and runs and self._reads_slivers(runs[0]) else runs
        )

    def _reads_slivers(self, block: Block) -> bool:
        """A few rows of a tall transpose need a few bytes from each row of the input."""
        x, piece = self.call.inputs[0], self[block].inputs[0]
        return piece.size > 0 and piece.shape[-1] < min(x.shape[-1], _SHORTEST_READ // x.itemsize)

    def all(self, holds: Callable[[Call], bool], elements: int) -> bool:
        """Whether this holds for each part of about so many elements."""
        return blocks.every(lambda block: holds(self[block]), self.blocks(elements))

    def all_have_the_bits_of(self, result: Callable[..., Array | None], elements: int) -> bool:
        """For a call with one output. `result` gets a part's inputs, and gives None if they have none."""

        def holds(part: Call) -> bool:
            with np.errstate(all="ignore"):
                right = result(*part.inputs)
            return right is not None and blocks.are_the_same(np.asarray(right), part.outputs[0])

        return self.all(holds, elements)

    def block_at(self, output: str, index: Sequence[Any], positions: int = 1) -> Block:
        """The block of `blocks.split` that has this element of an output."""
        at = dict(zip(self._labels[output], index))
        starts = [
            (at[label] // step * step, step)
            for label, step in zip(self.axes, blocks.steps(self.shape, positions))
        ]
        return tuple(slice(start, start + step) for start, step in starts)

    def within(self, tensor: str, block: Block) -> Block:
        """Where a part lies in one tensor."""
        cuts: dict[Label | None, slice] = dict(zip(self.axes, block))
        return tuple(cuts.get(label, _ALL) for label in self._labels[tensor])

    def __getitem__(self, block: Block) -> Call:
        call, signature = self.call, self.call.signature
        if not block:
            return call

        def cut(names: Sequence[str], tensors: Sequence[Array]) -> list[Array]:
            return [blocks.part(x, self.within(name, block)) for name, x in zip(names, tensors)]

        inputs, outputs = cut(signature.inputs, call.inputs), cut(signature.outputs, call.outputs)
        part = Call(signature, call.form, inputs, call.attrs, outputs, cut(signature.outputs, call.goldens))
        if self._source:
            x, attrs = self._source(inputs[0], block, **call.attrs)
            return part._replace(inputs=[x], attrs=attrs)
        return self._with_its_own_tuples(part, block) if self._index else part

    def _with_its_own_tuples(self, part: Call, block: Block) -> Call:
        """A block of a scatter's table gets the tuples that point into it, counted from its corner."""
        assert self._index
        signature, tuples = part.signature, part.input(self._index)
        batch, axes = tuples.shape[:-1], self.shape[: tuples.shape[-1]]
        first = blocks.start(block[: len(axes)], axes)
        ends = self._places.searchsorted([first, first + math.prod(part.outputs[0].shape[: len(axes)])])
        chosen = np.unravel_index(np.sort(self._order[slice(*ends)]), batch)
        batch_name = signature.names_in(self._index)[0]
        inputs = []
        for name, x in zip(signature.inputs, part.inputs):
            if batch_name in signature.names_in(name):  # its rank must stay
                x = bits(x)[chosen][(None,) * (len(batch) - 1)].view(x.dtype)
            if name == self._index:
                x = (x.astype(np.int64) % axes - [cut.start for cut in block[: len(axes)]]).astype(x.dtype)
            inputs.append(x)
        return part._replace(inputs=inputs)


def _scattering_index(call: Call) -> str | None:
    """The one input of coordinates, if its tuples name places in the outputs, as those of scatter_nd do."""
    signature, words = call.signature, call.form.words
    if len(signature.indexes) != 1 or call.outputs[0].size <= blocks.capacity(8):
        return None
    ((index, role),) = signature.indexes.items()
    batch = words[index][0]
    is_so = (
        tuple(words[index][1:]) == (f"#{role.into}",)
        and role.into not in signature.stated_whole
        and call.input(index).ndim > 1
        and all(
            words[name][:1] == (f"*{role.into}",) and batch not in words[name] for name in signature.outputs
        )
        and not any(
            batch in words[name][1:] or signature.tensor_roles[name].broadcasts for name in signature.inputs
        )
    )
    return index if is_so else None


def as_tuples(call: Call, index: str) -> tuple[Array, Shape]:
    """An input of coordinates with a last axis for each tuple, and the lengths that they count along."""
    into, x = call.signature.indexes[index].into, call.input(index)
    return x if into in call.signature.stars else x[..., None], call.form.lengths[into] or (1,)


def flat_places(call: Call, index: str) -> Array:
    """The place that each tuple names, with the axes that it counts along seen as one."""
    return take.flatten(*as_tuples(call, index), negative=True)


class Rows:
    """Sees a tensor as rows: one for each position along the axes that it shares with another tensor."""

    def __init__(self, labels: Labels, others: Labels) -> None:
        shared = sorted(label for label in labels if label and label in others)
        self._count, first = len(shared), [labels.index(label) for label in shared]
        self._order = first + [axis for axis in range(len(labels)) if axis not in first]

    def of(self, x: Array) -> Array:
        turned = x.transpose(self._order)
        return turned.reshape(*turned.shape[: self._count], math.prod(turned.shape[self._count :]))

    def back(self, rows: Array, shape: Shape) -> Array:
        turned = rows.reshape([shape[axis] for axis in self._order])
        return turned.transpose(np.argsort(self._order).tolist())


def repeats(rows: Array) -> Array:
    """Which elements have stood earlier in their row."""
    found = np.zeros(rows.shape, bool)
    ordered = np.sort(rows) if rows.shape[-1] > 1 else rows
    if (again := ordered[..., 1:] == ordered[..., :-1]).any():
        np.put_along_axis(found, np.argsort(rows, kind="stable")[..., 1:], again, -1)
    return found


def first_repeated_tuple(call: Call, index: str) -> Array | None:
    """Where an input of coordinates names the same place as earlier, if it does."""
    places, into = flat_places(call, index), call.signature.indexes[index].into
    seen = Rows(call.form.labels[index][: places.ndim], call.form.labels[call.signature.input_with(into)])
    rows, length = seen.of(places), math.prod(call.form.lengths[into])
    if rows.size == 0:
        return None
    parts = blocks.split(rows.shape[:-1], max(blocks.capacity(16) // rows.shape[-1], 1))
    if blocks.every(lambda block: along.are_distinct(rows[block], length, -1), parts):
        return None
    return np.asarray(np.argwhere(seen.back(repeats(rows), places.shape))[0])


def rows_of(call: Call, output: str) -> tuple[Array, Rows]:
    """The input's rows that this output of positions counts along, and how to see the output in such rows."""
    axis_name = call.signature.positions[output].along
    source = call.signature.input_with(axis_name)
    labels, ours = call.form.labels[source], call.form.labels[output]
    shared = [label for label in labels if label and label[0] != axis_name]
    return Rows(labels, shared).of(call.input(source)), Rows(ours, shared)


def elements_at(call: Call, output: str, positions: Array) -> tuple[Array, Array]:
    """The input's elements at the positions of this output, and which positions are outside or come twice."""
    x, seen = rows_of(call, output)
    rows = seen.of(positions)
    outside = (rows < 0) | (rows >= x.shape[-1])
    held = np.take_along_axis(bits(x), np.where(outside, 0, rows).astype(np.intp), -1).view(x.dtype)
    return seen.back(held, positions.shape), seen.back(outside | repeats(rows), positions.shape)


def positions_of(call: Call, output: str) -> str | None:
    """For an output of the elements at some positions: the output that has those positions."""
    signature, words = call.signature, call.form.words
    is_data = output not in signature.positions and signature.tensor_roles[output].dtype is None
    return next((name for name in signature.positions if is_data and words[name] == words[output]), None)
