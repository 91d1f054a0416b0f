"""An op's signature. It is written once, and serves Python, the C header, the command line and case files."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from .._base.dtypes import Array
from .attributes import Attrs, AttrType
from .roles import Attr, Axis, Fixed, Flag, In, Index, InOut, Option, Out, Positions, Role, TensorRole

R = TypeVar("R")

_STATED_TYPES = {
    bool: AttrType.FLAG,
    int: AttrType.INT,
    float: AttrType.NUMBER,
    list: AttrType.LIST,
    np.dtype: AttrType.DTYPE,
}
_ROLES = {role.__name__: role for role in (In, InOut, Index, Out, Positions, Attr, Option, Flag, Axis, Fixed)}

#: (x, a block of the output, **attrs) -> the input and the attributes that give just that block.
Source = Callable[..., tuple[Array, Attrs]]


class Signature:
    """`roles` are in the order of the C header. `last_in_python` are attributes that Python has elsewhere.

    `whole` names axes that the op does not treat one by one. An op that only moves the elements of its one
    input along such axes can still be cut into parts, if it has a `source`. `also_right` is a second
    definition of an op with one output, whose element is as good as the golden's.
    """

    def __init__(
        self,
        roles: Mapping[str, Role],
        whole: Iterable[str] = (),
        c_names: Mapping[str, str] | None = None,
        *,
        last_in_python: Sequence[str] = (),
        source: Source | None = None,
        also_right: Callable[..., Array] | None = None,
    ) -> None:
        self.roles, self.stated_whole = dict(roles), tuple(whole)
        self.last_in_python, self.source, self.also_right = last_in_python, source, also_right
        self.c_names = {name: (c_names or {}).get(name, name) for name in roles}
        self.tensor_roles = self.having(TensorRole)
        self.indexes, self.positions = self.having(Index), self.having(Positions)
        self.axes = self.having(Axis)

        #: The names of the axes that rows lie along.
        self.row_names = [role.name for role in self.axes.values()]
        self.row_names += [role.along for role in self.positions.values()]
        #: The one along which the op may sort. Along an axis that indices count, it only looks up.
        self.sorted_name = self.row_names[0] if self.row_names and not self.indexes else None
        #: The inputs of which only some values have a result.
        self.partly_defined = [name for name, role in self.having(In).items() if role.defined]

        self.inputs = tuple(name for name, role in roles.items() if isinstance(role, (In, InOut, Index)))
        self.outputs = tuple(
            name for name, role in roles.items() if isinstance(role, (InOut, Out, Positions))
        )
        #: The outputs that are no inputs: what `out=` holds.
        self.outs = tuple(name for name in self.outputs if name not in self.inputs)
        self.tensors = self.inputs + self.outs
        #: The inputs that have the op's dtype. The first is the main one, which ids and limits speak of.
        self.data = tuple(
            name for name in self.inputs if name not in self.indexes and self.tensor_roles[name].dtype is None
        )

        others = {name: role for name, role in roles.items() if isinstance(role, (Attr, Flag, Axis))}
        self.types = {name: _type_of(role) for name, role in others.items()}
        #: Each one's default, or None if it must be given.
        self.options = {name: role.default for name, role in self.having(Option).items()}
        self.attributes = {name: role.default for name, role in others.items() if name not in self.options}
        self.header = tuple(name for name in roles if name not in self.options)
        self.fixed = {name: role.value for name, role in self.having(Fixed).items()}
        #: In Python, the attributes that must be given come before the others.
        required_first = sorted(
            self.attributes, key=lambda name: (self.attributes[name] is not None, name in last_in_python)
        )
        self.by_position = (*self.inputs, *required_first)

        #: The words of each input's axes, and of each output's unless a function gives those.
        self.words = {
            name: tuple(role.axes.split())
            for name, role in self.tensor_roles.items()
            if isinstance(role.axes, str)
        }
        self._names_in = {
            name: [bare(word) for word in words if word[0] != "#" and not word.isdecimal()]
            for name, words in self.words.items()
        }
        in_inputs = [word for name in self.inputs for word in self.words.get(name, ())]
        #: The names of the inputs' axes, and those of them that stand for any number of axes.
        self.names = tuple(dict.fromkeys(bare(word) for word in in_inputs if not word.isdecimal()))
        self.stars = frozenset(bare(word) for word in in_inputs if word.startswith("*"))

        late = [role.choices for role in self.having(Attr).values() if callable(role.choices)]
        #: The names along which one position may depend on others, though they are no row and no table.
        self.whole = {*self.stated_whole, *(name for choices in late for name in asked_by(choices))}

    def having(self, kind: type[R]) -> dict[str, R]:
        return {name: role for name, role in self.roles.items() if isinstance(role, kind)}

    def names_in(self, tensor: str) -> Sequence[str]:
        """The names of the axes that an input has."""
        return self._names_in[tensor]

    def input_with(self, axis_name: str) -> str:
        """The first input that has these axes, and is no input of coordinates into them."""
        having = [name for name in self.inputs if axis_name in self.names_in(name)]
        return min(having, key=lambda name: name in self.indexes)

    def has_a_scalar_row(self, lengths: Mapping[str, Sequence[int]]) -> bool:
        return any(not lengths[role.name] for role in self.axes.values())

    def attribute_named(self, spelling: str) -> str | None:
        """Our name for an attribute that TTK, ATK or the C header spells its own way."""
        names, wanted = (*self.attributes, *self.fixed), plain_name(spelling)
        return next((name for name in names if wanted in map(plain_name, (name, self.c_names[name]))), None)

    def type_in_c(self, name: str) -> AttrType | None:
        """None for a tensor."""
        if name in self.fixed:
            return AttrType.FLAG if isinstance(self.fixed[name], bool) else AttrType.INT
        return self.types.get(name)

    def in_header_order(self, tensors: Any, attrs: Attrs) -> list[Any]:
        """The arguments of aclnn's phase one."""
        by_name = {**dict(zip(self.tensors, tensors)), **self.fixed, **attrs}
        return [by_name[name] for name in self.header]

    def for_python(self) -> inspect.Signature:
        kinds = inspect.Parameter
        defaults = {name: default for name, default in self.attributes.items() if default is not None}
        positional = [
            kinds(name, kinds.POSITIONAL_OR_KEYWORD, default=defaults.get(name, kinds.empty))
            for name in self.by_position
        ]
        keywords = {**self.options, **({"out": None} if self.outs else {}), "target": None}
        rest = [kinds(name, kinds.KEYWORD_ONLY, default=default) for name, default in keywords.items()]
        return inspect.Signature(positional + rest)

    def as_json(self) -> dict[str, Any]:
        """Without its functions and defaults, for a worker or a stored folder. Any value then suits."""
        stored = {}
        for name, role in self.roles.items():
            if isinstance(role, (Attr, Flag, Axis)):
                role = replace(role, default=None, help="")
            if isinstance(role, Attr):
                role = replace(role, choices=(), type=self.types[name].name, any_value=True)
            settings = {key: None if callable(value) else value for key, value in vars(role).items()}
            stored[name] = {"role": type(role).__name__, **settings}
        return stored

    def __reduce__(self) -> tuple[Any, ...]:
        return from_json, (self.as_json(),)


