"""--torch: registered ops, a stand-in for torch_npu, and .pt files."""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Optional

import numpy as np
import pytest

from npuref import SetupError, testing

torch = pytest.importorskip("torch")

SMALL = {"level": "quick", "dtypes": ["f32"], "max_axis": 40, "max_rank": 3}
ONE = ["floor", "--only", "floor-float32-mixed-99"]
FALLBACK = "The operator 'aten::floor.out' is not supported on the NPU and will fall back to run on the CPU."


@torch.library.custom_op("tested::out_first", mutates_args=["y"])
def out_first(y: torch.Tensor, x: torch.Tensor, tile: int = 64) -> None:
    y.copy_(x.floor())


@torch.library.custom_op("tested::other_names", mutates_args="unknown")
def other_names(x: torch.Tensor, keep: bool, axis: int, v: torch.Tensor, i: torch.Tensor) -> None:
    torch.median(x.contiguous(), axis, keep, out=(v, i))


@torch.library.custom_op("tested::in_a_list", mutates_args=["results"])
def in_a_list(x: torch.Tensor, results: list[torch.Tensor], *, dim: int, keep_dim: bool) -> None:
    torch.median(x.contiguous(), dim, keep_dim, out=results)


@torch.library.custom_op("tested::with_a_workspace", mutates_args=["scratch"])
def with_a_workspace(x: torch.Tensor, scratch: Optional[torch.Tensor] = None) -> torch.Tensor:
    return x.floor()


@torch.library.custom_op("tested::by_their_names", mutates_args=["indices", "values"])
def by_their_names(
    x: torch.Tensor,
    indices: torch.Tensor,
    values: torch.Tensor,
    block: int = 8,
    axis: int = 0,
    keep: bool = False,
) -> None:
    torch.median(x.contiguous(), axis, keep, out=(values, indices))


def decorated(*args, **keywords):
    return torch.ops.aten.floor.out(*args, **keywords)


@torch.library.custom_op("tested::skips_one", mutates_args=["out"])
def skips_one(x: torch.Tensor, out: torch.Tensor) -> None:
    out[1:] = x[1:].floor()


@pytest.mark.parametrize(
    ("op", "function", "is_watched"),
    [
        ("floor", torch.ops.aten.floor.out, True),
        ("floor", torch.ops.aten.floor.default, False),
        ("floor", torch.ops.aten.floor, False),
        ("floor_", torch.ops.aten.floor_.default, True),
        ("signbit", torch.ops.aten.signbit.out, True),
        ("median_dim", torch.ops.aten.median.dim_values, True),
        ("median_dim", torch.ops.aten.median, False),
        ("floor", out_first, True),
        ("floor", torch.ops.tested.out_first, True),
        ("median_dim", other_names, True),
        ("median_dim", in_a_list, True),
        ("floor", with_a_workspace, False),
        ("median_dim", by_their_names, True),
        pytest.param("floor", decorated, True, id="decorated"),
    ],
    ids=str,
)
def test_a_registered_op_is_called_as_its_schema_says(op, function, is_watched):
    without = ["strided"] * ("aten.median" in str(function))  # for its bug with a stride of 0
    summary = testing.run_suite(op, testing.torch_kernel(function), without=without, **SMALL)
    assert summary.ok and ("not watched" not in str(summary)) == is_watched, summary


def test_a_wrong_one_fails_and_one_that_does_not_fit_gets_no_verdict(npuref_cli):
    assert "never written" in str(testing.run_suite("floor", testing.torch_kernel(skips_one), only=ONE[-1]))
    status, _, err = npuref_cli("test", "median_dim", "--torch", "torch:ops.aten.median.default")
    assert status == 2 and "cannot call the kernel with x, dim, keepdim" in err


class NeedsOut(torch.nn.Module):
    def forward(self, x, out):
        return torch.floor(x, out=out)


class WrongWithOut(torch.nn.Module):
    def forward(self, x, out=None):
        return x.floor() if out is None else out.copy_(x.trunc())


@pytest.mark.filterwarnings("ignore:.*jit.script")
def test_a_module_whose_forward_has_out_is_given_one():
    script = getattr(torch.jit, "script", lambda module: module)  # PyTorch 2.16 has no TorchScript
    modules = [NeedsOut(), script(NeedsOut()), WrongWithOut()]
    (case,) = testing.cases("floor", only=ONE[-1])
    assert [case.run(testing.torch_kernel(module)).ok for module in modules] == [True, True, False]


KERNELS = f"""
import os, warnings, torch
warnings.simplefilter("ignore")
said = []
def once(say):
    def kernel(x):
        said or said.append(say({FALLBACK!r}))
        return torch.floor(x)
    return kernel
prints, warns = once(lambda text: os.write(2, text.encode() + b"\\n." * 9000)), once(warnings.warn)
def checks_the_variable(x):
    assert os.environ["TORCH_NPU_FALLBACK_CPU_DISABLE"] == "1"
    return torch.floor(x)
"""


@pytest.mark.parametrize(("name", "status"), [("prints", 2), ("warns", 2), ("checks_the_variable", 0)])
def test_an_op_that_ran_on_the_cpu_never_passes(npuref_cli, name, status):
    Path("k.py").write_text(KERNELS)
    found, _, err = npuref_cli("test", *ONE, "--torch", f"k.py:{name}")
    assert found == status and ("kernel was not tested: The operator 'aten::floor.out'" in err) == bool(
        status
    )


