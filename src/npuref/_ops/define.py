"""An op of the user's own, from one numpy function and a description."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import dtypes as dtype_names
from .._base import targets, validation
from .._base.errors import OpError, Rule
from .._base.tensors import Spec
from . import find_op
from .attributes import AttrType
from .contradictions import contradictions
from .data_rules import refuse_bad_data
from .matching import is_among
from .op import Op
from .own_definition import OwnDefinition
from .roles import Attr, Axis, Fixed, Flag, In, Out, Role, TensorRole
from .signature import Signature, parameters_of

_ANY_DTYPE: targets.Support = {
    target: tuple(name for name in dtype_names.ALL if name != "bfloat16" or target not in targets.FIRST_CHIPS)
    for target in (None, *targets.TARGETS)
}


def define(
    name: str,
    definition: Callable[..., Any],
    description: Mapping[str, Role] | None = None,
    *,
    like: str | Op | None = None,
    dtypes: Iterable[Any] | None = None,
    api: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    whole: str = "",
    mistakes: Mapping[str, Callable[..., Any]] | None = None,
) -> Op:
    """An op whose exact result `definition(*inputs, **attrs)` gives. docs/own-ops.md has the details.

    `description` gives each parameter a role, in the order of the C header. In its place, `like` names a
    built-in op, whose signature `attributes` may add to. `dtypes` are those of the data, and `api` is the
    aclnn name. `whole` names axes whose positions depend on each other. `mistakes` are wrong definitions.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,29}", name, re.ASCII):
        raise OpError("define", Rule.ARGUMENT, f"name={name!r} is not a Python name of up to 30 letters")
    if not callable(definition):
        raise OpError(name, Rule.ARGUMENT, "the definition must be a function")
    mistakes = mistakes or {}
    if not isinstance(mistakes, Mapping) or not all(
        isinstance(words, str) and callable(function) for words, function in mistakes.items()
    ):
        raise OpError(name, Rule.ARGUMENT, "mistakes must be a dict from words to functions")
    if api is not None and not (isinstance(api, str) and api.isidentifier()):
        raise OpError(name, Rule.ARGUMENT, f"api={api!r} is not a name such as aclnnTopk")
    if (description is None) == (like is None) or (attributes and like is None):
        raise OpError(name, Rule.ARGUMENT, "give either a description, or like= with any attributes=")
    if like is None:
        model = described(name, _signature(name, definition, description or {}, whole))
        dtypes = dtype_names.NUMBERS if dtypes is None else dtypes
    else:
        model = find_op(like)
        if not model.is_built_in:
            raise OpError(name, Rule.ARGUMENT, "like must be a built-in op")
        roles = _roles_like(name, model.signature, definition, attributes or {})
        model = replace(model, signature=_signature(name, definition, roles, whole, model.signature))
    op = replace(
        model,
        name=name,
        contract=f"{name}, an op from npuref.define.",
        api=api or "aclnn" + name.title().replace("_", ""),
        support=model.support if dtypes is None else _narrowed(name, model.support, dtypes),
        fill=OwnDefinition(name, definition).fill,
        definition=None,
        check_data=refuse_bad_data,
        proof=None,
        is_right=None,
        mistakes=dict(mistakes),
        kernel_dtypes=(),
        is_built_in=False,
    )
    vars(op)["__module__"] = sys._getframe(1).f_globals.get("__name__")  # where pickle finds it
    return op


def described(name: str, signature: Signature) -> Op:
    """An op that takes any dtype, and has no definition. That is enough to judge by stored goldens."""
    indexes = dict.fromkeys(signature.indexes, targets.INDEX_SUPPORT)
    fill = OwnDefinition(name, lambda: None).fill
    return Op(name, None, name, signature, _ANY_DTYPE, fill=fill, tensor_support=indexes, is_built_in=False)


def _narrowed(name: str, support: targets.Support, dtypes: Iterable[Any]) -> targets.Support:
    wanted = [
        dtype_names.name_of(validation.parse_dtype(name, each)) for each in validation.one_or_many(dtypes)
    ]
    if not wanted:
        raise OpError(name, Rule.ARGUMENT, "dtypes is empty")
    for dtype in wanted:
        validation.require_choice(name, "a dtype", dtype, support[None])
    narrowed = {target: tuple(d for d in names if d in wanted) for target, names in support.items()}
    return {target: names for target, names in narrowed.items() if names}


