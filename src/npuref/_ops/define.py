"""An op of the user's own, from one numpy function."""

from __future__ import annotations

import inspect
import operator
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._base import validation
from .._base.dtypes import name_of
from .._base.errors import OpError, Rule
from .._base.targets import Support
from .._base.tensors import Spec, Tensor
from . import find_op
from .op import Op
from .own_definition import OwnDefinition
from .signature import INPUT_ROLES, Attrs, Parameter, Role, Signature

#: The values that an attribute can take, or a function `(*inputs, **attrs)` that gives them for one call.
Choices = Any

# An attribute is also a keyword of `check`, a flag and a placeholder, beside these.
_TAKEN = (
    "op", "out", "inputs", "outputs", "target", "exact", "title", "index_dtype", "padding", "json", "help",
    "input", "output", "dtype", "shape", "case", "list", "device",
)  # fmt: skip


def define(
    name: str,
    definition: Callable[..., Any],
    *,
    like: str | Op,
    dtypes: Iterable[Any] | None = None,
    api: str | None = None,
    attributes: Mapping[str, Choices] | None = None,
) -> Op:
    """An op with the signature, rules, cases and verdict of the built-in op `like`.

    `definition` is called as a kernel of `like` is, and gives the exact result. `dtypes` are those of the
    first input. `api` is the aclnn name. `attributes` adds whole-number attributes: for each, the values
    that it can take, or a function of the inputs and of `like`'s attributes that gives them.
    """
    model, added = find_op(like), dict(attributes or {})
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,29}", name, re.ASCII):
        raise OpError("define", Rule.ARGUMENT, f"name={name!r} is not a Python name of up to 30 letters")
    if model.like or not callable(definition):
        raise OpError(name, Rule.ARGUMENT, "like must be a built-in op, and definition a function")

    checked = OwnDefinition(definition, lambda: op)
    op: Op = replace(
        model,
        name=name,
        contract=f"{name}, an op like {model}.",
        api=api or "aclnn" + name.title().replace("_", ""),
        signature=_signature(name, model, definition, list(added)),
        support=model.support if dtypes is None else _support(name, model, dtypes),
        kernel_dtypes=(),
        rules=_rules,
        definition=checked,
        fast=checked.in_blocks if model.kind == "elementwise" else None,
        proof=None,
        like=model,
        choices={key: partial(_choices, name, model, key, choices) for key, choices in added.items()},
    )
    vars(op)["__module__"] = sys._getframe(1).f_globals.get("__name__")  # where pickle finds it
    return op


def _support(name: str, model: Op, dtypes: Iterable[Any]) -> Support:
    wanted = [name_of(validation.parse_dtype(name, each)) for each in validation.one_or_many(dtypes)]
    if not wanted:
        raise OpError(name, Rule.ARGUMENT, "dtypes is empty")
    for dtype in wanted:
        validation.require_choice(name, "a dtype", dtype, model.support[None])
    narrowed = {target: tuple(d for d in names if d in wanted) for target, names in model.support.items()}
    return {target: names for target, names in narrowed.items() if names}


def _signature(name: str, model: Op, definition: Callable[..., Any], added: list[str]) -> Signature:
    """The model's, without its options. The attributes stand in the definition's order, with flags last."""
    header = model.signature.header
    attributes = [each for each in header if each.role is Role.ATTRIBUTE]
    if added:
        own = inspect.signature(definition).parameters
        for key in added:
            if key in (each.name for each in header) or key.rstrip("01") in _TAKEN:
                raise OpError(name, Rule.ARGUMENT, f"the name {key} is taken; give the attribute another")
            if key not in own:
                raise OpError(name, Rule.DEFINITION, f"the definition has no parameter {key}")
            is_flag = isinstance(own[key].default, bool)
            attributes.append(Parameter(Role.ATTRIBUTE, key, key, own[key].default if is_flag else None))
        order = list(own)
        attributes.sort(key=lambda each: (each.is_flag, order.index(each.name) if each.name in own else 0))
    inputs = [each for each in header if each.role in INPUT_ROLES]
    outputs = [each for each in header if each.role not in (*INPUT_ROLES, Role.ATTRIBUTE)]
    return Signature(*inputs, *attributes, *outputs)


def _choices(
    name: str, model: Op, key: str, choices: Choices, inputs: Sequence[Tensor], attrs: Attrs
) -> Sequence[int]:
    try:
        if callable(choices):
            shared = {other: attrs[other] for other in model.signature.attributes}
            zeros = [Spec(x.dtype, x.shape).zeros() for x in inputs]
            choices = choices(*(map(np.atleast_1d, zeros) if model.kind == "axis" else zeros), **shared)
        return choices if isinstance(choices, range) else list(map(operator.index, choices))
    except (Exception, SystemExit) as error:
        detail = f"the definition of the whole numbers that {key} can take raised {error!r}"
        raise OpError(name, Rule.DEFINITION, detail) from error


def _rules(op: Op, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec, ...]:
    assert op.like
    specs = op.like.rules(op, inputs, attrs, target)
    for key, choices in op.choices.items():
        value, allowed = attrs[key], choices(inputs, attrs)
        if not (key in op.signature.flags or validation.is_integer(value)) or int(value) not in allowed:
            detail = f"{key}={value!r} is not in {allowed} for an input of shape {inputs[0].shape}"
            raise OpError(op.name, Rule.ARGUMENT, detail)
    return specs
