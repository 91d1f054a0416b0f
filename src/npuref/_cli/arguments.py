"""The commands' arguments. Each op's attributes and options become flags."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from .._ops import OPS, op_spelled
from .._ops.op import Attrs, Op

DEFAULT_TIMEOUT = 300
#: The attributes and options of all ops.
ATTR_NAMES = [name for op in OPS.values() for name in (*op.attributes, *op.options)]

_TENSORS = """
A tensor is PATH.npy, or PATH:DTYPE:SHAPE for raw bytes, as in x.bin:fp16:8x2048 (scalar for rank 0).
An output is a bare path, or PATH:DTYPE for a signbit result that is not bool."""
_PLACEHOLDERS = """
COMMAND runs once for each case, here and without a shell. In its words {input0}, {output0}, {dtype0}
and {shape0} are replaced (and 1 for the second of each), and so are {case}, the case's folder, and
each attribute, as in {dim}. Booleans are 0 or 1. For floor_, write the changed tensor to {output0}."""
_STATUS = "\nExit status: 0 all right, 1 the kernel is wrong, 2 the call or the input files are wrong."

#: For each command: what it does, an example, and more help.
_COMMANDS = {
    "golden": ("write the right answer", "floor -i x.bin:fp16:8x2048 -o golden.bin", _TENSORS),
    "check": ("judge a kernel's answer", "median_dim -i x.npy -o values.bin indices.bin --dim 1", _TENSORS),
    "gen": ("write a folder of inputs and goldens", "floor cases --level quick --target Ascend910B", ""),
    "verify": ("judge the output files in a generated folder", "cases", ""),
    "test": (
        "generate, run and judge in one go",
        "floor --dtype fp16 -- ./my_floor {input0} {output0} {shape0}",
        _PLACEHOLDERS,
    ),
}
_HELP = {
    "dim": "the axis to reduce",
    "keepdim": "keep that axis, with length 1",
    "negative_index_support": "allow negative coordinates",
    "less_than_zero": "take x < 0 as right, in place of the sign bit",
    "out_of_range": "raise (the default), or zero to zero-fill those slices",
}


class UsageError(Exception):
    """The command was called wrongly."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse(words: list[str]) -> argparse.Namespace:
    cut = words.index("--") if words[:1] == ["test"] and "--" in words else len(words)
    args = _parser().parse_args(words[:cut])
    args.kernel = words[cut + 1 :]
    return args


def attrs_of(args: argparse.Namespace, op: Op) -> dict[str, Any]:
    """The attributes and options that were given. One that `op` lacks is an error."""
    given = {name: vars(args)[name] for name in ATTR_NAMES if vars(args).get(name) is not None}
    for name in given:
        if name not in op.attributes and name not in op.options:
            raise UsageError(f"{flag(name)} does not apply to {op.name}")
    return given


def options_of(args: argparse.Namespace, op: Op) -> dict[str, Any]:
    """What the judge is to be told."""
    return {**attrs_of(args, op), **({"exact": True} if args.exact else {})}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(options: Attrs) -> list[str]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [flag(name) + ("" if value is True else f"={value}") for name, value in given.items()]


def _op(text: str) -> Op:
    op = op_spelled(text)
    if op is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(OPS)}")
    return op


def _parser() -> _Parser:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    examples = {name: f"  npuref {name} {example}\n" for name, (_, example, _) in _COMMANDS.items()}
    parser = _Parser(
        prog="npuref",
        description="Goldens and verdicts for NPU kernels.",
        epilog=f"examples:\n{''.join(examples.values())}{_STATUS}",
        **style,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (purpose, _, more) in _COMMANDS.items():
        epilog = f"example:\n{examples[name]}{more}{_STATUS}"
        _add_arguments(
            name, commands.add_parser(name, help=purpose, description=purpose, epilog=epilog, **style)
        )
    return parser


def _add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    single = command in ("golden", "check")
    if command != "verify":
        add("op", type=_op, metavar="OP", help=", ".join(OPS))
        add("--target", help="accept only what this chip does, as in Ascend910B or ArmNN")
    if command in ("gen", "verify"):
        add("folder", metavar="DIR")
    if single:
        add("-i", "--input", nargs="+", action="extend", required=True, metavar="TENSOR")
        add("-o", "--output", nargs="+", action="extend", required=True, metavar="PATH")
    if command in ("gen", "test"):
        add("--level", type=str.lower, help="quick, standard (the default) or full")
        add("--dtype", nargs="+", action="extend", help="only these dtypes")
        add("--seed", type=int, default=0)
        add("--cases", metavar="FILE", help="a TTK CSV or ATK JSON, in place of the built-in cases")
        add("--only", metavar="ID", help="only this case")
    if command == "test":
        add(
            "--timeout",
            type=float,
            default=DEFAULT_TIMEOUT,
            metavar="SECONDS",
            help="for each case (default: %(default)s)",
        )
        add("--jobs", "-j", type=int, default=1, help="cases to run at once (default: 1)")
        add("--keep", metavar="DIR", help="where to keep failing cases (default: a new temporary folder)")
    for op in OPS.values():
        # Generated cases bring their own attributes, and no index out of range.
        switches = {name: default for name, default in op.options.items() if default is False}
        for name, default in ({**op.attributes, **op.options} if single else switches).items():
            kind: dict[str, Any] = (
                {"action": "store_true"} if default is False else {"type": type(default or 0)}
            )
            add(flag(name), default=None, help=f"{op.name}: {_HELP.get(name, name)}", **kind)
    if command != "golden":
        add("--exact", action="store_true", help="median_dim: demand the stable position among ties")
    if command in ("check", "verify", "test"):
        add("--json", action="store_true", help="print the verdict as JSON")
