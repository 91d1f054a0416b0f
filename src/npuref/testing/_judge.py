"""The verdict on a kernel's outputs: dtype and shape, and then bits, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import dtypes, validation
from .._base.dtypes import Array, bits
from .._base.errors import OpError, Rule
from .._base.tensors import as_array, share_memory
from .._fast import blocks
from .._ops.op import Attrs, Op
from .families import find_family
from .family import Cause, Family, Piece, show
from .report import Mismatches, Report, failure

_UNWRITTEN = "never written: the wrong elements hold what the buffer was filled with"
_FALSE_POISON = 0xAA


def check(
    op: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    *,
    exact: bool = False,
    target: str | None = None,
    title: str | None = None,
    **attrs: Any,
) -> Report:
    """Judge a kernel's `outputs` for `inputs` and the op's attributes, with no tolerance.

    `exact` demands the stable answer where a median ties. `title` heads the report.
    A call that is itself invalid raises OpError.
    """
    family = find_family(op)
    tensors = _listed(family.op, "inputs", inputs)
    if len(tensors) != len(family.op.inputs):
        raise OpError(
            op, Rule.ARGUMENT, f"got {len(tensors)} inputs, but takes {', '.join(family.op.inputs)}"
        )
    arrays, results = family.op.as_inputs(tensors), _listed(family.op, "outputs", outputs)
    for name, result in zip(family.op.outputs, results):
        if result is not None and any(share_memory(as_array(op, name, result), x) for x in arrays):
            raise OpError(
                op,
                Rule.OVERLAP,
                f"the output {name} shares memory with an input, so it would be judged against itself; "
                "keep a copy of the input from before the kernel ran, and pass that",
            )
    return judge(family, title or op, arrays, results, attrs, exact=exact, target=target)


def assert_matches(op: str, inputs: Sequence[Any], outputs: Sequence[Any], **options: Any) -> None:
    """Like `check`, but raises AssertionError with the report."""
    __tracebackhide__ = True
    check(op, inputs, outputs, **options).require()


def _listed(op: Op, name: str, tensors: Any) -> Sequence[Any]:
    if not isinstance(tensors, (list, tuple)):
        detail = f"{name} is a {type(tensors).__name__}, but must be a list of tensors, as in [x]"
        raise OpError(op.name, Rule.ARGUMENT, detail)
    return tensors


def poison(right: Array, out: Array) -> None:
    """Fill `out` with values that are wrong wherever `right` is right, however a kernel's bools are read."""
    if right.dtype.kind == "b":
        np.multiply(bits(right) == 0, np.uint8(_FALSE_POISON), bits(out))
    else:
        np.invert(bits(right), bits(out))


def judge(
    family: Family,
    title: str,
    inputs: Sequence[Array],
    results: Sequence[Any],
    attrs: Attrs,
    *,
    exact: bool,
    target: str | None = None,
    goldens: Sequence[Array] = (),
    poisoned: bool = False,
) -> Report:
    """`goldens` stand in for the reference's results. `poisoned` says that the outputs began as `poison`."""
    op, attrs = family.op, family.op.with_defaults(attrs)
    validation.require_flag(op.name, "exact", exact)
    specs = op.specs(inputs, attrs, target)
    if op.admit and not goldens:
        op.admit(inputs, attrs)
    if len(results) != len(specs):
        detail = f"got {len(results)} outputs, but expected {', '.join(op.outputs)}"
        return failure(title, "wrong number of outputs", detail)
    try:
        outputs = [as_array(op.name, name, result) for name, result in zip(op.outputs, results)]
        op.check_results(outputs, specs, None)
    except OpError as error:
        kinds = {Rule.OUT_DTYPE: "wrong dtype", Rule.OUT_SHAPE: "wrong shape"}
        return failure(title, kinds.get(Rule(error.rule), "an output is not a tensor"), error.detail)
    return _Trial(family, inputs, outputs, attrs, exact, goldens).report(title, poisoned)


