"""Calling a user's definition, and holding it to what its description says."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.dtypes import Array, DType, bits, differs, is_float, name_of
from .._base.errors import OpError, Rule
from .._fast import blocks, elementwise
from .parts import Call, Parts, elements_at, positions_of

# A call whose rows are longer gets no trial, since that makes 24 of them.
_LONGEST_TRIED = 1 << 12
# A multiple of every length that a tuple can have.
_WHOLE_TUPLES = 840


class OwnDefinition:
    """Gives the definition's results, or raises an error that blames it and not the kernel."""

    def __init__(self, op: str, function: Callable[..., Any]) -> None:
        self._op, self._function = op, function
        #: The dtypes and attributes with which it has been seen to treat each position by itself.
        self._tried: set[object] = set()

    def fill(self, call: Call) -> None:
        self._try_positions_alone(call)
        x, out = call.inputs[0], call.outputs[0]
        if (
            len(call.inputs) == len(call.outputs) == 1
            and _is_elementwise(call)
            and elementwise.suits_a_table(x)
        ):
            with suppress(OpError):  # it need not take values that no caller has given it
                patterns = elementwise.all_patterns(x.dtype)[(None,) * (x.ndim - 1)]
                (table,) = self.results(call._replace(inputs=[patterns], outputs=[patterns]))
                return elementwise.look_up(table.reshape(-1), x, out)
        parts = Parts(call)
        every = parts.blocks(blocks.capacity(16))
        blocks.each(lambda block: self._fill_part(parts, block, is_one_of_several=len(every) > 1), every)

    def _fill_part(self, parts: Parts, block: blocks.Block, is_one_of_several: bool) -> None:
        part = parts[block]
        results = self._checked_results(part)
        if is_one_of_several:  # the call's own values may show what those of the trial do not
            last = [min(cut.stop, length) - 1 for cut, length in zip(block, parts.shape)]
            in_part = tuple(
                slice(place - cut.start, place - cut.start + 1) for place, cut in zip(last, block)
            )
            together = [
                blocks.part(x, parts.within(name, in_part))
                for name, x in zip(part.signature.outputs, results)
            ]
            self._require_the_same(parts[tuple(slice(place, place + 1) for place in last)], together, parts)
        for out, result in zip(part.outputs, results):
            out[...] = result

    def _try_positions_alone(self, call: Call) -> None:
        """On small tensors of our own, since the call's values may be such that nothing shows."""
        key = (*(x.dtype for x in call.inputs), *call.attrs.values())
        if key in self._tried or not call.form.free:
            return
        for trial in _trials(call):
            with suppress(_Raised):  # it need not take values that no caller has given it
                parts = Parts(trial._replace(outputs=self.results(trial)))
                for block in blocks.split(parts.shape, 1):
                    self._require_the_same(parts[block], parts[block].outputs, parts)
            self._tried.add(key)

    def _require_the_same(self, alone: Call, together: Sequence[Array], parts: Parts) -> None:
        with suppress(_Raised):
            for name, earlier, now in zip(alone.signature.outputs, together, self.results(alone)):
                if name in alone.signature.positions:  # it may break ties in another way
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
                raise _Raised(
                    self._op, call, f"gave {name} that lie outside their axis, or come twice in a row"
                )
            for other, values in results.items():
                if (
                    positions_of(call, other) == name
                    and differs(held, values, any_nan=True, any_zero=True).any()
                ):
                    raise _Raised(self._op, call, f"gave {name} that do not hold its {other}")
        return list(results.values())

    def results(self, call: Call) -> list[Array]:
        """With the dtypes that the description says, and the shapes of the call's outputs."""
        signature = call.signature
        # numpy sorts bfloat16 wrongly when there is a NaN, and float32 holds each value exactly.
        may_sort = bool(signature.axes or signature.positions) and not signature.indexes
        is_scalar = any(call.form.lengths[role.name] == () for role in signature.axes.values())
        given = {}
        for name, x in zip(signature.inputs, call.inputs):
            x = _widened(x) if may_sort and name_of(x.dtype) == "bfloat16" else x
            x = np.atleast_1d(x) if is_scalar else x  # numpy's functions have no axis for a scalar
            given[name] = x.copy() if name in signature.outputs else np.broadcast_to(x, x.shape)  # read-only
        try:
            with np.errstate(all="ignore"):
                result = self._function(*given.values(), **call.attrs)
            if result is None and not signature.outs:
                result = [given[name] for name in signature.outputs]
            results = [np.asarray(x) for x in (result if isinstance(result, (tuple, list)) else [result])]
        except (Exception, SystemExit) as error:
            raise _Raised(self._op, call, f"raised {error!r}") from error
        if len(results) != len(call.outputs):
            raise _Raised(
                self._op,
                call,
                f"gave {len(results)} results, but must give {', '.join(signature.outputs)}, as numpy arrays",
            )
        for slot, (name, spec, out) in enumerate(zip(signature.outputs, call.form.outputs, call.outputs)):
            x = results[slot].reshape(()) if is_scalar and results[slot].size == 1 else results[slot]
            if may_sort and (name_of(x.dtype), name_of(spec.dtype)) == ("float32", "bfloat16"):
                x = _narrowed(x, spec.dtype)
            if (x.dtype, x.shape) != (spec.dtype, out.shape):
                wanted = f"{name_of(spec.dtype)} of shape {out.shape}"
                raise _Raised(
                    self._op,
                    call,
                    f"gave {name} as {name_of(x.dtype)} of shape {x.shape}, but must give {wanted}",
                )
            results[slot] = x
        return results


