"""@FILE, which stands for the flags in that file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import takewhile
from pathlib import Path

from .usage import UsageError

_MOST_BYTES = 1 << 18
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
    with path.open("rb") as stream:
        data = stream.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{path}: it is past the limit of {_MOST_BYTES >> 10} KiB for a file of flags")
    text = TextIOWrapper(BytesIO(data), "utf-8-sig", "replace").read()  # with any kind of line end
    try:
        data.decode()  # raises if anything was replaced
        words = shlex.split(_COMMENT_OR_WORD.sub(lambda match: match[1] or " ", text))
    except ValueError as error:
        # As well as they can be read, since an old report that they name must still be removed.
        yield from (Word(*shlex.split(word)) for word in _COMMENT_OR_WORD.findall(text) if word)
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else "a quote is not closed"
        raise UsageError(f"{path}: cannot read this file of flags: {cause} ({error})") from None
    for word in map(Word, words):
        word.file = path
        yield word
