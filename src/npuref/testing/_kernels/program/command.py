"""A program's command line, with its placeholders."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ...._base.errors import SetupError
from ...._base.tensor_files import real_path
from ...._ops import CORE
from ...._ops.op import Op

# ${...} is a shell's.
_BRACES = re.compile(r"(?<!\$)\{(\w+)\}")
_OF_ANY_OP = re.compile(r"(input|output|dtype|shape)\d+")


@dataclass(frozen=True)
class Command:
    op: Op
    words: Sequence[str]
    #: Where the program always reads and writes, if it does.
    fixed_inputs: Sequence[str] = ()
    fixed_outputs: Sequence[str] = ()

    def __post_init__(self) -> None:
        """A command that cannot work is the call's fault, and must not be blamed on the kernel."""
        signature = self.op.signature
        outputs = [f"output{position}" for position in range(len(signature.outputs))]
        of_a_case = [
            f"{word}{n}" for n in range(len(signature.inputs)) for word in ("input", "dtype", "shape")
        ]
        of_a_case += [*outputs, "case", *signature.attributes]
        known = [*of_a_case, "list", "device"]
        fixed = [*self.fixed_inputs, *self.fixed_outputs]
        for word in (*self.words, *fixed):
            for name in set(_BRACES.findall(word)).difference(known):
                if _is_meant_as_ours(name, word, known):
                    raise SetupError(
                        f"{self.op} has no {{{name}}}; it has {' '.join(f'{{{each}}}' for each in known)}"
                    )
        for option, paths, names in (
            ("-i", self.fixed_inputs, signature.inputs),
            ("-o", self.fixed_outputs, signature.outputs),
        ):
            if len({real_path(Path(path)) for path in paths}) < len(paths):
                raise SetupError(f"{option} names one file twice, but each tensor needs its own")
            if paths and len(paths) != len(names):
                raise SetupError(
                    f"{self.op} takes {option} {' '.join(names).upper()}, but got {len(paths)} paths"
                )
        if self.uses("list"):
            if fixed or any(map(self.uses, of_a_case)):
                raise SetupError(
                    "with {list} one launch runs many cases, so the list gives their paths and attributes"
                )
        elif not self.uses("case"):
            self._require_told("write", outputs, "-o", self.fixed_outputs)
            self._require_told(
                "read", [f"input{n}" for n in range(len(signature.inputs))], "-i", self.fixed_inputs
            )

    def _require_told(self, verb: str, names: Sequence[str], option: str, fixed: Sequence[str]) -> None:
        if not (fixed or all(map(self.uses, names))):
            wanted = " and ".join(f"{{{name}}}" for name in names)
            raise SetupError(
                f"the command cannot know where to {verb}; "
                f"give it {wanted}, {{case}} or {{list}}, or use {option}"
            )

    def uses(self, name: str) -> bool:
        return any(name in _BRACES.findall(word) for word in self.words)


def filled_in(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    return [_BRACES.sub(lambda match: values.get(match[1], match[0]), word) for word in words]


def _is_meant_as_ours(name: str, word: str, known: Sequence[str]) -> bool:
    """Other braces are the command's own, as in a script given with -c."""
    if _OF_ANY_OP.fullmatch(name) or any(name in op.signature.types for op in CORE.values()):
        return True
    is_script = any(character.isspace() for character in word)
    return (name[-1].isdigit() or not is_script) and bool(get_close_matches(name.lower(), known, cutoff=0.7))
