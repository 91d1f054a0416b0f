"""`cases`: from the user's options to a list of cases."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from .._base import dtypes as dtype_names
from .._base import validation
from .._base.dtypes import Shape, name_of
from .._base.errors import OpError, Rule
from .._base.float_mode import in_default_float_mode
from .._base.tensors import MOST_ELEMENTS, is_too_large, parse_shape
from .._base.validation import one_or_many, require_count
from .._ops import find_op
from .._ops.op import Op
from . import _design as design
from ._case import CUT, Case, parse_call, scatter
from ._case_files import read_cases
from ._choice import Choice
from ._fitting import fitted
from ._kinds import cases_of
from ._kinds.kind import FLOAT32_PARTS
from ._limits import Limits, make_limits, split_words
from ._quick import choose_quick

LEVELS = ("quick", "standard", "full")
_MOST_AIMED_ELEMENTS = 1 << 28
_SMALL_BYTES = 1 << 20
# The work is then split in elements, or in blocks.
_WITHOUT_A_TILE = (1, 16)


class Chosen(NamedTuple):
    cases: list[Any]
    choice: Choice
    #: What the user must be told about them, such as what a case file held.
    notes: list[str]


@dataclass(frozen=True)
class Selection:
    """The options that choose cases. docs/cases.md describes each."""

    level: str | None = None
    target: str | None = None
    dtypes: Any = None
    seed: int = 0
    without: Any = None
    max_rank: int | None = None
    max_axis: int | None = None
    index_dtype: Any = None
    padding: int | None = None
    tile: Any = None
    cores: Any = None
    shapes: Any = None
    case_file: Any = None

    def limits(self, op: Op) -> Limits:
        stated = (self.without, self.max_rank, self.max_axis, self.index_dtype, self.padding)
        return make_limits(op, self.target, self.dtypes, *stated)

    def stated(self, op: Op) -> dict[str, Any]:
        """The options that are not at their defaults, as plain lists, numbers and text."""
        limits = self.limits(op)
        plain = {
            "level": self.level != "standard" and self.level,
            "target": limits.target,
            "dtypes": self.dtypes is not None and [name_of(dtype) for dtype in limits.dtypes],
            "seed": int(self.seed) or None,
            "without": split_words(op, self.without) or None,
            "max_rank": self.max_rank is not None and int(self.max_rank),
            "max_axis": self.max_axis and limits.max_axis,
            "index_dtype": limits.index_dtype is not None and name_of(limits.index_dtype),
            "padding": self.padding and limits.padding,
            "tile": _counts(op, "tile", self.tile) or None,
            "cores": _counts(op, "cores", self.cores) or None,
            "shapes": self.shapes is not None and _shapes(op, self.shapes),
            "case_file": self.case_file and os.fspath(self.case_file),
        }
        return {name: value for name, value in plain.items() if value is not None and value is not False}

    def left_out(self, op: Op, limits: Limits) -> list[str]:
        instead = {"all other shapes": self.shapes, "the built-in cases": self.case_file}
        return [*limits.left_out(op), *(words for words, given in instead.items() if given is not None)]

    @in_default_float_mode
    def choose(self, op: Op, limits: Limits, only: Any = None, more: Sequence[Any] = ()) -> Chosen:
        """The cases within `limits`, which are these options' own or narrower, after any `more`."""
        validation.require_choice(op.name, "level", "standard" if self.level is None else self.level, LEVELS)
        if not validation.is_integer(self.seed):
            raise OpError(op.name, Rule.ARGUMENT, f"seed={self.seed!r} is not an integer")
        source = "".join(f", {name}={value!r}" for name, value in self.stated(op).items())
        base = Case(op, cases_of(op).build, limits, int(self.seed), chosen_with=source)
        patterns = None if only is None else patterns_of(only)
        every, choice, notes = (
            self._built_in(base) if self.case_file is None else self._from_file(base, patterns)
        )
        every, choice = [*more, *every], choice._replace(offered=len(more) + choice.offered)
        if patterns is None:
            return Chosen(every, choice, notes)
        matching = _matching(base, every, patterns)
        others = sorted({case.id for case in matching} - {case.id for case in every})
        return Chosen(matching, choice.then_only(patterns)._replace(others=others), notes)

    def _from_file(self, base: Case, patterns: Sequence[str] | None) -> Chosen:
        for name in ("level", "tile", "cores", "shapes"):
            if getattr(self, name) is not None:
                detail = f"{name} chooses among the built-in cases, so it cannot go with a case file"
                raise OpError(base.op.name, Rule.ARGUMENT, detail)
        origins = patterns and [pattern.partition(CUT)[0] for pattern in patterns]

        def wanted(name: str) -> bool:
            return not origins or any(fnmatchcase(name, pattern) for pattern in origins)

        path = Path(self.case_file)
        found, unwanted, counts = read_cases(path, base, self.dtypes is not None, wanted)
        # Here the dtypes choose among the user's own rows, so one that no row has is no mistake.
        lacking = self.dtypes is not None and not patterns and _dtypes_without_a_case(base.limits, found)
        notes = [counts, *[f"No case has {lacking}, since no row within the limits does."] * bool(lacking)]
        return Chosen(found, Choice(f"the file {path.name}", len(found) + unwanted), notes)

    def _built_in(self, base: Case) -> Chosen:
        op, shapes = base.op, [] if self.shapes is None else _shapes(base.op, self.shapes)
        chosen = _fit_all(design.standard(base) if self.shapes is None else design.of_shapes(base, shapes))
        for shape in set(shapes) - {case.shape for case in chosen}:
            raise OpError(op.name, Rule.ARGUMENT, f"the op or the limits allow no input of shape {shape}")
        if not chosen:
            raise OpError(op.name, Rule.ARGUMENT, "these limits leave no cases to run")
        lacking = _dtypes_without_a_case(base.limits, chosen)
        why = f"the limits allow no such input{' of these shapes' * bool(shapes)}"
        if lacking and self.dtypes is not None:
            raise OpError(op.name, Rule.ARGUMENT, f"{lacking} would get no case, since {why}")
        if self.level == "quick":
            chosen = choose_quick(chosen, shapes)
        tiles, cores = _counts(op, "tile", self.tile), _counts(op, "cores", self.cores)
        if tiles or cores:
            chosen += _aimed(base, tiles, cores)
        if self.level == "full" and self.shapes is None:
            chosen += _fit_all(design.full(base))
        chosen = _in_running_order(chosen)
        source = f"the {self.level or 'standard'} level{' on your shapes' * bool(shapes)}"
        notes = [f"No case of {source} has {lacking}, since {why}."] * bool(lacking)
        return Chosen(chosen, Choice(source, len(chosen)), notes)


