"""@FILE, which stands for the flags in that file."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from io import BytesIO, TextIOWrapper
from pathlib import Path

from .usage import UsageError

_MOST_BYTES = 1 << 18
# As in a shell, # starts a comment only where a word would start, and a backslash does not go on with one.
_COMMENT_OR_WORD = re.compile(r"""\\\n|#[^\n]*|((?:\\.|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|[^\s\\'"])+)""")


class Word(str):
    """A word from a file. Any other was typed on the command line."""

    file: Path


def expanded(words: Sequence[str]) -> Iterator[str]:
    """Each @FILE before -- is replaced by its flags. A program in such a file counts if none is typed.

    An error comes after all the words that can be read, since an old report that they name must still go.
    """
    ours, program = at_the_dashes(words)
    first_error: Exception | None = None
    for position, word in enumerate(ours):
        names_a_new_folder = (ours[0], position) == ("gen", 2) and not Path(word[1:]).is_file()
        if ours[0] not in ("test", "gen") or not word.startswith("@") or names_a_new_folder:
            yield word
            continue
        in_file, error = _read(Path(word[1:]))
        flags, program_in_file = at_the_dashes(in_file)
        yield from flags
        first_error = first_error or error
        if ours[0] == "test" and not program:
            program = program_in_file
    if first_error:
        raise first_error
    yield from ["--", *program] * bool(program)


def at_the_dashes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    cut = words.index("--") if "--" in words else len(words)
    return list(words[:cut]), list(words[cut + 1 :])


def _read(path: Path) -> tuple[Sequence[str], Exception | None]:
    """Its words. With an error, they are only those that each line seems to have."""
    try:
        with path.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        return [], error
    if len(data) > _MOST_BYTES:
        return [], UsageError(f"{path}: it is past the limit of {_MOST_BYTES >> 10} KiB for a file of flags")
    text = TextIOWrapper(BytesIO(data), "utf-8-sig", "replace").read()  # with any kind of line end
    try:
        data.decode()  # raises if anything was replaced
        words = list(map(Word, shlex.split(_COMMENT_OR_WORD.sub(lambda match: match[1] or " ", text))))
    except ValueError as error:
        found = (word for line in text.split("\n") for word in _COMMENT_OR_WORD.findall(line) if word)
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else "a quote is not closed"
        refusal = UsageError(f"{path}: cannot read this file of flags: {cause} ({error})")
        return [word for quoted in found for word in shlex.split(quoted)], refusal
    for word in words:
        word.file = path
    return words, None
