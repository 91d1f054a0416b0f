"""Calls that are like a given one, for finding out what makes it fail."""

from __future__ import annotations

from dataclasses import replace

from . import inputs
from .case import Case
from .sizing import resized


def with_other_data(case: Case, turn: int) -> Case:
    """The same call on new values. The turns go through all kinds of values, from its own kind on."""
    signature = case.op.signature
    own = [case.values] * inputs.is_kind_of_values(signature, case.values)
    kinds = list(dict.fromkeys([*own, *inputs.kinds_of_values(signature)]))
    values, seed = kinds[turn % len(kinds)], case.seed + turn + 1
    return replace(case, build=inputs.build, values=values, seed=seed, name="", origin=None, start=())


def with_last_axes(case: Case, lengths: dict[str, int]) -> Case | None:
    """A call on mixed values, in which the last axis of each of these names has this length."""
    changed = {name: (*case.form.lengths[name][:-1], length) for name, length in lengths.items()}
    return resized(replace(with_other_data(case, 0), values="mixed"), {**case.form.lengths, **changed})


def ordinary(case: Case, length: int) -> Case | None:
    """A call with the dtypes, layouts and attributes of `case`, and about this length for each name."""
    lengths = case.form.lengths
    small = resized(
        with_other_data(case, 0), {name: (2,) * min(len(axes), 2) for name, axes in lengths.items()}
    )
    names = [name for name, axes in lengths.items() if axes] or list(lengths)[:1]
    # An op along an axis needs many rows, since it gives few elements for each.
    free = [name for name in case.op.signature.names if name in case.op.signature.stars][:1]
    return small and with_last_axes(small, dict.fromkeys([*free, *names][:3], length))
