"""Calls that are like a given one, for finding out what makes it fail."""

from __future__ import annotations

from dataclasses import replace

from ..._base.dtypes import DType
from . import inputs
from .case import Case
from .sizing import resized, with_dtypes

#: A length that is a multiple of this leaves no partial block, in any dtype.
EVEN = 32


def with_other_data(case: Case, turn: int) -> Case:
    """The same call on new values. The turns go through all kinds of values, from its own kind on."""
    signature = case.op.signature
    own = [case.values] * inputs.is_kind_of_values(signature, case.values)
    kinds = list(dict.fromkeys([*own, *inputs.kinds_of_values(signature)]))
    values, seed = kinds[turn % len(kinds)], case.seed + turn + 1
    return replace(case, build=inputs.build, values=values, seed=seed, name="", origin=None, start=())


def ordinary(case: Case, dtype: DType, length: int) -> Case | None:
    """A call with the layouts and attributes of `case`, in which the first three names have this length."""
    signature, lengths = case.op.signature, dict(case.form.lengths)
    # A name with no axes is left out, unless it gives the rows. Tuples of two would show too little.
    names = [name for name in signature.names if lengths[name] or name == signature.names[0]]
    tables = [role.into for role in signature.indexes.values()]
    for name in names:
        count = 3 if name in tables and name in signature.stars else min(len(lengths[name]), 2)
        lengths[name] = (2,) * (count - 1) + (length if name in names[:3] else 2,)
    return resized(with_dtypes(replace(with_other_data(case, 0), values="mixed"), dtype), lengths)
