"""Python literals in cells, as TTK's users write them. They are parsed, never evaluated.

Python's own parser is not used: it prints warnings about odd text, and is slow on long cells.
"""

from __future__ import annotations

import re
from typing import Any

from .rows import MAX_CELL_LENGTH, MAX_NESTING, as_number, brief

_FLOAT_CALL = re.compile(r"""\bfloat *\( *['"]?([\w.+-]+)['"]? *\)""")
#: Quoted text, a number or a word, or any other single character.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|(?:[-+] *)?[\w.+-]+|\S""")
_BARE_WORD = re.compile(r"[^\W\d][\w.]*")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_END = "the end"
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parse_literal(text: str) -> Any:
    """Like ast.literal_eval, but a list is a tuple, a bare word is its text, and inf and nan are numbers."""
    if len(text) > MAX_CELL_LENGTH:
        raise ValueError(f"the cell is past the limit of {MAX_CELL_LENGTH} characters")
    tokens = [*_TOKEN.findall(_FLOAT_CALL.sub(r"\1", text)), _END]
    try:
        return _group(tokens[::-1], _END, 0)
    except SyntaxError as error:
        raise ValueError(
            f"{brief(text)} is not a Python literal: {error}; expressions are never evaluated"
        ) from None


def _group(tokens: list[str], closer: str, depth: int) -> Any:
    """The items up to `closer`. The tokens are in reverse order, and are used up from the end."""
    if depth > MAX_NESTING:
        raise ValueError(f"the cell is nested past the limit of {MAX_NESTING} levels")
    items = []
    while (token := tokens.pop()) != closer:
        items.append(_group(tokens, _CLOSER[token], depth + 1) if token in _CLOSER else _single(token))
        token = tokens.pop()
        after_key = closer == "}" and len(items) % 2 == 1
        if token == closer and not after_key:
            if len(items) == 1 and closer != "]":
                return items[0]  # (4) is 4, and only (4,) is a tuple
            break
        if token != (":" if after_key else ","):
            raise _unexpected(token)
    if closer != "}":
        return tuple(items)
    if len(items) % 2:
        raise _unexpected(token)
    return dict(zip(map(str, items[::2]), items[1::2]))


def _single(token: str) -> Any:
    if token.isdecimal():
        return int(token)
    if token[0] in "'\"" and len(token) > 1:
        return token[1:-1]
    if token == _END:
        raise _unexpected(token)
    try:
        return int(token, 16) if "0x" in token else as_number(token.replace(" ", ""))
    except ValueError:
        if not _BARE_WORD.fullmatch(token):
            raise _unexpected(token) from None
        return _WORDS.get(token.lower(), token)


def _unexpected(token: str) -> SyntaxError:
    return SyntaxError("it ends too early" if token == _END else f"{brief(token)} is out of place")
