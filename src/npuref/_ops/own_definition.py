"""Calling a user's definition, and holding it to what its op must give."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._base.dtypes import Array, DType, bits, differs, is_float, name_of
from .._base.errors import OpError, Rule
from .._fast import elementwise
from .op import Op
from .signature import Attrs

# So many elements of a large call are computed a second time, among other neighbours.
_SAMPLED = 61


class OwnDefinition:
    """Gives the definition's results, or raises an error that blames it and not the kernel."""

    def __init__(self, function: Callable[..., Any], op: Callable[[], Op]) -> None:
        self._function, self._op = function, op
        #: The dtypes and attributes with which it has been seen to treat each element by itself.
        self._tried: set[object] = set()

    def __call__(self, /, *inputs: Array, **attrs: Any) -> Any:
        results = self._results(inputs, attrs)
        if self._op().kind == "elementwise":
            self._require_elementwise(inputs[0].dtype, attrs)
        return results if len(results) > 1 else results[0]

    def in_blocks(self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
        """An elementwise op on a large tensor. Its own values may show what `_trial_inputs` do not."""
        (x,), (out,) = inputs, outputs
        places = np.unravel_index(np.arange(_SAMPLED) * (x.size - 1) // (_SAMPLED - 1), x.shape)
        sample = x[places]  # now, since `out` may be `x`
        elementwise.apply(partial(self, **attrs), x, out)
        self._require_the_same(sample, out[places], attrs)

    def _require_elementwise(self, dtype: DType, attrs: Attrs) -> None:
        if (key := (dtype, *attrs.values())) in self._tried:
            return
        for x in _trial_inputs(dtype):
            try:
                (together,) = self._results([x], attrs)
            except OpError:  # it need not take values that no caller has given it
                continue
            for row, column in np.ndindex(*x.shape):
                one = np.s_[row : row + 1, column : column + 1]
                self._require_the_same(x[one], together[one], attrs)
        self._tried.add(key)

    def _require_the_same(self, x: Array, earlier: Array, attrs: Attrs) -> None:
        """`earlier` is what these elements gave as part of a larger tensor."""
        now = earlier
        with suppress(OpError):
            now = self._results([x], attrs)[0].astype(earlier.dtype)
        # numpy's own loops for long and for short arrays differ in the signs of zeros and NaNs.
        if (wrong := differs(earlier, now, any_nan=True, any_zero=True)).any():
            raise self._blame(
                f"it is not elementwise: for the {name_of(x.dtype)} element {x[wrong][0]} it gave "
                f"{earlier[wrong][0]} in one tensor and {now[wrong][0]} in another. "
                f"An op like {self._op().like} must treat each element by itself"
            )

    def _results(self, inputs: Sequence[Array], attrs: Attrs) -> list[Array]:
        op = self._op()
        assert op.like
        # An added attribute was checked against the whole call, of which this may be a part.
        specs = (
            op.like.rules(op, inputs, attrs, None) if op.kind == "elementwise" else op.specs(inputs, attrs)
        )
        if op.kind == "axis" and inputs[0].ndim == 0:  # numpy's functions have no axis for a scalar
            inputs, attrs = [inputs[0][None]], {**attrs, "keepdim": False}

        def blame(problem: str) -> OpError:
            call = ", ".join(f"{name_of(x.dtype)} of shape {x.shape}" for x in inputs)
            return self._blame(f"for {call}, it {problem}")

        # numpy sorts bfloat16 wrongly when there is a NaN, and float32 holds each value exactly.
        is_widened = op.kind == "axis" and name_of(inputs[0].dtype) == "bfloat16"
        given = [_widened(inputs[0])] if is_widened else inputs
        given = [
            x.copy() if op.signature.in_place else np.broadcast_to(x, x.shape) for x in given
        ]  # read-only
        try:
            with np.errstate(all="ignore"):
                result = self._function(*given, **attrs)
            result = given[0] if result is None and op.signature.in_place else result
            results = [np.asarray(x) for x in (result if isinstance(result, (tuple, list)) else [result])]
        except (Exception, SystemExit) as error:
            raise blame(f"raised {error!r}") from error
        if len(results) != len(specs):
            raise blame(f"gave {len(results)} results, but must give {len(specs)}, as numpy arrays")
        if is_widened and results[0].dtype == np.float32:
            results[0] = _narrowed(results[0], inputs[0].dtype)
        for name, x, spec in zip(op.signature.outputs, results, specs):
            if (x.dtype, x.shape) != spec:
                wanted = f"{name_of(spec.dtype)} of shape {spec.shape}"
                raise blame(f"gave {name} as {name_of(x.dtype)} of shape {x.shape}, but must give {wanted}")
        if op.kind == "axis" and not _positions_hold_values(inputs[0], int(attrs["dim"]), *results):
            raise blame("gave indices that do not hold its values")
        return results

    def _blame(self, problem: str) -> OpError:
        return OpError(self._op().name, Rule.DEFINITION, f"the definition is at fault: {problem}")


def _trial_inputs(dtype: DType) -> Iterator[Array]:
    """Distinct values in no order: positive ones, then of both signs, and then with extremes among them."""
    numbers = np.arange(24).reshape(4, 6) * 7 % 24 + 1
    if not is_float(dtype):
        yield from (each.astype(dtype) for each in (numbers, numbers - 12, numbers % 2))
        return
    extremes = numbers * 0.75 - 9
    extremes[1, :4] = np.nan, np.inf, -np.inf, 60000
    yield from (each.astype(dtype) for each in (numbers * 0.75, numbers * 0.75 - 9, extremes))


def _widened(x: Array) -> Array:
    """By its bits, since a cast would change a NaN."""
    return np.asarray(bits(x).astype(np.uint32) << np.uint32(16)).view(np.float32)


def _narrowed(x: Array, bfloat16: DType) -> Array:
    return np.asarray(bits(x) >> np.uint32(16)).astype(np.uint16).view(bfloat16)


def _positions_hold_values(x: Array, dim: int, *results: Array) -> bool:
    values, positions = (np.expand_dims(each, dim) if each.ndim < x.ndim else each for each in results)
    if positions.min() < 0 or positions.max() >= x.shape[dim]:
        return False
    return not differs(np.take_along_axis(x, positions, dim), values, any_nan=True, any_zero=True).any()
