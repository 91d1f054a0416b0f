"""Finding where a user's description of an op contradicts itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .attributes import AttrType
from .matching import reading_order, word_problem
from .roles import Attr, In, Out
from .signature import Signature, asked_by, bare

# An attribute is also a keyword of `check`, a flag and a placeholder, beside these.
_TAKEN = (
    "op", "out", "inputs", "outputs", "target", "exact", "title", "index_dtype", "padding", "json", "help",
    "input", "output", "dtype", "shape", "case", "list", "device",
)  # fmt: skip


def contradictions(signature: Signature, is_like_another: bool) -> Iterator[str]:
    """Only the first is to be trusted, since each check relies on those before it."""
    if not signature.data or not signature.outputs:
        yield "it needs an In or InOut with no dtype of its own, and an output"
    for name in signature.roles:
        is_taken = name.rstrip("0123456789") in _TAKEN if name in signature.types else name == "target"
        if is_taken or (name == "out" and name not in signature.outs):
            yield f"the name {name} is taken; give the parameter another"
    for name in signature.names:
        # An op like another may have any attribute, since its functions never ask for an axis.
        if name in (*signature.types, "dtype", "inputs") and not is_like_another:
            yield f"an input cannot have an axis called {name}: that name is an attribute's, or is taken"
    for name, role in signature.tensor_roles.items():
        if name not in signature.words and not (callable(role.axes) and name in signature.outs):
            yield f"{name}: its axes must be words, as in '*outer n'"
        if problem := word_problem(signature, signature.words.get(name, ())):
            yield f"{name}: {problem}"
        if role.broadcasts and sum(word[0] == "*" for word in signature.words[name]) != 1:
            yield f"{name}: to broadcast, it needs one word with a *"
        if role.broadcasts and role.longer:
            yield f"{name}: it cannot both broadcast and be longer"
    yield from _in_names_of_axes(signature)
    for name in set(signature.inputs).difference(reading_order(signature)):
        yield f"{name}: nothing says how its axes divide among {' '.join(signature.words[name])}; add an Axis"
    yield from _in_functions(signature)


def _in_names_of_axes(signature: Signature) -> Iterator[str]:
    not_indexes = [tensor for tensor in signature.inputs if tensor not in signature.indexes]
    held = {name for tensor in not_indexes for name in signature.names_in(tensor)}
    singles = held - signature.stars
    for name in set(signature.stated_whole).difference(signature.names):
        yield f"whole: no input has an axis called {name}"
    for name, axis in signature.axes.items():
        if axis.name not in singles:
            yield f"{name}: {axis.name} must be one axis of an input"
        words = signature.words[signature.input_with(axis.name)]
        if sum(word[0] == "*" for word in words[: words.index(axis.name)]) > 1:
            yield f"{name}: only one word with a * may stand before {axis.name}"
    for name, positions in signature.positions.items():
        if positions.along not in singles:
            yield f"{name}: along={positions.along!r} must be one axis of an input"
        source = signature.input_with(positions.along)
        ours = map(bare, signature.words.get(name, signature.names))
        lacking = set(signature.names_in(source)) - {positions.along, *ours}
        if lacking or signature.tensor_roles[source].broadcasts:
            yield f"{name}: it needs all the other axes of {source}, which must not broadcast"
    for name in signature.inputs:
        into = signature.indexes[name].into if name in signature.indexes else None
        if into is not None and (into not in held or into in signature.names_in(name)):
            yield f"{name}: into={into!r} must name axes that only other tensors have"
        counts = [word for word in signature.words[name] if word[0] == "#"]
        is_last = not counts or counts[0] == signature.words[name][-1]
        if counts != [f"#{into}"] * (into in signature.stars) or not is_last:
            yield f"{name}: only an Index into a name with a * has a #, and it must, as in '*tuples #table'"
    flags = [(name, role.negative) for name, role in signature.indexes.items()]
    for name, flag in flags + [(name, role.exact_if) for name, role in signature.positions.items()]:
        if flag and isinstance(flag, str) and signature.types.get(flag) is not AttrType.FLAG:
            yield f"{name}: {flag} is no Flag"
    for name, out in signature.having(Out).items():
        if out.either_zero and any(
            signature.words[each] != signature.words.get(name) for each in signature.data
        ):
            yield f"{name}: for either_zero, it needs the same axes as the inputs"


def _in_functions(signature: Signature) -> Iterator[str]:
    late = [name for name, role in signature.having(Attr).items() if callable(role.choices)]
    for name, role in signature.roles.items():
        known = [*signature.names, *signature.types, "dtype", "inputs"]
        if isinstance(role, In):  # its function is given the tensor first
            function = role.defined
            known = [
                *(asked_by(function)[:1] if callable(function) else ()),
                *signature.types,
                "target",
                "for_a_case",
            ]
        elif isinstance(role, Attr):
            yield from _asks_too_much(name, role.refuses, known)
            function = role.choices
            known = [each for each in known if name not in late or each not in late[late.index(name) :]]
            if signature.types[name] is AttrType.TEXT:
                yield f"{name}: its choices must be integers, numbers, dtypes or lists of integers"
        else:
            function = getattr(role, "axes", None)
        yield from _asks_too_much(name, function, known)


def _asks_too_much(name: str, function: object, known: Sequence[str]) -> Iterator[str]:
    for asked in set(asked_by(function) if callable(function) else ()).difference(known):
        offered = ", ".join(each for each in known if each != "inputs")
        yield f"{name}: its function asks for {asked}, but can have only {offered}"
