"""kthvalue as an op of your own: the k-th smallest element, counted from 1. NaNs are the largest."""

import numpy as np

import npuref


def definition(x, k, dim, keepdim):
    indices = np.argsort(x, dim, kind="stable").take([k - 1], dim)
    values = np.take_along_axis(x, indices, dim)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def values_of_k(x, dim, keepdim):
    return range(1, x.shape[dim] + 1)


kthvalue = npuref.define("kthvalue", definition, like="median_dim", attributes={"k": values_of_k})
