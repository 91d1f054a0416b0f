"""The further ops as goldens and in the facade, against definitions that go one element at a time."""

import inspect
import pickle
import re
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import scalar_ops
from conftest import tiny_blocks
from definitions import assert_same, bits
from hypothesis import given, settings
from hypothesis import strategies as st

import npuref
from npuref import OpError, aclnn, define, testing
from npuref._base import dtypes
from npuref._fast.rows import sorting
from npuref._ops import CORE, built_in
from npuref.testing import strategies

OPS = {name: op for name, op in built_in().items() if name not in CORE}
NAN = float("nan")
X = np.float32([[3, NAN, 1, 2], [-1.5, 7, 7, -0.0]])


def listed(results):
    return [np.array(x) for x in (results if isinstance(results, tuple) else [results])]


def assert_as_defined(op, inputs, attrs):
    expected = listed(getattr(scalar_ops, op.name)(*inputs, **attrs))
    for name, ours, theirs in zip(op.signature.outputs, listed(op(*inputs, **attrs)), expected):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert not dtypes.differs(ours, theirs, any_nan=op.signature.tensor_roles[name].any_nan).any()


def test_there_are_22_and_a_plain_import_loads_none():
    code = "import sys, npuref; npuref.floor(1.5); print(any('ordering' in name for name in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert len(OPS) == 22 and {*OPS} <= {*dir(npuref)} and "round" not in npuref.__all__
    assert all(pickle.loads(pickle.dumps(op)) is getattr(npuref, name) for name, op in OPS.items())


def test_the_order_of_the_arguments_in_python():
    def positional(op):
        every = inspect.signature(op).parameters.values()
        return ", ".join(str(each) for each in every if each.kind is not each.KEYWORD_ONLY)

    assert positional(npuref.sort) == "x, dim, descending=False, stable=False"
    assert positional(npuref.topk) == "x, k, dim, largest=True"
    assert positional(npuref.scatter) == "x, index, src, dim"
    assert positional(npuref.pad) == "x, pad, value=0"


@pytest.mark.parametrize("name", OPS)
def test_the_cases_give_what_the_scalar_definition_gives(name):
    for case in testing.cases(name, count=70, max_elements=150):
        assert_as_defined(case.op, case.inputs, case.attrs)


@pytest.mark.parametrize("name", OPS)
@settings(max_examples=12)
@given(st.data())
def test_so_does_a_call_in_parts_and_one_wrong_element_shows(name, data):
    op = OPS[name]
    call = data.draw(strategies.calls(op, max_elements=300, target=data.draw(st.sampled_from([None, "A2"]))))
    with tiny_blocks(256):
        assert_as_defined(op, call.inputs, call.attrs)
        call.check(op)
        results = listed(op(*call.inputs, **call.attrs))
        assert testing.check(op, call.inputs, results, exact=True, **call.attrs).ok
        out = data.draw(st.sampled_from(results))
        if out.size:
            index = tuple(data.draw(st.integers(0, length - 1)) for length in out.shape)
            bits(out)[index] = ~bits(out)[index]
            report = testing.check(op, call.inputs, results, **call.attrs)
            assert report.mismatches == 1 and f"\n  {list(index)} " in report.text


