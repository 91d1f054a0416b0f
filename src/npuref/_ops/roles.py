"""The roles that the parameters of an op may have. docs/own-ops.md describes each.

A tensor's `axes` are words: `n` is one axis, `*outer` is any number of axes, `3` is an axis of that length,
and `#table` is an axis that is as long as `*table` has axes. A name has the same lengths in all tensors.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Union


class TensorRole:
    """Has the usual value of each setting that only some roles take."""

    #: For an output, also a function that gives the words, or a shape.
    axes: Any
    #: A dtype, or the name of an attribute that holds one. None is the dtype of the op's data.
    dtype: Any = None
    broadcasts: bool = False
    longer: bool = False
    any_nan: bool = False
    any_zero: bool = False


@dataclass(frozen=True)
class In(TensorRole):
    """An input. `defined(x, ...)` says which of its elements have one right result, if not all do.

    With `longer`, its axes may be longer than the other inputs have them.
    """

    axes: str
    dtype: Any = None
    broadcasts: bool = False
    defined: Callable[..., Any] | None = None
    longer: bool = False


@dataclass(frozen=True)
class InOut(TensorRole):
    """An input that the op changes, and that is then an output."""

    axes: str
    any_nan: bool = False


@dataclass(frozen=True)
class Index(TensorRole):
    """An input of coordinates `into` the axes of that name. `negative` may be the name of a flag."""

    axes: str
    into: str
    unique: bool = False
    negative: bool | str = False


@dataclass(frozen=True)
class Out(TensorRole):
    """An output. With `either_zero`, a zero may have the sign of any input's zero at its place."""

    axes: Any
    dtype: Any = None
    any_nan: bool = False
    either_zero: bool = False
    any_zero: bool = False


@dataclass(frozen=True)
class Positions(TensorRole):
    """An output of distinct positions `along` an axis. `exact_if` may be the name of a flag."""

    axes: Any
    along: str
    exact_if: bool | str = False


@dataclass(frozen=True)
class Attr:
    """An attribute. `choices` are its values, or a function that gives them.

    With `any_value`, they are only those that the cases use. `refuses` may then say why a value is wrong.
    """

    choices: Any
    default: Any = None
    type: Any = None
    any_value: bool = False
    help: str = ""
    refuses: Callable[..., str | None] | None = None


@dataclass(frozen=True)
class Option(Attr):
    """A choice of what counts as right, which only the reference is given."""


@dataclass(frozen=True)
class Flag:
    """An attribute that is True or False."""

    default: bool | None = None
    help: str = ""


@dataclass(frozen=True)
class Axis:
    """An attribute that says where the axis `name` is. With `scalar`, a scalar counts as a row of one."""

    name: str
    default: int | None = None
    scalar: bool = False
    help: str = ""


@dataclass(frozen=True)
class Fixed:
    """An argument that only the C header has, and that is always this flag or integer."""

    value: bool | int


AttrRole = Union[Attr, Flag, Axis]
Role = Union[TensorRole, AttrRole, Fixed]
