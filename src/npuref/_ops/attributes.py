"""The types that an attribute may have, and their forms in Python, as text and in JSON."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from .._base import dtypes
from .._base.validation import is_integer

#: Attributes and options by name.
Attrs = Mapping[str, Any]


class AttrType(Enum):
    """Each value says what such an attribute is, for an error."""

    FLAG = "True or False"
    INT = "an integer"
    NUMBER = "a number"
    LIST = "a list of integers"
    DTYPE = "a dtype"
    TEXT = "text"

    def plain(self, value: Any) -> Any:
        """A bool, an int, a float, a tuple, a numpy dtype or a str. Raises ValueError for another type."""
        if self is AttrType.INT and is_integer(value):
            return int(value)
        if (
            self is AttrType.FLAG
            and (is_integer(value) or isinstance(value, (bool, np.bool_)))
            and value in (0, 1)
        ):
            return bool(value)
        if self is AttrType.NUMBER and (is_integer(value) or isinstance(value, (bool, np.bool_))):
            return int(value)
        if self is AttrType.NUMBER and (
            isinstance(value, float) or (isinstance(value, np.generic) and dtypes.is_float(value.dtype))
        ):
            return float(value)
        if self is AttrType.LIST and isinstance(value, (list, tuple, range, np.ndarray)):
            return tuple(map(AttrType.INT.plain, value))
        if self is AttrType.DTYPE:
            return dtypes.parse(value)
        if self is AttrType.TEXT and isinstance(value, str):
            return value
        raise ValueError(f"{value!r} is not {self.value}")

    def from_text(self, text: str) -> Any:
        """The reverse of `as_text`. Raises ValueError."""
        if self is AttrType.LIST:
            return () if text == "none" else tuple(map(int, text.replace("x", ",").split(",")))
        if self in (AttrType.DTYPE, AttrType.TEXT):
            return self.plain(text)
        if self is AttrType.FLAG and text.lower() in ("true", "false"):
            return text.lower() == "true"
        is_whole = self is not AttrType.NUMBER or text.lstrip("-").isdecimal()
        return self.plain(int(text) if is_whole else float(text))


def as_text(value: Any, separator: str = ",") -> str:
    """For a command line or an id."""
    if isinstance(value, tuple):
        return separator.join(map(str, value)) or "none"
    return str(int(value) if isinstance(value, bool) else value).replace("e+", "e")


def as_json(attrs: Attrs) -> dict[str, Any]:
    return {name: str(value) if isinstance(value, np.dtype) else value for name, value in attrs.items()}
