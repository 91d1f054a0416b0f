"""npuref gen and npuref verify."""

import csv
import errno
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import copy_goldens, reproduce

from npuref import testing
from npuref._ops import CORE as OPS
from npuref.testing._files import folder

DATA = Path(__file__).parent / "data"
VERSION_1 = DATA / "format-1"


@pytest.fixture
def stored(npuref_cli):
    """A folder of format version 1 with right outputs, one of them a tie that is not the stable one."""
    shutil.copytree(VERSION_1 / "median_dim", "cases")
    return Path("cases/ties")


@pytest.mark.parametrize("op", OPS)
def test_a_generated_folder(npuref_cli, op):
    assert npuref_cli("gen", op, "made", "--level", "quick", "--seed", 5, "--max-elements", "3000")[0] == 0
    os.rename("made", "moved away")
    cases = testing.cases(
        op, level="quick", seed=5, max_elements=3000, without="strided", dtypes=OPS[op].support[None]
    )
    assert set(os.listdir("moved away")) == {
        "manifest.json",
        "cases.csv",
        "cases.tsv",
        *(case.id for case in cases),
    }
    for case in cases:
        for position, x in enumerate(case.inputs):
            assert Path("moved away", case.id, f"input_{position}_{x.dtype}.bin").read_bytes() == x.tobytes()
        assert len(os.listdir(Path("moved away", case.id))) == len(case.specs + case.output_specs)

    status, out, _ = npuref_cli("verify", "moved away")
    assert status == 1 and f"{len(cases)} x missing output file" in out
    copy_goldens("moved away")
    status, out, _ = npuref_cli("verify", "moved away")
    assert status == 0 and out.startswith(f"{op}: all 48 cases passed\n") and "Left out: strided" in out

    assert npuref_cli("gen", op, "again", "--cases", "moved away/cases.csv")[0] == 0
    assert Path("again/cases.csv").read_text() == Path("moved away/cases.csv").read_text()


@pytest.mark.parametrize("op", ["median_dim", "signbit", "gather_nd"])
def test_format_version_1_still_verifies(npuref_cli, op):
    status, out, _ = npuref_cli("verify", shutil.copytree(VERSION_1 / op, "stored"), "--json")
    assert (
        status == 0 and json.loads(out).items() >= {"ok": True, "op": op, "total": 2, "failures": []}.items()
    )


def test_a_wrong_output_and_the_line_that_reproduces_it(npuref_cli, stored):
    status, out, _ = npuref_cli("verify", "cases", "--exact", "--json")
    (failure,) = json.loads(out)["failures"]
    assert (status, failure["id"]) == (1, "ties")
    status, out, _ = npuref_cli(*shlex.split(failure["reproduce"])[1:])
    assert status == 1 and failure["cause"] in out


def test_less_than_zero_is_stored_and_not_passed_to_kernels(npuref_cli):
    only = "signbit-float32-specials-127"
    npuref_cli("gen", "signbit", "cases", "--only", only, "--less-than-zero")
    x = np.fromfile(f"cases/{only}/input_0_float32.bin", np.float32)
    with np.errstate(invalid="ignore"):
        assert Path(f"cases/{only}/golden_0_bool__shape_127.bin").read_bytes() == (x < 0).tobytes()
    copy_goldens("cases")
    assert npuref_cli("verify", "cases")[0] == 0 and "less" not in Path("cases/cases.csv").read_text()


@pytest.mark.parametrize("name", ["input_0_float16.bin", "golden_1_int64.bin"])
@pytest.mark.parametrize("damage", [lambda data: b"\x55" + data[1:], lambda data: data[:-1], None])
def test_damage_is_not_the_kernels_fault(npuref_cli, stored, name, damage):
    path = stored / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    status, out, err = npuref_cli("verify", "cases", "--json")
    assert status == 2 and name in err and name in json.loads(out)["error"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format_version": 1', '"format_version": 6', "format version 6"),
        ('"dim": 1', '"dim": 0', "damaged"),
        ("}", "", "damaged"),
    ],
)
def test_a_changed_manifest(npuref_cli, stored, old, new, words):
    path = Path("cases/manifest.json")
    path.write_text(path.read_text().replace(old, new))
    status, _, err = npuref_cli("verify", "cases")
    assert status == 2 and words in err


def test_a_case_name_cannot_lead_outside(npuref_cli, stored):
    manifest = json.loads(Path("cases/manifest.json").read_text())
    manifest["cases"][0]["id"] = "../cases/ties"
    Path("cases/manifest.json").write_text(
        json.dumps({**manifest, "sha256": folder._manifest_checksum(manifest)})
    )
    status, _, err = npuref_cli("verify", "cases")
    assert status == 2 and "case name" in err