@pytest.mark.parametrize("say", [warnings.warn, lambda text: os.write(2, text.encode())])
def test_nor_in_this_process_where_it_warns_only_once(say):
    said = []

    def kernel(x):
        said or said.append(say(FALLBACK))
        return torch.floor(x)

    for case in testing.cases("floor", **SMALL)[:2]:
        with pytest.raises(SetupError, match="on the CPU"):
            case.check(testing.torch_kernel(kernel))
    assert "TORCH_NPU_FALLBACK_CPU_DISABLE" not in os.environ


def test_nor_in_a_program(npuref_cli):
    command = ["sh", "-c", f'echo "{FALLBACK}" >&2; cp {{input0}} {{output0}}']
    status, _, err = npuref_cli("test", "floor", "--only", "floor-int8-mixed-9", "--", *command)
    assert status == 2 and "on the CPU" in err


TORCH_NPU = """
import os, types, torch
torch.ops.load_library(os.path.join(os.path.dirname(__file__), "npu_device.so"))
torch.utils.rename_privateuse1_backend("npu")
npu = types.ModuleType("npu")
npu.set_device, npu.get_device_name = lambda device: None, lambda index: os.environ["STAND_IN_SOC"]
torch._register_device_module("npu", npu)
"""
ON_THE_NPU = ["--device", "npu:0", "--json"]
CEIL = [f"{Path(__file__).parent}/described.py:ceil", "--only", "ceil-float32-mixed-99"]


@pytest.fixture(scope="module")
def torch_npu(compiler, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("torch_npu"), Path(torch.__file__).parent
    source = Path(__file__).parent / "stand_in" / "npu_device.cpp"
    build = ["c++", "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", source, f"-L{home}/lib"]
    subprocess.run([*build, "-ltorch_cpu", "-lc10", "-o", folder / "npu_device.so"], check=True)
    (folder / "torch_npu.py").write_text(TORCH_NPU)
    return folder


@pytest.fixture
def npu(torch_npu, monkeypatch):
    """For other processes only, since a device cannot be taken out of PyTorch again."""
    monkeypatch.syspath_prepend(torch_npu)
    monkeypatch.setenv("PYTHONPATH", str(torch_npu))
    monkeypatch.setenv("STAND_IN_SOC", "Ascend910B4")


@pytest.mark.parametrize(("chip", "target"), [("Ascend910B", "Ascend910"), ("Ascend910B4", "Ascend910B")])
def test_a_kernel_of_the_device_passes_and_its_chip_gives_the_target(
    npuref_cli, npu, monkeypatch, chip, target
):
    monkeypatch.setenv("STAND_IN_SOC", chip)
    found = json.loads(
        npuref_cli("test", CEIL[0], "--level", "quick", "--torch", "torch:ceil", *ON_THE_NPU)[1]
    )
    assert found["ok"] and found["target"] == target and chip in found["kernel"]


@pytest.mark.parametrize("name", ["on_the_host", "as_an_array"])
def test_a_result_must_be_on_the_device(npuref_cli, npu, name):
    Path("k.py").write_text(
        "on_the_host = lambda x: x.cpu().ceil()\nas_an_array = lambda x: on_the_host(x).numpy()"
    )
    found = json.loads(npuref_cli("test", *CEIL, "--no-shrink", "--torch", f"k.py:{name}", *ON_THE_NPU)[1])
    assert found["failures"][0]["cause"] == "a result is not on the device"


def test_a_fallback_shows_also_after_its_one_warning(npu):
    code = """
import torch, torch_npu, npuref
torch.ones(1).to("npu:0").floor()
kernel = npuref.testing.torch_kernel(torch.floor, "npu:0")
npuref.testing.run_suite("floor", kernel, only="floor-float32-mixed-9")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (
        done.stderr.count("will fall back") == 1 and "kernel was not tested" in done.stderr.splitlines()[-1]
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int8])
@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5)])
def test_pt_files_are_read_and_written(npuref_cli, dtype, shape):
    x = torch.linspace(-7.5, 9, int(np.prod(shape))).to(dtype).reshape(shape[::-1]).t()
    torch.save(x, "x.pt")
    assert npuref_cli("golden", "floor", "-i", "x.pt", "-o", "g.PT")[0] == 0
    golden = torch.load("g.PT", weights_only=True)
    assert golden.dtype == dtype and torch.equal(golden, x.floor())
    for result, status in ((x.floor(), 0), (x.floor().double(), 1), (x + 1, int(x.numel() > 0))):
        torch.save(result, "y.pt")
        assert npuref_cli("check", "floor", "-i", "x.pt", "-o", "y.pt")[0] == status


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("held", "words"), [(RunsCode(), "never loaded"), ({"y": torch.ones(2)}, "holds a dict")]
)
def test_a_pt_file_must_hold_one_tensor(npuref_cli, held, words):
    np.save("x.npy", np.ones(2, np.float32))
    torch.save(held, "y.pt")
    status, _, err = npuref_cli("check", "floor", "-i", "x.npy", "-o", "y.pt")
    assert status == 2 and words in err and not Path("ran").exists()
