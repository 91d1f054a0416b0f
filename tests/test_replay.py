"""A kept folder: what it holds, and running it again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import copy_goldens

import npuref
from npuref import testing

pytestmark = pytest.mark.usefixtures("scratch")

DATA = Path(__file__).parent / "data"
KERNELS = """
import numpy as np
import npuref

sizes = []

def from_4097(x):
    return npuref.floor(x) if x.size < 4097 else ~x

def without_strides(x):
    return npuref.floor(x) if x.flags.c_contiguous else ~x

def after_a_longer_call(x):
    sizes.append(x.size)
    return ~x if len(sizes) > 1 and sizes[-2] > x.size else x.copy()

def at_77(x):
    return np.where(x == 77, x + 1, x)

def last_of_the_ties(x, dim, keepdim):
    values, indices = npuref.median_dim(np.flip(x, dim), dim, keepdim)
    return values, x.shape[dim] - 1 - indices
"""
COPY = ["--", "cp", "{input0}", "{output0}"]


@pytest.fixture
def run(npuref_cli):
    Path("k.py").write_text(KERNELS)

    def as_json(*words, op="floor"):
        return json.loads(npuref_cli("test", op, "--json", *words)[1])

    return as_json


def failed(verdict):
    return [each["id"] for each in verdict["failures"]]


def test_the_folder_is_small_and_gives_every_failure_again_smallest_first(run, npuref_cli):
    first = run(
        "--python",
        "k.py:from_4097",
        "--dtype",
        "i8",
        "--count",
        30,
        "--max-elements",
        99_000,
        "--seed",
        5,
        "--keep",
        "kept",
    )
    shutil.move("kept", "sent")
    assert len(failed(first)) > 9 and sum(each.stat().st_size for each in Path("sent").rglob("*.*")) < 30_000
    assert Path("sent/npuref-report.txt").read_text().startswith(first["summary"])
    (x,), (out,) = (
        [np.fromfile(each, np.int8) for each in Path("sent").glob(f"*/{role}_0_*")]
        for role in ("input", "output")
    )
    assert x.size == 4097 and (out == ~x).all() and npuref_cli("verify", "sent")[0] == 1

    again = testing.run_suite("floor", "k.py:from_4097", replay="sent", shrink=False)
    assert {each.case.id for each in again.failures} == {first["smallest"][0]["id"], *failed(first)}
    sizes = [case.nbytes for case in again.cases]
    assert sizes == sorted(sizes) and len(again.failures) == again.total
    for case in again.cases[:4]:
        (same,) = testing.cases("floor", only=case.id, count=1, seed=5)
        assert (case.inputs[0] == same.inputs[0]).all()
    assert run("--replay", "sent", *COPY)["ok"]


@pytest.mark.parametrize("layout", ["transposed", "stretched", "windows"])
def test_a_stored_case_keeps_its_layout_and_its_data(run, layout):
    first = run(
        "--python", "k.py:without_strides", "--only", f"floor-int8-mixed-9x13-x.{layout}", "--keep", "kept"
    )
    smallest = first["smallest"][0]["id"]
    (stored,), (made,) = (
        testing.cases("floor", only=smallest, **how) for how in ({"replay": "kept"}, {"count": 1})
    )
    assert stored.layouts == {"x": layout} and (stored.inputs[0] == made.inputs[0]).all()
    assert len(failed(run("--python", "k.py:without_strides", "--replay", "kept"))) == 2
    assert "2 kept cases were run without strides that they had." in run("--replay", "kept", *COPY)["notes"]


def test_a_replay_has_the_options_and_can_be_kept_again(run, npuref_cli):
    kernel, op = ["--python", "k.py:last_of_the_ties"], {"op": "median_dim"}
    run(
        *kernel,
        "--only",
        "median_dim-int8-constant-8-dim0",
        "--exact",
        "--timeout",
        77,
        "--no-shrink",
        "--keep",
        "a",
        **op,
    )
    second = run(*kernel, "--replay", "a", "--keep", "b", **op)
    assert "--timeout=77.0 --exact" in second["smallest"][0]["reproduce"]
    assert npuref_cli(*second["smallest"][0]["reproduce"].split()[1:])[0] == 1
    shutil.rmtree("a")
    assert len(failed(run(*kernel, "--replay", "b", **op))) == 2


def test_a_replay_runs_the_earlier_calls_that_a_failure_needs(run):
    only = ",".join(f"floor-int8-mixed-{size}" for size in (9, 5, 40, 7))
    first = run("--python", "k.py:after_a_longer_call", "--count", 1, "--only", only, "--keep", "kept")
    again = run("--python", "k.py:after_a_longer_call", "--replay", "kept", "--no-shrink")
    assert len(failed(first)) == 2 and set(failed(first)) <= set(failed(again))
    one = run(
        "--python", "k.py:after_a_longer_call", "--replay", "kept", "--only", failed(first)[0], "--no-shrink"
    )
    assert failed(one) == failed(first)[:1]


def test_the_python_line_of_a_replay_runs_the_case_that_failed(run):
    only = "floor-int8-mixed-9,floor-int8-mixed-5"
    run("--python", "k.py:after_a_longer_call", "--count", 1, "--only", only, "--keep", "kept")

    def kernel(x):
        return ~x if x.size == 5 else x.copy()

    (failure,) = testing.run_suite("floor", kernel, replay="kept").failures
    with pytest.raises(AssertionError, match="floor-int8-mixed-5"):
        eval(failure.reproduce, {"npuref": npuref, "kernel": kernel})


def test_a_replay_says_why_it_may_pass(run):
    command = ["--", "sh", "-c", 'test "$3" = 0 && cp "$1" "$2"', "sh", "{input0}", "{output0}", "{device}"]
    run("--only", "floor-int8-mixed-9", "--device", 1, "--no-shrink", "--keep", "kept", *command)
    again = run("--replay", "kept", *command)
    assert again["ok"] and "were on device 1" in again["notes"][0] and "not looked into" in again["notes"][1]


def test_the_rows_of_a_case_file_need_no_other_file(run):
    np.int8([1, 77]).tofile("x.bin")
    Path("a.csv").write_text(
        "testcase_name;op_name;input_shapes;input_dtypes;input_data_ranges;manual_input_binaries\n"
        "drawn;floor;((900,),);int8;((76, 77),);\nlarger;floor;((9000,),);int8;((76, 77),);\n"
        "read;floor;((2,),);int8;;('x.bin',)"
    )
    run("--python", "k.py:at_77", "--cases", "a.csv", "--keep", "kept")
    Path("a.csv").unlink(), Path("x.bin").unlink()
    assert {"drawn", "larger", "read"} < set(failed(run("--python", "k.py:at_77", "--replay", "kept")))
    Path("kept/npuref-case-file.csv").write_text("")
    assert "damaged" in run("--python", "k.py:at_77", "--replay", "kept")["error"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["signbit"], "are for floor"),
        (["floor", "--seed", 1], "seed cannot"),
        (["floor", "--level", "quick"], "level chooses"),
        (["floor", "--dtype", "f16"], "nothing is left to replay"),
    ],
)
def test_what_cannot_go_with_a_replay(npuref_cli, words, cause):
    status, _, err = npuref_cli("test", *words, "--replay", DATA / "format-4" / "kept", *COPY)
    assert status == 2 and cause in err


def test_a_changed_input_is_not_blamed_on_the_kernel(npuref_cli):
    (path,) = shutil.copytree(DATA / "format-4" / "kept", Path("kept")).glob("*/input_0_*")
    path.write_bytes(bytes(path.stat().st_size))
    status, _, err = npuref_cli("test", "floor", "--replay", "kept", *COPY)
    assert status == 2 and "damaged" in err


@pytest.mark.parametrize(
    "folder", [each.parent for each in sorted(DATA.glob("format-*/*/manifest.json"))], ids=str
)
def test_a_folder_of_any_version_is_replayed_whole(folder):
    from described import topk

    manifest = json.loads((folder / "manifest.json").read_text())
    own = {"topk": topk, "mine": npuref.define("mine", npuref.scatter, like="scatter")}
    op = own.get(manifest["op"]) or getattr(npuref, manifest["op"])
    replayed = {case.id for case in testing.cases(op, replay=folder)}
    assert replayed >= {entry["id"] for entry in manifest["cases"]} | {
        run[-1] for run in manifest.get("runs", ())
    }


@pytest.mark.parametrize("name", ["pad", "mine"])
def test_format_version_5_still_verifies(npuref_cli, name):
    shutil.copytree(DATA / "format-5" / name, "stored")
    assert npuref_cli("verify", "stored")[0] == 1
    copy_goldens("stored")
    assert npuref_cli("verify", "stored")[0] == 0


def test_format_version_4_still_verifies(npuref_cli):
    shutil.copytree(DATA / "format-4" / "kept", "stored")
    status, out, _ = npuref_cli("verify", "stored")
    assert status == 1 and "differs at 4 of 4 elements" in out
    assert [case.layouts for case in testing.cases("floor", replay="stored")] == [{"x": "transposed"}] * 2
