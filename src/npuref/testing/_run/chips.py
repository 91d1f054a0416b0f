"""What follows from a kernel's chip: its limits, and how its built-in ops are known to differ."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ..._base import targets
from ..._base.dtypes import name_of
from ..._base.errors import OpError, Rule
from ..._ops.median_mistakes import NANS_BY_SIGN, NANS_LAST
from ..._ops.op import Op
from ..._ops.ordering import NANS_BY_THEIR_SIGN
from ..._ops.signbit import LESS_THAN_ZERO
from .._kernels.caller import Abilities
from .groups import Group
from .selection import Selection


def fitted_to_chip(op: Op, selection: Selection, abilities: Abilities) -> tuple[Selection, Abilities]:
    """The chip gives the target, unless one is stated. A dtype that it lacks is sent only on demand."""
    name, is_stated = abilities.chip, selection.target is not None
    chip = targets.of_chip(name) if name else None
    if is_stated or not name:
        return selection, _without(abilities, ["bfloat16"] * (chip in targets.FIRST_CHIPS))
    if chip is None:
        return selection, _noted(
            abilities, f"The chip {name} is unknown to npuref, so no chip's limits apply."
        )
    if chip in op.support:
        return replace(selection, target=chip), abilities
    # A custom op may run on a chip that lacks the built-in one. What the chip cannot hold is still left out.
    without = dict.fromkeys([*selection.without, *targets.RULED_OUT.get(chip, ())])
    wanted = [name_of(dtype) for dtype in selection.in_force(op).dtypes]
    usual = [dtype for dtype in op.support[None] if dtype != "bfloat16"]
    held = op.support.get("Ascend910", usual) if chip in targets.FIRST_CHIPS else op.support[None]
    lacking = [dtype for dtype in wanted if dtype not in held]
    if lacking and (selection.dtypes is not None or lacking == wanted):
        detail = f"the chip {name} lacks {', '.join(lacking)}; to send that all the same, give --target none"
        raise OpError(op.name, Rule.DTYPE, detail)
    note = f"The vendor lists no {op} for {name}, so the cases are for no particular target."
    return replace(selection, without=tuple(without)), _noted(_without(abilities, lacking), note)


def _without(abilities: Abilities, dtypes: Collection[str]) -> Abilities:
    return abilities._replace(unusual_dtypes=(*abilities.unusual_dtypes, *dtypes))


def _noted(abilities: Abilities, note: str) -> Abilities:
    return abilities._replace(notes=(*abilities.notes, note))


class _Difference(NamedTuple):
    chips: Collection[str]
    faults: Collection[str]
    words: str


_IN_THE_SORT = _Difference(
    ["Ascend950"],
    [NANS_BY_THEIR_SIGN],
    "the vendor's radix sort is known to put negative NaNs first on the Ascend950; "
    "if that op is what you test, give without=['negative-nan'], or --without negative-nan",
)
_KNOWN = {
    **dict.fromkeys(("sort", "topk", "kthvalue"), _IN_THE_SORT),
    "signbit": _Difference(
        targets.ASCEND - {"Ascend950"},
        [LESS_THAN_ZERO],
        "the vendor's built-in signbit is known to compute x < 0 on every chip before the Ascend950; "
        "if that op is what you test, give less_than_zero=True, or --less-than-zero",
    ),
    "median_dim": _Difference(
        ["Ascend950"],
        [NANS_LAST, NANS_BY_SIGN],
        "the vendor's built-in median is known not to look for NaNs on the Ascend950; "
        "if that op is what you test, give without=['nan'], or --without nan",
    ),
}


def with_known_difference(group: Group, chip: str | None) -> Group:
    """Says so, if the group fits what the vendor's own op does on this target."""
    op, report = group.smallest.case.op, group.smallest.report
    known = _KNOWN.get(op.name) if op.is_built_in else None
    if not (known and chip in known.chips and {*report.causes, *report.fits}.intersection(known.faults)):
        return group
    smallest, *failures = (
        each._replace(report=each.report.with_lines(known.words))
        for each in (group.smallest, *group.failures)
    )
    return group._replace(smallest=smallest, failures=failures)
