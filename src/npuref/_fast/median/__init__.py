"""The median's own speed: selecting it in a block of rows, and counting around it."""
