"""Model-written numpy kernels, right and faulty, for six families of ops. Nothing here comes from npuref.

RIGHT and FAULTY give an op's kernels by name. A kernel is called as `kernel(*inputs, **attrs)`. It returns
its outputs, except that one for scatter_nd_ changes x. A faulty kernel's docstring names the report that it
models. Where a report shows only a symptom, the way that the kernel goes wrong is a guess.
"""

from . import casting, comparing, indexing, moving, rounding, sorting
from .generic import generic_faults
from .parts import finished

__all__ = ["FAULTY", "RIGHT", "generic_faults"]

_FAMILIES = (rounding, comparing, casting, sorting, indexing, moving)


def _joined(tables):
    return {op: {name: finished(k) for name, k in table[op].items()} for table in tables for op in table}


RIGHT = _joined(family.RIGHT for family in _FAMILIES)
FAULTY = _joined(family.FAULTY for family in _FAMILIES)
