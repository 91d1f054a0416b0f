"""Cutting tensors into cache-sized blocks, and working through those on a few threads."""

from __future__ import annotations

import ctypes
import itertools
import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np

from .._base.dtypes import Array, Shape, bits
from .._base.errors import OpError, Rule
from .._base.tensors import memory_order

BLOCK_BYTES = 1 << 21
# Past this many, threads queue for the interpreter lock, and their blocks outgrow the memory bound.
_MAX_DEFAULT_THREADS = 8
_CACHE_LINE = 64
_STRIP_BYTES = 1 << 16

Block = tuple[slice, ...]
Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()

# It stops at the first difference and writes no mask. numpy has no call that does so.
_memcmp = ctypes.CDLL("msvcrt" if os.name == "nt" else None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


@cache
def keep_temporaries_in_the_heap() -> None:
    """glibc returns freed memory to the system until it has seen a larger allocation freed.

    Without this one, which is never touched, each block's temporaries are faulted in afresh, and the whole
    takes twice as long.
    """
    np.empty(8 * BLOCK_BYTES, np.uint8)


def thread_count() -> int:
    """NPUREF_THREADS, or else the CPUs that this process may use."""
    setting = os.environ.get("NPUREF_THREADS", "").strip()
    if not setting:
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cpus or 1, _MAX_DEFAULT_THREADS)
    if not setting.isdecimal() or int(setting) < 1:
        raise OpError("npuref", Rule.ARGUMENT, f"NPUREF_THREADS={setting!r} is not a whole number above 0")
    return int(setting)


def capacity(item_bytes: int) -> int:
    """How many items of this size make a block."""
    return BLOCK_BYTES // item_bytes or 1


def split(shape: Shape, size: int) -> list[Block]:
    """Blocks of at most `size` elements, each a run of the C order, in that order."""
    return [] if 0 in shape else _grid(shape, steps(shape, size))


