"""The values of a case's inputs, by their roles: data, rows along an axis, or coordinates."""

from __future__ import annotations

import numpy as np

from ..._base.dtypes import Array, bits
from ..._base.tensors import Spec, as_rows
from ..._fast import blocks
from ..._ops.signature import Signature
from . import coordinates, rows, values
from .case import Case
from .stream import Stream


def kinds_of_values(signature: Signature) -> tuple[str, ...]:
    """Those that are drawn. The first is the usual one."""
    return coordinates.KINDS if signature.indexes else rows.KINDS if signature.sorted_name else values.KINDS


def is_kind_of_values(signature: Signature, kind: str) -> bool:
    listed = ("landmarks", "again", *values.SPECIALS, *values.FLOAT32_PARTS)
    return kind in listed or kind in kinds_of_values(signature)


def has_rows(signature: Signature, name: str) -> bool:
    return name in signature.data and signature.sorted_name in signature.names_in(name)


def build(case: Case, stream: Stream) -> list[Array]:
    signature, kind = case.op.signature, "mixed" if case.values == "again" else case.values
    built = {name: coordinates.build(kind, stream, case, name) for name in signature.indexes}
    for name in dict.fromkeys((signature.data[0], *signature.inputs)):
        spec = case.tensors[name]
        own_kind = "mixed" if name not in signature.data else kind
        if name in signature.indexes:
            continue
        if signature.indexes:
            built[name] = values.to_be_moved(own_kind, stream, spec.dtype, spec.size).reshape(spec.shape)
        elif has_rows(signature, name):
            built[name] = _rows(kind, stream, case, name)
        else:
            built[name] = values.data(own_kind, stream, spec.dtype, spec.size).reshape(spec.shape)
            if name in signature.data[1:]:
                built[name] = _with_pairs(stream, built[name], built[signature.data[0]])
    return [built[name] for name in signature.inputs]


def _rows(kind: str, stream: Stream, case: Case, name: str) -> Array:
    spec, labels = case.tensors[name], case.form.labels[name]
    x = np.empty(spec.shape, spec.dtype)
    view = as_rows(x, labels.index((case.op.signature.sorted_name or "", 0)) if labels else 0)
    count, length = Spec(spec.dtype, view.shape[:-1]).size, view.shape[-1]
    table = rows.build(kind, stream, spec.dtype, count, length, case.op.takes_the_middle)
    if view.flags.c_contiguous:
        return table.reshape(spec.shape)
    blocks.copy(bits(table.reshape(view.shape)), bits(view))
    return x


def _with_pairs(stream: Stream, x: Array, first: Array) -> Array:
    """Some elements become the main input's at that place, its neighbour, or a special of any kind."""
    x = x.copy()
    flat = x.reshape(-1)[: values.POOL]
    values.sprinkle(stream, flat, values.specials(x.dtype), 8)
    if x.shape == first.shape and x.dtype.kind != "b":
        places = np.flatnonzero(stream.chance(8, flat.shape))
        steps = stream.pick(np.array([0, 0, 1, -1]), places.shape).astype(bits(x).dtype)
        bits(flat)[places] = bits(first).reshape(-1)[places] + steps
    return x
