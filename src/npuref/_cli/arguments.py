"""The commands' arguments. Each op's attributes and options become flags."""

from __future__ import annotations

import argparse
import re
from typing import Any

from .._base.loading import load
from .._base.version import __version__
from .._ops import BUILT_IN, is_spelled
from .._ops.op import Op
from .._ops.signature import Attrs, Parameter, Role
from .flag_files import at_the_dashes
from .usage import Parser, UsageError

_TENSORS = """
A tensor is a .npy, .npz or .pt file, or PATH:DTYPE:SHAPE for raw bytes, as in x.bin:fp16:8x2048
(scalar for rank 0).
An output is a bare path, or PATH:DTYPE for a signbit result that is not bool."""
_FLAG_FILE = "\n@FILE stands for the flags in that file."
_PLACEHOLDERS = """
A program's COMMAND comes after --. It runs here, without a shell, once for each case. In its words,
{input0}, {output0}, {dtype0} and {shape0} are replaced (and 1 for the second of each), and so are
{case}, the case's folder, {device}, and each attribute, as in {dim}. Booleans are 0 or 1.
With {list} it runs once for many cases, and reads them from that tab-separated file.
For floor_, write the changed tensor to {output0}."""
_STATUS = (
    "\nExit status: 0 all right, 1 the kernel is wrong, 2 the call, its files or the machine is at fault."
)

#: For each command: what it does, examples, and more help.
_COMMANDS = {
    "test": (
        "run a kernel through the cases, and judge it",
        (
            "median_dim --aclnn",
            "floor --torch torch:floor",
            "floor --dtype fp16 -- ./my_floor {input0} {output0}",
        ),
        _PLACEHOLDERS + _FLAG_FILE,
    ),
    "golden": ("write the right answer", ("floor -i x.bin:fp16:8x2048 -o golden.bin",), _TENSORS),
    "check": (
        "judge a kernel's answer",
        ("median_dim -i x.npy -o values.bin indices.bin --dim 1",),
        _TENSORS,
    ),
    "gen": (
        "write a folder of inputs and goldens",
        ("floor cases --level quick --target Ascend910B",),
        _FLAG_FILE,
    ),
    "verify": ("judge the output files in a generated folder", ("cases",), ""),
}
_WITHOUT = (
    "what the kernel need not take: nan, negative-nan, signalling-nan, inf, subnormal, negative-zero, empty, "
    "scalar, strided, strided-output, partial-block, negative-indices, outer-axis, invalid-calls"
)


def parse(words: list[str]) -> argparse.Namespace:
    """`args.op` is the op, `args.op_name` is how it was named, and `args.program` is what follows --."""
    ours, program = at_the_dashes(words) if words[:1] == ["test"] else (words, [])
    # An op of the user's own may bring flags, so it is loaded before the others are read.
    named = (word for word in ours[1:2] if ":" in word and ours[0] != "verify")
    own = {word: _load_op(word) for word in named}
    args = _parser(ours, [*own.values(), *BUILT_IN.values()]).parse_args(list(map(str, ours)))
    args.program = list(map(str, program))
    if args.command != "verify":
        args.op = own.get(args.op_name) or _find_op(args.op_name)
    return args


def _load_op(name: str) -> Op:
    op = load(name).value
    if not isinstance(op, Op):
        raise UsageError(f"{name} is not an op; make one with npuref.define")
    return op


def _find_op(name: str) -> Op:
    if ":" in name:
        return _load_op(name)
    for op in BUILT_IN.values():
        if is_spelled(op, name):
            return op
    raise UsageError(f"{name!r} is not one of {', '.join(BUILT_IN)}, nor an op of your own as FILE.py:NAME")


