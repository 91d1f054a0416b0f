"""nanmedian as an op of your own: the lower median of the elements that are not NaN."""

import numpy as np

import npuref


def definition(x, dim, keepdim):
    order = np.argsort(x, dim, kind="stable")  # NaNs come last
    numbers = np.sum(x == x, dim, keepdims=True)
    indices = np.take_along_axis(order, np.maximum(numbers - 1, 0) // 2, dim)
    values = np.take_along_axis(x, indices, dim)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


nanmedian = npuref.define("nanmedian", definition, like="median_dim", api="aclnnNanMedianDim")
