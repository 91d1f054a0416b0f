"""Where the wrong elements of an output lie, kept in bounded memory however many there are."""

from __future__ import annotations

import math

import numpy as np

from ..._base.dtypes import Array, Shape
from ..._fast import blocks
from .._cases.limits import DEVICE_BLOCK_BYTES

#: Up to this many positions are all kept. Of more, an even sample is.
MOST_PLACES = 1 << 16
_SAMPLED_PLACES = 1 << 13
_MOST_RUNS = 1 << 12
_PICTURE_PARTS, _TEXT_PARTS = 256, 32
_SLICE = 1 << 18


def flat_places(block: blocks.Block, shape: Shape, within: Array) -> Array:
    """From flat positions within a block to those within its tensor."""
    own = [len(range(length)[cut]) for length, cut in zip(shape, block)]
    if blocks.is_a_run(own, shape):
        return within + blocks.start(block, shape)
    return np.asarray(np.ravel_multi_index(np.unravel_index(within, own), shape) + blocks.start(block, shape))


class Mismatches:
    """Positions are flat."""

    def __init__(self, shape: Shape) -> None:
        self._shape, size = shape, math.prod(shape)
        self.size, self.count, self.last = size, 0, 0
        self.places: Array = np.empty(0, np.int64)
        #: The first runs of neighbouring wrong elements: where each starts, and where it ends.
        self._runs: Array = np.empty((0, 2), np.int64)
        parts = min(size, _PICTURE_PARTS)
        self._edges = np.array([-(-part * size // parts) for part in range(parts + 1)])
        self._in_each_part = np.zeros(parts, np.int64)

    def add(self, block: blocks.Block, wrong: Array) -> None:
        """`wrong` is a flat mask of that block."""
        for first in range(0, wrong.size, _SLICE):
            places = flat_places(block, self._shape, np.flatnonzero(wrong[first : first + _SLICE]) + first)
            if len(places):
                gaps = np.flatnonzero(np.diff(places) > 1)
                starts, ends = np.append(0, gaps[:_MOST_RUNS] + 1), np.append(gaps[: _MOST_RUNS + 1], -1)
                self._extend(
                    places, len(places), np.stack([places[starts], places[ends[: len(starts)]] + 1], 1)
                )
                self._in_each_part += np.diff(places.searchsorted(self._edges))

    def merge(self, later: Mismatches) -> None:
        if later.count:
            self._extend(later.places, later.count, later._runs)
            self._in_each_part += later._in_each_part
            self.last = max(self.last, later.last)

    def _extend(self, places: Array, count: int, runs: Array) -> None:
        self.last, self.count = max(self.last, int(places[-1])), self.count + count
        runs = np.concatenate([self._runs, runs])
        self._runs = runs[np.argsort(runs[:, 0], kind="stable")[:_MOST_RUNS]]
        if self.count > MOST_PLACES:
            earlier = self.count - count
            kept = [(self.places, earlier), (places, count)]
            thinned = [each[:: -(-len(each) * self.count // (n * _SAMPLED_PLACES))] for each, n in kept if n]
            self.places = np.concatenate(thinned)
        else:
            self.places = np.concatenate([self.places, places])

    def first(self, count: int) -> list[int]:
        runs = self._runs[:count].tolist()
        return [place for start, end in runs for place in range(start, min(end, start + count))][:count]

    def picture(self) -> tuple[float, ...]:
        return tuple((self._in_each_part / np.diff(self._edges)).tolist())

    def picture_text(self) -> str:
        """A # where most elements are wrong, a + where some are, and a dot where none is."""
        parts = np.array_split(np.array(self.picture()), min(self.size, _TEXT_PARTS))
        return "".join("#" if part.mean() > 0.5 else "+" if part.any() else "." for part in parts)

    def tail(self, itemsize: int) -> str:
        """Words for mismatches that all lie in a last, partial block or tile."""
        start, block = int(self._runs[0, 0]), DEVICE_BLOCK_BYTES // itemsize
        if start >= self.size // block * block > 0:
            return f"only the tail block: all after the last full {DEVICE_BLOCK_BYTES}-byte block"
        tile, rest = start & -start, self.size - start
        if tile > max(rest, block) and 2 * self.count >= rest:
            return f"only the tail: the last {rest} elements, after a multiple of {1 << rest.bit_length()}"
        return ""

    def is_one_block(self, itemsize: int) -> bool:
        """Such an output is all tail."""
        return self.size * itemsize < DEVICE_BLOCK_BYTES

    def is_surely_the_tail(self, itemsize: int, at_once: int) -> bool:
        """Whether so many would hardly lie there by chance."""
        share = (self.size - int(self._runs[0, 0])) / self.size
        mistakes = self.count // at_once
        return bool(self.tail(itemsize)) and mistakes > 1 and share**mistakes < 0.01

    def pattern(self) -> str:
        """Words for the runs, their length and their period. A few elements may be right by chance."""
        first = int(self._runs[0, 0])
        if self.count < 2:
            return ""
        for gap in (0, 2, 8, 32) if self.count > 32 else (0,):
            starts, ends = self._joined(gap)
            lengths, periods = ends - starts, np.diff(starts)
            if len(starts) == 1 and self.count * 5 >= 2 * (self.last + 1 - first):
                length = self.last + 1 - first
                chance = f" ({length - self.count:,} of them are right)" * (length > self.count)
                return f"one run of {length:,} elements, from {first:,} to {self.last:,}{chance}"
            # The first and the last run may be cut short by the ends of the tensor.
            period, length = (int(np.median(each)) if len(each) else 0 for each in (periods, lengths))
            regular = np.mean(periods == period) >= 0.75 if len(periods) > 1 else False
            if regular and np.mean(lengths == length) >= 0.6:
                count = (self.last - first) // period + 1
                return f"{count:,} runs of length {length:,}, with a period of {period:,}, from {first:,} on"
        starts, ends = self._joined(0)
        count_text = f"{len(starts):,}" if len(self._runs) < _MOST_RUNS else "many"
        longest = int((ends - starts).max())
        length_text = f"{longest:,} or less" if longest > 1 else "1"
        return f"{count_text} runs of length {length_text}, from {first:,} to {self.last:,}"

    def _joined(self, gap: int) -> tuple[Array, Array]:
        starts, ends = self._runs.T
        apart = starts[1:] - ends[:-1] > gap
        return starts[np.append(True, apart)], ends[np.append(apart, True)]
