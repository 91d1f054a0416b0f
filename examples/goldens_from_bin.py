"""Read raw .bin tensors, compute all five goldens directly and through the facade, and write them as .bin.

Usage: goldens_from_bin.py [FOLDER]. The files go to FOLDER, which must be new, or to a temporary one.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import npuref
from npuref import aclnn


def two_phases(api, *args):
    size, executor, status = getattr(aclnn, f"{api}GetWorkspaceSize")(*args)
    if status or getattr(aclnn, api)(bytearray(size), size, executor, None):
        raise RuntimeError(aclnn.aclGetRecentErrMsg())


folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(tempfile.mkdtemp(), "goldens"))
folder.mkdir()

# Stand-ins for the files that your kernel's host program reads.
rng = np.random.default_rng(0)
rng.uniform(-100, 100, (8, 2048)).astype(np.float16).tofile(folder / "x.bin")
rng.integers(0, (8, 2048), (100, 2)).astype(np.int32).tofile(folder / "indices.bin")

x = np.fromfile(folder / "x.bin", np.float16).reshape(8, 2048)
indices = np.fromfile(folder / "indices.bin", np.int32).reshape(100, 2)

direct = {"floor": npuref.floor(x), "floor_": npuref.floor_(x.copy()), "signbit": npuref.signbit(x)}
direct["median_values"], direct["median_indices"] = npuref.median_dim(x, 1)
direct["gather_nd"] = npuref.gather_nd(x, indices)

facade = {name: np.empty_like(golden) for name, golden in direct.items()}
facade["floor_"][...] = x
two_phases("aclnnFloor", x, facade["floor"])
two_phases("aclnnInplaceFloor", facade["floor_"])
two_phases("aclnnSignbit", x, facade["signbit"])
two_phases("aclnnMedianDim", x, 1, False, facade["median_values"], facade["median_indices"])
two_phases("aclnnGatherNd", x, indices, False, facade["gather_nd"])

for name, golden in direct.items():
    assert golden.tobytes() == facade[name].tobytes()
    golden.tofile(folder / f"golden_{name}.bin")
    print(folder / f"golden_{name}.bin", golden.dtype, golden.shape)
