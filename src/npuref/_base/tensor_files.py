"""Tensor files: naming them, mapping them, and writing them whole or not at all."""

from __future__ import annotations

import math
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from . import containers, dtypes
from .dtypes import Array, DType, Shape, name_of
from .errors import FileError
from .tensors import Spec, parse_shape, shape_text


class TensorFile(NamedTuple):
    path: Path
    spec: Spec

    def __str__(self) -> str:
        return f"{self.path}:{name_of(self.spec.dtype)}:{shape_text(self.spec.shape)}"


def _split(text: str) -> tuple[Path, DType | None, Shape | None]:
    """Read PATH, PATH:DTYPE or PATH:DTYPE:SHAPE from the right, since a path may hold colons."""
    if not os.path.isfile(text):
        with suppress(ValueError):
            path, dtype, shape = text.rsplit(":", 2)
            return Path(path), dtypes.parse(dtype), parse_shape(shape)
        with suppress(ValueError):
            path, dtype = text.rsplit(":", 1)
            return Path(path), dtypes.parse(dtype), None
    return Path(text), None, None


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def is_raw(path: Path) -> bool:
    """Any other file says its own dtype and shape."""
    return not (_is_npy(path) or containers.is_container(path))


def _read_described(path: Path) -> Array:
    _size(path)  # opening a pipe would hang
    return _map(path, *_npy_header(path)) if _is_npy(path) else containers.read(path)


def read_input(text: str) -> tuple[Path, Array]:
    path, dtype, shape = _split(text)
    if not is_raw(path):
        x = _read_described(path)
        if shape not in (None, x.shape) or (dtype is not None and dtype != x.dtype):
            raise FileError(text, f"its header says {name_of(x.dtype)}:{shape_text(x.shape)}")
        return path, x
    if dtype is not None and shape is not None:
        return path, _map(path, dtype, shape)
    name, *said = text.rsplit(":", 2)
    try:
        if len(said) == 2:  # say which half is at fault
            dtypes.parse(said[0]), parse_shape(said[1])
    except ValueError as error:
        raise FileError(name, f"{error}; a raw file is PATH:DTYPE:SHAPE") from None
    raise FileError(text, "a raw file needs PATH:DTYPE:SHAPE, as in x.bin:fp16:8x2048")


def read(file: TensorFile, padding: int = 1) -> Array:
    """Only a raw file takes its dtype and shape from `file.spec`. It may end with padding."""
    if not is_raw(file.path):
        return _read_described(file.path)
    return _map(file.path, *file.spec, spare=-file.spec.nbytes % padding)


def read_exactly(file: TensorFile) -> Array:
    """Like `read`, but any other dtype or shape is an error."""
    x = read(file)
    if (x.dtype, x.shape) != file.spec:
        held, wanted = (f"{name_of(each.dtype)} of shape {shape_text(each.shape)}" for each in (x, file.spec))
        raise FileError(file.path, f"expected {wanted}, found {held}")
    return x


def _size(path: Path) -> int:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise FileError(path, "the file is missing") from None
    if not stat.S_ISREG(status.st_mode):
        raise FileError(path, "this is not a regular file")
    return status.st_size


def _map(
    path: Path, dtype: DType, shape: Shape, fortran: bool = False, offset: int = 0, spare: int = 0
) -> Array:
    size = _size(path)
    needed = offset + math.prod(shape) * dtype.itemsize
    if not needed <= size <= needed + spare:
        if not offset:
            containers.refuse_a_misnamed_one(path)
        wanted = f"{name_of(dtype)} of shape {shape_text(shape)}"
        raise FileError(path, f"expected {needed} bytes for {wanted}, found {size}")
    try:
        if 0 in shape:
            return np.empty(shape, dtype)
        flat = np.memmap(path, np.uint8, "r", offset, (needed - offset,))
        return np.asarray(flat).view(dtype).reshape(shape, order="F" if fortran else "C")
    except (ValueError, OverflowError) as error:
        raise FileError(path, f"shape {shape_text(shape)} is not usable: {error}") from None


def _npy_header(path: Path) -> tuple[DType, Shape, bool, int]:
    with path.open("rb") as stream:
        try:
            first = np.lib.format.read_magic(stream) == (1, 0)
            reader = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = reader(stream)
        except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, TokenError) as error:
            raise FileError(path, f"this is not a valid .npy file: {error}") from None
        if dtype.hasobject:
            raise FileError(path, "it holds pickled objects, which are never loaded")
        return containers.restored_dtype(dtype), shape, fortran, stream.tell()


def raw_bytes(x: Array) -> memoryview:
    return np.ascontiguousarray(x).reshape(-1).view(np.uint8).data


def contents(file: TensorFile, x: Array) -> list[bytes | memoryview]:
    if containers.is_container(file.path):
        return [containers.packed(file.path, x)]
    header = BytesIO()
    if _is_npy(file.path):
        descr = "<V2" if name_of(x.dtype) == "bfloat16" else x.dtype.str
        np.lib.format.write_array_header_1_0(
            header, {"descr": descr, "fortran_order": False, "shape": x.shape}
        )
    return [header.getvalue(), raw_bytes(x)]


def write_all(files: Mapping[Path, Sequence[bytes | memoryview]]) -> None:
    """Write each file beside its place, and only then move them all there, in order."""
    moves: list[tuple[Path, Path]] = []
    try:
        for path, chunks in files.items():
            final = Path(os.path.realpath(path))
            if final.exists() and not final.is_file():
                raise FileError(path, "this exists and is not a regular file")
            draft = final.with_name(f".npuref-{os.urandom(8).hex()}.tmp")
            moves.append((draft, final))
            with draft.open("xb") as stream:
                stream.writelines(chunks)
        for draft, path in moves:
            draft.replace(path)
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None
    finally:
        for draft, _ in moves:
            with suppress(OSError):
                draft.unlink()


def real_path(path: Path) -> Path:
    """Links on the way are followed, as the system does. A link at the end is itself what stands there."""
    return Path(os.path.realpath(path.parent), path.name)


def require_distinct(outputs: Sequence[Path], others: Sequence[Path]) -> None:
    """Refuse an output that is another of these files, under any name."""
    for position, output in enumerate(outputs):
        for other in (*others, *outputs[:position]):
            both_exist = output.exists() and other.exists()
            if output.samefile(other) if both_exist else os.path.realpath(output) == os.path.realpath(other):
                raise FileError(output, f"this is the same file as {other}, but an output needs its own")


def output_file(text: str, spec: Spec) -> TensorFile:
    """As named on the command line, with what was left unsaid taken from `spec`."""
    path, dtype, shape = _split(text)
    return TensorFile(
        path, Spec(spec.dtype if dtype is None else dtype, spec.shape if shape is None else shape)
    )
