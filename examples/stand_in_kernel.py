"""A stand-in for a floor kernel's host program: stand_in_kernel.py INPUT OUTPUT DTYPE [--tail-bug]."""

import sys

import numpy as np

source, destination, dtype, *flags = sys.argv[1:]
x = np.fromfile(source, dtype)
done = x.size - x.size % (32 // x.itemsize) if "--tail-bug" in flags else x.size
out = np.zeros_like(x)
with np.errstate(invalid="ignore"):
    out[:done] = np.floor(x[:done])
out.tofile(destination)
