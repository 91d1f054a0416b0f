"""Which calls a kernel is given: their limits, shapes, values and layouts."""
