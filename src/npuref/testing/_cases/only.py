"""The option `only`: the cases whose ids match, and the calls that other ids spell."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ..._base import dtypes
from ..._base.dtypes import Shape
from ..._base.errors import OpError, Rule
from ..._base.tensors import MOST_ELEMENTS, is_too_large
from ..._base.validation import one_or_many
from .case import CUT, Case, parse_call
from .cropping import shrunk_from
from .fitting import fitted
from .inputs import is_kind_of_values


def patterns_of(only: Any) -> list[str]:
    return [pattern.strip() for each in one_or_many(only) for pattern in str(each).split(",")]


def may_come_from(name: str, patterns: Iterable[str]) -> bool:
    """Whether one of the patterns names this case, or a case that was shrunk from it."""
    return any(
        fnmatchcase(name, each) for pattern in patterns for each in (pattern, pattern.rpartition(CUT)[0])
    )


def matching(template: Case, every: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """In the order of the patterns. An id that is not in the list is read as the call that it spells."""
    op, by_id, found = template.op.name, {case.id: case for case in reversed(every)}, []
    for pattern in patterns:
        if pattern in by_id:
            found.append(by_id[pattern])
        elif matches := [case for case in every if fnmatchcase(case.id, pattern)]:
            found += matches
        elif spelled := spelled_by(template, by_id, pattern):
            for spec in (*spelled.tensors.values(), *(spelled.origin or spelled).tensors.values()):
                require_size(op, spec.shape)
            found.append(spelled)
        else:
            raise OpError(op, Rule.ARGUMENT, f"no case has the id {pattern!r} under these options")
    if not found:
        raise OpError(op, Rule.ARGUMENT, "only is empty, which leaves no cases to run")
    return each_once(found)


def spelled_by(template: Case, by_id: dict[str, Case], text: str) -> Case | None:
    """The call that an id spells, if the limits allow it. A shrunk one may come from a case in `by_id`."""
    origin_id, is_shrunk, words = text.rpartition(CUT)
    case = None
    with suppress(ValueError):
        if not is_shrunk:
            dtype, values, words = text.removeprefix(f"{template.op}-").split("-", 2)
            if is_kind_of_values(template.op.signature, values):
                case = parse_call(replace(template, values=values), dtypes.parse(dtype), words)
        elif origin := by_id.get(origin_id) or spelled_by(template, by_id, origin_id):
            case = parse_call(shrunk_from(origin), origin.dtype, words)
    case = case and fitted(case)
    return case if case and case.id == text else None


def require_size(op: str, shape: Shape) -> Shape:
    if is_too_large(shape):
        raise OpError(op, Rule.ARGUMENT, f"the shape {shape} is past the limit of {MOST_ELEMENTS:,} elements")
    return shape


def each_once(chosen: Iterable[Case]) -> list[Case]:
    by_id: dict[str, Case] = {}
    for case in chosen:
        by_id.setdefault(case.id, case)
    return list(by_id.values())