def tiles(shape: Shape, size: int) -> list[Block]:
    """Blocks of at most `size` elements that are as near to cubes as may be. They suit any order of axes."""
    tile = list(shape)
    while math.prod(tile) > size:
        longest = tile.index(max(tile))
        tile[longest] = -(-tile[longest] // 2)
    return _grid(shape, tile)


def _grid(shape: Shape, block_shape: Sequence[int]) -> list[Block]:
    cuts = (
        [slice(first, first + step) for first in range(0, length, step)]
        for length, step in zip(shape, block_shape)
    )
    return list(itertools.product(*cuts))


def steps(shape: Shape, size: int) -> list[int]:
    """The shape of a whole block."""
    found = []
    for length in reversed(shape):
        found.append(min(length, size))
        size = size // length or 1
    return found[::-1]


def part(x: Array, block: Block) -> Array:
    """A block of `x` as a view, also where `x` is a scalar."""
    return x[block] if block else x


def start(block: Block, shape: Shape) -> int:
    """The flat position of a block's first element."""
    return sum(cut.start * math.prod(shape[axis + 1 :]) for axis, cut in enumerate(block))


def is_a_run(block_shape: Sequence[int], shape: Shape) -> bool:
    """Whether the elements of such a block follow each other in the C order of its tensor."""
    first = next((axis for axis, length in enumerate(block_shape) if length > 1), len(shape))
    return tuple(block_shape[first + 1 :]) == shape[first + 1 :]


def is_plain(x: Array) -> bool:
    """Whether `take` reads `x` where it lies. It copies the whole of any other array first."""
    return x.flags.c_contiguous and x.flags.aligned


def dense(x: Array) -> Array:
    """A block in C order, copied if need be."""
    return x if x.flags.c_contiguous else _copy_block(x, np.empty(x.shape, x.dtype))


def _copy_block(x: Array, out: Array) -> Array:
    """`out[...] = x`. A transpose is only quick within the nearest caches, so it goes strip by strip."""
    if x.flags.c_contiguous or (near := _nearest_axis(x)) == x.ndim - 1:
        out[...] = x
        return out
    width = max(256, _STRIP_BYTES * x.shape[-1] // x.nbytes)
    for first in range(0, x.shape[-1], width):
        strip = x[..., first : first + width]
        if x.shape[near] * x.itemsize > 2 * _CACHE_LINE:
            strip = _padded(strip.swapaxes(near, -1)).swapaxes(near, -1)
        out[..., first : first + width] = strip
    return out


def _padded(x: Array) -> Array:
    """A copy whose rows do not compete for the same few cache sets, as at a power-of-two pitch they do."""
    copy = np.empty((*x.shape[:-1], x.shape[-1] + _CACHE_LINE // x.itemsize), x.dtype)[..., : x.shape[-1]]
    copy[...] = x
    return copy


def _nearest_axis(x: Array) -> int:
    return min(range(x.ndim), key=lambda axis: (x.shape[axis] == 1, abs(x.strides[axis])))


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]`, with one run of neighbouring items for each thread.

    The threads end with the call, so there is no pool for callers to share or for a fork to inherit.
    """
    if len(items) < 2 or getattr(_worker, "busy", False):
        return [work(item) for item in items]
    keep_temporaries_in_the_heap()
    count = min(len(items), thread_count())
    results: list[list[Result]] = [[] for _ in range(count)]
    errors: list[BaseException] = []

    def run(share: int) -> None:
        _worker.busy = True
        try:
            for item in items[share * len(items) // count : (share + 1) * len(items) // count]:
                if errors:
                    break
                results[share].append(work(item))
        except BaseException as error:
            errors.append(error)
        finally:
            _worker.busy = False

    threads = []
    try:
        for share in range(1, count):
            # One whose start is interrupted may never run, and must not keep Python from ending.
            thread = threading.Thread(target=run, args=(share,), daemon=True)
            thread.start()
            threads.append(thread)
        run(0)
        for thread in threads:
            thread.join()
    except BaseException as error:  # Ctrl-C, or no more threads: none may go on writing after the call
        errors.append(error)
        for thread in threads:
            thread.join()
    if errors:
        raise errors[0]
    return list(itertools.chain.from_iterable(results))


def every(holds: Callable[[Item], bool], items: Sequence[Item]) -> bool:
    """Whether this holds for all items. After one for which it does not, no more are started."""
    failures: list[Item] = []

    def check(item: Item) -> None:
        if not failures and not holds(item):
            failures.append(item)

    each(check, items)
    return not failures


def map_elements(work: Callable[[Array, Array], object], x: Array, out: Array, scratch: int = 1) -> None:
    """Call `work(x_block, out_block)` over two tensors of one shape. No block is 0-d.

    `scratch` is how many bytes of temporaries `work` needs for each element.
    """
    if x.size * 8 <= BLOCK_BYTES:
        work(x, out) if x.ndim else work(x[None], out[None])
        return
    order = memory_order(out)
    x, out = x.transpose(order), out.transpose(order)
    if x.flags.c_contiguous and out.flags.c_contiguous:
        x, out = x.reshape(-1), out.reshape(-1)
    if _nearest_axis(x) == _nearest_axis(out):
        each(lambda block: work(x[block], out[block]), split(x.shape, capacity(scratch)))
    else:
        size = capacity(max(scratch, 2 * x.itemsize))
        each(lambda block: work(dense(x[block]), out[block]), split(x.shape, size))


def are_the_same(x: Array, other: Array) -> bool:
    """Whether two blocks of one shape and width have the same bits."""
    if x.flags.c_contiguous and other.flags.c_contiguous and x.nbytes == other.nbytes:
        return bool(_memcmp(x.ctypes.data, other.ctypes.data, x.nbytes) == 0)
    return not (bits(x) != bits(other)).any()


def differences(x: Array, other: Array) -> int:
    """How many elements have other bits, in two tensors of one shape."""
    parts = split(x.shape, capacity(8))
    counts = each(lambda block: np.count_nonzero(bits(x)[block] != bits(other)[block]), parts)
    return int(sum(counts))


def copy(source: Array, out: Array) -> None:
    map_elements(_copy_block, source, out)
