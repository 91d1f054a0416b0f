"""Cross-checks with PyTorch and ONNX Runtime."""

import numpy as np
import pytest
from definitions import assert_same
from hypothesis import given

import npuref
from npuref import testing
from npuref._base import dtypes
from npuref.testing import strategies

torch = pytest.importorskip("torch")
pytest.importorskip("onnxruntime")
from peers import onnx_gather_nd, to_torch  # noqa: E402

# PyTorch has few kernels for the wider unsigned types.
NUMBERS = [name for name in dtypes.NUMBERS if name not in ("uint16", "uint32", "uint64")]


def median(x, dim, keepdim, out=None):
    if x.ndim and x.strides[dim] == 0:
        x = x.copy()  # torch 2.13 reads past a reduced axis that is broadcast
    return torch.median(to_torch(x), dim, keepdim, out=out and tuple(map(to_torch, out)))


KERNELS = {
    "floor": lambda x, out=None: torch.floor(to_torch(x), out=None if out is None else to_torch(out)),
    "floor_": lambda x: to_torch(x).floor_(),
    "signbit": lambda x, out=None: torch.signbit(to_torch(x), out=None if out is None else to_torch(out)),
    "median_dim": median,
    "gather_nd": lambda params, indices, negative_index_support: to_torch(params)[
        to_torch(indices).unbind(-1)
    ],
}


@pytest.mark.parametrize(
    ("op", "pass_out"),
    [(op, False) for op in KERNELS] + [(op, True) for op in ("floor", "signbit", "median_dim")],
)
def test_pytorch_passes_the_suite(op, pass_out):
    names = NUMBERS + ["bool"] * (op in ("signbit", "gather_nd"))
    summary = testing.run_suite(op, KERNELS[op], pass_out=pass_out, exact=True, dtypes=names)
    assert summary.ok, str(summary)


def test_onnx_runtime_passes_the_suite():
    def kernel(params, indices, negative_index_support):
        return onnx_gather_nd(np.array(params, order="C"), np.array(indices, order="C"))

    summary = testing.run_suite("gather_nd", kernel)
    assert summary.ok, str(summary)


@given(strategies.calls("median_dim", dtypes=NUMBERS))
def test_median_values_and_indices_are_pytorchs(call):
    call.check(KERNELS["median_dim"], exact=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_torch_tensors_as_inputs_and_outputs(dtype):
    x = torch.tensor([[-1.5, 2.5], [0.5, -0.0]], dtype=dtype, requires_grad=True).T
    expected, out = torch.floor(x), torch.empty(2, 2, dtype=dtype)
    assert_same(npuref.floor(x, out=out), npuref.floor(expected))
    testing.assert_matches("floor", [x], [out])
    assert not testing.check("floor", [x], [torch.trunc(x)])
    with pytest.raises(npuref.OpError, match="keep a copy"):
        testing.check("floor_", [x], [x])
    assert npuref.floor_(x) is x and torch.equal(x, expected)


@pytest.mark.parametrize(
    "tensor",
    [torch.empty(2, device="meta"), torch.eye(2).to_sparse(), torch.empty(2, dtype=torch.float8_e5m2)],
    ids=["not on the CPU", "sparse", "float8"],
)
def test_torch_tensors_that_are_refused(tensor):
    with pytest.raises(npuref.OpError, match="CPU torch tensor"):
        npuref.floor(tensor)
