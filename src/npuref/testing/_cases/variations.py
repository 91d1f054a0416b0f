"""Calls that are like a given one, for finding out what makes it fail."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..._base import dtypes
from ..._base.dtypes import DType, Shape, is_float
from ..._ops.signature import Signature
from .._report import Limit
from . import inputs, values
from .case import FROM_FILES, Case
from .cropping import shrunk_from
from .fitting import fitted
from .sizing import resized, with_dtypes

#: A length that is a multiple of this leaves no partial block, in any dtype.
EVEN = 32


def with_other_data(case: Case, turn: int) -> Case:
    """The same call on new values. The turns go through all kinds of values, from its own kind on."""
    signature = case.op.signature
    own = [case.values] * inputs.is_kind_of_values(signature, case.values)
    kinds = list(dict.fromkeys([*own, *inputs.kinds_of_values(signature)]))
    # A row of a case file keeps to its ranges.
    build = inputs.build if case.values == FROM_FILES else (case.origin or case).build
    kind, seed = kinds[turn % len(kinds)], case.seed + turn + 1
    return replace(case, build=build, values=kind, seed=seed, name="", origin=None, start=())


def with_last_axis(case: Case, name: str, length: int) -> Case | None:
    return resized(case, {**case.form.lengths, name: (*case.form.lengths[name][:-1], length)})


def ordinary(case: Case, dtype: DType, length: int) -> Case | None:
    """A call with the layouts and attributes of `case`, in which the first three names have this length."""
    signature, lengths = case.op.signature, dict(case.form.lengths)
    # A name with no axes is left out, unless it gives the rows. Tuples of two would show too little.
    names = [name for name in signature.names if lengths[name] or name == signature.names[0]]
    tables = [role.into for role in signature.indexes.values()]
    for name in names:
        count = 3 if name in tables and name in signature.stars else min(len(lengths[name]), 2)
        lengths[name] = (2,) * (count - 1) + (length if name in names[:3] else 2,)
    kind = "mixed"
    if len(signature.names) == 1 and not signature.row_names:  # so few elements would miss most hard values
        kind, lengths = "landmarks", {names[0]: (*lengths[names[0]][:-1], 8 * length)}
    return resized(with_dtypes(replace(with_other_data(case, 0), values=kind), dtype), lengths)


def keeps_the_data(limit: Limit) -> bool:
    return limit[0] == "without" and limit[1][0] in (*values.WORDS, "strided", "strided-output")


def within(limit: Limit, case: Case, preferred: Collection[DType]) -> Case | None:
    """The nearest call within the limit. If it needs another dtype, it takes one of those `preferred`."""
    name, value = limit
    stated: Any = (*case.limits.without, *value) if name == "without" else value
    if name in ("dtypes", "index_dtype"):
        stated = tuple(map(dtypes.parse, value)) if name == "dtypes" else dtypes.parse(value)
    limits = replace(case.limits, **{name: stated})
    if keeps_the_data(limit):
        return fitted(replace(shrunk_from(case), limits=limits))

    def nearness(dtype: DType) -> tuple[bool, ...]:
        own = case.dtype
        return (
            dtype == own,
            dtype in preferred,
            dtype.itemsize == own.itemsize,
            is_float(dtype) == is_float(own),
        )

    lengths, attributes = dict(case.form.lengths), dict(case.attributes)
    if value in (["empty"], ["scalar"], ["partial-block"]):
        lengths = {each: tuple(max(length, 1) for length in axes) or (1,) for each, axes in lengths.items()}
    for role in case.op.signature.axes.values() if value == ["outer-axis"] else ():
        lengths = _with_all_rows_in_front(case.op.signature, role.name, lengths)
    if value == ["negative-indices"]:
        flags = (role.negative for role in case.op.signature.indexes.values())
        attributes |= {flag: False for flag in flags if isinstance(flag, str)}
    wanted = replace(with_other_data(case, 0), limits=limits, attributes=attributes)
    return resized(with_dtypes(wanted, max(limits.dtypes, key=nearness), limits.index_dtype), lengths)


def _with_all_rows_in_front(signature: Signature, axis: str, lengths: dict[str, Shape]) -> dict[str, Shape]:
    """With fewer rows, a call could pass for that reason alone."""
    names = signature.names_in(signature.input_with(axis))
    first, last = names[0], names[-1]
    if first not in signature.stars or last not in signature.stars:
        return lengths
    return lengths | {first: lengths[first] + lengths[last], last: ()}
