"""JAX's floor, as it is and with a fault on top."""

import jax
import numpy as np


def floor(x):
    return np.array(jax.numpy.floor(x))


def loses_its_tail(x):
    out = floor(x)
    out.reshape(-1)[x.size // 4096 * 4096 or x.size :] = 0
    return out
