"""Finding a smaller call that still fails, and saying what mattered. It keeps the data of the first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..._base.dtypes import Shape
from ..._base.tensors import round_up
from ..._ops.matching import Label
from .._cases.case import Case
from .._cases.cropping import names_with_a_start, shrunk_from
from .._cases.fitting import fitted, highest_rank, traits
from .._cases.layouts import is_stated
from .._cases.sizing import fewest_axes, masks_of, resized
from .._cases.variations import EVEN, with_other_data
from .._report import Report, counted
from .trials import OutOfBudget

# How many other sets of data a length must stand up to, before it is called the start of a fault.
_OTHER_DATA = 3


class Shrinker:
    def __init__(
        self,
        case: Case,
        report: Report,
        run: Callable[[Case], Report],
        is_alike: Callable[[Report], bool],
        is_apart: Callable[[Case], bool],
    ) -> None:
        """`is_alike` says that a report shows the same bug, and `is_apart` that a call can show no other."""
        self._is_apart = is_apart
        self._first, self._first_report, self._run, self._is_alike = case, report, run, is_alike
        #: The smallest call so far that fails, and its report.
        self._case, self._report = shrunk_from(case), report
        self._tried = {self._case.id: report}
        #: Each length below which the call was shown to pass, and the words for that.
        self._thresholds: list[tuple[int, str]] = []
        #: The longest of those past which the next length fails too.
        self._least_size = 0
        self._findings: list[str] = []
        self._needs_rank = self._needs_layout = False

    def shrink(self) -> tuple[Case, Report]:
        start = self._case.id
        try:
            self._plain_tensors()
            is_fixed = any(map(is_stated, self._case.layouts.values()))  # such strides fit one shape only
            if self._case.size > 1 and all(spec.size for spec in self._case.specs) and not is_fixed:
                self._smallest_lengths()
        except OutOfBudget:
            self._findings.append("shrinking stopped at its limit of launches or time")
        # Strides and broadcasting need an axis of 2 to show at all.
        fewest = 2 if self._needs_layout or masks_of(self._case) else 1
        findings = [words for length, words in self._thresholds if length > fewest] + self._findings
        is_smaller = self._case.id != start
        case, report = (self._case, self._report) if is_smaller else (self._first, self._first_report)
        report = report.with_lines(*["; ".join(findings)] * bool(findings))
        return case, report.with_lines(*self._about_the_first()) if is_smaller else report

    def has_its_needs(self, other: Case) -> bool:
        """A length that was found on one axis may really be a count of all elements, or of their bytes."""
        ratio = max(other.dtype.itemsize / self._case.dtype.itemsize, 1)
        has_the_rank = not self._needs_rank or highest_rank(other) >= highest_rank(self._case)
        return has_the_rank and other.size * ratio >= self._least_size

    def _about_the_first(self) -> Iterator[str]:
        pattern = self._first_report.pattern
        yield f"it was shrunk from {self._first.id}" + f" (wrong there: {pattern})" * bool(pattern)
        yield from (line for line in self._first_report.insights if line not in self._report.insights)

    def _report_on(self, case: Case | None) -> Report | None:
        """None if the limits allow no such call, or if it is far from smaller."""
        if case is None or case.size > 2 * self._case.size or not self._is_apart(case):
            return None
        if case.id not in self._tried:
            self._tried[case.id] = self._run(case)
        return self._tried[case.id]

    def _take_if_it_fails(self, wanted: Case | None) -> bool:
        case = wanted and fitted(wanted)
        report = self._report_on(case)
        if case and report is not None and self._is_alike(report):
            self._case, self._report = case, report
            return True
        return False

    def _plain_tensors(self) -> None:
        """Without other dtypes for the outputs, without broadcasting, and without strides."""
        dtypes = self._case.out_dtypes
        if dtypes and self._passes_else_take(replace(self._case, out_dtypes={})):
            for name, dtype in dtypes.items():
                self._findings.append(f"it fails with an {name} of {dtype}, and passes with the usual dtype")
        in_full = resized(self._case, self._case.form.lengths, masks={})
        if masks_of(self._case) and self._passes_else_take(in_full):
            is_broadcast = "broadcasting" in traits(self._case)
            self._findings.append("it needs broadcasting" if is_broadcast else "it needs a longer input")
        had_layouts, needed = bool(self._case.layouts), []
        for name, layout in self._case.layouts.items():
            others = {other: each for other, each in self._case.layouts.items() if other != name}
            if self._passes_else_take(replace(self._case, layouts=others)):
                needed.append(f"{name} {layout}")
        self._needs_layout = bool(self._case.layouts)
        if needed:
            self._findings.append(f"the layout matters: it needs {' and '.join(needed)}")
        elif had_layouts and not self._needs_layout:
            self._findings.append("the layout does not matter")

    def _passes_else_take(self, wanted: Case | None) -> bool:
        """A call that fails in another way is not taken, and does not pass either."""
        return not self._take_if_it_fails(wanted) and bool(self._report_on(wanted and fitted(wanted)))

    def _smallest_lengths(self) -> None:
        self._start_at_the_wrong_element()
        self._fewer_axes()
        for axis in self._axes():
            self._take_if_it_fails(self._with_length(axis, 1))
        self._fewer_axes()
        while True:
            self._thresholds, self._least_size = [], 0
            for axis in self._axes():
                self._smallest_length(axis)
            long_axes = len(self._axes())
            with_fewer = self._fewer_axes()
            if len(self._axes()) == long_axes:  # or else two have merged, and the new one may shrink
                break
        # Strides need two axes to show, so that says nothing more. Merging axes changes what is broadcast.
        spare = sum(len(axes) - (math.prod(axes) > 1) for axes in self._case.form.lengths.values())
        rank = highest_rank(self._case)
        below = next((case for case in with_fewer if highest_rank(case) == rank - 1), None)
        if below and spare > self._needs_layout and not masks_of(self._case) and self._is_the_start(below):
            self._needs_rank = True
            self._findings.append(f"it needs rank {rank}")

    def _fewer_axes(self) -> list[Case]:
        """Merge the first axes of each name, or drop one of length 1. Gives the calls tried in vain."""
        signature, in_vain = self._case.op.signature, []
        self._merge_names()
        for name in (name for name in signature.names if name in signature.stars):
            axes = self._case.form.lengths[name]
            ranks = range(fewest_axes(signature, name) or math.prod(axes) > 1, len(axes))
            ways = [
                (math.prod(axes[: len(axes) - rank + 1]), *axes[len(axes) - rank + 1 :])[:rank]
                for rank in ranks
            ]
            ways += [axes[:axis] + axes[axis + 1 :] for axis in range(len(axes)) if ways and axes[axis] == 1]
            for merged in sorted(dict.fromkeys(ways), key=len):
                case = self._with_axes(name, merged)
                if case and case.shape and case.form.lengths[name] == merged:
                    if self._take_if_it_fails(case):
                        break
                    in_vain.append(case)
        return in_vain

    def _merge_names(self) -> None:
        """Names that stand in the same tensors may be one thing to a kernel, as rows around an axis are."""
        form = self._case.form
        stars = dict.fromkeys(name for name, _ in form.free if name in self._case.op.signature.stars)
        for one, other in combinations(stars, 2):
            lengths = self._case.form.lengths
            if all((f"*{one}" in words) == (f"*{other}" in words) for words in form.words.values()):
                merged = {one: (math.prod(lengths[one] + lengths[other]),), other: ()}
                self._take_if_it_fails(resized(self._case, {**lengths, **merged}))

    def _start_at_the_wrong_element(self) -> None:
        """If it is the values that matter, no length should get the blame for where they happened to lie."""
        case, at = self._case, self._wrong_place(self._case, self._report)
        names, lengths = names_with_a_start(case.origin or case), case.form.lengths
        if case.start or not any(at.get(axis) for axis in case.form.free):
            return
        start = [
            int(np.ravel_multi_index([at[name, axis] for axis in range(len(lengths[name]))], lengths[name]))
            for name in names
        ]
        moved = replace(case, start=tuple(np.trim_zeros(start, "b")))
        alone = resized(moved, {**lengths, **{name: (1,) * len(lengths[name]) for name in names}})
        if not self._take_if_it_fails(alone) and (report := self._report_on(moved)) is not None:
            at = self._wrong_place(moved, report)
            if at and not any(at.get(axis) for axis in case.form.free):
                self._take_if_it_fails(moved)

    def _wrong_place(self, case: Case, report: Report) -> dict[Label | None, int]:
        output, index = report.first_wrong or (case.op.signature.outputs[0], ())
        return dict(zip(case.form.labels[output], index))

    def _lengths(self, case: Case) -> dict[str, Shape]:
        """Of the names, and of each attribute that gives an output's length."""
        words = [word for name in case.op.signature.outs for word in case.form.words[name]]
        return {
            **case.form.lengths,
            **{name: (value,) for name, value in case.attrs.items() if name in words},
        }

    def _axes(self) -> list[Label]:
        """Those that could be shorter."""
        return [
            (name, axis)
            for name, axes in self._lengths(self._case).items()
            for axis, length in enumerate(axes)
            if length > 1
        ]

    def _with_axes(self, name: str, axes: Shape) -> Case | None:
        case = self._case
        if name not in case.form.lengths:
            return fitted(replace(case, attributes={**case.attributes, name: axes[0]}))
        return resized(case, {**case.form.lengths, name: axes})

    def _with_length(self, label: Label, length: int) -> Case | None:
        (name, axis), axes = label, self._lengths(self._case)[label[0]]
        cases = (
            self._with_axes(name, (*axes[:axis], each, *axes[axis + 1 :]))
            for each in (length, round_up(length, EVEN))
        )
        return next((case for case in cases if case is None or self._is_apart(case)), None)

    def _smallest_length(self, label: Label) -> None:
        """By halving. If only some lengths fail, this finds one whose neighbour below passes."""
        name, axis = label
        passes, fails = 0, self._lengths(self._case)[name][axis]
        place = self._wrong_place(self._case, self._report).get(label, 0)
        # A fault may need only an even length. The first wrong element often lies just past a threshold.
        guesses = [1, 2, place + 1, place]
        while fails - passes > 1:
            length = guesses.pop(0) if guesses else (passes + fails) // 2
            if not passes < length < fails:
                continue
            if self._take_if_it_fails(self._with_length(label, length)):
                fails = length
            else:
                passes = length
        below = self._with_length(label, passes) if passes else None
        if below and self._is_the_start(below):
            passes, fails = (self._lengths(case)[name][axis] for case in (below, self._case))
            words = f"passes at {self._in_words(label, passes)}, fails at {fails:,}"
            above = self._with_length(label, fails + 1)
            if above and self._report_on(above):
                words += f", and passes again at {self._lengths(above)[name][axis]:,}"
            else:
                self._least_size = max(self._least_size, fails)
            self._thresholds.append((fails, words))

    def _in_words(self, label: Label, length: int) -> str:
        (name, axis), case = label, self._case
        if name not in case.form.lengths:
            return f"{name}={length:,}"
        noun, where = "element", f" along {name}" * (len(case.form.lengths) > 1)
        own = case.op.size_words.get(name)
        # The rows on both sides of an axis have the same word, which then means neither.
        if own and not any(
            case.op.size_words.get(other) == own for other, _ in self._axes() if other != name
        ):
            noun, where = own
        if len(case.form.lengths[name]) > 1:
            noun, where = "element", f" on axis {axis} of *{name}"
        return counted(length, noun) + where

    def _is_the_start(self, below: Case) -> bool:
        """A smaller call may pass only because it has lost the values that go wrong."""

        def passes(case: Case, turn: int) -> bool:
            assert case.origin
            first, *rest = case.start or (0,)
            # Strides may repeat a few values, and so leave little chance to go wrong.
            origin = replace(with_other_data(case.origin, turn - 1), layouts={})
            return self._run(replace(case, origin=origin, start=(first + turn, *rest))).ok

        # With other lengths, a list such as dims may have had to change, and that may be why it passes.
        if any(
            isinstance(value, tuple) and value != below.attrs[name]
            for name, value in self._case.attrs.items()
        ):
            return False
        turns = range(1, _OTHER_DATA + 1)
        if not (self._report_on(below) and all(passes(below, turn) for turn in turns)):
            return False
        # With few elements wrong, one set of data may be right by chance.
        return sum(not passes(self._case, turn) for turn in turns) > _OTHER_DATA // 2
