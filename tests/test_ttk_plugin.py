"""The example plugin, loaded and called as TTK's source does it."""

import ast
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from definitions import assert_same

import npuref
from npuref import testing
from npuref._base import dtypes
from npuref._base.tensors import as_array
from npuref._ops import CORE, built_in
from npuref.testing import ttk

PLUGIN = Path(__file__).parents[1] / "examples" / "ttk_plugin.py"
EXTRA = {"short_soc_version": "Ascend910B", "testcase_name": "a_case"}
BF16 = dtypes.parse("bfloat16")
X = np.array([[-0.0, 2.5, 2.5, -1.5]], BF16)
FLOORED = np.array([[-0.0, 2, 2, -2]], BF16)


def registered(name):
    (spec,) = (node.value for node in ast.parse(PLUGIN.read_text()).body if isinstance(node, ast.Assign))
    return runpy.run_path(str(PLUGIN))[ast.literal_eval(spec)[name]]


def context(*tensors, **attributes):
    return {"compare_context": SimpleNamespace(input_tensors=tensors, attributes=attributes)}


@pytest.fixture(params=["numpy", "torch"])
def tensor(request):
    if request.param == "numpy":
        return np.array
    pytest.importorskip("torch")
    to_torch = pytest.importorskip("peers").to_torch
    return lambda x: to_torch(np.array(x))


def test_the_kernel_level():
    assert_same(*registered("floor").golden(X, **EXTRA), FLOORED)
    assert_same(*registered("signbit").golden(X, **EXTRA), np.array([[True, False, False, True]]))
    assert_same(*ttk.SignbitLessThanZero.golden(X, **EXTRA), np.array([[False, False, False, True]]))
    assert_same(
        *registered("gather_nd").golden(X, np.int32([[0, -1]]), negative_index_support=True, **EXTRA), X[:, 3]
    )
    assert registered("floor").tolerance["bfloat16"] == {"standard": "binary_equal"}
    assert (
        inspect.signature(registered("floor").compare).parameters["compare_context"].kind.name
        == "KEYWORD_ONLY"
    )


