"""The chips that decide what a call may be given. None means no chip, and so no chip's limits."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Optional

from .dtypes import ALL, INTEGERS
from .errors import OpError, Rule

#: An op's dtypes on each target. A target that is left out lacks the op.
Support = Mapping[Optional[str], tuple[str, ...]]

DEFAULT_CHIP = "Ascend910B"

_SPELLINGS = {
    "Ascend310P": r"Ascend310P[1-57]?",
    "Ascend310B": r"Ascend310B[1-4]?",
    "Ascend910": r"Ascend910(A|ProA|ProB|PremiumA)?",
    "Ascend910B": r"A2|Ascend910B([1-4]|2C|4-1)?",
    "Ascend910_93": r"A3|Ascend910_93(\d\d)?",
    "Ascend950": r"Ascend950((PR|DT)(_\w+)?)?|Ascend910_95\w*",
    "ArmNN": r"Arm ?NN",
}
TARGETS = tuple(_SPELLINGS)
ASCEND = frozenset(TARGETS) - {"ArmNN"}

#: These have no bfloat16, and only saturate: they turn an infinity into the largest value and a NaN into 0.
FIRST_CHIPS = ("Ascend310B", "Ascend310P", "Ascend910")

#: The words of `without` for what a vendor rules out. Arm's Compute Library clears a shape that holds a 0.
RULED_OUT: Mapping[str | None, tuple[str, ...]] = {
    **dict.fromkeys(FIRST_CHIPS, ("nan", "inf")),
    "ArmNN": ("empty", "scalar", "negative-indices"),
}
MAX_RANK = 8
#: Sets of dtypes that many of the vendor's pages have.
USUAL_FLOATS = ("float16", "bfloat16", "float32")
USUAL_INTEGERS = ("int8", "int16", "int32", "int64", "uint8")
#: The dtypes of an input of coordinates.
INDEX_SUPPORT: Support = {
    None: INTEGERS,
    **dict.fromkeys(sorted(ASCEND), ("int32", "int64")),
    "ArmNN": ("int32",),
}


def support(anywhere: Sequence[str], usual: Sequence[str], **others: Sequence[str]) -> Support:
    """`usual` is what a vendor's page gives for the Ascend910B. `others` are the chips that differ from that.

    Unless they are among those, the first chips lack only bfloat16. One that lacks the op has no dtypes.
    """
    first = [name for name in usual if name != "bfloat16"]
    chips = {
        "Ascend310P": first,
        "Ascend910": first,
        "Ascend910B": usual,
        "Ascend910_93": usual,
        "Ascend950": usual,
    }
    stated = [(None, anywhere), *(chips | others).items()]
    return {target: tuple(name for name in ALL if name in names) for target, names in stated if names}


def highest_rank(target: str | None) -> int:
    return 5 if target == "ArmNN" else MAX_RANK


def resolve(op: str, target: object) -> str | None:
    """The name in TARGETS for any spelling of a target."""
    if target is None:
        return None
    if isinstance(target, str):
        if target in _SPELLINGS:
            return target
        if target.strip().lower() == "none":  # for a driver, which would otherwise ask the chip
            return None
        if name := spelled(target):
            return name
    raise OpError(op, Rule.TARGET_UNKNOWN, f"target={target!r} is not one of {', '.join(TARGETS)}")


def spelled(text: str) -> str | None:
    """The target that a user or a build means by this name, if there is one."""
    matches = (name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, text.strip(), re.I))
    return next(matches, None)


def of_chip(reported: str) -> str | None:
    """The target for a name that the runtime reports. There, the bare name is a first-generation 910's."""
    return "Ascend910" if reported.strip() == "Ascend910B" else spelled(reported)
