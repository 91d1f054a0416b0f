"""The median on rows that defeat short cuts, at every length where its method changes."""

import numpy as np
import pytest
from definitions import assert_same
from hypothesis import given
from hypothesis import strategies as st

import npuref
from npuref._fast import selection

THRESHOLDS = (24, 255, 256, 512, 2048, 1 << 14, 1 << 16)


@pytest.fixture(autouse=True, scope="module")
def counting_on_long_rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "_partition_is_quick", lambda: False)
        yield


def test_a_median_that_is_the_largest_value():
    x = np.zeros((10, 50_000), np.uint8)
    x[0], x[-1] = np.where(np.arange(50_000) % 14 < 6, 0, 255), 7
    values, indices = npuref.median_dim(x, 1)
    assert (values[0], indices[0]) == (255, 6243)
    assert npuref.median_dim(np.resize(np.uint8([0, 255, 255]), 17334), 0).values == 255


def test_256_ties_do_not_wrap_a_counter():
    assert npuref.median_dim(np.ones((200, 256)), 1).indices.tolist() == [127] * 200


@given(
    st.sampled_from(["uint8", "int8", "int16", "uint32", "int64", "float16", "float32"]).map(np.dtype),
    st.sampled_from(THRESHOLDS).flatmap(lambda length: st.integers(length - 1, length + 2)),
    st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=15), min_size=1, max_size=4),
)
def test_periodic_rows_of_a_few_extreme_values(dtype, length, periods):
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    choices = np.array([limits.min, 0, 7, limits.max], dtype)
    rows = np.stack([np.tile(choices[period], length // len(period) + 1)[:length] for period in periods])
    x = np.tile(rows, (20_000 // length + 1, 1))
    expected = np.argsort(x, axis=1, kind="stable")[:, (length - 1) // 2]
    assert_same(npuref.median_dim(x, 1).indices, expected)
