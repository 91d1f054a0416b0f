"""Find a planted bug: a floor kernel whose scalar tail loses the sign of zero."""

import numpy as np

from npuref import testing


def my_floor(x):
    """Whole 32-byte blocks take the vector path, and what is left takes a scalar one."""
    flat = x.reshape(-1)
    split = flat.size - flat.size % (32 // x.itemsize)
    with np.errstate(invalid="ignore"):
        tail = np.floor(flat[split:]) + np.zeros(1, x.dtype)  # the bug: -0 + 0 is +0
        return np.concatenate([np.floor(flat[:split]), tail]).reshape(x.shape)


x = np.random.default_rng(0).uniform(-100, 100, 1001).astype(np.float16)
print("The usual test passes:", np.allclose(my_floor(x), np.floor(x)), end="\n\n")

print(testing.run_suite("floor", my_floor, level="quick", dtypes=["float16"]))
