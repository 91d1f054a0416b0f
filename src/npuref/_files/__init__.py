"""Tensor files, generated case folders, and the case files of TTK and ATK."""
