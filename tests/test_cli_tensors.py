"""npuref golden and npuref check."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from definitions import assert_same

import npuref
from npuref._base import dtypes

X = np.float16([[-1.5, -0.0, 2.5], [7, 7, 1]])


@pytest.fixture(autouse=True)
def inputs(npuref_cli):
    X.tofile("x.bin")
    np.save("x.npy", np.asfortranarray(X))
    np.save("i.npy", np.int32([[1, -1], [0, 0]]))


@pytest.mark.parametrize(
    "name",
    [
        "x.npy",
        "x.npy:half",
        "x.bin:fp16:2x3",
        "x.bin:ACL_FLOAT16:2,3",
        "x.bin:DT_FLOAT16:(2, 3)",
        "a b:c.bin:Half:2X3",
    ],
)
def test_ways_to_name_a_tensor(npuref_cli, name):
    X.tofile("a b:c.bin")
    assert npuref_cli("golden", "floor", "-i", name, "-o", "d:e f.bin")[0] == 0
    assert Path("d:e f.bin").read_bytes() == np.floor(X).tobytes()


def test_float_means_float32():
    assert [dtypes.parse(name).name for name in ("float", "FLOAT", "double", "BF16")] == [
        "float32",
        "float32",
        "float64",
        "bfloat16",
    ]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("floor_ -i x.npy -o 0.npy", [np.floor(X)]),
        ("signbit -i x.npy -o 0.npy:int8", [np.int8([[1, 1, 0], [0, 0, 0]])]),
        ("signbit -i x.npy -o 0.npy --less-than-zero", [X < 0]),
        (
            "median-dim -i x.npy -o 0.npy 1.npy --dim -1 --keepdim",
            [np.float16([[-0.0], [7]]), np.int64([[1], [0]])],
        ),
        ("gather_nd -i x.npy -i i.npy -o 0.npy --negative-index-support", [np.float16([1, -1.5])]),
        ("gather_nd -i x.npy i.npy -o 0.npy --out-of-range zero", [np.float16([0, -1.5])]),
    ],
)
def test_golden_then_check(npuref_cli, call, expected):
    assert npuref_cli("golden", *call.split())[0] == 0
    for number, right in enumerate(expected):
        assert_same(np.load(f"{number}.npy"), right)
    assert npuref_cli("check", *call.split())[0] == 0
    np.save("0.npy", np.ones_like(expected[0]))
    status, out, _ = npuref_cli("check", *call.split(), "--json")
    assert status == 1 and json.loads(out)["mismatches"] > 0


def test_bfloat16_scalars_and_empty_tensors(npuref_cli):
    np.save("b.npy", np.array(-2.5, dtypes.parse("bf16")))
    assert npuref_cli("golden", "floor", "-i", "b.npy", "-o", "g.npy")[0] == 0
    Path("g.bin").write_bytes(np.load("g.npy").tobytes())
    assert Path("g.bin").read_bytes() == b"\x40\xc0"
    assert npuref_cli("check", "floor", "-i", "g.bin:bf16:scalar", "-o", "g.npy")[0] == 0
    Path("e.bin").touch()
    assert npuref_cli("golden", "floor", "-i", "e.bin:f32:0x3", "-o", "e.npy")[0] == 0
    assert np.load("e.npy").shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("y.bin", None, "y.bin: the file is missing"),
        ("y.bin", bytes(10), "y.bin: expected 12 bytes for float16 of shape 2x3, found 10"),
        ("y.bin", np.floor(X).tobytes() + b"\0", "found 13"),
        ("y.bin", b"\xff" * 12, "never written"),
        ("y.npy", b"junk", "not a valid .npy"),
    ],
)
def test_a_bad_output_is_the_kernels_fault(npuref_cli, name, data, words):
    if data:
        Path(name).write_bytes(data)
    status, out, _ = npuref_cli("check", "floor", "-i", "x.npy", "-o", name)
    assert status == 1 and words in out


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("floor -i x.bin:f32:2x3 -o y", "x.bin: expected 24 bytes for float32 of shape 2x3, found 12"),
        ("floor -i x.bin -o y", "x.bin: a raw file needs PATH:DTYPE:SHAPE"),
        ("floor -i x.bin:fp17:6 -o y", "x.bin: 'fp17' is not one of the dtypes"),
        ("floor -i x.bin:f16:2*3 -o y", "'2*3' is not a shape"),
        ("floor -i x.npy:f32:2x3 -o y", "its header says float16:2x3"),
        ("floor -i none.npy -o y", "none.npy: the file is missing"),
        ("floor -i cut.npy -o y", "cut.npy: expected 140 bytes"),
        ("floor -i descr.npy -o y", "descr.npy: this is not a valid .npy"),
        ("floor -i pickle.npy -o y", "never loaded"),
        ("floor -i pipe.npy -o y", "not a regular file"),
        ("floor -i swapped.npy -o y", "swapped.npy: floor: x has dtype byte-swapped"),
        ("floor -i x.npy -o y:f32", "must be float16"),
        ("floor -i x.npy -o y --dim 0", "--dim does not apply to floor"),
        ("floor -i x.npy -o y --target Ascend310P", "lacks this op"),
        ("floor -i x.npy -o ./x.npy", "same file"),
        ("floor -i x.npy -o soft", "same file"),
        ("floor -i x.npy -o hard", "same file"),
        ("median_dim -i x.npy -o y ./y --dim 0", "same file"),
        ("median_dim -i x.npy -o y z", "needs --dim"),
        ("median_dim -i x.npy -o y --dim 0", "takes -o VALUES INDICES"),
        ("gather_nd -i x.npy i.npy -o y", "i.npy: gather_nd: the tuple at indices[0] has -1"),
        ("sqrt -i x.npy -o y", "'sqrt' is not one of"),
    ],
)
@pytest.mark.parametrize("command", ["golden", "check"])
def test_bad_input_gets_one_line_and_changes_nothing(npuref_cli, command, call, words):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    Path("descr.npy").write_bytes(Path("x.npy").read_bytes().replace(b"'<f2', ", b"('f',),"))
    np.save("pickle.npy", np.array([{}]))
    np.save("swapped.npy", X.astype(">f2"))
    os.mkfifo("pipe.npy")
    os.symlink("x.npy", "soft")
    os.link("x.npy", "hard")
    before = sorted(os.listdir())
    status, _, err = npuref_cli(command, *call.split())
    assert status == 2 and words in err and err.count("\n") == 1
    assert sorted(os.listdir()) == before and np.array_equal(np.load("x.npy"), X)


def test_a_full_disk_leaves_the_old_files():
    Path("values").write_text("old")
    before = sorted(os.listdir())
    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "npuref",
            *["golden", "median_dim", "-i", "x.npy", "-o", "values", "indices", "--dim", "0"],
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (2, "npuref: indices: cannot write: File too large\n")
    assert sorted(os.listdir()) == before and Path("values").read_text() == "old"


@pytest.mark.parametrize("command", [[], ["golden"], ["check"], ["gen"], ["verify"], ["test"]])
def test_help_shows_an_example(npuref_cli, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        npuref_cli(*command, "--help")
    assert f"\n  npuref {' '.join(command)}" in capsys.readouterr().out


def test_version(npuref_cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        npuref_cli("--version")
    assert capsys.readouterr().out == f"npuref {npuref.__version__}\n"


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full", ">/dev/full 2>&-"])
def test_a_closed_or_full_stdout_is_no_verdict(redirect):
    np.floor(X).tofile("y.bin")
    script = f'"$0" -m npuref check floor -i x.npy -o y.bin --json {redirect}'
    done = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == ("2>" not in redirect)


def test_a_fault_of_our_own_is_no_verdict(npuref_cli, monkeypatch):
    monkeypatch.setattr("npuref._cli.golden.read_input", lambda text: [][0])
    status, _, err = npuref_cli("check", "floor", "-i", "x.npy", "-o", "y")
    assert status == 2 and "IndexError" in err and "not of the kernel" in err


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_files_are_read_and_written(npuref_cli, name, save):
    x, floor = (np.array(each, dtypes.parse(name)) for each in ([[-1.5, 2.5]], [[-2, 2]]))
    save("x.npz", x)
    assert npuref_cli("golden", "floor", "-i", "x.npz", "-o", "g.npz")[0] == 0
    with np.load("g.npz") as arrays:
        assert [(each.shape, each.tobytes()) for each in arrays.values()] == [((1, 2), floor.tobytes())]
    for arrays, status in (({"y": floor}, 0), ({"y": x}, 1), ({"y": floor, "z": floor}, 2), ({"y": [{}]}, 2)):
        save("y.npz", **arrays)
        assert npuref_cli("check", "floor", "-i", "x.npz", "-o", "y.npz")[0] == status


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("y.safetensors", "safetensors"),
        ("y.pb", "ONNX"),
        ("y.H5", "HDF5"),
        ("y.bin.gz", "packed"),
        ("y.pkl", "pickle"),
    ],
)
def test_any_other_container_is_refused_by_name(npuref_cli, name, words):
    status, _, err = npuref_cli("golden", "floor", "-i", "x.npy", "-o", name)
    assert status == 2 and words in err and not Path(name).exists()
    npuref.floor(X).tofile(name)
    for call in (["-i", "x.npy", "-o", name], ["-i", f"{name}:f16:2x3", "-o", "x.bin"]):
        status, _, err = npuref_cli("check", "floor", *call)
        assert status == 2 and words in err


def test_a_container_under_a_raw_name_is_not_called_wrong(npuref_cli):
    with open("y.bin", "wb") as stream:
        np.save(stream, npuref.floor(X))
    status, _, err = npuref_cli("check", "floor", "-i", "x.npy", "-o", "y.bin")
    assert status == 2 and "this is a .npy file" in err


def test_a_pt_file_without_pytorch(npuref_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    status, _, err = npuref_cli("golden", "floor", "-i", "x.npy", "-o", "g.pt")
    assert status == 2 and "needs PyTorch" in err and not Path("g.pt").exists()