def test_an_output_that_is_the_golden(npuref_cli, stored):
    (stored / "output_1_int64.bin").unlink()
    (stored / "output_1_int64.bin").symlink_to("golden_1_int64.bin")
    status, _, err = npuref_cli("verify", "cases")
    assert status == 2 and "same file" in err


def test_gen_keeps_out_of_a_folder_in_use(npuref_cli):
    Path("notes").write_text("mine")
    for place in (".", "notes"):
        status, _, err = npuref_cli("gen", "floor", place)
        assert status == 2 and "not an empty folder" in err
    assert os.listdir() == ["notes"]


@pytest.mark.parametrize(
    ("trouble", "expected"), [(OSError(errno.ENOSPC, "No space"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_gen_leaves_nothing(npuref_cli, monkeypatch, trouble, expected):
    replace = Path.replace

    def fail_on_the_manifest(path, final):
        if final.name == "manifest.json":
            raise trouble
        replace(path, final)

    monkeypatch.setattr(Path, "replace", fail_on_the_manifest)
    assert npuref_cli("gen", "signbit", "cases", "--level", "quick")[0] == expected
    assert os.listdir() == [] and npuref_cli("verify", "cases")[0] == 2


def test_old_outputs_do_not_pass_as_new(npuref_cli, stored):
    assert npuref_cli("verify", "cases")[0] == 0
    shutil.copytree("cases", "copied")
    for name in ("cases", "copied"):
        status, out, _ = npuref_cli("verify", name)
        assert status == 1 and "2 x an old output" in out and reproduce(npuref_cli, out)[0] == 1
    assert npuref_cli("verify", "cases", "--again")[0] == 0
    values = stored / "output_0_float16.bin"
    values.write_bytes(values.read_bytes())
    assert "has judged output_1_int64.bin;" in npuref_cli("verify", "cases", "--only", "ties")[1]
    copy_goldens("cases")
    assert npuref_cli("verify", "cases")[0] == 0


def test_a_read_only_folder_verifies(npuref_cli, stored, monkeypatch):
    def refuse(*args, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "replace", refuse)  # root may write whatever the mode says
    monkeypatch.setattr(os, "access", lambda *args: False)
    for _ in range(2):
        status, out, _ = npuref_cli("verify", "cases")
        assert status == 0 and "read-only" in out


@pytest.mark.parametrize("shape", [["2", "5"], [2.5], "25", [-1], None])
def test_a_manifest_with_a_bad_shape(npuref_cli, stored, shape):
    manifest = json.loads(Path("cases/manifest.json").read_text())
    manifest["cases"][0]["inputs"][0]["shape"] = shape
    Path("cases/manifest.json").write_text(
        json.dumps({**manifest, "sha256": folder._manifest_checksum(manifest)})
    )
    status, _, err = npuref_cli("verify", "cases")
    assert status == 2 and "manifest.json: damaged" in err


def table(path, **style):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, **style))


@pytest.mark.parametrize(
    ("op", "dtypes", "name"),
    [
        ("floor", "f16,bf16,f32", {"op_name": "floor"}),
        ("floor", "f16,f64", {"api_name": "aclnnFloor"}),
        ("signbit", "f64,u8,u64,bool", {"op_name": "signbit"}),
        ("signbit", "f32,u32", {"api_name": "aclnnSignbit"}),
        ("floor_", "f16", {"api_name": "aclnnInplaceFloor"}),
    ],
)
def test_cases_csv_is_at_the_kernel_level_only_if_the_kernel_takes_all(npuref_cli, op, dtypes, name):
    npuref_cli("gen", op, "cases", "--shape", "4", "--dtype", dtypes)
    assert {row.items() >= name.items() for row in table("cases/cases.csv")} == {True}


def test_both_lists_have_the_attributes(npuref_cli):
    median, gather = "median_dim-int8-ties-2x5-dim-1-keepdim", "gather_nd-int8-mixed-4x5-int64-3x2-negative"
    npuref_cli("gen", "median_dim", "m", "--only", median, "--index-dtype", "i32", "--target", "A2")
    npuref_cli("gen", "gather_nd", "g", "--only", gather)
    assert table("m/cases.csv")[0]["attributes"] == "{'dim': -1, 'keepDim': True}"
    assert table("g/cases.csv")[0]["attributes"] == "{'negative_index_support': True}"
    assert table("m/cases.tsv", delimiter="\t") == [
        {
            "case": median, "dtype0": "int8", "shape0": "2x5", "input0": f"{median}/input_0_int8.bin",
            "output0": f"{median}/output_0_int8.bin", "output1": f"{median}/output_1_int32.bin",
            "dim": "-1", "keepdim": "1",
        }
    ]  # fmt: skip
    copy_goldens("m")
    status, out, _ = npuref_cli("verify", "m", "--json")
    assert (status, json.loads(out)["target"], json.loads(out)["limits"]) == (
        0,
        "Ascend910B",
        {"index_dtype": "int32"},
    )


def test_format_version_2_still_verifies(npuref_cli):
    shutil.copytree(DATA / "format-2" / "kept", "stored")
    status, out, _ = npuref_cli("verify", "stored")
    assert status == 1 and "2 x missing output" in out and "kept for this cause: the command crashed" in out
    copy_goldens("stored")
    assert npuref_cli("verify", "stored")[0] == 0


@pytest.mark.parametrize("op", OPS)
def test_ttk_finds_the_shape_in_the_name_of_each_golden_and_of_no_input(npuref_cli, op):
    npuref_cli("gen", op, "cases", "--level", "quick", "--dtype", "f16", "--max-axis", 50, "--max-rank", 2)
    for entry in json.loads(Path("cases/manifest.json").read_text())["cases"]:
        names = [f"input_{n}_{x['dtype']}.bin" for n, x in enumerate(entry["inputs"])]
        for n, x in enumerate(entry["goldens"]):
            names.append(f"golden_{n}_{x['dtype']}__shape_{'x'.join(map(str, x['shape'])) or 'scalar'}.bin")
        assert sorted(os.listdir(Path("cases", entry["id"]))) == sorted(names)


def test_a_folder_of_version_1_can_be_made_again_for_ttk(npuref_cli, stored):
    assert npuref_cli("gen", "median_dim", "new", "--cases", "cases/cases.csv")[0] == 0
    for old in Path("cases").glob("*/[ig]*.bin"):
        (new,) = Path("new", old.parent.name).glob(f"{old.stem}*")
        assert new.read_bytes() == old.read_bytes()


def test_a_verify_with_no_verdict_has_judged_nothing(npuref_cli, stored):
    assert npuref_cli("verify", "cases", "--junit", "/dev/full")[0] == 2
    assert npuref_cli("verify", "cases")[0] == 0
    assert npuref_cli("verify", "cases", "--junit", "/dev/full")[0] == 2
    assert npuref_cli("verify", "cases")[0] == 1


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("kill -SEGV $$", "crashed"),
        ("exit 3", "status 3"),
        ("sleep 60", "timed out"),
        (': > "$1"', "changed its"),
    ],
)
def test_a_kept_case_fails_although_its_outputs_were_right(npuref_cli, trouble, cause):
    call = ["test", "floor", "--only", "floor-int8-mixed-9", "--no-shrink", "--timeout", 2, "--keep", "kept"]
    assert (
        npuref_cli(*call, "--", "sh", "-c", f'cp "$1" "$2"; {trouble}', "sh", "{input0}", "{output0}")[0] == 1
    )
    shutil.copytree("kept", "sent", copy_function=shutil.copy)  # which loses the files' times
    for name in ("kept", "sent"):
        status, out, _ = npuref_cli("verify", name, "--again")
        assert status == 1 and re.search(f"kept for this cause: .*{cause}", out)
    assert Path("kept/floor-int8-mixed-9/failed_run_output_0_int8.bin").stat().st_size == 9
    copy_goldens("kept")
    assert npuref_cli("verify", "kept")[0] == 0


