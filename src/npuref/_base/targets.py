"""The chips that decide what a call may be given. None means no chip, and so no chip's limits."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Optional

from .errors import OpError, Rule

#: An op's dtypes on each target. A target that is left out lacks the op.
Support = Mapping[Optional[str], tuple[str, ...]]

DEFAULT_CHIP = "Ascend910B"

_SPELLINGS = {
    "Ascend310P": r"Ascend310P[1357]?",
    "Ascend910": r"Ascend910(A|ProA|ProB|PremiumA)?",
    "Ascend910B": r"A2|Ascend910B([1-4]|2C|4-1)?",
    "Ascend910_93": r"A3|Ascend910_93(\d\d)?",
    "Ascend950": r"Ascend950((PR|DT)(_\w+)?)?|Ascend910_95\w*",
    "ArmNN": r"Arm ?NN",
}
TARGETS = tuple(_SPELLINGS)
ASCEND = frozenset(TARGETS) - {"ArmNN"}

#: The words of `without` for what a chip's vendor rules out. The first two chips only saturate: they turn
#: an infinity into the largest value and a NaN into 0. Arm's Compute Library clears a shape that holds a 0.
RULED_OUT: Mapping[str | None, tuple[str, ...]] = {
    "Ascend310P": ("nan", "inf"),
    "Ascend910": ("nan", "inf"),
    "ArmNN": ("empty", "scalar", "negative-indices"),
}
MAX_RANK = 8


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
        for name, pattern in _SPELLINGS.items():
            if re.fullmatch(pattern, target.strip(), re.IGNORECASE):
                return name
    raise OpError(op, Rule.TARGET_UNKNOWN, f"target={target!r} is not one of {', '.join(TARGETS)}")
