"""Refusing inputs that have no single right result, before anything is written."""

from __future__ import annotations

import math

import numpy as np

from .._base.dtypes import Array
from .._base.errors import OpError, Rule
from .._fast import blocks, take
from .attributes import Attrs
from .matching import Form, ask
from .parts import Call, as_tuples, first_repeated_tuple
from .roles import In, Index
from .signature import Signature


def refuse_bad_data(op: str, call: Call) -> None:
    signature = call.signature
    for name, role in signature.indexes.items():
        _require_inside(op, call, name, role)
        if role.unique:
            _require_unique(op, call, name, role)
    if signature.row_names and (axis_name := empty_row(signature, call.form)):
        x = signature.input_with(axis_name)
        dims = [
            f"{name}={call.attrs[name]}" for name, role in signature.axes.items() if role.name == axis_name
        ]
        detail = f"of {x} of shape {call.input(x).shape} is empty, but the result needs at least one element"
        raise OpError(op, Rule.EMPTY_AXIS, f"{dims[0] if dims else f'the axis {axis_name}'} {detail}")
    for name in signature.partly_defined:
        _require_defined(op, call, name, call.input(name))


def empty_row(signature: Signature, form: Form) -> str | None:
    """The name of an empty axis from which an output would have to take an element."""
    for name in (name for name in signature.row_names if form.lengths[name] == (0,)):
        labels = form.labels[signature.input_with(name)]
        shared = [label for label in labels if label and label[0] != name]
        for output, spec in zip(signature.outputs, form.outputs):
            if math.prod(
                length for length, label in zip(spec.shape, form.labels[output]) if label not in shared
            ):
                return name
    return None


def may_be_negative(role: Index, attrs: Attrs) -> bool:
    return bool(attrs[role.negative] if isinstance(role.negative, str) else role.negative)


def is_defined(op: str, signature: Signature, name: str, x: Array, attrs: Attrs) -> Array:
    """Which elements of an input, or of any part of it, have one right result."""
    role = signature.roles[name]
    assert isinstance(role, In) and role.defined

    def as_mask(given: object) -> Array:
        return np.broadcast_to(np.asarray(given, bool), x.shape)

    # It gets a copy, since it may write to it.
    mask: Array = ask(
        op,
        f"what is defined in {name}",
        role.defined,
        {"target": None, "for_a_case": False, **attrs},
        as_mask,
        np.copy(x),
    )
    return mask


def _require_inside(op: str, call: Call, name: str, role: Index) -> None:
    (tuples, axes), negative = as_tuples(call, name), may_be_negative(role, call.attrs)
    if place := take.first_outside(tuples, axes, negative):
        *position, axis = place
        table, at = call.signature.input_with(role.into), f"{name}[{', '.join(map(str, position)) or ':'}]"
        found = (
            f"the tuple at {at} has {tuples[place]} for axis {axis}"
            if role.into in call.signature.stars
            else f"{at} is {tuples[place]}"
        )
        allowed = f"[{-axes[axis] if negative else 0}, {axes[axis] - 1}]"
        raise OpError(
            op, Rule.INDEX, f"{found}, outside {allowed} for {table} of shape {call.input(table).shape}"
        )


def _require_unique(op: str, call: Call, name: str, role: Index) -> None:
    if (again := first_repeated_tuple(call, name)) is not None:
        table, at = call.signature.input_with(role.into), ", ".join(map(str, again))
        detail = (
            f"{name}[{at}] names the same place of {table} as an earlier one, so no result is the right one"
        )
        raise OpError(op, Rule.INDEX, detail)


def _require_defined(op: str, call: Call, name: str, x: Array) -> None:
    def in_block(block: blocks.Block) -> None:
        part = np.atleast_1d(blocks.part(x, block))
        if not (defined := is_defined(op, call.signature, name, part, call.attrs)).all():
            raise OpError(op, Rule.VALUE, f"{name} holds {part[~defined][0]}, for which no result is defined")

    blocks.each(in_block, blocks.split(x.shape, blocks.capacity(16)))
