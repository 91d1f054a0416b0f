import definitions as plain
import numpy as np
import pytest
from hypothesis import given

from npuref import OpError, armnn
from npuref.testing import strategies

PARAMS = np.arange(1, 13, dtype=np.int32).reshape(3, 4)


def test_key_sizes_and_stages():
    params = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    s = armnn.gather_nd_stages(params, np.int32([[[1, 2, 3]], [[0, 1, 0]]]))
    assert (s.N, s.ND, s.K, s.W, s.C) == (1, 3, 24, 2, 5)
    plain.assert_same(s.coefficients, np.int32([12, 4, 1]))
    plain.assert_same(s.products, np.int32([[12, 8, 3], [0, 4, 0]]))
    plain.assert_same(s.flat_indices, np.int32([23, 4]))
    plain.assert_same(s.gathered, np.stack([params[1, 2, 3], params[0, 1, 0]]))
    plain.assert_same(s.output, s.gathered[:, None])


@given(strategies.calls("gather_nd", target="ArmNN", max_elements=20_000))
def test_the_output_is_gather_nd(call):
    plain.assert_same(armnn.gather_nd_stages(*call.inputs).output, plain.gather_nd(*call.inputs))


@pytest.mark.parametrize(
    ("point", "read"),
    [((0, 5), PARAMS[1, 1]), ((1, -1), PARAMS[0, 3]), ((3, 0), 0), ((2**30, 1), PARAMS[0, 1])],
)
def test_what_the_workload_never_checks(point, read):
    assert armnn.gather_nd_stages(PARAMS, [point], checked=False).output.tolist() == [read]
    with pytest.raises(OpError, match="index-range"):
        armnn.gather_nd_stages(PARAMS, [point])


@pytest.mark.parametrize("indices", [np.int64([[0, 0]]), [[2**32, 0]]])
def test_indices_must_be_int32(indices):
    with pytest.raises(OpError, match="dtype-support"):
        armnn.gather_nd_stages(PARAMS, indices, checked=False)