@dataclass(frozen=True)
class _Trial:
    family: Family
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    attrs: Attrs
    exact: bool
    goldens: Sequence[Array]

    def piece(self, block: blocks.Block) -> Piece:
        def flat(tensors: Sequence[Array]) -> list[Array]:
            return [blocks.dense(blocks.part(tensor, block)).reshape(-1) for tensor in tensors]

        op = self.family.op
        inputs, attrs = self.family.narrow(self.inputs, self.attrs, block)
        actual, expected = flat(self.outputs), flat(self.goldens)
        if not expected:
            expected = [np.empty_like(out) for out in actual]
            shape = op.specs(inputs, attrs)[0].shape
            op.compute(inputs, [golden.reshape(shape) for golden in expected], attrs)
        return Piece(inputs, attrs, expected, actual, self.inputs)

    def mismatches(self, block: blocks.Block) -> dict[int, Mismatches]:
        out = self.outputs[0]
        return {
            slot: Mismatches.at(blocks.start(block, out.shape) + np.flatnonzero(wrong), out.size)
            for slot, wrong in enumerate(self.family.wrong(self.piece(block), self.exact))
            if wrong.any()
        }

    def report(self, title: str, poisoned: bool) -> Report:
        first = self.outputs[0]
        total = first.size * len(self.outputs)
        parts = blocks.split(first.shape, self.family.block_size(self.inputs, self.attrs))
        found = blocks.each(self.mismatches, parts)
        if not any(found):
            return Report(True, f"{title}: all {total} elements are right", total=total)

        wrong = {
            slot: Mismatches.merge([block[slot] for block in found if slot in block])
            for slot in sorted({slot for block in found for slot in block})
        }
        suspect = self.piece(next(part for part, block in zip(parts, found) if block))
        lines = []
        for slot, mismatches in wrong.items():
            name, out = self.family.op.outputs[slot], self.outputs[slot]
            lines.append(f"{title}: {name} differs at {mismatches.number} of {out.size} elements")
            table = [("index", self.family.heading, "expected", "actual")]
            table += [self.row(slot, place) for place in mismatches.first]
            lines += mismatches.lines(out, table)
        causes = self.causes(wrong, poisoned)
        cause = next((text for text, test in causes if self.fits(test, suspect, parts)), "")
        lines += [f"  {cause}"] if cause else []
        in_tail = all(mismatches.tail(self.outputs[slot]) for slot, mismatches in wrong.items())
        cause = cause or ("only the tail is wrong" if in_tail else "wrong values")
        return Report(False, "\n".join(lines), cause, sum(each.number for each in wrong.values()), total)

    def index(self, place: int) -> list[int]:
        return [int(coordinate) for coordinate in np.unravel_index(place, self.outputs[0].shape)]

    def element(self, place: int) -> Piece:
        return self.piece(tuple(slice(coordinate, coordinate + 1) for coordinate in self.index(place)))

    def row(self, slot: int, place: int) -> tuple[str, str, str, str]:
        piece = self.element(place)
        expected, actual = piece.expected[slot], piece.actual[slot]
        return str(self.index(place)), self.family.describe(piece), show(expected, 0), show(actual, 0)

    def fits(self, cause: Cause, suspect: Piece, parts: Sequence[blocks.Block]) -> bool:
        def test(piece: Piece) -> bool:
            with np.errstate(all="ignore"):  # a model of a fault overflows as the fault does
                return cause(piece)

        if not test(suspect):
            return False
        return len(parts) == 1 or all(blocks.each(lambda block: test(self.piece(block)), parts))

    def causes(self, wrong: dict[int, Mismatches], poisoned: bool) -> Iterator[tuple[str, Cause]]:
        """The faults to try, the most certain first."""
        firsts = {slot: self.element(each.first[0]).actual[slot] for slot, each in wrong.items()}
        # A false is as likely to have been computed as to have been left there.
        if poisoned and not any(first.dtype.kind == "b" and not first[0] for first in firsts.values()):
            yield _UNWRITTEN, self.still_poisoned
        yield from self.family.causes.items()
        if poisoned:
            yield _UNWRITTEN, self.still_poisoned
        elif all(self.looks_unwritten(self.outputs[slot], wrong[slot], firsts[slot]) for slot in wrong):
            fills = " and ".join(show(first, 0) for first in firsts.values())
            yield f"never written: from the first wrong element to the last, all are {fills}", lambda _: True

    def still_poisoned(self, piece: Piece) -> bool:
        for expected, actual, wrong in zip(
            piece.expected, piece.actual, self.family.wrong(piece, self.exact)
        ):
            before = np.empty_like(expected)
            poison(expected, before)
            if (wrong & (bits(before) != bits(actual))).any():
                return False
        return True

    @staticmethod
    def looks_unwritten(out: Array, wrong: Mismatches, first: Array) -> bool:
        """Whether the wrong stretch is all of one value, of a kind that buffers are filled with."""
        is_fill = len(set(first.tobytes())) == 1 or dtypes.is_nan(first)[0] or 2 * wrong.number > out.size
        if not is_fill or wrong.number < 2:
            return False
        for block in blocks.split(out.shape, blocks.capacity(8)):
            start = blocks.start(block, out.shape)
            stretch = slice(max(wrong.first[0] - start, 0), max(wrong.last + 1 - start, 0))
            if (bits(out[block]).reshape(-1)[stretch] != bits(first)).any():
                return False
        return True