def attrs_of(args: argparse.Namespace, op: Op) -> dict[str, Any]:
    """The attributes and options that were given, and `exact`. One that `op` lacks is an error."""
    given = {key.removeprefix("op."): value for key, value in vars(args).items() if key.startswith("op.")}
    for name in given.keys() - op.with_defaults({}).keys():
        raise UsageError(f"{flag(name)} does not apply to {op.name}")
    return {**given, **({"exact": True} if getattr(args, "exact", False) else {})}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(options: Attrs) -> list[str]:
    words = []
    for name, value in options.items():
        if value is True:
            words.append(flag(name))
        elif value is not None and value is not False:
            words.append(f"{flag(name)}={','.join(map(str, value)) if isinstance(value, list) else value}")
    return words


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _numbers(text: str) -> list[int]:
    if not _items(text) or not all(item.isdecimal() for item in _items(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, or several with commas")
    return list(map(int, _items(text)))


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a part and a count, as in 1/4")
    return int(match[1]), int(match[2])


def _parser(words: list[str], ops: list[Op]) -> Parser:
    examples = {
        name: "".join(f"  npuref {name} {each}\n" for each in about[1]) for name, about in _COMMANDS.items()
    }
    parser = Parser(
        words,
        prog="npuref",
        description="Goldens and verdicts for NPU kernels.",
        epilog=f"examples:\n{''.join(examples.values())}{_STATUS}",
    )
    parser.add_argument("--version", action="version", version=f"npuref {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (purpose, _, more) in _COMMANDS.items():
        epilog = f"example:\n{examples[name]}{more}{_STATUS}"
        _add_arguments(
            name,
            commands.add_parser(name, words=words, help=purpose, description=purpose, epilog=epilog),
            ops,
        )
    return parser


def _add_arguments(command: str, parser: argparse.ArgumentParser, ops: list[Op]) -> None:
    add = parser.add_argument
    is_one_call = command in ("golden", "check")
    if command != "verify":
        add("op_name", metavar="OP", help=f"{', '.join(BUILT_IN)}, or your own as FILE.py:NAME")
        add("--target", help="accept only what this chip does, as in Ascend910B or ArmNN")
    if command in ("gen", "verify"):
        add("folder", metavar="DIR")
    if is_one_call:
        add("-i", "--input", nargs="+", action="extend", required=True, metavar="TENSOR")
        add("-o", "--output", nargs="+", action="extend", required=True, metavar="PATH")
    else:
        add(
            "--only",
            action="append",
            metavar="ID",
            help="only these cases: ids or patterns such as '*-int8-*'",
        )
    if command in ("check", "gen", "test"):
        add("--index-dtype", metavar="DTYPE", help="of gather_nd's indices, or of the median's positions")
        add(
            "--padding",
            type=int,
            metavar="BYTES",
            help="a dense output may be written up to a multiple of this",
        )
    if command == "test":
        _add_kernel_and_run(parser)
    if command in ("gen", "test"):
        _add_cases(parser.add_argument_group("which cases").add_argument)
    if command == "verify":
        add("--again", action="store_true", help="judge outputs that an earlier verify has already judged")
    # Generated cases bring their own attributes, and no index out of range.
    for op, each in _op_parameters(ops).values():
        if is_one_call or (each.role is Role.OPTION and each.is_flag):
            kind: dict[str, Any] = (
                {"action": "store_true"}
                if each.is_flag
                else {"type": type(each.default or 0), "metavar": "VALUE"}
            )
            add(
                flag(each.name),
                dest=f"op.{each.name}",
                default=argparse.SUPPRESS,
                help=f"{op}: {each.help}",
                **kind,
            )
    if command != "golden":
        add("--exact", action="store_true", help="median_dim: demand the stable position among ties")
    if command in ("check", "verify", "test"):
        add("--json", action="store_true", help="print the verdict as JSON")
    if command in ("verify", "test"):
        add("--junit", metavar="FILE", help="write the verdicts as JUnit XML")
        add("--report", metavar="FILE.html", help="write one page for a reviewer")


def _op_parameters(ops: list[Op]) -> dict[str, tuple[Op, Parameter]]:
    roles = (Role.ATTRIBUTE, Role.OPTION)
    return {
        each.name: (op, each)
        for op in reversed(ops)
        for each in op.signature.parameters
        if each.role in roles
    }


def _add_cases(add: Any) -> None:
    several = {"nargs": "+", "action": "extend"}
    add("--level", type=str.lower, help="quick, standard (the default) or full")
    add("--dtype", type=_items, help="make the cases with these dtypes", **several)
    add("--seed", type=int, default=0)
    add("--without", metavar="A,B", help=_WITHOUT, **several)
    add("--max-rank", type=int, metavar="N", help="the highest rank of any tensor")
    add("--max-axis", type=int, metavar="N", help="the longest axis of any tensor")
    add(
        "--tile",
        type=_numbers,
        metavar="N",
        help="the kernel's tile, in elements; adds sizes around it",
        **several,
    )
    add("--cores", type=_numbers, metavar="N", help="the number of cores that share the tiles", **several)
    add("--shape", metavar="64x8192", help="these shapes for the first input, in place of ours", **several)
    add("--cases", metavar="FILE", help="a TTK CSV or ATK JSON, in place of the built-in cases")


def _add_kernel_and_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which kernel (or give a program after --)").add_argument
    add(
        "--aclnn",
        nargs="?",
        const=True,
        metavar="LIBRARY",
        help="this aclnn library, or the one that torch_npu would use",
    )
    add("--api", metavar="NAME", help="the op's name in that library, as in aclnnFloorCustom")
    add("--torch", metavar="MODULE:NAME", help="a torch function")
    add("--python", metavar="FILE.py:NAME", help="a numpy function")
    add("--device", type=_items, help="as in 0 or npu:0. With several, as in 0,1, each job has its own")
    add(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="where a program always reads its inputs",
    )
    add(
        "-o",
        "--output",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="where it always writes its outputs",
    )
    add = parser.add_argument_group("how to run").add_argument
    add("--timeout", type=float, metavar="SECONDS", help="for each case (default: 300)")
    add("--jobs", "-j", type=int, help="cases to run at once (default: one for each device)")
    add("--repeat", type=int, default=1, metavar="N", help="run each case N times, to find races")
    add("--max-failures", type=int, metavar="N", help="stop after N failures")
    add("--shard", type=_shard, metavar="1/4", help="run only this part of the cases")
    add("--no-shrink", action="store_true", help="do not run failing cases again, or smaller")
    add("--list", action="store_true", help="print the ids, and run nothing")
    add("--keep", metavar="DIR", help="where to keep failing cases (for a program: a new temporary folder)")
