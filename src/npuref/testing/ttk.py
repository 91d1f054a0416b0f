"""Classes for a plugin of CANN's ops-test-kit (TTK). They follow its source and have not been run in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from .._base import dtypes
from .._base.dtypes import Array
from .._base.tensors import Spec, as_array, as_torch, is_torch
from .._ops import find_op
from .._ops.attributes import Attrs
from .._ops.op import Op
from ._judge.verdict import judge


class Plugin:
    """Serves both levels of one op. A subclass may set `exact`, and the op's options in `options`."""

    op: ClassVar[str | Op]
    exact: ClassVar[bool] = False
    options: ClassVar[Attrs] = {}
    # Without this TTK widens float inputs, and passes an output with 1% of its elements wrong.
    tolerance: ClassVar[Attrs] = {name: {"standard": "binary_equal"} for name in dtypes.ALL}

    @classmethod
    def golden(cls, *args: Any, **keywords: Any) -> list[Any]:
        """Takes the inputs by position or, at the aclnn level, all that the C header has."""
        op = find_op(cls.op)
        signature = op.signature
        given = dict(zip(signature.header if len(args) > len(signature.inputs) else signature.inputs, args))
        call = op.bind(
            op.as_inputs([given[name] for name in signature.inputs]), cls._attrs(op, {**keywords, **given})
        )
        outs = [name for name in signature.outs if name in op.tensor_support and given.get(name) is not None]
        out_dtypes = {name: as_array(op.name, name, given[name]).dtype for name in outs}
        goldens = op.goldens(call, op.output_specs(call.form, None, out_dtypes))
        return [as_torch(golden) for golden in goldens] if is_torch(args[0]) else goldens

    @classmethod
    def compare(cls, *tensors: Any, compare_context: Any) -> dict[str, Any]:
        """Takes the outputs and then the goldens."""
        op = find_op(cls.op)
        inputs = op.as_inputs(compare_context.input_tensors)
        attrs, count = cls._attrs(op, compare_context.attributes), len(op.signature.outputs)
        specs = op.bind(inputs, attrs).form.outputs
        outputs, goldens = (_shaped(op, half, specs) for half in (tensors[:count], tensors[count:]))
        op.check_outputs(goldens, specs, None)
        # After an op in place the inputs may hold the kernel's own result, so the goldens are passed on.
        report = judge(op, op.name, inputs, outputs, attrs, exact=cls.exact, goldens=goldens)
        if report.ok:
            return {"pass": True, "precision": 100.0}
        precision = 100 - 100 * report.mismatches / report.total if report.total else 0.0
        return {"pass": False, "precision": precision, "error_info": str(report)}

    @classmethod
    def _attrs(cls, op: Op, given: Attrs | None) -> Attrs:
        """TTK passes many keywords of its own among the op's."""
        named = {op.signature.attribute_named(key) or key: value for key, value in (given or {}).items()}
        return {**cls.options, **{name: value for name, value in named.items() if name in op.signature.types}}


def _shaped(op: Op, tensors: Sequence[Any], specs: Sequence[Spec]) -> list[Array]:
    """A tensor that TTK read back from raw bytes may be flat. It also gives a scalar the shape (1,) or ()."""
    arrays = [as_array(op.name, name, tensor) for name, tensor in zip(op.signature.outputs, tensors)]
    return [
        x.reshape(spec.shape) if x.ndim < 2 and x.size == spec.size else x for x, spec in zip(arrays, specs)
    ]


class Floor(Plugin):
    op = "floor"


class InplaceFloor(Plugin):
    op = "floor_"


class Signbit(Plugin):
    op = "signbit"


class SignbitLessThanZero(Signbit):
    options: ClassVar[Attrs] = {"less_than_zero": True}


class MedianDim(Plugin):
    op = "median_dim"


class GatherNd(Plugin):
    op = "gather_nd"


class Ceil(Plugin):
    op = "ceil"


class Trunc(Plugin):
    op = "trunc"


class Round(Plugin):
    op = "round"


class Maximum(Plugin):
    op = "maximum"


class Minimum(Plugin):
    op = "minimum"


class Eq(Plugin):
    op = "eq"


class Gt(Plugin):
    op = "gt"


class Where(Plugin):
    op = "where"


class Cast(Plugin):
    op = "cast"


class Sort(Plugin):
    op = "sort"


class Topk(Plugin):
    op = "topk"


class Kthvalue(Plugin):
    op = "kthvalue"


class Argmax(Plugin):
    op = "argmax"


class Argmin(Plugin):
    op = "argmin"


class Gather(Plugin):
    op = "gather"


class IndexSelect(Plugin):
    op = "index_select"


class Scatter(Plugin):
    op = "scatter"


class ScatterNd(Plugin):
    op = "scatter_nd"


class ScatterNdUpdate(Plugin):
    op = "scatter_nd_"


class Permute(Plugin):
    op = "permute"


class Flip(Plugin):
    op = "flip"


class Pad(Plugin):
    op = "pad"
