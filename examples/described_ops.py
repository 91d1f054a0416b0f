"""Three ops of your own. Try one: npuref test examples/described_ops.py:roll --torch torch:roll"""

import itertools

import numpy as np

from npuref import Attr, In, Out, define

bitwise_and = define(
    "bitwise_and",
    lambda x, other: x & other,
    {"x": In("*shape", broadcasts=True), "other": In("*shape", broadcasts=True), "out": Out("*shape")},
    dtypes=["int8", "int16", "int32", "int64", "uint8", "bool"],
    api="aclnnBitwiseAndTensor",
    mistakes={"this is a logical and": lambda x, other: np.logical_and(x, other).astype(x.dtype)},
)


def _some_shifts(shape):
    """None, a few either way, almost a whole turn, more than a turn, and two at once."""
    return [[1], [0], [-3], [shape[-1] - 1], [shape[-1] + 2], [33, -2]] if shape else []


def _some_dims(shape, shifts):
    return itertools.product(range(-len(shape), len(shape)), repeat=len(shifts))


def _roll(x, shifts, dims):
    return np.roll(x, shifts, dims)


# Its elements move along the axes, so npuref must not cut those into parts: that is what `whole` says.
roll = define(
    "roll",
    _roll,
    {
        "x": In("*shape"),
        "shifts": Attr(_some_shifts, type=list, any_value=True),
        "dims": Attr(_some_dims, type=list, any_value=True),
        "out": Out("*shape"),
    },
    whole="shape",
    mistakes={"it rolls the other way": lambda x, shifts, dims: _roll(x, [-each for each in shifts], dims)},
)

ge = define("ge", lambda x, other: x >= other, like="gt", api="aclnnGeTensor")