@pytest.mark.parametrize("name", dtypes.ALL)
def test_each_pair_of_dtypes_on_its_landmarks(name):
    cases = [case for case in testing.cases("cast", dtypes=[name]) if case.values == "landmarks"]
    by_result = {case.attrs["to"].name: case for case in cases}
    assert set(by_result) == set(dtypes.ALL)
    for case in by_result.values():
        (x,) = case.inputs
        some = x.ravel()[:: x.size // 400 + 1]
        assert_as_defined(npuref.cast, [some], case.attrs)
        # Past this size, a table serves.
        large = npuref.cast(np.resize(some, 1 << 16), **case.attrs)[: some.size]
        assert not dtypes.differs(large, npuref.cast(some, **case.attrs), any_nan=True).any()


def test_all_float16_patterns_widen_as_in_numpy():
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for some in (x, x[np.isfinite(x)], x[31744, ...], x[1, ...]):
        with np.errstate(all="ignore"):
            assert not dtypes.differs(npuref.cast(some, "f32"), some.astype("f4"), any_nan=True).any()


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_one_overflow_to_float16_leaves_the_other_elements_right(name):
    tiny, huge = np.finfo(name).smallest_subnormal, np.finfo(name).max
    x = np.array([tiny, 2**-25, 2**-24, 0.1, 65504, 65519.996, 65520, 65535.996, 65536, huge, np.inf], name)
    right = np.float16([0, 0, 2**-24, 0.1, 65504, 65504, *[np.inf] * 5])
    assert_same(npuref.cast(np.concatenate([x, -x]), "f16"), np.concatenate([right, -right]))


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize("name", dtypes.NUMBERS)
@pytest.mark.parametrize("length", [1, 2, 127, 128, 129])
def test_each_way_to_sort_keys(monkeypatch, vector, name, length):
    monkeypatch.setattr(sorting, "HAS_VECTOR_SORT", vector)
    dtype, rng = dtypes.parse(name), np.random.default_rng(length)
    if name in dtypes.FLOATS:
        ordinary = [-np.inf, -2.5, -6e-8, 0, 6e-8, 1, np.inf]
        pools = [ordinary, [*ordinary, -0.0], [*ordinary, NAN], [*ordinary, -NAN]]
    else:
        ends = np.iinfo(name)
        pools = [[ends.min, ends.min + 1, 0, 1, 2, ends.max - 1, ends.max]]
        pools.append(rng.integers(ends.min, ends.max, 200, name))
    few = max((length - 1) // 4, 1)
    places = [(0, length), (0, few), (0, min(few + 1, length)), (length - 1, length), (0, 1)]
    for pool, descending in product(pools, (False, True)):
        x = rng.choice(np.array(pool, dtype), (2, length))
        ranks = [[(value != value, value if value == value else 0) for value in row] for row in x.tolist()]
        right = np.array([sorted(range(length), key=row.__getitem__, reverse=descending) for row in ranks])
        for start, stop in places:
            with tiny_blocks(512):  # threads share a row of more than 64
                values, order = sorting.stable_sort(x, dtypes.nans_last, start, stop, descending)
            assert order.dtype == np.int64 and order.tolist() == right[:, start:stop].tolist()
            assert bits(values).tolist() == np.take_along_axis(bits(x), order, -1).tolist()


def test_known_values():
    assert npuref.round([0.5, 1.5, -2.5]).tolist() == [0, 2, -2]
    assert npuref.topk(X, 2, 1).indices.tolist() == [[1, 0], [1, 2]]
    assert npuref.sort(X, 1, True).indices.tolist() == [[1, 0, 3, 2], [1, 2, 3, 0]]
    assert npuref.argmin(X, 1).tolist() == [1, 0] and npuref.kthvalue(7, 1, 0) == (7, 0)
    assert npuref.gather(X, [[-1, 0]], 1).tolist() == [[2, 3]]
    assert npuref.index_select(X, 2, 1).tolist() == [[1], [7]]
    assert npuref.scatter([[1, 2], [3, 4]], [[1]], [[8, 9], [6, 7]], 1).tolist() == [[1, 8], [3, 4]]
    assert npuref.pad(np.int8([1, 2, 3]), [2, -1], 9).tolist() == [9, 9, 1, 2]
    assert_same(npuref.cast(np.int32([300, -129]), "i8"), np.int8([44, 127]))
    assert_same(
        npuref.cast(np.float32([65519.996, 65520, -1e9]), "f16"), np.float16([65504, np.inf, -np.inf])
    )


@pytest.mark.parametrize(
    ("x", "to", "once", "twice"),
    [
        (np.int32([0x20200001]), "bf16", 0x4E01, 0x4E00),
        (np.int64([-0x205FFFFF]), "bf16", 0xCE01, 0xCE02),
        (np.float64([1 + 2**-8 + 2**-40]), "bf16", 0x3F81, 0x3F80),
        (np.float64([1 + 2**-11 + 2**-40]), "f16", 0x3C01, 0x3C00),
    ],
)
def test_a_cast_may_round_twice_but_the_golden_does_not(x, to, once, twice):
    def passes(pattern):
        return testing.check("cast", [x], [np.uint16([pattern]).view(dtypes.parse(to))], to=to).ok

    assert bits(npuref.cast(x, to)).tolist() == [once]
    assert [passes(each) for each in (once, twice, 2 * once - twice)] == [True, True, False]


@pytest.mark.parametrize(
    ("op", "arguments", "rule", "words"),
    [
        ("maximum", (X, X.astype("f2")), "dtype-support", "other has dtype float16, but must be float32"),
        ("cast", (X, "i32"), "value-range", "x holds nan"),
        ("cast", (np.float16([1, 128]), "i8"), "value-range", "x holds 128"),
        ("cast", (np.float32([1, -1]), "u64"), "value-range", "x holds -1"),
        ("topk", (X, 5, 1), "argument-value", "k=5 is not in range(0, 5)"),
        ("kthvalue", (X, 0, 1), "argument-value", "k=0 is not in range(1, 5)"),
        ("argmax", (X[:, :0], 1), "empty-axis", "dim=1"),
        ("gather", (X, [[0]] * 3, 1), "shape-match", "(2,) in x of shape (2, 4), which is less than (3,)"),
        ("gather", (X, [[4]], 1), "index-range", "index[0, 0] is 4, outside [-4, 3]"),
        ("index_select", (X, [-1], 1), "index-range", "outside [0, 3]"),
        ("scatter", (X, [[1, 1]], X, 1), "index-range", "index[0, 1] names the same place"),
        ("scatter", (X, [[0, 1]], X[:, :1], 1), "shape-match", "m is 1 in src"),
        ("scatter_nd", (X, [[1], [1]], X), "index-range", "indices[1] names the same place"),
        ("permute", (X, [0]), "argument-value", "must name each axis"),
        ("permute", (X, [1, -1]), "argument-value", "names an axis twice"),
        ("flip", (X, [2]), "argument-value", "has a dim outside [-2, 1]"),
        ("pad", (X, [1]), "argument-value", "must have two numbers"),
        ("pad", (X, [2**40, 0]), "argument-value", "past the limit"),
        ("pad", (X, [9, -5]), "argument-value", "cuts off more"),
        ("pad", (np.int8([1]), [1, 0], 128), "argument-value", "value=128 has no one right value in int8"),
        ("pad", (np.float16([1]), [1, 0], 1e5), "argument-value", "no one right value in float16"),
    ],
)
def test_a_call_with_no_result_is_refused_by_the_golden_and_by_the_judge(op, arguments, rule, words):
    op = OPS[op]
    count = len(op.signature.inputs)
    attrs = dict(zip(op.signature.by_position[count:], arguments[count:]))
    for call in (lambda: op(*arguments), lambda: testing.check(op, arguments[:count], [X.copy()], **attrs)):
        with pytest.raises(OpError, match=re.escape(words)) as caught:
            call()
        assert caught.value.rule == rule


@pytest.mark.parametrize(
    ("op", "arguments"), [("flip", [(0, 1)]), ("permute", [(1, 0)]), ("pad", [(1, -1)]), ("maximum", [500.0])]
)
def test_out_may_be_the_input(op, arguments):
    x = np.arange(1600.0).reshape(40, 40)
    expected = OPS[op](x, *arguments)
    with tiny_blocks(256):
        assert OPS[op](x, *arguments, out=x) is x
    assert_same(x, expected)


@pytest.mark.parametrize("name", OPS)
def test_the_facade_gives_the_golden_and_refuses_each_invalid_call(name):
    op = OPS[name]
    first, second = getattr(aclnn, op.api + "GetWorkspaceSize"), getattr(aclnn, op.api)

    def kernel(*inputs, out=(), **attrs):
        tensors = [*inputs, *(out if isinstance(out, tuple) else [out])]
        size, executor, status = first(*op.signature.in_header_order(tensors, attrs))
        assert status == 0 and second(np.empty(size, np.uint8), size, executor) == 0

    testing.run_suite(op, kernel, target="A2", count=40, max_elements=500).require()
    for case in testing.invalid_cases(op):
        case.check(first)
    aclnn.aclGetRecentErrMsg()


def test_the_facade_takes_int_arrays_scalars_and_dtype_numbers():
    def run(api, *arguments):
        size, executor, status = getattr(aclnn, f"aclnn{api}GetWorkspaceSize")(*arguments)
        return status or getattr(aclnn, f"aclnn{api}")(None, size, executor)

    x, out, indices = np.float32([1.5]), np.empty(2, np.float32), np.empty(1, np.int64)
    pad, value = aclnn.aclCreateIntArray([1, 0, 9], 2), aclnn.aclCreateScalar(0.1, aclnn.ACL_FLOAT16)
    assert run("ConstantPadNd", x, pad, value, out) == 0 and out.tolist() == [float(np.float16(0.1)), 1.5]
    assert aclnn.aclDestroyIntArray(pad) == aclnn.aclDestroyScalar(value) == 0
    assert run("Cast", x, aclnn.ACL_INT64, indices) == 0 and indices.tolist() == [1]
    assert run("ConstantPadNd", x, None, value, out) == run("ConstantPadNd", x, pad, None, out) == 161001
    assert run("Cast", x, 99, indices) == run("Topk", x, 1, 0, True, False, out[:1], indices) == 161002
    assert aclnn.aclCreateScalar(300, aclnn.ACL_INT8) is aclnn.aclCreateIntArray([0.5]) is None
    assert "sorted=False, but npuref has only True" in aclnn.aclGetRecentErrMsg()


@pytest.mark.parametrize("name", OPS)
def test_each_is_a_model_for_an_op_of_your_own(name):
    model = OPS[name]
    op = define("mine", lambda *inputs, **attrs: model(*map(np.array, inputs), **attrs), like=name)
    assert op.signature.header == model.signature.header and inspect.signature(op) == inspect.signature(model)
    with tiny_blocks(1024):
        testing.run_suite(op, model, count=20, max_elements=300).require()
