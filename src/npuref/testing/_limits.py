"""What a kernel is not meant to take. Limits decide which cases are made, never how a result is judged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from .._base import dtypes as dtype_names
from .._base import targets, validation
from .._base.dtypes import DType, Shape, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, round_up
from .._base.validation import one_or_many, parse_dtype, require_count
from .._ops.op import Op
from . import _values as values

BLOCK_BYTES = 32
NO_LONGEST_AXIS = 1 << 62
# An output's guard is no wider.
_MOST_PADDING = 1 << 14
WORDS = (
    *values.WORDS, "empty", "scalar", "strided", "strided-output", "partial-block", "negative-indices",
    "outer-axis", "invalid-calls",
)  # fmt: skip


@dataclass(frozen=True)
class Limits:
    target: str | None = None
    #: Of the first input.
    dtypes: tuple[DType, ...] = ()
    without: frozenset[str] = frozenset()
    max_rank: int = targets.MAX_RANK
    max_axis: int = NO_LONGEST_AXIS
    #: Of indices and positions, if it is not the usual.
    index_dtype: DType | None = None
    padding: int = 1
    #: Whether the kernel takes its outputs from us, and also in another dtype than the result's.
    takes_outputs: bool = True
    casts_outputs: bool = True

    def block(self, dtype: DType) -> int:
        """What the first input's last axis must be a multiple of."""
        return BLOCK_BYTES // dtype.itemsize if "partial-block" in self.without else 1

    def fit(self, length: int, step: int = 1) -> int:
        """The nearest length that is allowed for an axis, and is a multiple of `step`."""
        return min(round_up(length, step), self.max_axis // step * step)

    def fit_shape(self, shape: Shape, dtype: DType) -> Shape:
        return (*map(self.fit, shape[:-1]), *(self.fit(last, self.block(dtype)) for last in shape[-1:]))

    def rows_for(self, rows: int, wanted: int, length: int) -> int:
        """How many rows to make, if their length had to differ from the one that was wanted."""
        elements = rows * wanted if length < wanted else min(rows * length, max(rows * wanted, 1 << 24))
        return max(elements // length, 1)

    def spread(self, length: int, axes: int, room: int, step: int = 1) -> Shape:
        """A shape of about `length` elements, whose last axis is a multiple of `step`.

        It has `axes` axes, or up to `room` if those would be too long.
        """
        if axes == 0:
            return ()
        units, longest = round_up(length, step) // step, self.max_axis // step
        if axes == 1 and (units <= longest or room <= 1):
            return (self.fit(length, step),)
        if units > longest * self.max_axis ** max(axes - 2, 0):
            fewest = -(-units // longest)
            exact = (rows for rows in range(fewest, min(2 * fewest, fewest + 500)) if units % rows == 0)
            rows = next(exact, fewest)
            return (*self.spread(rows, max(axes - 1, 1), room - 1), -(-units // rows) * step)
        first = max(factor for factor in range(1, int(units ** (1 / axes)) + 2) if units % factor == 0)
        first = 1 if first == units else first
        return (self.fit(first), *self.spread(units // first * step, axes - 1, room - 1, step))

    def left_out(self, op: Op) -> Iterator[str]:
        """In words, what no case has because of these limits."""
        if others := [name for name in op.support[None] if name not in map(name_of, self.dtypes)]:
            yield f"the dtypes {', '.join(others)}"
        yield from (word for word in WORDS if word in self.without)
        if self.max_rank < targets.MAX_RANK:
            yield f"ranks above {self.max_rank}"
        if self.max_axis < NO_LONGEST_AXIS:
            yield f"axes longer than {self.max_axis}"
        if self.index_dtype is not None:
            yield f"indices that are not {self.index_dtype}"
        if self.padding > 1:
            yield f"writes into an output's padding, up to a multiple of {self.padding} bytes"
        if op.signature.casts_output and not self.casts_outputs:
            yield "an out that is not bool"
        if self.target in targets.ASCEND:
            if op.time_out_sizes:
                yield f"sizes on which {self.target} may time out"
            tensors = op.signature.tensors
            if any(op.dense_on_ascend(name, dtype) for name in tensors for dtype in self.dtypes):
                yield f"strides that {self.target} need not take"


def make_limits(
    op: Op,
    target: Any = None,
    dtypes: Any = None,
    without: Any = None,
    max_rank: Any = None,
    max_axis: Any = None,
    index_dtype: Any = None,
    padding: Any = None,
) -> Limits:
    """The user's limits together with the target's. Raises OpError for limits that leave no case."""
    target = targets.resolve(op.name, target)
    highest_rank = targets.highest_rank(target)
    limits = Limits(
        target,
        _choose_dtypes(op, target, dtypes),
        frozenset(split_words(op, without)) | frozenset(targets.RULED_OUT.get(target, ())),
        highest_rank
        if max_rank is None
        else min(require_count(op.name, "max_rank", max_rank, 0), highest_rank),
        NO_LONGEST_AXIS if max_axis is None else require_count(op.name, "max_axis", max_axis),
        op.parse_index_dtype(index_dtype, target),
        1 if padding is None else require_count(op.name, "padding", padding),
        casts_outputs=dtypes is None,
    )
    if problem := _contradiction(op, limits):
        raise OpError(op.name, Rule.ARGUMENT, problem)
    return limits


def split_words(op: Op, without: Any) -> list[str]:
    given = [] if without is None else one_or_many(without)
    words = [word.strip().lower().replace("_", "-") for each in given for word in str(each).split(",")]
    for word in words:
        if word and word not in WORDS:
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(word, WORDS, 1))
            raise OpError(
                op.name, Rule.ARGUMENT, f"without={word!r} is not one of {', '.join(WORDS)}.{guess}"
            )
    return list(filter(None, words))


def _choose_dtypes(op: Op, target: str | None, wanted: Any) -> tuple[DType, ...]:
    """Those `wanted`, or else all that the target supports, in one fixed order."""
    supported = validation.supported_dtypes(op.name, op.support, target)
    if wanted is None:
        return tuple(map(dtype_names.parse, supported))
    parsed = [parse_dtype(op.name, spelling) for spelling in one_or_many(wanted)]
    if not parsed:
        raise OpError(op.name, Rule.ARGUMENT, "dtypes is empty, which leaves no cases to run")
    for dtype in parsed:
        validation.require_dtype(op.name, op.signature.inputs[0], Spec(dtype, ()), op.support, target)
    return tuple(dtype_names.parse(name) for name in supported if name in map(name_of, parsed))


def highest_index(dtype: DType | None) -> int:
    return int(np.iinfo(np.int64 if dtype is None else dtype).max)


def _contradiction(op: Op, limits: Limits) -> str | None:
    if limits.max_rank == 0 and (op.kind == "indexed" or limits.without & {"scalar", "partial-block"}):
        return "max_rank=0 allows only scalars, and the op or `without` allows none"
    if limits.padding > _MOST_PADDING:
        return f"padding={limits.padding} is past the limit of {_MOST_PADDING} bytes"
    for dtype in limits.dtypes:
        if limits.block(dtype) > limits.max_axis:
            return (
                f"without partial-block, the last axis of {name_of(dtype)} needs {limits.block(dtype)} "
                f"elements, but max_axis={limits.max_axis}"
            )
    return None
