"""Model-written kernels, right and wrong, that the suite is tried on."""
