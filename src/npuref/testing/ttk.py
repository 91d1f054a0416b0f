"""Classes for a plugin of CANN's ops-test-kit (TTK). They follow its source and have not been run in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from .._base import dtypes, validation
from .._base.dtypes import Array
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, as_array, as_torch, is_torch
from .._ops import find_op
from .._ops.attributes import Attrs, AttrType
from .._ops.op import Op
from ._files.kernel_calls import own_attributes
from ._files.rows import AnotherCall, require_fixed, scalar_names
from ._files.vendor_kernels import KERNELS
from ._judge.verdict import judge


class Plugin:
    """Serves both levels of one op. A subclass may set `exact`, and the op's options in `options`."""

    op: ClassVar[str | Op]
    #: The vendor's kernel, if it has attributes that the op lacks or spells otherwise.
    kernel: ClassVar[str | None] = None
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
        out_dtypes = {}
        for name, spec in zip(signature.outputs, call.form.outputs):
            if name not in signature.outs or given.get(name) is None:
                continue
            out = as_array(op.name, name, given[name])
            is_cast = name in op.unchecked.get(Rule.OUT_DTYPE, ())
            if name in op.tensor_support or (is_cast and name in signature.positions):
                out_dtypes[name] = out.dtype
            elif is_cast:  # the vendor takes another dtype, for which this golden would be wrong
                validation.require_same_dtype(op.name, name, out, spec.dtype, Rule.OUT_DTYPE)
        goldens = op.goldens(call, op.output_specs(call.form, None, out_dtypes))
        return [as_torch(golden) for golden in goldens] if is_torch(args[0]) else goldens

    @classmethod
    def compare(cls, *tensors: Any, compare_context: Any) -> dict[str, Any]:
        """Takes the outputs and then the goldens."""
        op = find_op(cls.op)
        inputs = op.as_inputs(compare_context.input_tensors)
        # A scalar that TTK has drawn is not among the attributes.
        scalars = zip(scalar_names(op), getattr(compare_context, "input_scalars", None) or ())
        attrs = cls._attrs(op, {**(compare_context.attributes or {}), **dict(scalars)})
        form, count = op.bind(inputs, attrs).form, len(op.signature.outputs)
        outputs, goldens = (_shaped(op, half, form.outputs) for half in (tensors[:count], tensors[count:]))
        named = dict(zip(op.signature.outputs, goldens))
        index_dtype = next((named[name].dtype for name in op.signature.positions if name in named), None)
        op.check_outputs(goldens, op.output_specs(form, index_dtype), None)
        # After an op in place the inputs may hold the kernel's own result, so the goldens are passed on.
        report = judge(
            op, op.name, inputs, outputs, attrs, exact=cls.exact, index_dtype=index_dtype, goldens=goldens
        )
        if report.ok:
            return {"pass": True, "precision": 100.0}
        precision = 100 - 100 * report.mismatches / report.total if report.total else 0.0
        return {"pass": False, "precision": precision, "error_info": str(report)}

    @classmethod
    def _attrs(cls, op: Op, given: Attrs) -> Attrs:
        """TTK passes many keywords of its own among the op's."""
        signature, attrs = op.signature, dict(cls.options)
        try:
            for key, value in (
                own_attributes(op, KERNELS[cls.kernel], given) if cls.kernel else given
            ).items():
                if (name := signature.attribute_named(key) or key) in signature.fixed:
                    require_fixed(name, _plain(None, value), signature.fixed[name])
                elif name in signature.types:
                    attrs[name] = _plain(signature.types[name], value)
        except AnotherCall as reason:
            raise OpError(op.name, Rule.ARGUMENT, f"there is no golden for a call {reason}") from None
        return attrs


def _plain(kind: AttrType | None, value: Any) -> Any:
    """TTK gives a dtype as its number, and an aclScalar as a tensor."""
    if kind is AttrType.DTYPE:
        return dtypes.parse_acl(value)
    return value.item() if kind is not AttrType.LIST and hasattr(value, "item") else value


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
    op = kernel = "round"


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
    op = kernel = "cast"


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
    kernel = "gather_elements"


class IndexSelect(Plugin):
    op = "index_select"


class Scatter(Plugin):
    op = "scatter"
    kernel = "scatter_elements"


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
