"""Python literals in cells, as TTK's users write them. They are parsed, never evaluated."""

from __future__ import annotations

import ast
import warnings
from typing import Any

from .rows import MAX_CELL_LENGTH, MAX_NESTING, as_number, brief

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parse_literal(text: str) -> Any:
    """Like ast.literal_eval, but a bare word is its text, and inf, nan and float('inf') are numbers."""
    if len(text) > MAX_CELL_LENGTH:
        raise ValueError(f"the cell is past the limit of {MAX_CELL_LENGTH} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes and the like, in code that never runs
            tree = ast.parse(text, mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise ValueError(f"{brief(text)} is not a Python literal: {reason}") from None
    return _value(tree.body, text, 0)


def _value(node: ast.AST | None, text: str, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise ValueError(f"the cell is nested past the limit of {MAX_NESTING} levels")

    def inner(child: ast.AST | None) -> Any:
        return _value(child, text, depth + 1)

    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    if isinstance(node, (ast.Tuple, ast.List)):
        return tuple(map(inner, node.elts))
    if isinstance(node, ast.Dict):
        return {str(inner(key)): inner(value) for key, value in zip(node.keys, node.values)}
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
        number = as_number(inner(node.operand))
        return -number if isinstance(node.op, ast.USub) else number
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "float" and len(node.args) == 1:
        return as_number(inner(node.args[0]))
    raise ValueError(f"{brief(text)} is not a plain literal; expressions are never evaluated")
