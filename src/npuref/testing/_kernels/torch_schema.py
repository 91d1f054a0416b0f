"""Calling a registered torch op. It has no Python signature, but its schema says what each argument is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.errors import SetupError
from ..._ops.attributes import AttrType
from ..._ops.signature import Signature, plain_name

_TENSOR, _TENSOR_LIST, _OPTIONAL_TENSOR = "Tensor", "List[Tensor]", "Optional[Tensor]"
# A schema gives a dtype as an int.
_TYPES = {
    AttrType.FLAG: ("bool",),
    AttrType.INT: ("int",),
    AttrType.DTYPE: ("int",),
    AttrType.NUMBER: ("float", "number"),
    AttrType.LIST: ("List[int]",),
}


class SchemaCall(NamedTuple):
    """One overload. `run` is called as a numpy kernel is."""

    overload: Any
    signature: Signature
    #: For each argument of the schema that we fill: the names of our tensors, or of our attribute.
    filled: Mapping[str, Sequence[str]]
    takes_outputs: bool

    def run(self, /, *inputs: Any, out: Any = (), **attrs: Any) -> Any:
        tensors = (*inputs, *(out if isinstance(out, tuple) else [out]))
        ours = {**dict(zip(self.signature.tensors, tensors)), **attrs}
        positional, keywords = [], {}
        for argument in self.overload._schema.arguments:
            values = [ours[name] for name in self.filled.get(argument.name, ())] or [argument.default_value]
            value = values if _type(argument) == _TENSOR_LIST and argument.name in self.filled else values[0]
            if argument.kwarg_only:
                keywords[argument.name] = value
            else:
                positional.append(value)
        return self.overload(*positional, **keywords)


def schema_call(function: Any, signature: Signature, pass_out: bool | None) -> SchemaCall | None:
    """None if `function` is no registered op. Of several overloads, one without outputs comes first."""
    function = getattr(function, "_opoverload", function)  # of a torch.library.custom_op
    if hasattr(function, "_schema"):
        overloads = [function]
    elif hasattr(function, "_qualified_op_name"):
        overloads = [getattr(function, name) for name in function.overloads()]
    else:
        return None
    calls = [call for overload in overloads if (call := _bound(overload, signature))]
    if pass_out is not None and signature.outs:
        calls = [call for call in calls if call.takes_outputs == pass_out]
    if not calls:
        schemas = "; ".join(str(overload._schema) for overload in overloads)
        arguments = ", ".join((*signature.inputs, *signature.attributes))
        outputs = "" if pass_out is None else ", and with its outputs" if pass_out else ", and no outputs"
        raise SetupError(f"cannot call the kernel with {arguments}{outputs}: its schema is {schemas}")
    return min(calls, key=lambda call: call.takes_outputs)


def _bound(overload: Any, signature: Signature) -> SchemaCall | None:
    arguments = overload._schema.arguments
    tensors, attributes = _tensors(overload._schema, signature), _attributes(arguments, signature)
    if tensors is None or attributes is None:
        return None
    filled = {**tensors, **attributes}
    if not all(each.name in filled or each.has_default_value() for each in arguments):
        return None
    return SchemaCall(overload, signature, filled, len(tensors) > len(signature.inputs))


def _tensors(schema: Any, signature: Signature) -> dict[str, Sequence[str]] | None:
    """The outputs are the tensors that the op writes, or else those after the inputs."""
    count, outputs = len(signature.inputs), signature.outs

    def is_ours(each: Any) -> bool:
        if _type(each) == _OPTIONAL_TENSOR:  # if the op returns its results, this may be a workspace
            return _is_written(each) and (each.name in ("out", *outputs) or not schema.returns)
        return _type(each) in (_TENSOR, _TENSOR_LIST)

    tensors = list(filter(is_ours, schema.arguments))
    if signature.outs == signature.outputs:  # or else an input is written too
        tensors.sort(key=_is_written)
    inputs, others = tensors[:count], tensors[count:]
    if len(inputs) < count or any(_type(each) == _TENSOR_LIST for each in inputs):
        return None
    filled: dict[str, Sequence[str]] = {each.name: [name] for each, name in zip(inputs, signature.inputs)}
    if outputs and list(map(_type, others)) == [_TENSOR_LIST]:
        return filled | {others[0].name: outputs}
    if len(others) not in (0, len(outputs)):
        return None
    if {each.name for each in others} == set(outputs):
        return filled | {name: [name] for name in outputs}
    return filled | {each.name: [name] for each, name in zip(others, outputs)}


def _attributes(arguments: Sequence[Any], signature: Signature) -> dict[str, Sequence[str]] | None:
    """Each goes to the argument of its name, or else to one of its type: first to those with no default."""
    free = [
        each
        for each in arguments
        if _plain_type(each) in {name for names in _TYPES.values() for name in names}
    ]
    free.sort(key=lambda each: each.has_default_value())
    by_name = {plain_name(each.name).replace("axis", "dim"): each for each in free}
    by_name |= {plain_name(each.name): each for each in free}
    chosen = {name: by_name[plain_name(name)] for name in signature.attributes if plain_name(name) in by_name}
    for name in (name for name in signature.attributes if name not in chosen):
        taken = [each.name for each in chosen.values()]
        fitting = [
            each
            for each in free
            if each.name not in taken and _plain_type(each) in _TYPES[signature.types[name]]
        ]
        if not fitting:
            return None
        chosen[name] = fitting[0]
    return {each.name: [name] for name, each in chosen.items()}


def _type(argument: Any) -> str:
    return str(argument.type)


def _plain_type(argument: Any) -> str:
    return (
        _type(argument)[len("Optional[") : -1] if _type(argument).startswith("Optional[") else _type(argument)
    )


def _is_written(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)
