"""The example plugin, loaded and called as TTK's source does it."""

import ast
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from definitions import assert_same

from npuref._base import dtypes
from npuref._base.tensors import as_array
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
