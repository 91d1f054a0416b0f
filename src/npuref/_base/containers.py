"""Files that hold a tensor with its dtype and shape, and that a library must unpack: .npz and .pt."""

from __future__ import annotations

from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from . import dtypes
from .dtypes import Array, DType
from .errors import FormatError
from .tensors import as_array, as_torch, is_torch

_NPZ, _TORCH = (".npz",), (".pt", ".pth")
#: A report may replace such a file, so it must never hold a tensor.
REPORT_SUFFIXES = (".xml", ".html", ".htm")
#: Read as raw bytes, one of these would make a right kernel look wrong.
_OTHERS = {
    ".safetensors": "safetensors",
    **dict.fromkeys((".pb", ".onnx"), "protobuf (ONNX or TensorFlow)"),
    **dict.fromkeys((".h5", ".hdf5"), "HDF5"),
    **dict.fromkeys((".pkl", ".pickle"), "pickle"),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z"), "packed"),
    **dict.fromkeys(REPORT_SUFFIXES, "XML or HTML"),
    ".ckpt": "checkpoint",
    ".gguf": "GGUF",
    ".mat": "MATLAB",
    ".parquet": "Parquet",
    ".tflite": "TFLite",
}
_ZIP = b"PK\x03\x04"
_FIRST_BYTES = {_ZIP: ".pt or .npz", b"\x93NUMPY": ".npy"}


def is_container(path: Path) -> bool:
    """Raises FormatError for a kind that npuref knows, but cannot read or write."""
    suffix = path.suffix.lower()
    if suffix in _OTHERS:
        raise FormatError(
            path,
            f"npuref does not read or write {_OTHERS[suffix]} files ({suffix}); use .npy, .npz, .pt or .bin",
        )
    return suffix in _NPZ + _TORCH


def refuse_a_misnamed_one(path: Path) -> None:
    """For a file that was taken for raw bytes, and has the wrong size for that."""
    for first_bytes, suffix in _FIRST_BYTES.items():
        if _starts_with(path, first_bytes):
            raise FormatError(path, f"this is a {suffix} file, but its name stands for raw bytes")


def restored_dtype(stored: DType) -> DType:
    return dtypes.parse("bfloat16") if stored == np.dtype("V2") else stored  # as np.save stores it


def read(path: Path) -> Array:
    # The older form of .pt is a bare pickle, which PyTorch before 2.6 cannot load safely.
    if not _starts_with(path, _ZIP):
        raise FormatError(path, f"this is no zip file, as a {path.suffix} file of today is; save it again")
    try:
        return _read_npz(path) if path.suffix.lower() in _NPZ else _read_pt(path)
    except FormatError:
        raise
    except Exception as error:  # each library has many kinds for a damaged file
        cause = "it is damaged, or is no dense tensor, or has pickled objects, which are never loaded"
        raise FormatError(path, f"cannot read a tensor from it: {cause} ({type(error).__name__})") from None


def packed(path: Path, x: Array) -> memoryview:
    """The contents of a file of this name that holds `x`."""
    stream = BytesIO()
    if path.suffix.lower() in _NPZ:
        np.savez(stream, x)
    else:
        _torch(path).save(as_torch(x.copy()), stream)  # it would save all that a view lies in
    return stream.getbuffer()


def _read_npz(path: Path) -> Array:
    with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
        if len(arrays.files) != 1:
            raise FormatError(path, f"it holds {len(arrays.files)} arrays; save each in a file of its own")
        x: Array = arrays[arrays.files[0]]
    return x.view(restored_dtype(x.dtype))


def _read_pt(path: Path) -> Array:
    tensor = _torch(path).load(path, map_location="cpu", weights_only=True)
    if not is_torch(tensor):
        raise FormatError(path, f"it holds a {type(tensor).__name__}; save each tensor in a file of its own")
    return as_array(path.name, "its tensor", tensor.resolve_neg())


def _torch(path: Path) -> Any:
    try:
        return import_module("torch")
    except ImportError:
        raise FormatError(path, "a .pt file needs PyTorch; install that, or use .npy or .bin") from None


def _starts_with(path: Path, first_bytes: bytes) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(first_bytes)) == first_bytes
