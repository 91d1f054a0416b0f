from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from npuref import aclnn, testing
from npuref._ops import CORE as OPS

NULLPTR, INVALID = 161001, 161002


@pytest.fixture(autouse=True)
def no_unread_messages():
    aclnn.aclGetRecentErrMsg()


def strided_floor():
    x, out = np.full((3, 100), 1.5, np.float32).T, np.full((100, 6), 9, np.float32)[:, ::2]
    return x, out, *aclnn.aclnnFloorGetWorkspaceSize(x, out)[:2]


@pytest.mark.parametrize("op", OPS)
def test_the_facade_passes_the_suite(op):
    def kernel(*inputs, out=(), **attrs):
        outputs = out if isinstance(out, tuple) else (out,)
        phase_one = getattr(aclnn, f"{OPS[op].api}GetWorkspaceSize")
        size, executor, status = phase_one(*inputs, *attrs.values(), *outputs)
        assert status == 0, aclnn.aclGetRecentErrMsg()
        assert getattr(aclnn, OPS[op].api)(bytearray(size) if size else None, size, executor, None) == 0

    summary = testing.run_suite(
        op, kernel, pass_out=True, exact=True, target="Ascend910B", count=200, max_elements=70_000
    )
    assert summary.ok, str(summary)


def test_execution_uses_the_workspace():
    _, out, size, executor = strided_floor()
    workspace = np.zeros(size // 4, np.float32)
    assert size == 2 * 1536
    assert aclnn.aclnnFloor(workspace, size, executor, None) == 0
    assert (workspace[:300] == 1.5).all() and (workspace[384:684] == 1).all() and (out == 1).all()


def test_dense_or_empty_needs_no_workspace():
    x, strided = np.ones((4, 0), np.float32), np.full(8, 9, np.float32)[::2]
    assert aclnn.aclnnFloorGetWorkspaceSize(np.ones(4), np.ones(4))[::2] == (0, 0)
    size, executor, status = aclnn.aclnnMedianDimGetWorkspaceSize(x, 1, False, strided, np.zeros(4, np.int64))
    assert (size, status, aclnn.aclnnMedianDim(None, 0, executor, None)) == (0, 0, 0)
    assert (strided == 9).all() and aclnn.aclGetRecentErrMsg() is None


def test_data_is_read_in_phase_two():
    params, indices, out = np.float32([1, 2, 3]), np.int32([[7]]), np.float32([9])
    _, executor, status = aclnn.aclnnGatherNdGetWorkspaceSize(params, indices, False, out)
    assert (status, aclnn.aclnnGatherNd(None, 0, executor, None), out[0]) == (0, INVALID, 9)
    assert "has 7 for axis 0" in aclnn.aclGetRecentErrMsg()
    _, executor, _ = aclnn.aclnnGatherNdGetWorkspaceSize(params, indices, False, out)
    indices[0], params[2] = 2, 5
    assert (aclnn.aclnnGatherNd(None, 0, executor, None), out[0]) == (0, 5)


def test_a_missing_tensor_comes_before_any_other_fault():
    assert aclnn.aclnnMedianDimGetWorkspaceSize([[1], []], 9.5, 7, [], None, target="?") == (0, None, NULLPTR)


def test_phase_two_refusals_leave_the_executor_usable():
    x, out, size, executor = strided_floor()
    room = bytearray(size)
    for status, arguments in [
        (NULLPTR, (room, size, None)),
        (NULLPTR, (None, size, executor)),
        (INVALID, (room, size, "executor")),
        (INVALID, (room, size - 1, executor)),
        (INVALID, (room, None, executor)),
        (INVALID, (bytearray(size - 1), size, executor)),
        (INVALID, (bytes(size), size, executor)),
        (INVALID, (7, size, executor)),
        (INVALID, (np.zeros(2 * size, np.uint8)[::2], size, executor)),
    ]:
        assert aclnn.aclnnFloor(*arguments, None) == status
        assert aclnn.aclGetRecentErrMsg().startswith("floor: ")
    assert aclnn.aclnnSignbit(room, size, executor, None) == INVALID
    assert (out == 9).all() and (x == 1.5).all()
    assert [aclnn.aclnnFloor(room, size, executor, None) for _ in range(2)] == [0, INVALID]
    assert "[executor]" in aclnn.aclGetRecentErrMsg()


def test_the_workspace_may_not_hold_a_tensor():
    storage = np.full(1000, 1.5, np.float32)
    size, executor, _ = aclnn.aclnnInplaceFloorGetWorkspaceSize(storage[:10:2])
    assert aclnn.aclnnInplaceFloor(storage, size, executor, None) == INVALID
    assert (storage == 1.5).all()


def test_messages_belong_to_their_thread_and_are_read_once():
    aclnn.aclnnFloorGetWorkspaceSize(None, None)
    aclnn.aclnnSignbitGetWorkspaceSize(np.ones(1), None)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(aclnn.aclGetRecentErrMsg).result() is None
    assert [line.split(":")[0] for line in aclnn.aclGetRecentErrMsg().splitlines()] == ["signbit", "floor"]
    assert aclnn.aclGetRecentErrMsg() is None


def test_the_vendors_sample_line_by_line():
    storage, result = np.float32([0.5, -1.5, 2.5, 3.5, 9]), np.zeros(4, np.float32)
    x = aclnn.aclCreateTensor([2, 2], aclnn.ACL_FLOAT, [2, 1], 0, aclnn.ACL_FORMAT_ND, [2, 2], storage)
    out = aclnn.aclCreateTensor([2, 2], aclnn.ACL_FLOAT, None, 0, result, format=aclnn.ACL_FORMAT_NCL)
    size, executor, status = aclnn.aclnnFloorGetWorkspaceSize(self=x, out=out)
    assert status == aclnn.aclnnFloor(None, size, executor) == aclnn.aclDestroyTensor(x) == aclnn.ACL_SUCCESS
    assert result.tolist() == [0, -2, 2, 3]
    for format, storage_dims, rule in (
        (29, [5], "argument-value"),
        (2, [6], "view-bounds"),
        (2, [4], "view-bounds"),
    ):
        assert aclnn.aclCreateTensor([5], aclnn.ACL_FLOAT, None, 0, format, storage_dims, storage) is None
        assert aclnn.aclGetRecentErrMsg().endswith(f"[{rule}]")


def test_the_constants_are_the_headers():
    names = "FLOAT FLOAT16 INT8 INT32 UINT8 INT16 UINT16 UINT32 INT64 UINT64 DOUBLE BOOL BF16 FORMAT_ND"
    assert [getattr(aclnn, f"ACL_{name}") for name in names.split()] == [0, 1, 2, 3, 4, *range(6, 13), 27, 2]


def test_create_tensor():
    storage = np.arange(12, dtype=np.int32)
    view = aclnn.aclCreateTensor([2, 3], 3, [1, 4], 2, storage)
    assert view.tolist() == [[2, 6, 10], [3, 7, 11]] and np.shares_memory(view, storage)
    assert aclnn.aclCreateTensor([], "ACL_INT32", None, 11, storage).tolist() == 11
    assert aclnn.aclCreateTensor([0, 5], 27, None, 0, bytearray()).dtype.name == "bfloat16"
    names = [
        aclnn.aclCreateTensor([1], n, [1], 0, bytearray(8)).dtype.str[1:]
        for n in (0, 1, 2, 3, 4, *range(6, 13))
    ]
    assert " ".join(names) == "f4 f2 i1 i4 u1 i2 u2 u4 i8 u8 f8 b1"


@pytest.mark.parametrize(
    ("rule", "dims", "data_type", "strides", "offset", "storage"),
    [
        ("view-bounds", [2, 3], 3, [1, 4], 3, bytearray(48)),
        ("view-bounds", [3], 3, [2**62], 0, bytearray(48)),
        ("view-bounds", [2, 3], 3, [1], 0, bytearray(48)),
        ("view-bounds", [1], 3, None, 0, bytearray()),
        ("argument-value", [2], 3, [-1], 5, bytearray(48)),
        ("argument-value", [2.0], 3, None, 0, bytearray(48)),
        ("argument-value", [2], 3, None, -1, bytearray(48)),
        ("argument-value", [2], 3, None, 0, [1, 2]),
        ("dtype-support", [2], 5, None, 0, bytearray(48)),
        ("missing-argument", [2], 3, None, 0, None),
    ],
)
def test_create_tensor_refusals(rule, dims, data_type, strides, offset, storage):
    assert aclnn.aclCreateTensor(dims, data_type, strides, offset, storage) is None
    assert aclnn.aclGetRecentErrMsg().endswith(f"[{rule}]")
