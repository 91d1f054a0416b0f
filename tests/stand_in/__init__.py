"""A strict stand-in for Huawei's runtime and op libraries, for machines without an NPU.

It refuses more than the real runtime does, so that a driver's mistakes show. It reads these variables:

    STAND_IN_SOC      the chip's name (Ascend910B3)
    STAND_IN_DEVICES  the number of devices (2)
    STAND_IN_FAULT    one of FAULTS, to plant it in every op
    STAND_IN_LOG      a file that gets "device N pid P" at aclrtSetDevice, "finalize leaks=N" at aclFinalize

Like CANN, it takes each kernel from the first package in ASCEND_CUSTOM_OPP_PATH or vendors/config.ini that
has one for the chip, whichever library is called.

The ops follow the vendor's headers and host checks, not npuref's descriptions, so each checks the other.
None takes complex numbers. On a chip for which the vendor lists no such op, an op runs all the same.
"""

import os
import shutil
import subprocess
from pathlib import Path

#: None if this machine has no C compiler.
COMPILER = shutil.which(os.environ.get("CC", "cc"))

FAULTS = (
    "truncates",
    "drops-tail",
    "ignores-strides",
    "ignores-offset",
    "ignores-out-strides",
    "writes-past-end",
    "pads-output",
    "changes-input",
    "overruns-workspace",
    "assumes-zeroed-workspace",
    "accepts-wrong-dtype",
    "wrong-status-for-null",
    "refuses-rank-8",
    "device-fault",
    "crash",
    "hang",
    "stale-buffer",
    "race",
    "stale-plan",
    "no-auto-contiguous",
    "no-kernel-package",
)

_FLAGS = ["-std=c11", "-D_POSIX_C_SOURCE=200809L", "-O1", "-Wall", "-Wextra", "-pthread", "-shared", "-fPIC"]
_SHARED = ["phase_one.c", "phase_two.c", "convert.c"]
_MATH = ["math_ops.c", "comparing_ops.c"]
_NN = ["nn_ops.c", "ordering_ops.c", "indexing_ops.c", "moving_ops.c"]


def build(folder) -> Path:
    """Compile a fake CANN install, and return the value for ASCEND_HOME_PATH."""
    lib = Path(folder) / "lib64"
    link = [f"-L{lib}", "-Wl,-rpath,$ORIGIN,--no-as-needed,--no-undefined"]
    runtime = [*link, "-lnnopbase", "-lacl_rt"]
    _compile(lib / "libacl_rt.so", ["runtime.c"], link)
    _compile(lib / "libnnopbase.so", ["tensors.c"], [*link, "-lacl_rt"])
    _compile(lib / "libopapi_math.so", [*_SHARED, *_MATH], runtime)
    _compile(lib / "libopapi_nn.so", [*_SHARED, *_NN], [*runtime, "-lopapi_math"])
    return Path(folder)


def build_package(folder, fault=None, chip="ascend910b") -> Path:
    """Make a custom package of all the ops, and return its library.

    That loads only with lazy binding, and works only after the runtime was opened with RTLD_GLOBAL.
    """
    if fault is not None and fault not in FAULTS:
        raise ValueError(f"no fault is called {fault!r}")
    library = Path(folder, "op_api/lib/libcust_opapi.so")
    sources = [*_SHARED, *_MATH, *_NN, "unresolved.c"]
    _compile(library, sources, ["-fplt", "-Wl,-z,lazy"])
    kernels = Path(folder, "op_impl/ai_core/tbe/kernel", chip, "floor")
    kernels.mkdir(parents=True)
    (kernels / "Floor.o").write_text(fault or "")
    return library


def _compile(library, sources, flags):
    library.parent.mkdir(parents=True, exist_ok=True)
    files = [Path(__file__).with_name(name) for name in sources]
    subprocess.run([COMPILER, *_FLAGS, *files, "-o", library, *flags], check=True)
