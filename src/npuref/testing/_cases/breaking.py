"""Changing one name, rank or dtype of a valid call. Whether that makes it invalid is for the op to say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from types import MappingProxyType
from typing import Any, NamedTuple, Optional

import numpy as np

from ..._base import dtypes, targets
from ..._base.dtypes import Shape
from ..._base.tensors import Spec, shape_text
from ..._ops.attributes import Attrs, as_text
from ..._ops.matching import Lengths, choices, known_values, shape_of
from ..._ops.roles import Attr
from .case import Case

#: Tensors by name. None stands for a missing one.
Specs = Mapping[str, Optional[Spec]]


class Change(NamedTuple):
    label: str
    #: Only those that change.
    tensors: Specs
    attrs: Attrs = MappingProxyType({})
    #: The tensor or the dtype that is made wrong, where `Op.unchecked` may name it.
    subject: str = ""


def changes(valid: Case) -> Iterator[Change]:
    yield from (Change(name, {name: None}) for name in valid.op.signature.tensors)
    for of_one_kind in (_other_dtypes, _other_shapes, _other_tuples, _other_dims, _other_attributes):
        yield from of_one_kind(valid)


def _other_dtypes(valid: Case) -> Iterator[Change]:
    op, signature = valid.op, valid.op.signature
    # An op of the user's may take more than the dtypes that it is tested on.
    lacking = [name for name in dtypes.ALL if name not in op.support[valid.limits.target] and op.is_built_in]
    for dtype in (*lacking, "complex64"):
        yield Change(dtype, _retyped(valid.tensors, _with_the_ops_dtype(valid), dtype), subject=dtype)
    for name in (name for name in signature.tensors if name != signature.data[0]):
        usual = (*lacking, "complex64") if name in op.tensor_support else ("float16", "int32")
        for dtype in dtypes.ALL if name in signature.indexes else usual:
            yield Change(f"{name}-{dtype}", _retyped(valid.tensors, [name], dtype), subject=name)


def _other_shapes(valid: Case) -> Iterator[Change]:
    signature = valid.op.signature
    for name, (dtype, shape) in valid.tensors.items():
        if shape and name not in (signature.data[0], *signature.indexes):
            *front, last = shape
            flat = (valid.tensors[name].size,)
            for other in ((*front, last + 1), (*front, 1), flat, shape[::-1], (1, *shape)):
                yield Change(f"{name}-{shape_text(other)}", {name: Spec(dtype, other)})
    for name in signature.inputs:
        ones = (1,) * (targets.highest_rank(valid.limits.target) + 1 - len(valid.tensors[name].shape))
        for star in [each for each in signature.names_in(name) if each in signature.stars][-1:]:
            label = "rank9" if len(signature.inputs) == 1 else name
            yield Change(label, _reshaped(valid, {star: (*valid.form.lengths[star], *ones)}), subject=name)


def _other_tuples(valid: Case) -> Iterator[Change]:
    signature = valid.op.signature
    for name, role in signature.indexes.items():
        if role.into in signature.stars:
            matrix, (dtype, shape) = _alone(valid, role.into, (2, 3)), valid.tensors[name]
            for label, other in ((f"scalar-{name}", ()), ("0", (*shape[:-1], 0)), ("3", (*shape[:-1], 3))):
                yield Change(label, {**matrix, name: Spec(dtype, other)})


def _other_dims(valid: Case) -> Iterator[Change]:
    op = valid.op
    for name, role in op.signature.axes.items():
        tensor = op.signature.input_with(role.name)
        rows = {op.signature.names_in(tensor)[0]: (4,)}
        for specs in [_alone(valid, role.name, (4,), rows), *[_alone(valid, role.name, ())] * role.scalar]:
            rank = len(specs[tensor].shape)
            for dim in (rank, -rank - 1, 2**32) if rank else (1, -2):
                yield Change(f"{name}{dim}-of-rank{rank}", specs, {name: dim})
        # The vendor's own ops refuse some dtypes along an axis of length 1.
        specs = _alone(valid, role.name, (1,), rows)
        for dtype, dim in product(op.support[valid.limits.target] if op.is_built_in else (), (1, -1)):
            yield Change(
                f"{name}{dim}",
                specs | _retyped(specs, _with_the_ops_dtype(valid), dtype),
                {name: dim},
                tensor,
            )


def _other_attributes(valid: Case) -> Iterator[Change]:
    """The choices of a user's op may be only those that it is tested on."""
    signature = valid.op.signature
    known = known_values(signature, valid.form.lengths, valid.specs, valid.attributes)
    for name in (name for name in signature.having(Attr) if valid.op.is_built_in and name in valid.attrs):
        allowed, value, rank = (
            choices(valid.op.name, signature, name, known),
            valid.attrs[name],
            len(valid.shape),
        )
        others: list[Any] = [-1, allowed[-1] + 1] if isinstance(allowed, range) else []
        if isinstance(value, tuple) and value:
            others = [
                (*value[:-1], rank),
                (*value[:-1], -rank - 1),
                (*value, value[0]),
                (*value[1:], value[-1]),
            ]
        yield from (Change(name + as_text(other, "x"), {}, {name: other}) for other in others)


def _with_the_ops_dtype(valid: Case) -> list[str]:
    signature = valid.op.signature
    outs = [name for name in signature.outs if signature.tensor_roles[name].dtype is None]
    return [*signature.data, *(name for name in outs if name not in signature.positions)]


def _retyped(specs: Mapping[str, Spec], names: Iterable[str], dtype: str) -> dict[str, Spec]:
    other = np.dtype(np.complex64) if dtype == "complex64" else dtypes.parse(dtype)
    return {name: Spec(other, specs[name].shape) for name in names}


def _reshaped(valid: Case, changed: Lengths) -> dict[str, Spec]:
    lengths = {**{name: (value,) for name, value in valid.attrs.items()}, **valid.form.lengths, **changed}
    return {
        name: Spec(x.dtype, shape_of(valid.form.words[name], lengths)) for name, x in valid.tensors.items()
    }


def _alone(valid: Case, name: str, axes: Shape, beside: Lengths | None = None) -> dict[str, Spec]:
    """The input that has this name gets these axes for it, and none for its other names with a *."""
    signature = valid.op.signature
    stars = signature.stars.intersection(signature.names_in(signature.input_with(name)))
    return _reshaped(valid, {**dict.fromkeys(stars, ()), **(beside or {}), name: axes})
