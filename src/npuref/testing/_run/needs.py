"""What a failure needs, found by running again within a limit. A member that lacks it has another bug."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from ..._base import dtypes
from ..._base.dtypes import differs, name_of
from ..._base.tensors import round_up
from .._cases import values
from .._cases.case import Case, scatter
from .._cases.cropping import shrunk_from
from .._cases.fitting import highest_rank, longest_axis, traits
from .._cases.variations import EVEN, keeps_the_data, with_last_axis, with_other_data, within
from .._kernels.driver import AnyCase
from .._report import Limit, Report
from .trials import OutOfBudget

# So many of the smallest members must pass for a need, and then so many of all for a hint.
_FOR_A_NEED, _FEWEST_FOR_A_HINT, _MOST_FOR_A_HINT = 4, 6, 26
# A tail is tried at so many lengths.
_TURNS = 3
_MEASURES: Mapping[str, Callable[[Case], int]] = {
    "max_rank": highest_rank,
    "max_elements": attrgetter("size"),
    "max_axis": longest_axis,
}


class _Candidate(NamedTuple):
    limit: Limit
    leaves_out: Callable[[Case], bool]
    #: False if one bug may well lie on both sides of the limit.
    splits: bool = False


class Needs:
    def __init__(
        self,
        smallest: Case,
        members: Sequence[Case],
        ran: Mapping[AnyCase, Report],
        passes: Callable[[Case], bool],
    ) -> None:
        self._smallest, self._passes = smallest, passes
        self._ran = [case for case in ran if isinstance(case, Case)]
        self._passed = [case for case in self._ran if ran[case].ok]
        # The size at which wrong values start depends on the data, so no limit on it is sure.
        self._has_wrong_values = any(ran[case].mismatches for case in members)
        #: Those that have all that the smallest needs.
        self.members = sorted(members, key=lambda case: case.nbytes)
        self.hint: Limit | None = None
        self._found: list[Callable[[Case], bool]] = []

    def keep(self, has_it: Callable[[Case], bool]) -> None:
        if 0 < len(having := list(filter(has_it, self.members))) < len(self.members):
            self.members = having
            self._found.append(has_it)

    def are_met_by(self, case: Case) -> bool:
        return all(has_it(case) for has_it in self._found)

    def try_even_lengths(self) -> None:
        """A bug in the tail must not hide the failures that have no tail."""
        # Its own values keep a bug that they cause, but may repeat too much to show any other.
        cases = shrunk_from(self._smallest), replace(with_other_data(self._smallest, 0), values="mixed")
        # The length of a table decides which elements are taken, and not where the output ends.
        tables = [role.into for role in self._smallest.op.signature.indexes.values()]
        for name, axes in self._smallest.form.lengths.items():
            has_a_tail = partial(_has_a_tail, name)
            if name not in tables and has_a_tail(self._smallest) and not all(map(has_a_tail, self.members)):
                own = axes[-1] if axes else 1
                even = _longer(cases, name, round_up(own, EVEN))
                # They may pass because they are longer. Then calls as long as these pass with a tail too.
                with_a_tail = (not self._passes(case) for case in _longer(cases, name, own + EVEN) if case)
                if all(case and self._passes(case) for case in even) and sum(with_a_tail) >= _TURNS:
                    self.keep(has_a_tail)

    def try_limits(self, richest: Case, may_split: bool) -> None:
        """The narrowest comes first. `richest` is the member with the most kinds of values that go wrong."""
        on_values = chain.from_iterable(map(self._on_values, (self._smallest, richest)))
        for limit, leaves_out, splits in chain(on_values, self._on_calls()):
            outside = list(filter(leaves_out, self.members))
            does_split = len(outside) < len(self.members)
            if not outside or (does_split and not (splits and may_split)):
                continue
            if self._is_needed(limit, [self._smallest, *outside[:_FOR_A_NEED]]):
                self.keep(leaves_out)
                # One that still fails may have both bugs. Without a second bug, the limit is no cure.
                uncured = self._uncured(limit, outside[_FOR_A_NEED:])
                if does_split or not uncured:
                    self.members = [case for case in outside if case not in uncured]
                    self.hint = limit
                    return

    def _is_needed(self, limit: Limit, cases: Sequence[Case]) -> bool:
        """Other values must pass too. Where the limit itself brings new ones, they must fail without it."""
        others = (with_other_data(cases[1], turn) for turn in (1, 2))
        if not all(self._cures(limit, case) for case in (*cases, *others)):
            return False
        if keeps_the_data(limit):
            return True
        failing = next((case for case in cases[:0:-1] if not self._passes(with_other_data(case, 0))), None)
        # A short run has not met every dtype.
        met = Counter(name_of(case.dtype) for case in self._ran)
        unmet = [name for name in limit[1] if met[name] < _FOR_A_NEED] if limit[0] == "dtypes" else []
        return failing is not None and all(self._cures(("dtypes", [name]), failing) for name in unmet)

    def _uncured(self, limit: Limit, cases: Sequence[Case]) -> list[Case]:
        """Those of some cases of all sizes that still fail. As many are tried as the budget allows."""
        found: list[Case] = []
        for count, case in enumerate(sorted(cases, key=lambda case: scatter(case.id))[:_MOST_FOR_A_HINT]):
            try:
                found += [case] * (not self._cures(limit, case))
            except OutOfBudget:
                if count < _FEWEST_FOR_A_HINT:
                    raise
                break
        return found

    def _cures(self, limit: Limit, case: Case) -> bool:
        changed = within(limit, case, [each.dtype for each in self.members])
        return changed is not None and self._passes(changed)

    def _on_values(self, case: Case) -> Iterator[_Candidate]:
        """The fewest kinds of values without which `case` passes."""
        words = [word for word in values.WORDS if _has_values([word], case)]
        if words and self._cures(("without", words), case):
            for word in list(words):
                fewer = [each for each in words if each != word]
                words = fewer if fewer and self._cures(("without", fewer), case) else words
            words = [word for word in words if not (word.endswith("-nan") and "nan" in words)]
            yield _Candidate(("without", words), partial(_has_values, words), splits=True)

    def _on_calls(self) -> list[_Candidate]:
        found = [each for each in self._limits_on_calls() if each.leaves_out(self._smallest)]
        chosen = [each for each in found if keeps_the_data(each.limit) or self._is_to_the_point(each)]
        return sorted(chosen, key=lambda each: sum(map(each.leaves_out, self._ran)))

    def _limits_on_calls(self) -> Iterator[_Candidate]:
        case, signature = self._smallest, self._smallest.op.signature
        for word in sorted(traits(case)):
            splits = word not in ("partial-block", "strided-output")
            yield _Candidate(("without", [word]), partial(_has_trait, word), splits)
        for name, measure in _MEASURES.items() if not self._has_wrong_values else ():
            if (most := min(map(measure, [case, *self.members])) - 1) > 0:
                yield _Candidate((name, most), partial(_is_above, measure, most))
        for lacking in dict.fromkeys(
            [frozenset([case.dtype]), frozenset(each.dtype for each in self.members)]
        ):
            if others := [name_of(dtype) for dtype in case.limits.dtypes if dtype not in lacking]:
                yield _Candidate(("dtypes", others), partial(_lacks_dtype, signature.data[0], others), True)
        for index in signature.indexes:
            for other in sorted({name_of(each.tensors[index].dtype) for each in self._ran}):
                yield _Candidate(("index_dtype", other), partial(_lacks_dtype, index, [other]), True)

    def _is_to_the_point(self, candidate: _Candidate) -> bool:
        """A suite within the limit has other calls, so the run itself must speak for that limit too."""
        (name, value), leaves_out, _ = candidate
        if self._passed and all(map(leaves_out, self._passed)):
            return False
        outside, failed = sum(map(leaves_out, self._ran)), sum(map(leaves_out, self.members))
        share_inside = (len(self.members) - failed) / max(len(self._ran) - outside, 1)
        # By chance alone, a few failures share a dtype, a size or a partial block.
        is_common = name != "without" or value == ["partial-block"]
        return failed >= max(2 * share_inside * outside, max(outside / 2, 2) if is_common else 1)


def _longer(cases: Sequence[Case], name: str, length: int) -> Iterator[Case | None]:
    return (with_last_axis(case, name, length + turn * EVEN) for turn in range(_TURNS) for case in cases)


def _has_a_tail(name: str, case: Case) -> bool:
    return bool((case.form.lengths[name] or (1,))[-1] % EVEN)


def _has_values(words: Sequence[str], case: Case) -> bool:
    return dtypes.is_float(case.dtype) and any(
        differs(x, values.without(x, words)).any() for x in case.data()
    )


def _has_trait(word: str, case: Case) -> bool:
    return word in traits(case)


def _is_above(measure: Callable[[Case], int], most: int, case: Case) -> bool:
    return measure(case) > most


def _lacks_dtype(tensor: str, names: Sequence[str], case: Case) -> bool:
    return name_of(case.tensors[tensor].dtype) not in names
