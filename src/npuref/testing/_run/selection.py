"""`cases`: from the user's options to a list of cases."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..._base import validation
from ..._base.dtypes import Shape, name_of
from ..._base.errors import OpError, Rule
from ..._base.float_mode import in_default_float_mode
from ..._base.tensors import parse_shape
from ..._ops import find_op
from ..._ops.op import Op
from .. import _options as options
from .._cases import inputs
from .._cases.case import Case, scatter
from .._cases.choice import Choice
from .._cases.drawing import Dealer
from .._cases.limits import Limits
from .._cases.only import each_once, matching, may_come_from, patterns_of, require_size
from .._cases.rules import Rules
from .._cases.sequence import sequence
from .._files.case_files import read_cases
from .._files.kept import KeptFolder
from .._kernels.kernels import run_one
from .._options import each_of, numbers, option, whole

#: The number of cases at each level. The full one adds its own.
LEVELS = {"quick": 48, "standard": 500, "full": 500}
_MOST_CASES = 100_000
_CASES_FOR_A_SHAPE = 100
_MOST_AIMED_ELEMENTS = 1 << 28
_SMALL_BYTES = 1 << 20
# The work is then split in elements, or in blocks.
_WITHOUT_A_TILE = (1, 16)


class Chosen(NamedTuple):
    cases: list[Any]
    choice: Choice
    #: What the user must be told about them, such as what a case file held.
    notes: list[str]


def _level(op: str, name: str, given: Any) -> Any:
    validation.require_choice(op, name, given, list(LEVELS))
    return given


def _seed(op: str, name: str, given: Any) -> int:
    if not validation.is_integer(given):
        raise OpError(op, Rule.ARGUMENT, f"seed={given!r} is not an integer")
    return int(given)


def _shape(op: str, name: str, given: Any) -> Shape:
    if validation.is_integer(given):
        raise OpError(op, Rule.ARGUMENT, "shapes must be a list of shapes, as in [(64, 8192)]")
    try:
        lengths = parse_shape(given) if isinstance(given, str) else given
    except ValueError as error:
        raise OpError(op, Rule.ARGUMENT, str(error)) from None
    return require_size(op, each_of(whole(0))(op, "a length", lengths))


@dataclass(frozen=True)
class Selection(Limits):
    """The options that choose cases. docs/cases.md describes each."""

    level: str | None = option(None, _level, "quick, standard (the default) or full", str.lower, "LEVEL")
    count: int | None = option(
        None, whole(1, _MOST_CASES), "this many cases, in place of the level's number", int
    )
    seed: int = option(0, _seed, "each gives other data and other sizes", int)
    tile: tuple[int, ...] = option(
        (), each_of(whole()), "the kernel's tile, in elements; adds sizes around it", numbers, is_list=True
    )
    cores: tuple[int, ...] = option(
        (), each_of(whole()), "the number of cores that share the tiles", numbers, is_list=True
    )
    shapes: tuple[Shape, ...] | None = option(
        None,
        each_of(_shape),
        "these shapes for the main input, in place of ours",
        str.split,
        "64x8192",
        is_list=True,
        flag="shape",
        left_out="all other shapes",
    )
    case_file: str | None = option(
        None,
        lambda op, name, path: os.fspath(path),
        "a TTK CSV or ATK JSON, in place of the built-in cases",
        metavar="FILE",
        flag="cases",
        left_out="the built-in cases",
    )
    replay: str | None = option(
        None,
        lambda op, name, path: os.fspath(path),
        "run the failures in this kept folder again, with its options",
        metavar="DIR",
        left_out="the cases that did not fail before",
    )

    @classmethod
    def of(cls, op: Op, given: dict[str, Any], for_a_run: bool = False) -> Selection:
        """Takes its options from `given`. A folder to replay first adds its own to those."""
        if given.get("replay") is not None:
            kept = KeptFolder(Path(given["replay"]), op)
            if given.get("seed") not in (None, kept.choosing["seed"]):
                raise OpError(op.name, Rule.ARGUMENT, "seed cannot go with replay, which has its own")
            words = (each or () for each in (kept.choosing.get("without"), given.get("without")))
            given["without"] = list(
                dict.fromkeys(word for each in words for word in validation.one_or_many(each))
            )
            for name, value in {**kept.choosing, **(kept.running if for_a_run else {})}.items():
                given[name] = value if given.get(name) is None else given[name]
        return options.taken_from(given, cls, op.name)

    def for_reports(self) -> dict[str, Any]:
        """The stated options, without those that only spell out what holds anyway."""
        return {
            name: value
            for name, value in options.stated(self).items()
            if (name, value) not in (("target", "none"), ("level", "standard"))
        }

    def all_left_out(self, op: Op, limits: Limits) -> list[str]:
        return [
            *limits.left_out(op),
            *options.left_out(Selection(shapes=self.shapes, case_file=self.case_file, replay=self.replay)),
        ]

    @in_default_float_mode
    def choose(self, op: Op, limits: Limits, only: Any = None, more: Sequence[Any] = ()) -> Chosen:
        """The cases within `limits`, which are these options' own or narrower, after any `more`."""
        template = Case(op, inputs.build, limits, self.seed, chosen_with=options.stated(self), runner=run_one)
        patterns = None if only is None else patterns_of(only)
        if self.replay is not None:
            every, choice, notes = self._kept(template, Path(self.replay), more)
        elif self.case_file is not None:
            every, choice, notes = self._from_file(template, Path(self.case_file), patterns)
        else:
            every, choice, notes = self._built_in(template)
            every, choice = [*more, *every], choice._replace(offered=len(more) + choice.offered)
        if patterns is None:
            return Chosen(every, choice, notes)
        found = matching(template, every, patterns)
        if self.replay is not None:
            before = with_calls_before(every)
            found = list(dict.fromkeys(each for case in found for each in before.get(case, [case])))
        others = sorted({case.id for case in found} - {case.id for case in every})
        return Chosen(found, choice.then_only(patterns)._replace(others=others), notes)

    def _kept(self, template: Case, root: Path, invalid: Sequence[Any]) -> Chosen:
        _refuse_other_choices(template, "replay", "case_file")
        kept = KeptFolder(root, template.op)
        found, notes = kept.cases(template, invalid)
        if not found:
            raise OpError(template.op.name, Rule.ARGUMENT, f"nothing is left to replay: {' '.join(notes)}")
        offered = len({name for run in kept.runs for name in run})
        return Chosen(found, Choice(f"the folder {root.absolute().name}", offered), notes)

    def _from_file(self, template: Case, path: Path, patterns: Sequence[str] | None) -> Chosen:
        _refuse_other_choices(template, "a case file")
        wanted = partial(may_come_from, patterns=patterns or ["*"])
        found, unwanted, counts = read_cases(path, template, self.dtypes is not None, wanted)
        # Here the dtypes choose among the user's own rows, so one that no row has is no mistake.
        lacking = self.dtypes is not None and not patterns and _dtypes_without_a_case(template.limits, found)
        notes = [counts, *[f"No case has {lacking}, since no row within the limits does."] * bool(lacking)]
        return Chosen(found, Choice(f"the file {path.name}", len(found) + unwanted), notes)

    def _built_in(self, template: Case) -> Chosen:
        op, shapes, level = template.op, self.shapes or (), self.level or "standard"
        count = self.count or LEVELS[level]
        if shapes:
            most = self.count or min(count, _CASES_FOR_A_SHAPE * len(shapes))
            count = max(most, len(shapes) + (0 if self.count else len(template.limits.dtypes)))
        chosen = [] if self.shapes == () else list(islice(sequence(template, shapes), count))
        for shape in set(shapes) - {case.shape for case in chosen}:
            raise OpError(op.name, Rule.ARGUMENT, f"the op or the limits allow no input of shape {shape}")
        if not chosen:
            detail = "these limits leave no cases to run"
            if not op.is_built_in:
                detail += ", or the description allows no call: check its ranks and choices"
            raise OpError(op.name, Rule.ARGUMENT, detail)
        lacking = _dtypes_without_a_case(template.limits, chosen)
        is_too_few = len(chosen) == count < LEVELS["quick"]
        no_input = f"the limits allow no such call{' on these shapes' * bool(shapes)}"
        why = "count is too small" if is_too_few else no_input
        if lacking and self.dtypes is not None and not is_too_few:
            raise OpError(op.name, Rule.ARGUMENT, f"{lacking} would get no case, since {why}")
        if level != "quick" and not (shapes or self.count):
            rules = Rules(template, Dealer(self.seed))
            chosen += filter(None, rules.calls(rules.pairs_of_dtypes()))
        if self.tile or self.cores:
            chosen += self._aimed(template)
        if level == "full" and not shapes:
            chosen += filter(None, Rules(template, Dealer(self.seed)).past_int32())
        source = f"the {level} level" + f" with count={count}" * bool(self.count)
        source += " on your shapes" * bool(shapes)
        notes = [f"No case of {source} has {lacking}, since {why}."] * bool(lacking)
        chosen = _in_running_order(chosen)
        return Chosen(chosen, Choice(source, len(chosen)), notes)

    def _aimed(self, template: Case) -> list[Case]:
        op, tiles = template.op, self.tile or _WITHOUT_A_TILE
        if 3 * max(tiles) * max(self.cores, default=1) > _MOST_AIMED_ELEMENTS:
            detail = f"three tiles on each core are past the limit of {_MOST_AIMED_ELEMENTS:,} elements"
            raise OpError(op.name, Rule.ARGUMENT, detail)
        rules = Rules(template, Dealer(self.seed))
        aimed = list(filter(None, rules.calls(rules.aimed(tiles, self.cores))))
        for name, count in (("tile", max(self.tile, default=0)), ("cores", max(self.cores, default=0))):
            if count > max((case.size for case in aimed), default=0):
                detail = (
                    f"{name}={count} gets no case, since no tensor within the limits has so many elements"
                )
                raise OpError(op.name, Rule.ARGUMENT, detail)
        return aimed


