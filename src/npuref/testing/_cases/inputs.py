"""The values of a case's inputs, by their roles: data, rows along an axis, or coordinates."""

from __future__ import annotations

import numpy as np

from ..._base.dtypes import Array, bits
from ..._base.tensors import Spec, as_rows
from ..._fast import blocks
from ..._ops.signature import Signature
from . import coordinates, rows, values
from .case import Case
from .pairs import paired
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
    main = signature.data[0]
    for name in dict.fromkeys((main, *signature.inputs)):
        spec = case.tensors[name]
        # A condition is also all true, all false, or true in one place.
        own_kind = (
            kind if name in signature.data or (spec.dtype == bool and kind in values.KINDS) else "mixed"
        )
        if name in signature.indexes:
            continue
        if signature.indexes:
            built[name] = values.to_be_moved(own_kind, stream, spec.dtype, spec.size).reshape(spec.shape)
        elif has_rows(signature, name):
            built[name] = _rows(kind, stream, case, name)
        else:
            built[name] = values.data(own_kind, stream, spec.dtype, spec.size).reshape(spec.shape)
            if name in signature.data[1:]:
                built[main], built[name] = paired(kind, stream, built[main], built[name])
    return [built[name] for name in signature.inputs]


def _rows(kind: str, stream: Stream, case: Case, name: str) -> Array:
    spec, labels = case.tensors[name], case.form.labels[name]
    x = np.empty(spec.shape, spec.dtype)
    view = as_rows(x, labels.index((case.op.signature.sorted_name or "", 0)) if labels else 0)
    count, length = Spec(spec.dtype, view.shape[:-1]).size, view.shape[-1]
    place = case.op.deciding_place and case.op.deciding_place(length, case.attributes)
    table = rows.build(kind, stream, spec.dtype, count, length, place)
    if view.flags.c_contiguous:
        return table.reshape(spec.shape)
    blocks.copy(bits(table.reshape(view.shape)), bits(view))
    return x