OPTION_NAMES = tuple(each.name for each in fields(Selection))


def cases(op: str | Op, *, only: Any = None, **options: Any) -> list[Case]:
    """The cases that `options` choose, or `only` those whose ids match. docs/cases.md lists the options.

    A case builds its data when asked. The same seed gives the same bytes on every numpy.
    """
    op, selection = find_op(op), Selection(**options)
    return selection.choose(op, selection.limits(op), only).cases


def _counts(op: Op, name: str, given: Any) -> list[int]:
    return [] if given is None else [require_count(op.name, name, each) for each in one_or_many(given)]


def _shapes(op: Op, given: Any) -> list[Shape]:
    listed = one_or_many(given)
    if listed and all(map(validation.is_integer, listed)):
        raise OpError(
            op.name, Rule.ARGUMENT, f"shapes={given!r} must be a list of shapes, as in [(64, 8192)]"
        )
    try:
        shapes = [parse_shape(each) if isinstance(each, str) else one_or_many(each) for each in listed]
    except ValueError as error:
        raise OpError(op.name, Rule.ARGUMENT, str(error)) from None
    found = [tuple(require_count(op.name, "a length", length, 0) for length in shape) for shape in shapes]
    for shape in found:
        _require_size(op, shape)
    return found


def _require_size(op: Op, shape: Shape) -> None:
    if is_too_large(shape):
        raise OpError(
            op.name, Rule.ARGUMENT, f"the shape {shape} is past the limit of {MOST_ELEMENTS:,} elements"
        )


