"""Faulty kernels for gather_nd."""

import numpy as np

from npuref import gather_nd

from .any_op import (
    faults_of,
    stale_plan,
)
from .parts import (
    as_if_dense,
    flat_gather,
    flush_subnormals,
    on,
    on_inputs,
    only_if,
    spoiling,
    via,
    zero_from,
)


def wraps_indices_in_place(params, indices, negative_index_support):
    indices %= np.maximum(params.shape[: indices.shape[-1]], 1).astype(indices.dtype)
    return gather_nd(params, indices)


def same_first_coordinate_is_cached(params, indices, negative_index_support):
    tuples = indices.reshape(-1, indices.shape[-1]).copy()
    again = np.flatnonzero(tuples[1:, 0] == tuples[:-1, 0]) + 1
    tuples[again] = tuples[again - 1]
    return gather_nd(params, tuples.reshape(indices.shape), negative_index_support)


def runs_judged_by_their_ends(flat):
    fours = flat.ravel()[: flat.size // 4 * 4].reshape(-1, 4).copy()
    runs = fours[:, 3] - fours[:, 0] == 3
    fours[runs] = fours[runs, :1] + np.arange(4)
    return np.concatenate([fours.ravel(), flat.ravel()[fours.size :]]).reshape(flat.shape)


def slices_cut_at(limit):
    def spoil(flat, params, indices):
        width = int(np.prod(params.shape[indices.shape[-1] :]))
        if width:
            flat.reshape(-1, width)[:, limit // params.itemsize :] = 0

    return spoiling("gather_nd", spoil)


def wrap(tuples, axes):
    return tuples + (tuples < 0) * axes


FAULTS = {
    "gather_nd": {
        **faults_of("gather_nd"),
        "a plan is cached under the element count": stale_plan("gather_nd", lambda x: (x.size, x.dtype)),
        "a counter is not reset for each row of indices": only_if(
            lambda _, indices: indices.ndim > 2 and min(indices.shape[:2]) >= 64,
            flat_gather(lambda flat: flat + 1),
            gather_nd,
        ),
        "many tuples of wide slices lost": only_if(
            lambda params, indices: (
                indices.size > 2000 * indices.shape[-1] and np.prod(params.shape[indices.shape[-1] :]) > 500
            ),
            spoiling("gather_nd", zero_from(lambda size, _: size // 2)),
            gather_nd,
        ),
        "a tiny table overflows with many tuples": only_if(
            lambda params, indices: params.size < 64 and indices.size > 40_000,
            flat_gather(lambda flat: flat + 1),
            gather_nd,
        ),
        "64 bits narrowed to 32": only_if(
            on("int64"), on_inputs("gather_nd", lambda x: via(x, "i4")), gather_nd
        ),
        "first tuple only": flat_gather(lambda flat: flat * 0 + flat.ravel()[:1].sum()),
        "negative used as is": flat_gather(coordinates=lambda tuples, axes: tuples),
        "negative clamped": flat_gather(coordinates=lambda tuples, axes: tuples.clip(0)),
        "negative wrapped by the first axis": flat_gather(coordinates=lambda t, axes: t + (t < 0) * axes[0]),
        "16-bit offsets": flat_gather(lambda flat: flat.astype(np.uint16)),
        "float32 offsets": flat_gather(lambda flat: flat.astype(np.float32)),
        "tuples sorted": flat_gather(lambda flat: np.sort(flat, axis=None).reshape(flat.shape)),
        "index strides ignored": on_inputs("gather_nd", None, as_if_dense),
        "int32 through float32": only_if(
            on("int32"), on_inputs("gather_nd", lambda x: via(x, "f4")), gather_nd
        ),
        "NaNs quieted": only_if(on("float32"), on_inputs("gather_nd", lambda x: via(x, "f8")), gather_nd),
        "flushes subnormals": on_inputs("gather_nd", flush_subnormals),
        "wraps indices in place": wraps_indices_in_place,
        "cache keyed on the first coordinate": same_first_coordinate_is_cached,
        "runs judged by their ends": flat_gather(runs_judged_by_their_ends),
        "lowest coordinate not wrapped": flat_gather(
            coordinates=lambda t, axes: np.where(t == -axes, 1, wrap(t, axes))
        ),
        "last coordinate clamped short": flat_gather(
            coordinates=lambda t, axes: np.minimum(wrap(t, axes), np.where(axes > 1000, axes - 2, axes))
        ),
        "only four coordinates wrapped": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes * (np.arange(len(axes)) < 4))
        ),
        "seventh coordinate dropped": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes) * (np.arange(len(axes)) != 6)
        ),
        "coordinates through float16": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes).clip(0, 65504).astype("f2").astype("i8")
        ),
        "negatives wrapped only for int32": only_if(
            lambda _, indices: indices.itemsize == 8, flat_gather(coordinates=lambda t, axes: t), gather_nd
        ),
        "slices cut at the buffer size": slices_cut_at(192 << 10),
        "-0 lost by adding": only_if(
            on("bfloat16"),
            on_inputs("gather_nd", lambda x: np.where(x == 0, np.zeros(1, x.dtype), x)),
            gather_nd,
        ),
        "scalar result becomes a vector": lambda *inputs, **attrs: np.atleast_1d(gather_nd(*inputs, **attrs)),
        "batch axes flattened": lambda params, indices, **attrs: gather_nd(
            params, indices.reshape(-1, indices.shape[-1]) if indices.ndim > 4 else indices, **attrs
        ),
    },
}
