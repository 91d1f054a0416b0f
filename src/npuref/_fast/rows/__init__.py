"""Speed along an axis: blocks of rows, counting around a value, sorting, and selecting a median."""
