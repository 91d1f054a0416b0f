"""Dtypes, tensors, targets, and the rules that every op shares."""
