"""Model-written kernels, right and wrong, that the suite is tried on."""

import functools
import warnings

from . import floor, gather_nd, median_dim, right, signbit, unmodelled


def _by_name(*tables):
    return {
        f"{op}: {name}": (op, kernel)
        for table in tables
        for op in table
        for name, kernel in table[op].items()
    }


WRONG = _by_name(floor.FAULTS, signbit.FAULTS, median_dim.FAULTS, gather_nd.FAULTS)
UNMODELLED = _by_name(unmodelled.UNMODELLED)
RIGHT = _by_name(right.RIGHT)


def quiet(kernel):
    """The kernels may warn. The kit may not, whatever they give it."""

    @functools.wraps(kernel)
    def call(*inputs, **attrs):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return kernel(*inputs, **attrs)

    return call


def options(kernel):
    return {"exact": True} if hasattr(kernel, "exact") else {}
