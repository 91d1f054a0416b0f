"""npuref golden."""

from __future__ import annotations

from argparse import Namespace

from .._base import targets
from .._base.dtypes import Array
from .._base.errors import OpError
from .._files.tensor_files import (
    FileError,
    TensorFile,
    contents,
    output_files,
    read_input,
    require_distinct,
    write_all,
)
from .arguments import UsageError, attrs_of, flag


def open_call(args: Namespace) -> tuple[list[Array], list[TensorFile]]:
    """The mapped inputs and the outputs' files, once the call is known to have a result."""
    op, attrs = args.op, args.op.with_defaults(attrs_of(args, args.op))
    for name, value in attrs.items():
        if value is None:
            raise UsageError(f"{op.name} needs {flag(name)}")
    for option, given, names in (("-i", args.input, op.inputs), ("-o", args.output, op.outputs)):
        if len(given) != len(names):
            raise UsageError(
                f"{op.name} takes {option} {' '.join(names).upper()}, but got {len(given)} files"
            )
    target = targets.resolve(op.name, args.target)
    paths, inputs = zip(*map(read_input, args.input))
    try:
        files = output_files(op, args.output, op.specs(inputs, attrs, target), target)
        if op.admit:
            op.admit(inputs, attrs)
    except OpError as error:
        raise FileError(
            ", ".join(args.output if error.rule.startswith("out-") else map(str, paths)), str(error)
        ) from None
    require_distinct([file.path for file in files], paths)
    return list(inputs), files


def run(args: Namespace) -> int:
    inputs, files = open_call(args)
    specs = [file.spec for file in files]
    goldens = args.op.goldens(inputs, specs, args.op.with_defaults(attrs_of(args, args.op)))
    write_all({file.path: contents(file, golden) for file, golden in zip(files, goldens)})
    return 0