@pytest.mark.parametrize(
    ("api", "args", "expected"),
    [
        ("aclnnFloor", [X, X], [FLOORED]),
        ("aclnnInplaceFloor", [X], [FLOORED]),
        ("aclnnSignbit", [X, np.zeros((1, 4), np.int8)], [np.int8([[1, 0, 0, 1]])]),
        ("aclnnSignbit", [np.float32(-1)[...], np.array(False)], [np.array(True)]),
        ("aclnnMedianDim", [X, 1, True, X[:, :1], np.int64([[9]])], [X[:, :1], np.int64([[0]])]),
        ("aclnnGatherNd", [X, np.int64([[0, -1]]), True, X[:, 0]], [X[:, 3]]),
    ],
)
def test_the_aclnn_level(tensor, api, args, expected):
    given = [tensor(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    goldens = registered(api).golden(*given, **EXTRA)
    assert [type(golden) for golden in goldens] == [type(given[0])] * len(expected)
    for golden, right in zip(goldens, expected):
        assert_same(as_array(api, "golden", golden), right)
    assert_same(as_array(api, "self", given[0]), args[0])


def test_the_median_verdict_knows_ties(tensor):
    x, golden = tensor(np.float32([[6, 6, 6, 7]])), [tensor(np.float32([6])), tensor(np.int64([1]))]
    compare, call = registered("aclnnMedianDim").compare, context(x, *golden, dim=1, keepDim=False)
    assert compare(golden[0], tensor(np.int64([2])), *golden, **call) == {"pass": True, "precision": 100.0}
    verdict = compare(golden[0], tensor(np.int64([3])), *golden, **call)
    assert (verdict["pass"], verdict["precision"]) == (False, 50.0) and "indices differs" in verdict[
        "error_info"
    ]


def test_an_in_place_result_is_not_judged_against_itself(tensor):
    compare, truncated = registered("aclnnInplaceFloor").compare, tensor(np.float32([[-1, np.nan]]))
    assert not compare(truncated, tensor(np.float32([[-2, np.nan]])), **context(truncated))["pass"]
    assert compare(truncated.reshape(-1), tensor(np.float32([[-1, -np.nan]])), **context(truncated))["pass"]


@pytest.mark.parametrize("shapes", [((), ()), ((1,), ()), ((), (1,)), ((1,), (1,))])
@pytest.mark.parametrize("input_shape", [(), (1,)])
def test_a_scalar_in_either_of_ttks_shapes(input_shape, shapes):
    compare, call = registered("floor").compare, context(np.float32([-1.5]).reshape(input_shape))
    out, golden = (np.float32([-2]).reshape(shape) for shape in shapes)
    assert compare(out, golden, **call)["pass"] and not compare(out + 1, golden, **call)["pass"]


def test_a_subclass_may_demand_the_stable_tie():
    class Stable(ttk.MedianDim):
        exact = True

    x, six = np.float32([[6, 6, 6]]), np.float32([6])
    verdicts = [
        plugin.compare(six, np.int64([2]), six, np.int64([1]), **context(x, dim=1))["pass"]
        for plugin in (ttk.MedianDim, Stable)
    ]
    assert verdicts == [True, False]


@pytest.mark.parametrize("name", sorted(built_in().keys() - CORE.keys()))
def test_a_further_op_in_the_order_of_its_header(tensor, name):
    op = built_in()[name]
    plugin, signature = registered(op.api), op.signature
    for case in testing.cases(op, count=4, dtypes=["float32"], max_elements=200, without=["empty"]):
        attrs = {
            key: dtypes.ACL_DATA_TYPES[value.name] if isinstance(value, np.dtype) else value
            for key, value in case.attrs.items()
        }
        outs = [case.tensors[out].zeros() for out in signature.outs]
        tensors = [tensor(x) for x in (*case.data(), *outs)]
        goldens = plugin.golden(*signature.in_header_order(tensors, attrs), **EXTRA)
        expected = op(*case.inputs, **case.attrs)
        for golden, right in zip(goldens, expected if isinstance(expected, tuple) else [expected]):
            assert_same(as_array(name, "golden", golden), right)
        stated = {signature.c_names[key]: value for key, value in {**attrs, **signature.fixed}.items()}
        assert plugin.compare(*goldens, *goldens, **context(*tensors, **stated))["pass"]


def test_the_kernels_that_spell_their_attributes_otherwise():
    x, index = np.float32([[1, 2], [3, 4]]), np.int32([[1, 0]])
    assert_same(*registered("cast").golden(x, dst_type=3, **EXTRA), x.astype(np.int32))
    assert_same(*registered("gather_elements").golden(x, index, **EXTRA), np.float32([[3, 2]]))
    plugin, attrs = registered("scatter_elements_v2"), {"axis": 1, "reduction": "none"}
    (golden,) = plugin.golden(x, index, x, **attrs, **EXTRA)
    assert_same(golden, np.float32([[2, 1], [3, 4]]))
    assert not plugin.compare(x, golden, **context(x, index, x, **attrs))["pass"]


def test_another_call_gets_no_golden_and_no_verdict():
    x, index = np.float32([1, 2]), np.int64([1, 0])
    for words, call in {
        "sorted": lambda: ttk.Topk.golden(x, 2, 0, True, False, x, index),
        "reduce": lambda: ttk.Scatter.golden(x, 0, index, x, 1, x),
        "reduce is": lambda: ttk.Scatter.compare(x, x, **context(x, index, x, dim=0, reduce=1)),
        "reduction": lambda: ttk.Scatter.golden(x, index, x, reduction="add"),
        "decimals": lambda: ttk.Round.golden(x, decimals=1),
        "out-dtype": lambda: ttk.Eq.golden(x, x, x),
    }.items():
        with pytest.raises(npuref.OpError, match=words):
            call()


def test_a_scalar_is_a_tensor_that_may_be_missing_from_the_attributes(tensor):
    x, value = tensor(np.float32([1])), tensor(np.float16(2.5))
    (golden,) = ttk.Pad.golden(x, [1, 0], value, tensor(np.float32([0, 0])))
    assert_same(as_array("pad", "golden", golden), np.float32([2.5, 1]))
    call = context(x, pad=[1, 0])
    call["compare_context"].input_scalars = (value,)
    assert ttk.Pad.compare(golden, golden, **call)["pass"]


def test_a_torch_dtype():
    torch = pytest.importorskip("torch")
    (golden,) = ttk.Cast.golden(torch.ones(2), torch.int8, torch.zeros(2, dtype=torch.int8))
    assert golden.dtype == torch.int8


def test_argmax_may_give_int32():
    x = np.float32([[5, 1, 5]])
    (golden,) = ttk.Argmax.golden(x, 1, False, np.int32([9]))
    assert_same(golden, np.int32([0]))
    verdicts = [ttk.Argmax.compare(np.int32([at]), golden, **context(x, dim=1))["pass"] for at in (1, 2)]
    assert verdicts == [False, True]
