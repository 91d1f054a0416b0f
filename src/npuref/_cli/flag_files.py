"""@FILE, which stands for the flags in that file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from .usage import UsageError

_MOST_CHARACTERS = 1 << 18
# As in a shell, # starts a comment only where a word would start, and a backslash does not go on with one.
_COMMENT_OR_WORD = re.compile(r"""\\\n|#[^\n]*|((?:\\.|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|[^\s\\'"])+)""")


class Word(str):
    """A word from a file. Any other was typed on the command line."""

    file: Path


def expanded(words: Sequence[str]) -> Iterator[str]:
    """Each @FILE before -- is replaced by its flags. A program in such a file counts if none is typed."""
    ours, program = at_the_dashes(words)
    for position, word in enumerate(ours):
        names_a_new_folder = (ours[0], position) == ("gen", 2) and not Path(word[1:]).is_file()
        if ours[0] not in ("test", "gen") or not word.startswith("@") or names_a_new_folder:
            yield word
            continue
        in_file = _words_in(Path(word[1:]))
        yield from takewhile("--".__ne__, in_file)  # one by one, so that those before an error are known
        program_in_file: list[str] = list(in_file)
        if ours[0] == "test" and not program:
            program = program_in_file
    yield from ["--", *program] * bool(program)


def at_the_dashes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    cut = words.index("--") if "--" in words else len(words)
    return list(words[:cut]), list(words[cut + 1 :])


def _words_in(path: Path) -> Iterator[Word]:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MOST_CHARACTERS + 1)
    except UnicodeError as error:
        raise UsageError(f"{path}: this is not a UTF-8 file of flags: {error}") from None
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(
            f"{path}: it is past the limit of {_MOST_CHARACTERS:,} characters for a file of flags"
        )
    lexer = shlex.shlex(_COMMENT_OR_WORD.sub(lambda match: match[1] or " ", text), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        for word in map(Word, lexer):
            word.file = path
            yield word
    except ValueError:
        raise UsageError(f"{path}: a quote is not closed, or the file ends with a backslash") from None
