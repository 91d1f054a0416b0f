"""The commands' arguments. Each op's attributes and options become flags."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .._base.loading import load
from .._base.version import __version__
from .._ops import built_in, is_spelled
from .._ops.attributes import AttrType
from .._ops.op import Op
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


def parse(words: list[str]) -> argparse.Namespace:
    """`args.op` is the op, `args.op_name` is how it was named, and `args.program` is what follows --."""
    ours, program = at_the_dashes(words) if words[:1] == ["test"] else (words, [])
    # An op of the user's own may bring flags, so it is loaded before the others are read.
    named = (word for word in ours[1:2] if ":" in word and ours[0] != "verify")
    own = {word: _load_op(word) for word in named}
    args = _parser(ours, [*own.values(), *built_in().values()]).parse_args(list(map(str, ours)))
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
    for op in built_in().values():
        if is_spelled(op, name):
            return op
    raise UsageError(f"{name!r} is not one of {', '.join(built_in())}, nor an op of your own as FILE.py:NAME")


def attrs_of(args: argparse.Namespace, op: Op) -> dict[str, Any]:
    """The attributes and options of an op that were given. One that `op` lacks is an error."""
    given = _given(args, "op.")
    for name in given.keys() - op.signature.types.keys():
        raise UsageError(f"{flag(name)} does not apply to {op.name}")
    return given


def options_of(args: argparse.Namespace, op: Op) -> dict[str, Any]:
    """All that was given of the kit's options and the op's, as `run_suite` takes it."""
    return {**_given(args, "kit."), **attrs_of(args, op)}


def _given(args: argparse.Namespace, prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in vars(args).items() if key.startswith(prefix)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _reading(from_text: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse would hide the message of a ValueError."""

    def read(text: str) -> Any:
        try:
            return from_text(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(
                f"invalid int value: {text!r}" if from_text is int else str(error)
            ) from None

    return read


class _AddToList(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        lists = values if self.nargs else [values]
        earlier = getattr(namespace, self.dest, [])
        setattr(namespace, self.dest, earlier + [item for each in lists for item in each])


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
        command = commands.add_parser(name, words=words, help=purpose, description=purpose, epilog=epilog)
        if name in words[:1]:  # `golden` must not wait for the testing kit, which the others need
            _add_arguments(name, command, ops)
    return parser


def _add_arguments(command: str, parser: argparse.ArgumentParser, ops: list[Op]) -> None:
    add = parser.add_argument
    is_one_call = command in ("golden", "check")
    if command != "verify":
        add("op_name", metavar="OP", help=f"{', '.join(built_in())}, or your own as FILE.py:NAME")
    if command in ("gen", "verify"):
        add("folder", metavar="DIR")
    if is_one_call:
        add("-i", "--input", nargs="+", action="extend", required=True, metavar="TENSOR")
        add("-o", "--output", nargs="+", action="extend", required=True, metavar="PATH")
    if command == "golden":
        add("--target", dest="kit.target", metavar="CHIP", help="accept only what this chip does")
    else:
        _add_options(command, parser)
    if command == "test":
        _add_kernel(parser)
    if command == "verify":
        add("--again", action="store_true", help="judge outputs that an earlier verify has already judged")
    owners = {name: op for op in reversed(ops) for name in op.signature.types}
    for name, op in owners.items():
        kind = op.signature.types[name]
        # Generated cases bring their own attributes, and no index out of range.
        if is_one_call or (name in op.signature.options and kind is AttrType.FLAG):
            how: Mapping[str, Any] = (
                {"action": "store_true"}
                if kind is AttrType.FLAG
                else {"type": _reading(kind.from_text), "metavar": "VALUE"}
            )
            about = f"{op}: {getattr(op.signature.roles[name], 'help', '') or kind.value}".replace("%", "%%")
            add(flag(name), dest=f"op.{name}", default=argparse.SUPPRESS, help=about, **how)
            if op.signature.attributes.get(name) is True:
                add(flag(f"no_{name}"), dest=f"op.{name}", default=argparse.SUPPRESS, action="store_false")
    if command in ("check", "verify", "test"):
        add("--json", action="store_true", help="print the verdict as JSON")
    if command in ("verify", "test"):
        add("--junit", metavar="FILE", help="write the verdicts as JUnit XML")
        add("--report", metavar="FILE.html", help="write one page for a reviewer")


def _add_options(command: str, parser: argparse.ArgumentParser) -> None:
    from ..testing._kernels.driver import Settings
    from ..testing._options import declared, flag_of
    from ..testing._run.runner import RunOptions
    from ..testing._run.selection import Selection

    of_cases, of_a_run = declared(Selection), declared(RunOptions, Settings)
    names = {
        "check": ["target", "index_dtype", "padding", "exact"],
        "verify": ["only", "exact"],
        "gen": [*(name for name in of_cases if name != "replay"), "only", "exact"],
        "test": [*of_cases, *(name for name in of_a_run if of_a_run[name].help)],
    }[command]
    groups = [parser.add_argument_group(title) for title in ("how to run and judge", "which cases")]
    for name in names:
        option, how = (of_cases | of_a_run)[name], dict[str, Any]()
        if option.from_text is None:
            how = {"action": "store_const", "const": not getattr(RunOptions, name, False)}
        else:
            how = {"type": _reading(option.from_text), "metavar": option.metavar}
        if option.is_list:  # an id follows its flag alone, so that the op may come after it
            how |= {"action": _AddToList, "nargs": None if name == "only" else "+"}
        flags = [flag_of(name, option), *["-j"] * (name == "jobs")]
        groups[name in of_cases].add_argument(
            *flags, dest=f"kit.{name}", default=argparse.SUPPRESS, help=option.help, **how
        )


def _add_kernel(parser: argparse.ArgumentParser) -> None:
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
    add("--device", help="as in 0 or npu:0. With several, as in 0,1, each job has its own")
    add_paths = partial(add, nargs="+", action="extend", metavar="PATH")
    add_paths("-i", "--input", help="where a program always reads its inputs")
    add_paths("-o", "--output", help="where it always writes its outputs")
    add = parser.add_argument
    add("--list", action="store_true", help="print the ids, and run nothing")
    add(
        "--keep",
        metavar="DIR",
        help="where to keep the failures, for --replay (for a program: a new temporary folder)",
    )
