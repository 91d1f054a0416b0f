"""Calling a user's definition, and holding it to what its description says."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._base.dtypes import Array, DType, Shape, bits, differs, is_float, name_of
from .._base.errors import OpError, Rule
from .._fast import blocks, elementwise
from .._fast.floats import converted
from .data_rules import is_defined
from .matching import may_be_a_scalar
from .parts import Call, Parts, elements_at, positions_of

# A call whose rows are longer gets no trial, since that makes 24 of them.
_LONGEST_TRIED = 1 << 12
# A spot check takes as long as a part of a quick definition does.
_PARTS_FOR_A_SPOT_CHECK = 8
# A multiple of every length that a tuple can have.
_WHOLE_TUPLES = 840


class OwnDefinition:
    """Gives the definition's results, or raises an error that blames it and not the kernel."""

    def __init__(self, op: str, function: Callable[..., Any]) -> None:
        self._op, self._function = op, function
        #: The dtypes and attributes with which it has been seen to treat each position by itself.
        self._tried: set[object] = set()
        self._table: tuple[str, Array] | None = None

    def fill(self, call: Call) -> None:
        self._try_positions_alone(call)
        if _suits_a_table(call):
            with suppress(_NoResult):  # it need not take values that no caller has given it
                return elementwise.look_up(self._table_for(call), call.inputs[0], call.outputs[0])
        self._fill_parts(call)

    def _table_for(self, call: Call) -> Array:
        """The last one is kept, since the judge asks again for each block."""
        (x,), kept = call.inputs, self._table
        key = repr((x.dtype, x.ndim, call.attrs))
        if kept is None or kept[0] != key:
            patterns = elementwise.all_patterns(x.dtype)[(None,) * (x.ndim - 1)]
            table = np.empty(patterns.shape, call.form.outputs[0].dtype)
            self._fill_parts(self._kept_defined(call._replace(inputs=[patterns], outputs=[table]), call))
            self._table = kept = key, table.reshape(-1)
        return kept[1]

    def _fill_parts(self, call: Call) -> None:
        parts = Parts(call)
        blocks.each(partial(self._fill_part, parts), list(enumerate(parts.blocks(blocks.capacity(16)))))

    def _fill_part(self, parts: Parts, numbered: tuple[int, blocks.Block]) -> None:
        number, block = numbered
        part = parts[block]
        results = self._checked_results(part)
        # The call's own values may show what the trial's do not.
        if number % _PARTS_FOR_A_SPOT_CHECK == 0 and max(x.size for x in part.inputs) > _LONGEST_TRIED:
            self._spot_check(Parts(part._replace(outputs=results)))
        for out, result in zip(part.outputs, results):
            out[...] = result

    def _spot_check(self, parts: Parts) -> None:
        if math.prod(parts.shape) >= 8:  # one position is little work beside so many
            alone = parts[tuple(slice(length // 3, length // 3 + 1) for length in parts.shape)]
            self._require_the_same(alone, parts)

    def _try_positions_alone(self, call: Call) -> None:
        """On small tensors of our own, since the call's values may be such that nothing shows."""
        key = (*(x.dtype for x in call.inputs), *call.attrs.values())
        if key in self._tried or not call.form.free:
            return
        for trial in _trials(call):
            trial = self._kept_defined(trial, call)
            with suppress(_NoResult):  # it need not take values that no caller has given it
                parts = Parts(trial._replace(outputs=self.results(trial)))
                for block in blocks.split(parts.shape, 1):
                    self._require_the_same(parts[block], parts)
            self._tried.add(key)

    def _kept_defined(self, made_up: Call, call: Call) -> Call:
        """A value of ours that has no result gives way to one of the caller's, which all have one."""
        inputs = dict(zip(call.signature.inputs, made_up.inputs))
        for name in call.signature.partly_defined:
            flat = inputs[name].flatten()
            undefined = ~is_defined(self._op, call.signature, name, flat, call.attrs)
            flat[undefined] = np.resize(call.input(name).flat[: flat.size], undefined.sum())
            inputs[name] = flat.reshape(inputs[name].shape)
        return made_up._replace(inputs=list(inputs.values()))

    def _require_the_same(self, alone: Call, parts: Parts) -> None:
        """The outputs of `alone` are what it gave among the other `parts`."""
        with suppress(_NoResult):
            for name, earlier, now in zip(alone.signature.outputs, alone.outputs, self.results(alone)):
                # It may break ties in another way.
                if name in alone.signature.positions and (earlier != now).any():
                    earlier, now = (elements_at(alone, name, each)[0] for each in (earlier, now))
                # numpy's own loops for long and for short arrays differ in the signs of zeros and NaNs.
                if (wrong := differs(earlier, now, any_nan=True, any_zero=True)).any():
                    names = " ".join(dict.fromkeys(name for name, _ in parts.axes))
                    detail = (
                        f"it is not elementwise along {names}: for one position it gave {name} = "
                        f"{earlier[wrong][0]} among others, and {now[wrong][0]} alone. If that is meant, "
                        f"give whole={names!r}. If some values have no one result, give the input defined="
                    )
                    raise OpError(self._op, Rule.DEFINITION, f"the definition is at fault: {detail}")

    def _checked_results(self, call: Call) -> list[Array]:
        results = dict(zip(call.signature.outputs, self.results(call)))
        for name in call.signature.positions:
            held, unusable = elements_at(call, name, results[name])
            if unusable.any():
                raise _NoResult(self._op, call, f"gave {name} that lie outside their axis, or come twice")
            for other in (other for other in results if positions_of(call, other) == name):
                if differs(held, results[other], any_nan=True, any_zero=True).any():
                    raise _NoResult(self._op, call, f"gave {name} that do not hold its {other}")
        return list(results.values())

    def results(self, call: Call) -> list[Array]:
        """With the dtypes that the description says, and the shapes of the call's outputs."""
        signature = call.signature
        # numpy sorts bfloat16 wrongly when there is a NaN, and float32 holds each value exactly.
        may_sort = signature.sorted_name is not None
        is_scalar = signature.has_a_scalar_row(call.form.lengths)
        given = {}
        for name, x in zip(signature.inputs, call.inputs):
            x = converted(x, np.dtype(np.float32)) if may_sort and name_of(x.dtype) == "bfloat16" else x
            if is_scalar or may_be_a_scalar(signature, name):
                x = np.atleast_1d(x)  # numpy's functions have no axis for a scalar
            given[name] = x.copy() if name in signature.outputs else _protected(x, call.outputs)
        try:
            with np.errstate(all="ignore"):
                result = self._function(*given.values(), **call.attrs)
            if result is None and not signature.outs:
                result = [given[name] for name in signature.outputs]
            results = [np.asarray(x) for x in (result if isinstance(result, (tuple, list)) else [result])]
        except (Exception, SystemExit) as error:
            raise _NoResult(self._op, call, f"raised {error!r}") from error
        if len(results) != len(call.outputs):
            wanted = f"{', '.join(signature.outputs)}, as numpy arrays"
            raise _NoResult(self._op, call, f"gave {len(results)} results, but must give {wanted}")
        for slot, (name, spec, out) in enumerate(zip(signature.outputs, call.form.outputs, call.outputs)):
            x = results[slot].reshape(()) if is_scalar and results[slot].size == 1 else results[slot]
            if may_sort and (name_of(x.dtype), name_of(spec.dtype)) == ("float32", "bfloat16"):
                x = _narrowed(x, spec.dtype)
            if (x.dtype, x.shape) != (spec.dtype, out.shape):
                given_form, wanted = _in_words(x.dtype, x.shape), _in_words(spec.dtype, out.shape)
                raise _NoResult(self._op, call, f"gave {name} as {given_form}, but must give {wanted}")
            results[slot] = x
        return results


class _NoResult(OpError):
    """The definition gave no usable result for one call."""

    def __init__(self, op: str, call: Call, problem: str) -> None:
        inputs = [_in_words(x.dtype, x.shape) for x in call.inputs]
        arguments = ", ".join(inputs + [f"{name}={value}" for name, value in call.attrs.items()])
        super().__init__(op, Rule.DEFINITION, f"the definition is at fault: for {arguments}, it {problem}")

    def __reduce__(self) -> tuple[Any, ...]:
        return OpError, self.args


def _protected(x: Array, outputs: Sequence[Array]) -> Array:
    """Read-only, and a copy too, since `np.add.at` and PyTorch write to read-only arrays.

    A large input that outgrows the results is not copied: it may be a table that every part would copy.
    """
    is_cheap = x.size <= max(blocks.capacity(16), *(out.size for out in outputs))
    return np.broadcast_to(np.copy(x) if is_cheap else x, x.shape)


def _in_words(dtype: DType, shape: Shape) -> str:
    return f"{name_of(dtype)} of shape {shape}"


def _suits_a_table(call: Call) -> bool:
    labels = list(call.form.labels.values())
    is_elementwise = len(call.inputs) == len(call.outputs) == 1 and all(
        tuple(each) == call.form.free for each in labels
    )
    return is_elementwise and elementwise.suits_a_table(call.inputs[0])


def _trials(call: Call) -> Iterator[Call]:
    """The call's first position, made 24 times along the last free axes, and given other data."""
    signature, free = call.signature, call.form.free
    lengths = dict.fromkeys(free, 1) | dict(zip(free[::-1], (6, 4) if len(free) > 1 else (24,)))

    def shape(name: str, x: Array) -> list[int]:
        return [
            lengths.get(label, length) if label else length
            for label, length in zip(call.form.labels[name], x.shape)
        ]

    shapes = [shape(name, x) for name, x in zip(signature.inputs, call.inputs)]
    if max(map(math.prod, shapes)) > 24 * _LONGEST_TRIED:
        return
    outputs = [np.broadcast_to(False, shape(name, x)) for name, x in zip(signature.outputs, call.outputs)]
    for turn in range(3):
        inputs = []
        for place, (name, x) in enumerate(zip(signature.inputs, call.inputs)):
            if name in signature.indexes:
                inputs.append(np.resize(x.flat[:_WHOLE_TUPLES], shapes[place]))
            else:
                steps = _steps(shapes[place], [label in free for label in call.form.labels[name]])
                inputs.append(np.asarray(_trial_values(x.dtype)[turn].take(steps + 5 * place, mode="wrap")))
        yield Call(signature, call.form, inputs, call.attrs, outputs)


def _steps(shape: Sequence[int], is_free: Sequence[bool]) -> Array:
    """One further for each position. A row has only three, so that its values are not those of all rows."""
    positions = [length if free else 1 for length, free in zip(shape, is_free)]
    within = [1 if free else length for length, free in zip(shape, is_free)]
    return np.arange(math.prod(positions)).reshape(positions) + np.resize(np.arange(3), within)


def _trial_values(dtype: DType) -> list[Array]:
    """Distinct values in no order: positive ones, then of both signs, and then with extremes among them."""
    numbers = np.arange(29) * 7 % 29 + 1
    if not is_float(dtype):
        return [each.astype(dtype) for each in (numbers, numbers - 12, numbers % 2)]
    extremes = numbers * 0.75 - 9
    extremes[6:10] = np.nan, np.inf, -np.inf, 60000
    return [each.astype(dtype) for each in (numbers * 0.75, numbers * 0.75 - 9, extremes)]


def _narrowed(x: Array, bfloat16: DType) -> Array:
    cut = np.asarray(bits(x) >> np.uint32(16)).astype(np.uint16)
    with np.errstate(all="ignore"):
        return np.where(bits(x) & np.uint32(0xFFFF), bits(x.astype(bfloat16)), cut).view(bfloat16)
