"""Cross-checks with PyTorch, ONNX Runtime and JAX, and the torch driver."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from definitions import assert_same
from hypothesis import given
from test_define import OPS
from test_further_ops import OPS as FURTHER

import npuref
from npuref import testing
from npuref._base import dtypes
from npuref.testing import strategies

torch = pytest.importorskip("torch")
pytest.importorskip("onnxruntime")
from peers import in_torch, onnx_gather_nd  # noqa: E402

# PyTorch has few kernels for the wider unsigned types.
NUMBERS = [name for name in dtypes.NUMBERS if name not in ("uint16", "uint32", "uint64")]


def median(x, dim, keepdim, out, function=torch.median, **k):
    if x.ndim and x.stride(dim) == 0:
        x = x.contiguous()  # torch 2.13 reads past a reduced axis that is broadcast
    function(x, **k, dim=dim, keepdim=keepdim, out=out)


def gather(params, indices, negative_index_support):
    return params[indices.unbind(-1)]


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("floor", torch.floor),
        ("floor_", torch.Tensor.floor_),
        ("signbit", torch.signbit),
        ("median_dim", median),
        ("gather_nd", gather),
    ],
)
def test_pytorch_passes_the_suite(op, function):
    summary = testing.run_suite(op, testing.torch_kernel(function), exact=True)
    assert summary.ok and ("not watched" in str(summary)) == (op == "gather_nd"), summary


def test_torch_median_passes_as_it_is_but_for_its_bug(npuref_cli):
    call = ["test", "median_dim", "--torch", "torch:median", "--device", "cpu"]
    assert npuref_cli(*call, "--level", "quick", "--without", "strided")[0] == 0
    status, out, _ = npuref_cli(*call, "--only", "median_dim-float32-mixed-5-dim0-x.broadcast")
    assert status == 1 and "it needs x broadcast" in out


@pytest.mark.parametrize("name", FURTHER)
def test_pytorch_passes_each_further_op(name):
    without = {"gather": "nan", "scatter": "nan", "sort": "strided-output"}.get(name, ())
    testing.run_suite(
        name, testing.torch_kernel(in_torch(name)), without=without, max_elements=100_000
    ).require()


def test_the_bugs_for_which_pytorch_gets_those_limits():
    index = torch.tensor([[0]])
    x = torch.tensor([[0x7F81, 0]], dtype=torch.int16).view(torch.bfloat16)
    assert x.gather(1, index).view(torch.int16).item() != 0x7F81
    x = torch.tensor([[0x7D7F]], dtype=torch.int16).view(torch.float16)
    assert x.scatter(0, index, x).view(torch.int16).item() != 0x7D7F
    x, storage = torch.arange(32768).flip(0), torch.full((65536,), -1)
    torch.sort(x, out=(torch.empty_like(x), storage[::2]))
    assert (storage[1::2] != -1).any()


def test_a_python_function_may_have_dim_before_index():
    def gather(inp, dim, index, out=None):
        return torch.gather(inp, dim, index, out=out)

    assert testing.run_suite("gather", testing.torch_kernel(gather), dtypes="f32", count=20, max_elements=99)


@pytest.mark.parametrize("name", ["ceil", "trunc", "round", "nanmedian", "kthvalue"])
def test_pytorch_passes_the_example_ops_and_a_planted_fault_does_not(name):
    op, function = OPS[name], getattr(torch, name)
    right = partial(median, function=function) if op.signature.axes else function
    testing.run_suite(op, testing.torch_kernel(right), max_elements=100_000).require()
    faulty = {
        "round": lambda x: torch.floor(x + 0.5),
        "nanmedian": median,
        "kthvalue": lambda x, k, **attrs: function(x, min(k, 255), **attrs),
    }.get(name, lambda x: function(x) + 0)
    summary = testing.run_suite(op, testing.torch_kernel(faulty), level="quick", without="strided")
    assert summary.failures and all(failure.report.mismatches for failure in summary.failures)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, out: torch.floor(x.as_strided(x.shape, x.stride(), 0), out=out), ""),
        (lambda x, out: torch.floor(x.as_strided(x.shape, torch.empty(x.shape).stride()), out=out), ""),
        (
            lambda x, out: (torch.floor(x, out=out), out.as_strided((1,), (1,), 0).zero_()),
            "wrote outside its view",
        ),
        (lambda x, out: out.copy_(x.floor_()), "changed its input"),
    ],
)
def test_the_storage_reaches_the_kernel_and_comes_back(function, cause):
    summary = testing.run_suite(
        "floor", testing.torch_kernel(function), only="floor-bfloat16-mixed-9x13-x.scrambled"
    )
    assert not summary.ok and cause in summary.failures[0].report.cause


@pytest.mark.parametrize("device", ["npu:0", "cuda:99", "nowhere"])
def test_a_device_that_is_not_there(npuref_cli, device):
    status, _, err = npuref_cli("test", "floor", "--torch", "torch:floor", "--device", device)
    assert status == 2 and device in err


def test_jax_floor_passes_with_one_limit_and_a_fault_on_top_does_not():
    if not find_spec("jax"):
        pytest.skip("JAX is not installed")
    # In a worker, since JAX objects to any later fork in this process.
    run = partial(testing.run_suite, "floor", dtypes=["f16", "bf16", "f32"])
    assert "--without subnormal" in str(run("kernels.with_jax:floor", level="quick"))
    run("kernels.with_jax:floor", without=["subnormal"]).require()
    assert not run("kernels.with_jax:loses_its_tail", without=["subnormal"], level="quick")


def test_onnx_runtime_passes_the_suite():
    def kernel(params, indices, negative_index_support):
        return onnx_gather_nd(np.array(params, order="C"), np.array(indices, order="C"))

    testing.run_suite("gather_nd", kernel).require()


@given(strategies.calls("median_dim", dtypes=NUMBERS))
def test_median_values_and_indices_are_pytorchs(call):
    call.check(testing.torch_kernel(median), exact=True)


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
