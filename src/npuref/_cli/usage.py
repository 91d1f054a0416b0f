"""Refusing a command line that is wrong, or that would silently lose something that it says."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from .._base.printing import say


class UsageError(Exception):
    """The command was called wrongly."""


class Parser(argparse.ArgumentParser):
    def __init__(self, words: Sequence[str], **options: Any) -> None:
        """`words` are those that it is going to parse."""
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)
        self.words = words
        self.register("action", None, _OneValue)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def _print_message(self, message: str, file: Any = None) -> None:
        say(message.rstrip("\n"))  # argparse's own would hide a failure to print


class _OneValue(argparse.Action):
    """A later value replaces an earlier one only if that came from a flag file, and this one does not."""

    _times = 0

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if values in ("", []):  # as from a variable that is not set
            raise argparse.ArgumentError(self, "it is empty")
        self._times += 1
        if self._times > 1 and values != (earlier := getattr(namespace, self.dest)):
            given = [word for word in parser.words if word.partition("=")[0] in self.option_strings]
            files = [getattr(word, "file", None) for word in given[self._times - 2 : self._times]]
            if len(set(files)) < 2 or files[0] is None:
                raise argparse.ArgumentError(
                    self, f"it is given twice, as {earlier} and as {values}; give one"
                )
        setattr(namespace, self.dest, values)
