"""Matching the shapes of a call to the words of its signature. This reads no data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple, Optional

import numpy as np

from .._base import dtypes, validation
from .._base.dtypes import Shape
from .._base.errors import OpError, Rule
from .._base.tensors import Spec
from .attributes import Attrs, AttrType
from .roles import Attr
from .signature import Signature, asked_by, bare

#: For each name, the lengths of its axes. The one axis of a scalar that counts as a row has none.
Lengths = Mapping[str, Shape]
#: An axis is known by its name, and by its number among the axes of that name.
Label = tuple[str, int]
#: For each axis of a tensor. One that has no name, or that is broadcast, has None.
Labels = Sequence[Optional[Label]]


class Form(NamedTuple):
    """What follows from the dtypes, shapes and attributes of a valid call."""

    lengths: Lengths
    outputs: tuple[Spec, ...]
    #: By the name of the tensor.
    words: Mapping[str, Sequence[str]]
    labels: Mapping[str, Labels]
    #: The axes along which each position has a result of its own, so that the call can be cut into parts.
    free: tuple[Label, ...]


def match(op: str, signature: Signature, inputs: Sequence[Spec], attrs: Attrs, highest_rank: int) -> Form:
    shapes = {name: spec.shape for name, spec in zip(signature.inputs, inputs)}
    lengths = _lengths(op, signature, shapes, attrs, highest_rank)
    known = known_values(signature, lengths, inputs, attrs)
    for name, role in signature.having(Attr).items():
        if not role.any_value and not is_among(attrs[name], allowed := choices(op, signature, name, known)):
            detail = f"{name}={attrs[name]!r} is not {_in_words(allowed)}"
            where = f" for an input of shape {inputs[0].shape}" * callable(role.choices)
            raise OpError(op, Rule.ARGUMENT, detail + where)
        if role.refuses and (reason := ask(op, name, role.refuses, known, lambda given: given)):
            raise OpError(op, Rule.ARGUMENT, f"{name}={attrs[name]!r} {reason}")

    words, outputs = dict(signature.words), []
    is_scalar = signature.has_a_scalar_row(lengths)
    every_length = {**{name: (attrs[name],) for name in signature.attributes}, **lengths}
    longer = {
        words[name]: shapes[name] for name in signature.inputs[::-1] if signature.tensor_roles[name].longer
    }
    for name in signature.outputs:
        words[name] = words.get(name) or _output_words(op, signature, name, known)
        shapes[name] = longer.get(words[name]) or shape_of(words[name], every_length)
        if min(shapes[name], default=0) < 0:
            raise OpError(op, Rule.ARGUMENT, f"these attributes give {name} the shape {shapes[name]}")
        if is_scalar and math.prod(shapes[name]) != 1:
            raise OpError(op, Rule.RANK, f"a scalar gives a scalar, but {name} would be {shapes[name]}")
        shapes[name] = () if is_scalar else shapes[name]
        validation.require_rank(op, "the result", shapes[name], 0, highest_rank)
        outputs.append(Spec(dtype_of(signature, name, known), shapes[name]))
    labels = {
        name: _labels(words[name], lengths, shapes[name], role.broadcasts)
        for name, role in signature.tensor_roles.items()
    }
    return Form(lengths, tuple(outputs), words, labels, _free_axes(signature, labels))


def shape_of(words: Sequence[str], lengths: Lengths) -> Shape:
    shape: list[int] = []
    for word in words:
        if word.isdecimal():
            shape.append(int(word))
        else:
            shape += [len(lengths[bare(word)])] if word[0] == "#" else lengths[bare(word)]
    return tuple(shape)


def dtype_of(signature: Signature, tensor: str, known: Attrs) -> dtypes.DType:
    """For any tensor but one of coordinates."""
    stated = "int64" if tensor in signature.positions else signature.tensor_roles[tensor].dtype or "dtype"
    found: dtypes.DType = known[stated] if stated in known else dtypes.parse(stated)
    return found


def known_values(
    signature: Signature, lengths: Lengths, inputs: Sequence[Spec], attrs: Attrs
) -> dict[str, Any]:
    """What the functions of a description may ask for."""
    named = {name: axes if name in signature.stars else math.prod(axes) for name, axes in lengths.items()}
    return {
        **named,
        **attrs,
        "dtype": inputs[signature.inputs.index(signature.data[0])].dtype,
        "inputs": tuple(inputs),
    }


def ask(
    op: str,
    about: str,
    function: Callable[..., Any],
    known: Attrs,
    convert: Callable[[Any], Any],
    *first: Any,
) -> Any:
    """Call a function of a description. If it or `convert` raises, the description is to blame."""
    try:
        with np.errstate(all="ignore"):
            return convert(
                function(*first, **{name: known[name] for name in asked_by(function)[len(first) :]})
            )
    except (Exception, SystemExit) as error:
        detail = (
            f"the description is at fault: the function for {about} raised {type(error).__name__}: {error}"
        )
        raise OpError(op, Rule.DEFINITION, detail) from error


def choices(op: str, signature: Signature, name: str, known: Attrs) -> Sequence[Any]:
    """The values that an attribute other than an `Axis` can take in this call."""
    role = signature.roles[name]
    if not isinstance(role, Attr):
        return (False, True)
    asked = asked_by(role.choices) if callable(role.choices) else ()
    return _choices(op, signature, name, *((each, known[each]) for each in asked))


@lru_cache(maxsize=64)  # there may be many, as there are of permutations
def _choices(op: str, signature: Signature, name: str, *known: tuple[str, Any]) -> Sequence[Any]:
    given, kind = signature.having(Attr)[name].choices, signature.types[name]

    def listed(values: Any) -> Sequence[Any]:
        is_ready = (
            isinstance(values, range) and kind is AttrType.INT and len(values)
        )  # it may be too long to list
        return values if is_ready else [kind.plain(value) for value in values]

    found: Sequence[Any] = ask(op, name, given, dict(known), listed) if callable(given) else listed(given)
    return found


def is_among(value: Any, allowed: Sequence[Any]) -> bool:
    return value in allowed or (value != value and any(each != each for each in allowed))


def _in_words(allowed: Sequence[Any]) -> str:
    if isinstance(allowed, range) or not allowed:
        return f"in {allowed}"
    return f"one of {', '.join(map(str, allowed[:13]))}" + ", ..." * (len(allowed) > 13)


def _output_words(op: str, signature: Signature, name: str, known: Attrs) -> tuple[str, ...]:
    def as_words(given: Any) -> tuple[str, ...]:
        if not isinstance(given, str):
            return as_words(" ".join(str(AttrType.INT.plain(length)) for length in given))
        if problem := word_problem(signature, given.split()):
            raise ValueError(problem)
        return tuple(given.split())

    axes = signature.tensor_roles[name].axes
    return tuple(ask(op, f"the axes of {name}", axes, known, as_words)) if callable(axes) else ()


def word_problem(signature: Signature, words: Sequence[str]) -> str | None:
    """Why a tensor cannot have these axes."""
    for word in words:
        name = bare(word)
        if word.isdecimal() or (word == name and signature.types.get(name) is AttrType.INT):
            continue
        if not name.isidentifier() or len(word) > len(name) + 1:
            return f"{word!r} is not a word such as n, *outer, #table or 3"
        if name not in signature.names:
            return f"{word} is neither an axis of an input nor an integer attribute"
        if (name in signature.stars) != (word != name):
            return f"{name} stands for {'any number of axes' if word == name else 'one axis'} elsewhere"
    return None


def _lengths(
    op: str, signature: Signature, shapes: Mapping[str, Shape], attrs: Attrs, highest_rank: int
) -> dict[str, Shape]:
    shapes = {name: shape or (1,) * may_be_a_scalar(signature, name) for name, shape in shapes.items()}
    ranks = _stated_ranks(op, signature, shapes, attrs, highest_rank)
    lengths: dict[str, Shape] = {}
    source: dict[str, str] = {}
    parts = []
    for tensor in reading_order(signature):
        for name, part in _parts(op, signature, tensor, shapes[tensor], ranks).items():
            broadcasts = signature.tensor_roles[tensor].broadcasts and name in signature.stars
            if broadcasts:
                lengths[name] = _broadcast(lengths.get(name, ()), part)
            else:
                ranks[name] = len(part)
                lengths.setdefault(name, part)
            source.setdefault(name, tensor)
            parts.append((tensor, name, part, broadcasts))
    for tensor, name, part, broadcasts in parts:
        longer = signature.tensor_roles[tensor].longer
        as_far_as_used = tuple(map(min, part, lengths[name])) if longer else part
        if (_broadcast(part, lengths[name]) if broadcasts else as_far_as_used) != lengths[name]:
            ours, theirs = (
                each if name in signature.stars else math.prod(each) for each in (part, lengths[name])
            )
            joint = (
                "which does not broadcast with" if broadcasts else "which is less than" if longer else "but"
            )
            detail = (
                f"{'*' * (name in signature.stars)}{name} is {ours} in {tensor} of shape {shapes[tensor]}, "
                f"{joint} {theirs} in {source[name]}"
            )
            raise OpError(op, Rule.SHAPE, detail)
    return lengths


def may_be_a_scalar(signature: Signature, tensor: str) -> bool:
    """A list of coordinates may be one, which counts as a list of one."""
    words = signature.words[tensor]
    return tensor in signature.indexes and len(words) == 1 and words[0].isidentifier()


def _stated_ranks(
    op: str, signature: Signature, shapes: Mapping[str, Shape], attrs: Attrs, highest_rank: int
) -> dict[str, int]:
    """The number of axes for each name that a length of tuples, or an `Axis`, settles."""
    counted = {role.into for role in signature.indexes.values()} & signature.stars
    may_be_scalar = {role.name for role in signature.axes.values() if role.scalar}
    fewest = {
        tensor: sum(word[0] != "*" or bare(word) in counted for word in signature.words[tensor])
        for tensor in shapes
    }
    for tensor, shape in shapes.items():
        lowest = 0 if may_be_scalar.intersection(signature.words[tensor]) else fewest[tensor]
        validation.require_rank(op, tensor, shape, lowest, highest_rank)
    ranks = {}
    for tensor, index in signature.indexes.items():
        if index.into in counted:
            table = signature.input_with(index.into)
            ranks[index.into], most = shapes[tensor][-1], len(shapes[table]) - fewest[table] + 1
            if not 1 <= ranks[index.into] <= most:
                detail = (
                    f"{tensor} of shape {shapes[tensor]} has tuples of length {ranks[index.into]}, "
                    f"outside [1, {most}] for {table} of shape {shapes[table]}"
                )
                raise OpError(op, Rule.TUPLE_LENGTH, detail)
    for name, role in signature.axes.items():
        tensor = signature.input_with(role.name)
        words, shape = signature.words[tensor], shapes[tensor]
        before = words[: words.index(role.name)]
        stars = [bare(word) for word in before if word[0] == "*"]
        spare = validation.require_dim(op, name, attrs[name], tensor, shape) - (len(before) - len(stars))
        if spare < 0 or (spare and not stars):
            raise OpError(op, Rule.DIM, f"{name}={attrs[name]} cannot be the axis {role.name} of {tensor}")
        ranks |= dict.fromkeys(stars, spare) | ({} if shape else {role.name: 0})
    return ranks


def reading_order(signature: Signature) -> list[str]:
    """The inputs, such that each has at most one name whose number of axes is not yet known.

    An input for which there is no such order is left out.
    """
    settled = {role.into for role in signature.indexes.values()}
    for role in signature.axes.values():
        words = signature.words[signature.input_with(role.name)]
        settled.update(map(bare, words[: words.index(role.name)]))
    order: list[str] = []
    roles = signature.tensor_roles
    # Those that broadcast or are longer come last, since the others give the lengths exactly.
    for tensor in sorted(
        signature.inputs * len(signature.inputs),
        key=lambda each: roles[each].broadcasts or roles[each].longer,
    ):
        stars = signature.stars.intersection(signature.names_in(tensor))
        if tensor not in order and len(stars - settled) < 2:
            order.append(tensor)
            settled |= stars
    return order


def _parts(
    op: str, signature: Signature, tensor: str, shape: Shape, ranks: Mapping[str, int]
) -> dict[str, Shape]:
    """The lengths that one input has for each of its names."""
    words, broadcasts = signature.words[tensor], signature.tensor_roles[tensor].broadcasts
    counts: list[int | None] = [1 if word[0] == "#" else ranks.get(bare(word), 1) for word in words]
    for place, word in enumerate(words):
        if word[0] == "*" and (broadcasts or bare(word) not in ranks):
            counts[place] = None  # it has the axes that are spare
    spare, parts, start = len(shape) - sum(filter(None, counts)), dict[str, Shape](), 0
    fits = spare == 0 or (spare > 0 and None in counts)
    for word, count in zip(words, counts):
        part = shape[start : start + (spare if count is None else count)]
        start += len(part)
        if word.isdecimal():
            fits &= part == (int(word),)
        elif word[0] != "#":
            fits &= parts.setdefault(bare(word), part) == part
    if not fits:
        known = [
            f", and {word} has {count} here"
            for word, count in zip(words, counts)
            if word[0] == "*" and count is not None
        ]
        detail = f"{tensor} has shape {shape}, but its axes are {' '.join(words)}{''.join(known)}"
        raise OpError(op, Rule.SHAPE, detail)
    return parts


def _broadcast(first: Shape, second: Shape) -> Shape:
    """Where two lengths do not broadcast, the first stays."""
    pairs = zip_longest(reversed(first), reversed(second), fillvalue=1)
    return tuple(theirs if ours == 1 else ours for ours, theirs in pairs)[::-1]


def _labels(words: Sequence[str], lengths: Lengths, shape: Shape, broadcasts: bool) -> Labels:
    labels: list[Label | None] = []
    for word in words:
        named = word[0] != "#" and bare(word) in lengths
        labels += [(bare(word), axis) for axis in range(len(lengths[bare(word)]))] if named else [None]
    if len(labels) > len(shape):  # the first axes of a name that is broadcast may be missing
        first = next((place for place, word in enumerate(words) if word[0] == "*"), 0)
        del labels[first : first + len(labels) - len(shape)]
    return [
        None if broadcasts and label and lengths[label[0]][label[1]] != length else label
        for label, length in zip(labels, shape)
    ]


def _free_axes(signature: Signature, labels: Mapping[str, Labels]) -> tuple[Label, ...]:
    whole = {*signature.whole, *signature.row_names}
    whole.update(role.into for role in signature.indexes.values())
    return tuple(
        label
        for label in labels[signature.outputs[0]]
        if label
        and label[0] not in whole
        and all(label in labels[name] for name in signature.outputs)
        and all(each.count(label) < 2 for each in labels.values())
    )
