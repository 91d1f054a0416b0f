"""An op's signature. It is written once, and serves Python, the C header, the command line and case files."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

#: Attributes and options by name.
Attrs = Mapping[str, Any]


class Role(Enum):
    INPUT = auto()
    #: An input of coordinates into the first input.
    INDICES = auto()
    #: An input that is also the output.
    IN_PLACE = auto()
    OUTPUT = auto()
    #: An output that may have any dtype that the first input may have.
    CAST_OUTPUT = auto()
    #: An output of positions along an axis.
    POSITIONS = auto()
    #: A whole number or a flag that the kernel is given.
    ATTRIBUTE = auto()
    #: A choice of what counts as right, which only the reference is given.
    OPTION = auto()


INPUT_ROLES = (Role.INPUT, Role.INDICES, Role.IN_PLACE)
OUTPUT_ROLES = (Role.IN_PLACE, Role.OUTPUT, Role.CAST_OUTPUT, Role.POSITIONS)


class Parameter(NamedTuple):
    role: Role
    name: str
    #: Its name in the C header. An option has none.
    c_name: str = ""
    #: None if it must be given. An attribute whose default is a bool is a flag.
    default: Any = None
    help: str = ""

    @property
    def is_flag(self) -> bool:
        return isinstance(self.default, bool)


def plain_name(name: str) -> str:
    """A name without its letter case and separators."""
    return "".join(filter(str.isalnum, name.lower()))


class Signature:
    """The parameters, in the order of the C header."""

    def __init__(self, *parameters: Parameter) -> None:
        self.parameters = parameters
        self.header = tuple(each for each in parameters if each.role is not Role.OPTION)
        self.inputs = self.names(*INPUT_ROLES)
        self.outputs = self.names(*OUTPUT_ROLES)
        #: Each tensor once: the inputs, and then the other outputs.
        self.tensors = tuple(dict.fromkeys(self.inputs + self.outputs))
        self.attributes = {each.name: each.default for each in parameters if each.role is Role.ATTRIBUTE}
        self.options = {each.name: each.default for each in parameters if each.role is Role.OPTION}
        self.flags = tuple(each.name for each in parameters if each.is_flag)
        self.in_place = bool(self.names(Role.IN_PLACE))
        self.casts_output = bool(self.names(Role.CAST_OUTPUT))

    def names(self, *roles: Role) -> tuple[str, ...]:
        return tuple(each.name for each in self.parameters if each.role in roles)

    def attribute_named(self, spelling: str) -> str | None:
        """Our name for an attribute that TTK, ATK or the C header spells its own way."""
        return next((name for name in self.attributes if plain_name(name) == plain_name(spelling)), None)

    def in_header_order(self, tensors: Any, attrs: Attrs) -> list[Any]:
        """The arguments of aclnn's phase one."""
        by_name = {**dict(zip(self.tensors, tensors)), **attrs}
        return [by_name[each.name] for each in self.header]

    def for_python(self) -> inspect.Signature:
        kinds = inspect.Parameter
        positional = [
            kinds(name, kinds.POSITIONAL_OR_KEYWORD, default=kinds.empty if default is None else default)
            for name, default in {**dict.fromkeys(self.inputs), **self.attributes}.items()
        ]
        keywords = {**self.options, **({} if self.in_place else {"out": None}), "target": None}
        rest = [kinds(name, kinds.KEYWORD_ONLY, default=default) for name, default in keywords.items()]
        return inspect.Signature(positional + rest)
