"""npuref gen and npuref verify."""

import errno
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from npuref import testing
from npuref._files import folder
from npuref._ops import OPS

VERSION_1 = Path(__file__).parent / "data" / "format-1"


def copy_goldens(root):
    for golden in Path(root).glob("*/golden_*"):
        shutil.copy(golden, golden.with_name(golden.name.replace("golden", "output")))


@pytest.fixture
def stored(npuref_cli):
    """A folder of format version 1 with right outputs, one of them a tie that is not the stable one."""
    shutil.copytree(VERSION_1 / "median_dim", "cases")
    return Path("cases/ties")


@pytest.mark.parametrize("op", OPS)
def test_a_generated_folder(npuref_cli, op):
    assert npuref_cli("gen", op, "made", "--level", "quick", "--seed", 5)[0] == 0
    os.rename("made", "moved away")
    plain = [
        case for case in testing.cases(op, level="quick", seed=5) if not re.search(r"[a-z]\.[a-z]", case.id)
    ]
    assert set(os.listdir("moved away")) == {"manifest.json", "cases.csv", *(case.id for case in plain)}
    for case in plain:
        for position, x in enumerate(case.inputs):
            assert Path("moved away", case.id, f"input_{position}_{x.dtype}.bin").read_bytes() == x.tobytes()
        assert len(os.listdir(Path("moved away", case.id))) == len(OPS[op].inputs + OPS[op].outputs)

    status, out, _ = npuref_cli("verify", "moved away")
    assert status == 1 and f"{len(plain)} x missing output file" in out
    copy_goldens("moved away")
    assert npuref_cli("verify", "moved away")[:2] == (0, f"{op}: all {len(plain)} cases passed\n")

    assert npuref_cli("gen", op, "again", "--cases", "moved away/cases.csv")[0] == 0
    assert Path("again/cases.csv").read_text() == Path("moved away/cases.csv").read_text()


@pytest.mark.parametrize("op", ["median_dim", "signbit", "gather_nd"])
def test_format_version_1_still_verifies(npuref_cli, op):
    status, out, _ = npuref_cli("verify", VERSION_1 / op, "--json")
    assert status == 0 and json.loads(out) == {"ok": True, "op": op, "total": 2, "failures": []}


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
        assert Path(f"cases/{only}/golden_0_bool.bin").read_bytes() == (x < 0).tobytes()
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
        ('"format_version": 1', '"format_version": 2', "format version 2"),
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
