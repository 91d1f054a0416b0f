"""Declaring an option once, as a field of a dataclass. Its keyword, flag and checks follow from that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, fields
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.errors import OpError, Rule
from .._base.tensors import shape_text
from .._base.validation import one_or_many, require_count, require_flag

T = TypeVar("T")
#: (op's name, option's name, what the user gave) -> its plain form. Raises OpError.
Check = Callable[[str, str, Any], Any]


class Option(NamedTuple):
    check: Check
    #: Empty if it has no flag.
    help: str
    #: Reads one word of the command line. None for a flag that takes no value, and reverses the default.
    from_text: Callable[[str], Any] | None = str
    metavar: str = "N"
    #: Whether its flag may have several words, each of which gives a list.
    is_list: bool = False
    #: Only if that is not its name.
    flag: str = ""
    #: What no case has if it is stated. `{}` stands for its value.
    left_out: str = ""


def option(default: Any, check: Check, help: str = "", *more: Any, **named: Any) -> Any:
    return field(default=default, metadata={"option": Option(check, help, *more, **named)})


def declared(*holders: Any) -> dict[str, Option]:
    """The options of these dataclasses, by name."""
    return {
        each.name: each.metadata["option"] for holder in holders for each in fields(holder) if each.metadata
    }


def taken_from(given: dict[str, Any], holder: type[T], op: str) -> T:
    """Checks the options of this dataclass, and removes them from `given`. None leaves the default."""
    ours = {name: (each, given.pop(name, None)) for name, each in declared(holder).items()}
    return holder(
        **{name: each.check(op, name, value) for name, (each, value) in ours.items() if value is not None}
    )


def refuse_the_rest(given: Mapping[str, Any], op: str) -> None:
    for name in given:
        raise OpError(op, Rule.ARGUMENT, f"{name} does not apply to this op, or is not an option at all")


def stated(holder: Any) -> dict[str, Any]:
    """The options that are not at their defaults, as plain lists, numbers and text."""

    def plain(value: Any) -> Any:
        return str(value) if isinstance(value, np.dtype) else value

    found = {}
    for each in fields(holder):
        value = getattr(holder, each.name)
        if each.metadata and (value is not None if each.default is None else value != each.default):
            found[each.name] = list(map(plain, value)) if each.metadata["option"].is_list else plain(value)
    return found


def left_out(holder: Any) -> Iterator[str]:
    options = declared(holder)
    return (
        options[name].left_out.format(value)
        for name, value in stated(holder).items()
        if options[name].left_out
    )


def flag_of(name: str, each: Option | None = None) -> str:
    return "--" + ((each and each.flag) or name).replace("_", "-")


def as_keywords(values: Mapping[str, Any]) -> str:
    return "".join(f", {name}={value!r}" for name, value in values.items())


def as_flags(values: Mapping[str, Any], options: Mapping[str, Option], joint: str = "=") -> list[str]:
    """The words for these values. Those of a name that `options` lacks are an op's own, or a kernel's."""
    words = []
    for name, value in values.items():
        word = flag_of(name, options.get(name))
        if isinstance(value, bool):
            words += [word] * value
        elif isinstance(value, list) and any(isinstance(item, tuple) for item in value):
            words += [f"{word}{joint}{shape_text(shape)}" for shape in value]
        elif value is not None:
            words.append(f"{word}{joint}{','.join(map(str, one_or_many(value)))}")
    return words


def whole(lowest: int = 1, highest: int | None = None) -> Check:
    def check(op: str, name: str, value: Any) -> int:
        count = require_count(op, name, value, lowest)
        if highest is not None and count > highest:
            raise OpError(op, Rule.ARGUMENT, f"{name}={count} is past the limit of {highest:,}")
        return count

    return check


def flag(op: str, name: str, value: Any) -> bool:
    require_flag(op, name, value)
    return bool(value)


def each_of(check: Check) -> Check:
    """For one value or several."""
    return lambda op, name, given: tuple(check(op, name, value) for value in one_or_many(given))


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def numbers(text: str) -> list[int]:
    if not items(text) or not all(item.isdecimal() for item in items(text)):
        raise ValueError(f"{text!r} is not a whole number, or several with commas")
    return list(map(int, items(text)))