def from_json(stored: Mapping[str, Mapping[str, Any]]) -> Signature:
    def make(role: str, **settings: Any) -> Any:
        return _ROLES[role](**settings)

    return Signature({name: make(**settings) for name, settings in stored.items()})


def _type_of(role: Role) -> AttrType:
    if not isinstance(role, Attr):
        return AttrType.FLAG if isinstance(role, Flag) else AttrType.INT
    if role.type is not None:
        if not isinstance(role.type, str) and role.type not in _STATED_TYPES:
            raise ValueError("its type must be int, float, bool, list or numpy.dtype")
        return AttrType[role.type] if isinstance(role.type, str) else _STATED_TYPES[role.type]
    if callable(role.choices) or isinstance(role.choices, range):
        return AttrType.INT
    for kind in AttrType:
        with suppress(ValueError):
            plain = [kind.plain(choice) for choice in role.choices]
            if kind is not AttrType.FLAG or all(isinstance(each, bool) for each in role.choices):
                return kind if plain else AttrType.INT
    raise ValueError("its choices are not all of one type")


def bare(word: str) -> str:
    return word.lstrip("*#")


def plain_name(name: str) -> str:
    """A name without its letter case and separators."""
    return "".join(filter(str.isalnum, name.lower()))


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(ValueError, TypeError):  # a function in C may have none to see
        return inspect.signature(function).parameters
    return {}


@lru_cache(maxsize=1024)
def asked_by(function: Callable[..., Any]) -> Sequence[str]:
    """The names that a function of a description is given: those of its parameters that have no default."""
    return [name for name, each in parameters_of(function).items() if each.default is each.empty]
