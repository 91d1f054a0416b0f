"""npuref golden."""

from __future__ import annotations

from argparse import Namespace

from .._base import targets
from .._base.dtypes import Array
from .._base.errors import FileError, OpError, Rule
from .._files.tensor_files import TensorFile, contents, output_files, read_input, require_distinct, write_all
from .._ops.op import Op
from .arguments import attrs_of, flag
from .usage import UsageError


def open_call(args: Namespace) -> tuple[list[Array], list[TensorFile]]:
    """The mapped inputs and the outputs' files, once the call is known to have a result."""
    op: Op = args.op
    attrs = op.with_defaults({name: value for name, value in attrs_of(args, op).items() if name != "exact"})
    for name, value in attrs.items():
        if value is None:
            raise UsageError(f"{op.name} needs {flag(name)}")
    for option, given, names in (
        ("-i", args.input, op.signature.inputs),
        ("-o", args.output, op.signature.outputs),
    ):
        if len(given) != len(names):
            raise UsageError(
                f"{op.name} takes {option} {' '.join(names).upper()}, but got {len(given)} files"
            )
    target = targets.resolve(op.name, args.target)
    index_dtype = op.parse_index_dtype(vars(args).get("index_dtype"), target)
    paths, inputs = zip(*map(read_input, args.input))
    try:
        specs = op.with_dtypes(op.plan(inputs, attrs, target), None, index_dtype)
        files = output_files(op, args.output, specs, target)
        op.check_data(op, inputs, attrs)
    except OpError as error:
        blamed = args.output if error.rule in (Rule.OUT_DTYPE, Rule.OUT_SHAPE) else map(str, paths)
        raise FileError(", ".join(blamed), str(error)) from None
    require_distinct([file.path for file in files], paths)
    return list(inputs), files


def run(args: Namespace) -> int:
    inputs, files = open_call(args)
    goldens = args.op.goldens(
        inputs, [file.spec for file in files], args.op.with_defaults(attrs_of(args, args.op))
    )
    write_all({file.path: contents(file, golden) for file, golden in zip(files, goldens)})
    return 0