KERNELS = """
import numpy as np, npuref
def ignores_strides(x, out):
    npuref.floor(np.lib.stride_tricks.as_strided(x, x.shape, np.empty_like(x, order="C").strides), out=out)
def fails_on_ties(x, dim, keepdim):
    values, indices = npuref.median_dim(x, dim, keepdim)
    return values, indices + (x.size > 1 and (x == x.flat[0]).all()) * 99
"""


@pytest.mark.parametrize(
    ("op", "kernel", "chosen"),
    [
        ("floor", "ignores_strides", ["--only", "floor-float32-mixed-9x13-x.transposed"]),
        ("floor", "ignores_strides", ["--cases", "mine.csv"]),
        ("median_dim", "fails_on_ties", ["--only", "median_dim-float32-constant-50-dim0", "--seed", 3]),
    ],
)
def test_the_list_of_a_kept_folder_runs_the_same_calls(npuref_cli, op, kernel, chosen):
    Path("k.py").write_text(KERNELS)
    Path("mine.csv").write_text(
        "api_name;tensor_view_shapes;tensor_dtypes;tensor_view_strides\naclnnFloor;((9,4),(9,4));f32;((6,1),None)"
    )
    assert (
        npuref_cli("test", op, "--python", f"k.py:{kernel}", *chosen, "--keep", "kept", "--no-shrink")[0] == 1
    )
    again = ["test", op, "--cases", "kept/cases.csv", "--python"]
    assert [npuref_cli(*again, name)[0] for name in (f"k.py:{kernel}", f"npuref:{op}")] == [1, 0]
