"""Small mechanical changes to the C sources, and compiling them."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent

# The sources put spaces around binary operators only, which tells `a * b` from `*pointer`.
TOKEN = re.compile(r"(?<= )[-+*/%<>=!&|^]+(?= )|\+\+|--|!(?=\w)|\w+")
REPLACEMENTS = {
    "<": ["<=", ">"],
    "<=": ["<", ">"],
    ">": [">=", "<"],
    ">=": [">", "<"],
    "==": ["!=", "<=", ">="],
    "!=": ["==", "<", ">"],
    "+": ["-"],
    "-": ["+"],
    "*": ["+", "/"],
    "/": ["*", "%"],
    "%": ["/"],
    "+=": ["-=", "="],
    "-=": ["+=", "="],
    "*=": ["+=", "="],
    "/=": ["%="],
    "|=": ["="],
    "&=": ["|="],
    "++": ["--"],
    "--": ["++"],
    "<<": [">>"],
    ">>": ["<<"],
    "&": ["|"],
    "|": ["&"],
    "^": ["|"],
    "&&": ["||"],
    "||": ["&&"],
    "!": [""],
    "true": ["false"],
    "false": ["true"],
    "min": ["max"],
    "max": ["min"],
    "int64_t": ["int32_t", "uint16_t"],
    "uint64_t": ["uint32_t"],
    "int32_t": ["int16_t", "uint8_t"],
    "uint16_t": ["uint8_t"],
    "uint8_t": ["int8_t"],
}
DECLARATION = re.compile(r"(u?int\d*(_t)?|bool|void|enum|[A-Z][a-z]+) |}")


class Mutation(NamedTuple):
    file: str
    line: int
    before: str
    after: str


def _changed_lines(code):
    for token in TOKEN.finditer(code):
        if token[0].isdigit():
            number = int(token[0])
            replacements = sorted({number - 1, number + 1, number * 2} - {number})
        else:
            replacements = REPLACEMENTS.get(token[0], [])
        for replacement in replacements:
            yield f"{code[: token.start()]}{replacement}{code[token.end() :]}"
    if code.endswith(";") and not DECLARATION.match(code):
        yield ";"


def mutations(op):
    """Every change of one token, and every deletion of one statement, in the op's source and in tiling.h."""
    for file in (f"{op}.c", "tiling.h"):
        for number, line in enumerate((HERE / file).read_text().splitlines(), start=1):
            code = line.partition("//")[0].strip()
            for changed in _changed_lines(code):
                yield Mutation(file, number, code, changed)


def build(op, folder, mutation=None):
    """Compile into a new folder. Raises CalledProcessError for a mutant that is not valid C."""
    folder.mkdir()
    for file in (f"{op}.c", "tiling.h", "device.h"):
        shutil.copy(HERE / file, folder)
    if mutation:
        lines = (folder / mutation.file).read_text().splitlines()
        lines[mutation.line - 1] = mutation.after
        (folder / mutation.file).write_text("\n".join(lines) + "\n")
    flags = ["-O1", "-shared", "-fPIC", "-s", "-fwrapv", "-fno-strict-aliasing", "-Werror=return-type"]
    subprocess.run(["cc", *flags, f"{op}.c", "-o", "kernel.so"], cwd=folder, check=True, capture_output=True)
    return folder / "kernel.so"
