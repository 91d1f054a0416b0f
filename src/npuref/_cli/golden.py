"""npuref golden."""

from __future__ import annotations

from argparse import Namespace

from .._base import targets
from .._base.errors import FileError, OpError, Rule
from .._base.tensor_files import TensorFile, contents, output_file, read_input, require_distinct, write_all
from .._ops.op import Op
from .._ops.parts import Call
from .arguments import attrs_of, flag, options_of
from .usage import UsageError


def open_call(args: Namespace) -> tuple[Call, list[TensorFile]]:
    """The call on the mapped inputs, and the outputs' files, once the call is known to have a result."""
    op: Op = args.op
    attrs, options = attrs_of(args, op), options_of(args, op)
    for name, value in (op.signature.attributes | attrs).items():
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
    target = targets.resolve(op.name, options.get("target"))
    index_dtype = op.parse_index_dtype(options.get("index_dtype"), target)
    paths, inputs = zip(*map(read_input, args.input))
    try:
        call = op.plan(inputs, attrs, target)
        specs = op.output_specs(call.form, index_dtype)
        files = list(map(output_file, args.output, specs))
        op.check_outputs([file.spec for file in files], specs, target)
        op.check_data(op.name, call)
    except OpError as error:
        blamed = args.output if error.rule in (Rule.OUT_DTYPE, Rule.OUT_SHAPE) else map(str, paths)
        raise FileError(", ".join(blamed), str(error)) from None
    require_distinct([file.path for file in files], paths)
    return call, files


def run(args: Namespace) -> int:
    call, files = open_call(args)
    goldens = args.op.computed(call, [file.spec for file in files])
    write_all({file.path: contents(file, golden) for file, golden in zip(files, goldens)})
    return 0
