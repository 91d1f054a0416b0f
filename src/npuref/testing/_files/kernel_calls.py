"""Reading a call of one of the vendor's kernels as a call of the op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._ops.attributes import Attrs, AttrType
from ..._ops.op import Op
from ..._ops.signature import plain_name
from .ranges import Range
from .rows import AnotherCall, require_fixed
from .vendor_kernels import Kernel


def own_attributes(op: Op, kernel: Kernel, given: Attrs, further: Sequence[Range | None] = ()) -> Attrs:
    """The op's attributes for the kernel's. `further` has the range of each further tensor of the call."""
    known = [*kernel.names, *kernel.fixed, *kernel.ignored, *kernel.tensors]
    spelled = {plain_name(name): name for name in known}
    attrs = {spelled.get(plain_name(name), name): value for name, value in given.items()}
    for name, wanted in kernel.fixed.items():
        require_fixed(name, attrs.pop(name, wanted), wanted)
    for name, values in zip(kernel.tensors, further):
        attrs[name] = _held(op, kernel.names.get(name, name), attrs.get(name), values)
    own: dict[str, Any] = {}
    for name, value in kernel.convert(attrs).items():
        if (ours := kernel.names.get(name, name)) in own:
            raise ValueError(f"{ours} is given twice")
        if name not in kernel.ignored:
            own[ours] = value
    stated = set(map(op.signature.attribute_named, own))
    return {name: value for name, value in kernel.defaults.items() if name not in stated} | own


def _held(op: Op, name: str, stated: Any, values: Range | None) -> Any:
    """What a further tensor holds. TTK draws it from its range, unless it stands among the attributes."""
    is_list = op.signature.types[name] is AttrType.LIST
    if stated is not None:
        return stated[0] if isinstance(stated, tuple) and len(stated) == 1 and not is_list else stated
    if is_list or not values or values.low is None or len({values.low, values.high, *values.extras}) > 1:
        raise AnotherCall(f"whose {name} is drawn at random")
    return values.low