def _dtypes_without_a_case(limits: Limits, chosen: Sequence[Case]) -> str:
    used = {case.dtype for case in chosen}
    return ", ".join(name_of(dtype) for dtype in limits.dtypes if dtype not in used)


def _aimed(base: Case, tiles: Sequence[int], cores: Sequence[int]) -> list[Case]:
    op = base.op
    if 3 * max(tiles or _WITHOUT_A_TILE) * max(cores, default=1) > _MOST_AIMED_ELEMENTS:
        detail = f"three tiles on each core are past the limit of {_MOST_AIMED_ELEMENTS:,} elements"
        raise OpError(op.name, Rule.ARGUMENT, detail)
    aimed = _fit_all(design.aimed(base, tiles or _WITHOUT_A_TILE, cores))
    largest = max((spec.size for case in aimed for spec in case.specs + case.output_specs), default=0)
    for name, count in (("tile", max(tiles, default=0)), ("cores", max(cores, default=0))):
        if count > largest:
            detail = f"{name}={count} gets no case, since no tensor within the limits has so many elements"
            raise OpError(op.name, Rule.ARGUMENT, detail)
    return aimed


def _fit_all(drafts: Iterable[Case]) -> list[Case]:
    return _each_once(filter(None, map(fitted, drafts)))


def _each_once(chosen: Iterable[Case]) -> list[Case]:
    by_id: dict[str, Case] = {}
    for case in chosen:
        by_id.setdefault(case.id, case)
    return list(by_id.values())


def groups_in_a_row(chosen: Iterable[Any]) -> list[list[Any]]:
    """The cases, with each one that `follows` kept together with the one before it."""
    groups: list[list[Any]] = []
    for case in chosen:
        groups[-1].append(case) if case.follows and groups else groups.append([case])
    return groups


def _in_running_order(chosen: Sequence[Case]) -> list[Case]:
    """Small ones first, for an early verdict, and otherwise mixed, so that a kernel meets many changes."""
    groups = groups_in_a_row(_each_once(chosen))
    # Some small ones come among the large, for a state that a large call leaves behind.
    groups.sort(
        key=lambda group: (group[0].nbytes > _SMALL_BYTES or group[0].one_in(5, "late"), scatter(group[0].id))
    )
    return [case for group in groups for case in group]


def patterns_of(only: Any) -> list[str]:
    return [pattern.strip() for each in one_or_many(only) for pattern in str(each).split(",")]


def _matching(base: Case, every: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """In the order of the patterns. An id that is not in the list is read as the call that it spells."""
    by_id, found = {case.id: case for case in every}, []
    for pattern in patterns:
        if pattern in by_id:
            found.append(by_id[pattern])
        elif matches := [case for case in every if fnmatchcase(case.id, pattern)]:
            found += matches
        elif spelled := _spelled_by(base, by_id, pattern):
            for case in filter(None, (spelled, spelled.origin)):
                for spec in case.specs + case.output_specs:
                    _require_size(base.op, spec.shape)
            found.append(spelled)
        else:
            raise OpError(base.op.name, Rule.ARGUMENT, f"no case has the id {pattern!r} under these options")
    if not found:
        raise OpError(base.op.name, Rule.ARGUMENT, "only is empty, which leaves no cases to run")
    return _each_once(found)


def _spelled_by(base: Case, by_id: dict[str, Case], text: str) -> Case | None:
    kind = cases_of(base.op)
    origin_id, is_shrunk, words = text.partition(CUT)
    with suppress(ValueError):
        if is_shrunk:
            origin = by_id.get(origin_id) or _spelled_by(base, by_id, origin_id)
            if origin is None:
                return None
            case = fitted(parse_call(shrunk_from(origin), origin.dtype, words))
        else:
            dtype, values, words = text.removeprefix(f"{base.op}-").split("-", 2)
            if values not in (*kind.values, *kind.other_values, *FLOAT32_PARTS, "again"):
                return None
            case = fitted(parse_call(replace(base, values=values), dtype_names.parse(dtype), words))
        return case if case and case.id == text else None
    return None


def shrunk_from(origin: Case) -> Case:
    """The same call, ready to be made smaller."""
    return replace(origin, origin=origin, name="", follows=False, build=cases_of(origin.op).cut)