def cases(op: str | Op, *, only: Any = None, **given: Any) -> list[Case]:
    """The cases that the options choose, or `only` those whose ids match. docs/cases.md lists the options.

    A case builds its data when asked. The same seed gives the same bytes on every numpy.
    """
    op = find_op(op)
    selection = Selection.of(op, given)
    options.refuse_the_rest(given, op.name)
    return selection.choose(op, selection.in_force(op), only).cases


def _refuse_other_choices(template: Case, source: str, *more: str) -> None:
    for name in template.chosen_with.keys() & {"level", "count", "tile", "cores", "shapes", *more}:
        detail = f"{name} chooses other cases, so it cannot go with {source}"
        raise OpError(template.op.name, Rule.ARGUMENT, detail)


def _dtypes_without_a_case(limits: Limits, chosen: Sequence[Case]) -> str:
    used = {case.dtype for case in chosen}
    return ", ".join(name_of(dtype) for dtype in limits.dtypes if dtype not in used)


def groups_in_a_row(chosen: Iterable[Any]) -> list[list[Any]]:
    """The cases, with each one that `follows` kept together with the one before it."""
    groups: list[list[Any]] = []
    for case in chosen:
        groups[-1].append(case) if case.follows and groups else groups.append([case])
    return groups


def with_calls_before(chosen: Iterable[Any]) -> dict[Any, list[Any]]:
    """For each case that `follows`: all of its group up to itself."""
    groups = groups_in_a_row(chosen)
    return {case: group[: place + 1] for group in groups for place, case in enumerate(group) if place}


def _in_running_order(chosen: Sequence[Case]) -> list[Case]:
    """Small ones first, for an early verdict, and otherwise mixed, so that a kernel meets many changes."""
    groups = groups_in_a_row(each_once(chosen))
    # Some small ones come among the large, for a state that a large call leaves behind.
    groups.sort(
        key=lambda group: (group[0].nbytes > _SMALL_BYTES or group[0].one_in(5, "late"), scatter(group[0].id))
    )
    return [case for group in groups for case in group]
