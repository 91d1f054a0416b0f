"""A function whose signature hides whether it needs `out`, or that takes our arguments in no way."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeVar

from ..._base.errors import SetupError
from ..._ops.op import Op
from .._report import Outcome, Report
from .caller import Abilities
from .driver import Settings

T = TypeVar("T")


class NeverEntered(SetupError):
    """No call got as far as the kernel's own code, so there is no verdict on it."""

    def __init__(self, op: Op, gave_out: bool, cause: str) -> None:
        signature = op.signature
        keywords = [*signature.attributes, *["out"] * gave_out]
        self.call = f"kernel({', '.join([*signature.inputs, *(f'{name}=' for name in keywords)])})"
        self.gave_out = gave_out
        super().__init__(f"cannot call the kernel as {self.call}: {cause}")


def require_entered(op: Op, abilities: Abilities, reports: Collection[Report]) -> None:
    if not any(report.outcome is not Outcome.NOT_ENTERED for report in reports):
        gave_out = abilities.takes_outputs and bool(op.signature.outs)
        raise NeverEntered(op, gave_out, next(iter(reports)).cause)


def with_or_without_out(op: Op, settings: Settings, run: Callable[[Settings], T]) -> T:
    """Run as the signature says. If that never enters the kernel, a decorator may hide the true one."""
    try:
        return run(settings)
    except NeverEntered as first:
        if settings.pass_out is not None or not op.signature.outs:
            raise
        try:
            return run(replace(settings, pass_out=not first.gave_out))
        except NeverEntered as second:
            raise SetupError(f"{first}. Nor does {second.call} work") from None
