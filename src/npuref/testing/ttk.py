"""Classes for a plugin of CANN's ops-test-kit (TTK). They follow its source and have not been run in it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, ClassVar

from .._base import dtypes
from .._base.dtypes import Array
from .._base.tensors import Spec, as_array, is_torch
from .._ops import find_op
from .._ops.op import Attrs, Op
from .families import find_family
from .judge import judge


class Plugin:
    """Serves both levels of one op. A subclass may set `exact`, and the op's options in `options`."""

    op: ClassVar[str]
    exact: ClassVar[bool] = False
    options: ClassVar[Attrs] = {}
    # Without this TTK widens float inputs, and passes an output with 1% of its elements wrong.
    tolerance: ClassVar[Attrs] = {name: {"standard": "binary_equal"} for name in dtypes.ALL}

    @classmethod
    def golden(cls, *args: Any, **keywords: Any) -> list[Any]:
        """Takes inputs, then at the aclnn level attributes and outputs, by position."""
        op = find_op(cls.op)
        inputs, rest = op.as_inputs(args), args[len(op.inputs) :]
        attrs = cls._attrs(op, {**keywords, **dict(zip(op.attributes, rest))})
        specs = op.specs(inputs, attrs)
        given = [out for out in rest[len(op.attributes) :] if out is not None]
        if op.any_out_dtype and given:
            specs = (Spec(as_array(op.name, "out", given[0]).dtype, specs[0].shape),)
        goldens = op.goldens(inputs, specs, attrs)
        return [_as_torch(golden) for golden in goldens] if is_torch(args[0]) else goldens

    @classmethod
    def compare(cls, *tensors: Any, compare_context: Any) -> dict[str, Any]:
        """Takes the outputs and then the goldens."""
        family = find_family(cls.op)
        op, count = family.op, len(family.op.outputs)
        inputs, attrs = (
            op.as_inputs(compare_context.input_tensors),
            cls._attrs(op, compare_context.attributes),
        )
        specs = op.specs(inputs, attrs)
        outputs, goldens = (_shaped(op, half, specs) for half in (tensors[:count], tensors[count:]))
        # The goldens decide, since after an op in place the inputs may hold the kernel's own result.
        op.check_results(goldens, specs, None)
        if op.any_out_dtype:
            goldens = [golden.astype(out.dtype, copy=False) for golden, out in zip(goldens, outputs)]
        report = judge(family, op.name, inputs, outputs, attrs, exact=cls.exact, goldens=goldens)
        if report.ok:
            return {"pass": True, "precision": 100.0}
        precision = 100 - 100 * report.mismatches / report.total if report.total else 0.0
        return {"pass": False, "precision": precision, "error_info": str(report)}

    @classmethod
    def _attrs(cls, op: Op, given: Attrs | None) -> Attrs:
        """TTK passes many keywords of its own among the op's."""
        named = {op.attribute_named(key) or key: value for key, value in (given or {}).items()}
        ours = {name: value for name, value in named.items() if name in op.attributes or name in op.options}
        return op.with_defaults({**cls.options, **ours})


def _shaped(op: Op, tensors: Sequence[Any], specs: Sequence[Spec]) -> list[Array]:
    """A tensor that TTK read back from raw bytes may be flat."""
    arrays = [as_array(op.name, name, tensor) for name, tensor in zip(op.outputs, tensors)]
    return [x.reshape(spec.shape) if x.shape == (spec.size,) else x for x, spec in zip(arrays, specs)]


def _as_torch(x: Array) -> Any:
    torch = sys.modules["torch"]
    return torch.from_numpy(dtypes.signed_bits(x)).view(getattr(torch, dtypes.name_of(x.dtype)))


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