def _signature(
    op: str,
    definition: Callable[..., Any],
    description: Mapping[str, Role],
    whole: str,
    model: Signature | None = None,
) -> Signature:
    def blame(problem: object) -> OpError:
        return OpError(op, Rule.DEFINITION, f"the description is at fault: {problem}")

    if not isinstance(description, Mapping) or not isinstance(whole, str):
        raise blame("it must be a dict of roles, and whole must be words")
    own, roles = parameters_of(definition), {}
    for name, role in description.items():
        try:
            roles[name] = _completed(name, role, description, {} if model else own)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise blame(f"{name}: {error}") from None
    names = whole.replace("*", " ").replace(",", " ").split()
    signature = (
        Signature(roles, (*model.stated_whole, *names), model.c_names, last_in_python=model.last_in_python)
        if model
        else Signature(roles, names)
    )
    for problem in contradictions(signature, is_like_another=model is not None):
        raise blame(problem)
    return signature


def _completed(
    name: str, role: Role, description: Mapping[str, Role], own: Mapping[str, inspect.Parameter]
) -> Role:
    """With its dtype by numpy's name, its choices in a list, and the definition's default if it has none."""
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)  # raises, unless Python allows the name
    if isinstance(role, Fixed):
        return role if isinstance(role.value, bool) else Fixed(AttrType.INT.plain(role.value))
    if not isinstance(role, (TensorRole, Attr, Flag, Axis)):
        raise ValueError(f"{role!r} is no role, such as In('*shape')")
    if isinstance(role, TensorRole):
        if not isinstance(role, (In, Out)) or role.dtype is None:
            return role
        attribute = description.get(role.dtype) if isinstance(role.dtype, str) else None
        if (
            attribute
            and isinstance(role, Out)
            and Signature({name: attribute}).types.get(name) is AttrType.DTYPE
        ):
            return role
        return replace(role, dtype=dtype_names.name_of(dtype_names.parse(role.dtype)))
    if isinstance(role, Attr) and not callable(role.choices) and not isinstance(role.choices, range):
        role = replace(role, choices=list(role.choices))
    kind, default = Signature({name: role}).types[name], role.default
    if default is None and name in own and own[name].default is not own[name].empty:
        default = own[name].default
    default = False if default is None and kind is AttrType.FLAG else default
    default = None if default is None else kind.plain(default)
    if isinstance(role, Attr) and not callable(role.choices):
        if isinstance(role.choices, range) and role.choices[sys.maxsize :]:
            raise ValueError("it has too many choices; give fewer, and any_value=True")
        if not role.choices:
            raise ValueError("it has no choices")
        listed = role.choices if isinstance(role.choices, range) else list(map(kind.plain, role.choices))
        if default is not None and not role.any_value and not is_among(default, listed):
            raise ValueError(f"its default {default} is not among its choices")
    return replace(role, default=default)


def _roles_like(
    op: str, model: Signature, definition: Callable[..., Any], added: Mapping[str, Any]
) -> dict[str, Role]:
    """The model's, without its options. With any `added`, the attributes stand in the definition's order."""
    if not added:
        return {name: model.roles[name] for name in model.header}
    own, roles = parameters_of(definition), {name: model.roles[name] for name in model.attributes}
    for name, choices in added.items():
        if name in model.roles:
            raise OpError(op, Rule.ARGUMENT, f"the name {name} is taken; give the attribute another")
        if name not in own:
            raise OpError(op, Rule.DEFINITION, f"the definition has no parameter {name}")
        is_flag = isinstance(own[name].default, bool)
        choices = _on_tensors(model, choices) if callable(choices) else choices
        roles[name] = Attr(choices, own[name].default if is_flag else None, bool if is_flag else int)
    order = {name: place for place, name in enumerate(own)}
    attributes = sorted(roles, key=lambda name: (isinstance(roles[name].default, bool), order.get(name, 0)))  # type: ignore[union-attr]
    others = [name for name in model.header if name not in roles]
    first = next((place for place, name in enumerate(model.header) if name not in model.inputs), len(others))
    others[first:first] = attributes
    return {name: roles.get(name) or model.roles[name] for name in others}


def _on_tensors(model: Signature, choices: Callable[..., Any]) -> Callable[..., Any]:
    """With `like`, a function is given the inputs and the model's attributes, and not the axes."""

    def asking(inputs: Sequence[Spec], **attrs: Any) -> Any:
        return choices(*(np.atleast_1d(x.zeros()) if model.axes else x.zeros() for x in inputs), **attrs)

    asked = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in ("inputs", *model.attributes)
    ]
    vars(asking)["__signature__"] = inspect.Signature(asked)
    return asking
