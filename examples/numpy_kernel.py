"""A numpy kernel. Try it: npuref test floor --dtype fp16,fp32 --python examples/numpy_kernel.py:my_floor"""

import numpy as np


def my_floor(x, out):
    with np.errstate(invalid="ignore"):
        np.floor(x, out=out)
