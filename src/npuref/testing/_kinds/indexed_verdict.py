"""The verdict on ops such as gather_nd, and their likely faults."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._base.dtypes import Array, bits, differs, is_float
from ..._fast import blocks, take
from .kind import Answer, Fault, Sample, Verdict, at
from .value_faults import CLIPPED, NAN_FAULTS, OTHER_ZERO, Change, changes, matches


class IndexedVerdict(Verdict):
    heading = "tuple"

    def block_size(self, answer: Answer) -> int:
        return max(take.block_size(*answer.inputs) // 2, 1)  # the masks need room too

    def expected(self, answer: Answer, block: blocks.Block) -> Array:
        if answer.goldens:
            return blocks.part(answer.goldens[0], block)
        actual = blocks.part(answer.outputs[0], block)
        expected = np.empty(actual.shape, actual.dtype)
        answer.op.compute(take.narrow(answer.inputs[0], answer.inputs[1], block), [expected], answer.attrs)
        return expected

    def wrong(self, answer: Answer, block: blocks.Block) -> list[Array]:
        return [differs(self.expected(answer, block), blocks.dense(blocks.part(answer.outputs[0], block)))]

    def most_sampled(self, answer: Answer) -> int:
        return super().most_sampled(answer) * 2 // max(answer.inputs[1].shape[-1], 2)

    def sample(self, answer: Answer, places: Array) -> Sample:
        params, indices = answer.inputs
        depth = indices.shape[-1]
        numbers, offsets = np.divmod(places, math.prod(params.shape[depth:]))
        tuples = at(indices, numbers[:, None] * depth + np.arange(depth))
        negative = answer.attrs["negative_index_support"]
        expected = (
            at(answer.goldens[0], places) if answer.goldens else _read(params, tuples, offsets, negative)
        )
        return Sample(answer, [tuples, offsets], [expected], [at(answer.outputs[0], places)])

    def wrong_in(self, sample: Sample) -> Array:
        return differs(sample.expected[0], sample.actual[0])

    def describe(self, sample: Sample) -> str:
        return str(tuple(sample.sources[0][0].tolist()))

    def faults(self, sample: Sample) -> Iterator[Fault]:
        params, indices = sample.answer.inputs
        for name, change, limit in changes(params.dtype):
            yield Fault(name, _changed_by(change), limit=limit)
        yield CLIPPED
        if is_float(params.dtype):
            yield from (OTHER_ZERO, *NAN_FAULTS)
        if params.size:
            first, axes = indices[(0,) * (indices.ndim - 1)], params.shape[: indices.shape[-1]]
            # A few tuples fit many faults by chance, however wide their slices are.
            is_enough = len(np.unique(sample.sources[0][self.wrong_in(sample)][:4096], axis=0)) >= 12
            others: list[tuple[str, Change, str]] = [
                ("every slice comes from the first tuple", lambda tuples: tuples * 0 + first, ""),
                ("the coordinates of each tuple were reversed", lambda tuples: tuples[:, ::-1], ""),
                ("negative coordinates were clamped to 0", lambda tuples: tuples.clip(0), "negative-indices"),
                (
                    "negative coordinates were used as they are",
                    lambda t: _with_signs(t, axes),
                    "negative-indices",
                ),
            ]
            for name, change, limit in others:
                yield Fault(name, partial(_reads, change), limit=limit, can_be_named=is_enough)

    def elements_at_once(self, answer: Answer) -> int:
        return math.prod(answer.inputs[0].shape[answer.inputs[1].shape[-1] :])


def _read(params: Array, tuples: Array, offsets: Array, negative: bool = True) -> Array:
    """One element of the slice that each tuple names, or zero if the tuple is outside the table."""
    axes, slice_shape = params.shape[: tuples.shape[1]], params.shape[tuples.shape[1] :]
    inside = ~take.outside(tuples, axes, negative).any(axis=1)
    found = np.zeros(len(tuples), bits(params).dtype)
    within_slice = np.unravel_index(offsets[inside], slice_shape) if slice_shape else ()
    found[inside] = bits(params)[(*tuples[inside].T, *within_slice)]
    return found.view(params.dtype)


def _changed_by(change: Change) -> Callable[[Sample], Array]:
    def fits(sample: Sample) -> Array:
        model = change(sample.expected[0])
        # Where the change leaves a NaN alone, its bits must stay too.
        return np.where(
            differs(model, sample.expected[0]), matches(model, sample), ~differs(model, sample.actual[0])
        )

    return fits


def _reads(change: Change, sample: Sample) -> Array:
    """Where the output comes from the changed tuples."""
    tuples, offsets = sample.sources
    return ~differs(_read(sample.answer.inputs[0], change(tuples), offsets), sample.actual[0])


def _with_signs(tuples: Array, axes: tuple[int, ...]) -> Array:
    """The tuples that coordinates reach when they are flattened with their signs."""
    steps = np.array([math.prod(axes[axis + 1 :]) for axis in range(len(axes))])
    return np.stack(np.unravel_index((tuples.astype(np.int64) * steps).sum(1) % math.prod(axes), axes), 1)
