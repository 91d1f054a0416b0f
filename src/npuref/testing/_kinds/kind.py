"""What the kit must know about a kind of op: how to make its cases, and how to judge its results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._base.dtypes import Array, DType, Shape, bits
from ..._base.tensors import Spec
from ..._fast.blocks import Block
from ..._ops.op import Op
from ..._ops.signature import Attrs
from .._case import Case
from .._stream import Stream

#: Past the whole numbers that float32 holds. Its last position is odd, so float32 misses that.
PAST_FLOAT32 = (1 << 24) + 4100
PAST_INT32 = (1 << 31) + 4100
#: Kinds of values that start at each of the specials in turn.
SPECIALS = ("specials", *(f"specials{first}" for first in range(1, 15)))
FLOAT32_PARTS = tuple(f"all{number:03}" for number in range(256))


class Sizes(NamedTuple):
    """The lengths of a call that a kernel may tile. Each kind says what they mean."""

    first: int
    second: int = 1
    third: int = 1


class Cases(ABC):
    """`base` is a case without a call, which gives the op, the limits and the seed."""

    #: The kinds of values that are paired with everything else. The first is the usual one.
    values: tuple[str, ...]
    #: The other kinds that `build` knows.
    other_values: tuple[str, ...]
    #: What each size counts, and where.
    size_names: tuple[tuple[str, str], ...]

    @abstractmethod
    def build(self, case: Case, stream: Stream) -> Sequence[Array]:
        """The inputs of a case."""

    @abstractmethod
    def sized(self, base: Case, dtype: DType, sizes: Sizes, rank: int = 1, variant: int = 0) -> Case:
        """The call nearest to these sizes and this rank within the limits. `variant` picks the attributes."""

    @abstractmethod
    def variants(self, base: Case, x: Spec) -> list[Case]:
        """A call for each choice of attributes with this first input."""

    @abstractmethod
    def sizes(self, case: Case) -> Sizes:
        """The reverse of `sized`."""

    @abstractmethod
    def tiled(self, length: int) -> list[Sizes]:
        """Sizes in which `length` is, in turn, each length that a kernel may tile, the likeliest first."""

    @abstractmethod
    def hard_values(self, base: Case, dtype: DType) -> Iterator[Case]:
        """The cases that try one dtype on all that is hard about it."""

    @abstractmethod
    def huge(self, base: Case, dtype: DType, length: int) -> Iterator[Case]:
        """Cases with an axis or an offset of this length. The first has it as an axis of its first input."""

    @abstractmethod
    def float32_part(self, base: Case) -> Case:
        """A call that takes the float32 patterns which `base.values` names."""

    @abstractmethod
    def resized(self, case: Case, sizes: Sizes, rank: int) -> Case:
        """A call like this one, with these sizes, and as near to this rank as they allow."""

    @abstractmethod
    def cut(self, case: Case, stream: Stream) -> Sequence[Array]:
        """The inputs of a shrunk case, from those of its origin."""

    @abstractmethod
    def locate(self, case: Case, place: int) -> tuple[int, int]:
        """For an element of the output: the size along which `Case.start` counts, and its place there."""

    def room_for_values(self, case: Case) -> int:
        """How many chosen values the case can try."""
        return case.output_specs[0].size

    def traits(self, case: Case) -> set[str]:
        """The words of `without` that this kind adds, and that rule the case out."""
        return set()

    def allows(self, case: Case) -> bool:
        """Whether the case keeps to the limits that only this kind knows."""
        return True

    def index_bounds(self, case: Case) -> tuple[Array, Array]:
        """The lowest and highest value of each coordinate, for a kind that has an input of them."""
        raise NotImplementedError

    def revealing(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        """Those on which a misplaced element shows best. One that stands twice is used twice as often."""
        return [dtype for dtype in dtypes if dtype.kind != "b"] or dtypes


def shape_of_rank(rank: int) -> Shape:
    """A small shape whose neighbouring axes differ in length, so that mixing them up shows."""
    return {0: (), 1: (37,), 2: (6, 11), 3: (5, 4, 7)}.get(rank, (3, 2, 4, 3, 2, 3, 2, 5)[-rank:])


class Answer(NamedTuple):
    """A kernel's outputs for a call, under judgement."""

    op: Op
    inputs: Sequence[Array]
    attrs: Attrs
    outputs: Sequence[Array]
    exact: bool
    #: The right outputs, if they are at hand. If not, they are computed a block at a time.
    goldens: Sequence[Array]


class Sample(NamedTuple):
    """Some elements of an answer's outputs, flat, with what each was computed from."""

    answer: Answer
    sources: Sequence[Array]
    expected: Sequence[Array]
    actual: Sequence[Array]


class Fault(NamedTuple):
    """Something that kernels get wrong."""

    name: str
    #: (sample) -> which of its actual elements are just what this fault would give.
    fits: Callable[[Sample], Array]
    #: Whether the name only says what can be seen in each element, and so is no guess.
    is_visible: bool = False
    #: The word of `without` for a kernel that is meant to behave so.
    limit: str = ""
    #: What to say whenever the whole output fits, even if that is too little to name the cause.
    hint: str = ""
    #: False if the sample is such that it may fit by chance, however many elements are wrong.
    can_be_named: bool = True


class Verdict(ABC):
    #: Heads the report's column that shows what an element was computed from.
    heading: str
    #: Whether a fault may act on one stretch alone, as in a loop for the tail.
    has_local_faults = False

    @abstractmethod
    def block_size(self, answer: Answer) -> int:
        """Elements of an output in a block."""

    @abstractmethod
    def expected(self, answer: Answer, block: Block) -> Array:
        """One block of the first golden."""

    @abstractmethod
    def wrong(self, answer: Answer, block: Block) -> Sequence[Array]:
        """Which elements of one block of each output are wrong."""

    @abstractmethod
    def sample(self, answer: Answer, places: Array) -> Sample:
        """The elements at these flat positions."""

    @abstractmethod
    def wrong_in(self, sample: Sample) -> Array:
        """Which elements of a sample are wrong in any output."""

    @abstractmethod
    def describe(self, sample: Sample) -> str:
        """What the one element of this sample was computed from."""

    @abstractmethod
    def faults(self, sample: Sample) -> Iterator[Fault]:
        """The faults that are worth trying on this sample."""

    def elements_at_once(self, answer: Answer) -> int:
        """How many neighbouring elements one mistake spoils. Together they are one piece of evidence."""
        return 1

    def most_sampled(self, answer: Answer) -> int:
        return 1 << 17


def at(x: Array, places: Array) -> Array:
    """The elements at flat positions, with no copy of `x`."""
    return np.asarray(bits(x).flat[places]).view(x.dtype)
