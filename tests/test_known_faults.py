"""The right result for each fault that a real kernel has had. Each is named after its public report."""

import numpy as np
import pytest
from definitions import assert_same

import npuref
from npuref import testing

NAN, INF = float("nan"), float("inf")


def f32(values):
    return np.array(values, np.float32)


def from_bits(*patterns):
    return np.array(patterns, np.uint32).view(np.float32)


MEDIANS = {
    "pytorch-46814": (f32([9, 0, 1, 0, 5, 0])[::2], 2),
    "pytorch-38018": (from_bits(0x3F800000, 0x7FC00001, 0xFFC00002), 1),
    "mlx-4146": (f32([2, 7, NAN, 4, 1]), 2),
    "pytorch-161841": (f32([6] * 5), 2),
    "tt-metal-46331": (np.array([2**24 + 1, 2**24 + 2, 2**24], np.int32), 0),
    "tt-metal-37571": (np.arange(513, dtype=np.float32), 256),
}
FLOORS = {
    "tinygrad-11655": (f32([2**32, -(2**32), INF, NAN]),) * 2,
    "tensorflow-124151": (from_bits(0x80000001), f32([-1])),
    "tinygrad-1071": (f32([-3, 0, 3]),) * 2,
    "cupy-9018": (np.array([2**53 + 1]),) * 2,
    "ops-math-f1f2762df": (np.arange(6, dtype=np.int32).reshape(2, 3).T, np.int32([[0, 3], [1, 4], [2, 5]])),
}
SIGNBITS = {
    "ops-math-84f4d2bc6": (f32([-0.0, 0.0, -2]), [True, False, True]),
    "pytorch-187935": (np.float64(-0.0), True),
    "tt-metal-7930": (f32([0.0]), [False]),
}


@pytest.mark.parametrize(("x", "position"), MEDIANS.values(), ids=MEDIANS)
def test_median(x, position):
    values, indices = npuref.median_dim(x, 0)
    assert_same(indices, np.array(position))
    assert_same(values, x[position, ...])


def test_devices_may_differ_on_ties_pytorch_161841():
    verdicts = [
        testing.check("median_dim", [f32([6] * 5)], [f32(6), np.int64(i)], dim=0).ok for i in range(-1, 6)
    ]
    assert verdicts == [False, True, True, True, True, True, False]


def test_scalar_and_empty_medians_pytorch_30818_and_61656():
    for x, dim, values, indices in ((f32(7), 0, f32(7), 0), (np.empty((0, 3), np.float32), 1, f32([]), [])):
        assert_same(npuref.median_dim(x, dim).values, values)
        assert_same(npuref.median_dim(x, dim).indices, np.array(indices, np.int64))


@pytest.mark.parametrize(("x", "expected"), FLOORS.values(), ids=FLOORS)
def test_floor(x, expected):
    assert_same(npuref.floor(x), expected, any_nan=True)


def test_out_of_another_dtype_pytorch_41047():
    with pytest.raises(npuref.OpError, match="out-dtype"):
        npuref.floor(np.ones(3), out=np.empty(3, np.float32))


@pytest.mark.parametrize(
    ("view", "expected"),
    [(np.s_[::2], [0, 1.5, 2, 3.5]), (np.s_[2:], [0.5, 1.5, 2, 3])],
    ids=["FlagGems-3717", "pytorch-97085"],
)
def test_floor_in_place(view, expected):
    storage = f32([0.5, 1.5, 2.5, 3.5])
    npuref.floor_(storage[view])
    assert storage.tolist() == expected


@pytest.mark.parametrize(("x", "expected"), SIGNBITS.values(), ids=SIGNBITS)
def test_signbit(x, expected):
    assert_same(npuref.signbit(x), np.array(expected))


@pytest.mark.parametrize("count", [(1 << power) + step for power in range(8, 22) for step in (-1, 0, 1)])
def test_no_chunk_is_lost_ops_nn_59f28a6ed(count):
    order = np.arange(count, dtype=np.int32)[::-1]
    assert_same(npuref.gather_nd(np.arange(1, count + 1, dtype=np.int32), order[:, None]), order + 1)


def test_offsets_past_32_bits_paddle_73335():
    params = np.zeros((3, 2**30), np.uint8)  # only one page is ever touched
    params[2, 0] = 7
    assert npuref.gather_nd(params, np.int32([[2, 0]])).tolist() == [7]


def test_coordinates_tvm_20316_and_tensorflow_12608():
    params = np.arange(6).reshape(2, 3)
    assert npuref.gather_nd(params, [[-1, -2]], True).tolist() == [4]
    with pytest.raises(npuref.OpError, match="has 3 for axis 1"):
        npuref.gather_nd(params, [[0, 3]])


def test_int32_data_arm_nn():
    assert npuref.gather_nd(np.int32([16777217]), [[0]]).tolist() == [16777217]