class _Raised(OpError):
    """The definition gave no usable result for one call."""

    def __init__(self, op: str, call: Call, problem: str) -> None:
        inputs = [f"{name_of(x.dtype)} of shape {x.shape}" for x in call.inputs]
        arguments = ", ".join(inputs + [f"{name}={value}" for name, value in call.attrs.items()])
        super().__init__(op, Rule.DEFINITION, f"the definition is at fault: for {arguments}, it {problem}")

    def __reduce__(self) -> tuple[Any, ...]:
        return OpError, self.args


def _is_elementwise(call: Call) -> bool:
    return all(tuple(labels) == call.form.free for labels in call.form.labels.values())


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
        inputs = [
            np.resize(
                x.flat[:_WHOLE_TUPLES]
                if name in signature.indexes
                else np.roll(_trial_values(x.dtype)[turn], 5 * place),
                wanted,
            )
            for place, (name, x, wanted) in enumerate(zip(signature.inputs, call.inputs, shapes))
        ]
        trial = Call(signature, call.form, inputs, call.attrs, outputs)
        yield trial


def _trial_values(dtype: DType) -> list[Array]:
    """Distinct values in no order: positive ones, then of both signs, and then with extremes among them."""
    numbers = np.arange(29) * 7 % 29 + 1
    if not is_float(dtype):
        return [each.astype(dtype) for each in (numbers, numbers - 12, numbers % 2)]
    extremes = numbers * 0.75 - 9
    extremes[6:10] = np.nan, np.inf, -np.inf, 60000
    return [each.astype(dtype) for each in (numbers * 0.75, numbers * 0.75 - 9, extremes)]


def _widened(x: Array) -> Array:
    """By its bits, since a cast would change a NaN."""
    return np.asarray(bits(x).astype(np.uint32) << np.uint32(16)).view(np.float32)


def _narrowed(x: Array, bfloat16: DType) -> Array:
    cut = np.asarray(bits(x) >> np.uint32(16)).astype(np.uint16)
    with np.errstate(all="ignore"):
        return np.where(bits(x) & np.uint32(0xFFFF), bits(x.astype(bfloat16)), cut).view(bfloat16)
