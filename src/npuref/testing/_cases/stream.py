"""Random numbers that are the same on every numpy: its raw PCG64 stream is, its Generator methods are not."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from ..._base.dtypes import Array, DType, Shape, bits


class Stream:
    def __init__(self, seed: int, name: str) -> None:
        digest = hashlib.sha256(f"{seed} {name}".encode()).digest()
        self._source = np.random.PCG64(int.from_bytes(digest, "little"))

    def patterns(self, dtype: DType, shape: Shape) -> Array:
        """Any bits that are valid for the dtype."""
        count = math.prod(shape)
        words = np.asarray(self._source.random_raw(-(-count * dtype.itemsize // 8)))
        drawn = words.view(dtype)[:count]
        if dtype.kind == "b":
            bits(drawn)[...] &= 1
        return drawn.reshape(shape)

    def below(self, limit: int | Array, shape: Shape) -> Array:
        """Integers from 0 up to, but not including, `limit`."""
        return np.asarray((self.patterns(np.dtype(np.int64), shape) & (2**63 - 1)) % limit)

    def chance(self, one_in: int, shape: Shape) -> Array:
        return self.patterns(np.dtype(np.uint8), shape) < 256 // one_in

    def pick(self, pool: Array, shape: Shape) -> Array:
        return np.asarray(pool[self.below(len(pool), shape)])

    def orders(self, shape: Shape) -> Array:
        """A permutation along the last axis. 16-bit keys get a radix sort, which takes linear time."""
        return self.patterns(np.dtype(np.uint16), shape).argsort(kind="stable")
