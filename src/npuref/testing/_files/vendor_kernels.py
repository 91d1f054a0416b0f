"""How the vendor's kernels differ from the ops: their names, their attributes and their further tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._base.dtypes import Shape
from ..._ops.attributes import Attrs, AttrType
from ..._ops.op import Op
from ..._ops.signature import plain_name


@dataclass(frozen=True)
class Kernel:
    op: str
    #: The op's name for an attribute, by the kernel's.
    names: Mapping[str, str] = field(default_factory=dict)
    #: By the op's names.
    defaults: Attrs = field(default_factory=dict)
    #: Attributes that the op lacks, each with the one value at which the kernel is the op.
    fixed: Attrs = field(default_factory=dict)
    #: Attributes that do not change the result, or that repeat the dtype of an output.
    ignored: Sequence[str] = ()
    #: The attributes that it takes as tensors, after the op's inputs.
    tensors: Sequence[str] = ()
    #: Gives attributes the op's form. Raises ValueError.
    convert: Callable[[dict[str, Any]], dict[str, Any]] = dict
    #: Whether it is the op, for inputs of these shapes and the op's attributes.
    is_the_op: Callable[[Sequence[Shape], Attrs], bool] = lambda shapes, attrs: True


def _last_axis_first(attrs: dict[str, Any]) -> dict[str, Any]:
    """`paddings` has a pair for each axis, or else all widths in front and then all widths behind."""
    others = {name: value for name, value in attrs.items() if name != "paddings_contiguous"}
    if not isinstance(nested := attrs.get("paddings"), tuple):
        return others
    flat = [width for part in nested for width in (part if isinstance(part, tuple) else [part])]
    if len(flat) % 2:
        raise ValueError("paddings must have two numbers for each axis")
    is_in_pairs = AttrType.FLAG.plain(attrs.get("paddings_contiguous", True))
    pairs = zip(flat[::2], flat[1::2]) if is_in_pairs else zip(flat, flat[len(flat) // 2 :])
    return others | {"paddings": sum(list(pairs)[::-1], ())}


_SCATTER = Kernel("scatter", {"axis": "dim"}, {"dim": 0}, {"reduction": "none"}, ["include_self"])
#: By the name that TTK has for each. A kernel that is called just as its op needs no entry.
KERNELS = {
    "round": Kernel("round", fixed={"decimals": 0}),
    "equal": Kernel("eq"),
    "greater": Kernel("gt"),
    "select_v2": Kernel("where"),
    # It lines up a shorter condition with the first axes, and `where` with the last.
    "select": Kernel("where", is_the_op=lambda shapes, attrs: len(set(map(len, shapes))) == 1),
    "cast": Kernel("cast", {"dst_type": "to"}),
    "sort": Kernel("sort", {"axis": "dim"}, {"dim": -1}, ignored=["y2_dtype"]),
    "top_k_v2": Kernel("topk", {}, {"dim": -1}, ignored=["indices_dtype", "sort_policy"], tensors=["k"]),
    "kth_value": Kernel("kthvalue", {}, {"dim": -1, "keepdim": True}),
    "arg_max_v2": Kernel("argmax", {"dimension": "dim"}, ignored=["dtype"], tensors=["dimension"]),
    "arg_min": Kernel("argmin", {"dimension": "dim"}, ignored=["dtype"], tensors=["dimension"]),
    "gather_elements": Kernel("gather", {}, {"dim": 0}),
    "gather_v2": Kernel(
        "index_select",
        {"axis": "dim"},
        fixed={"batch_dims": 0, "negative_index_support": False, "is_preprocessed": False},
        ignored=["axis_dict"],
        tensors=["axis"],
        is_the_op=lambda shapes, attrs: len(shapes[1]) == 1,
    ),
    "scatter_elements": _SCATTER,
    "scatter_elements_v2": _SCATTER,
    # With a shape it is TensorFlow's op, which adds the updates to zeros.
    "scatter_nd": Kernel("scatter_nd", fixed={"shape": None}, ignored=["use_locking"]),
    "scatter_nd_update": Kernel("scatter_nd_", ignored=["use_locking"]),
    "transpose": Kernel("permute", {"perm": "dims"}, tensors=["perm"]),
    "reverse_v2": Kernel("flip", {"axis": "dims"}, tensors=["axis"]),
    "pad_v3": Kernel(
        "pad",
        {"paddings": "pad", "constant_values": "value"},
        fixed={"mode": "constant"},
        tensors=["paddings", "constant_values"],
        convert=_last_axis_first,
        is_the_op=lambda shapes, attrs: "pad" not in attrs or len(attrs["pad"]) == 2 * len(shapes[0]),
    ),
}
#: The ops whose rows may have complex numbers or 8-bit floats, since the vendor takes some of those.
WITH_FURTHER_DTYPES = frozenset(
    ("eq", "where", "cast", "gather", "index_select", "scatter", "scatter_nd_", "permute", "flip", "pad")
)
_BY_PLAIN_NAME = {plain_name(name): kernel for name, kernel in KERNELS.items()}


def kernel_named(op: Op, spelling: str) -> Kernel | None:
    """The kernel of this op that is spelled as in kth_value or KthValue. But kthvalue is the op itself."""
    kernel = KERNELS.get(spelling) if spelling == op.name else _BY_PLAIN_NAME.get(plain_name(spelling))
    return kernel if kernel and op.is_built_in and kernel.op == op.name else None
