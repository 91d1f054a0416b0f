"""Tensor files and generated case folders."""
