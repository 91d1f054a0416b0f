"""--junit and --report: which files they replace, and what a run with no verdict leaves."""

import os
import resource
from pathlib import Path

import pytest
from conftest import copy_goldens, installed

import npuref
from npuref import testing

ONE = ["floor", "--only", "floor-int8-mixed-9"]
RIGHT = [*ONE, "--python", "npuref:floor"]
BOTH = ["--junit", "a.xml", "--report=a.html"]
FILES = {
    "k.py": "from helper import f",
    "helper.py": "from npuref import floor as f",
    "empty.py": "",
    "run.sh": 'cp "$1" "$2"',
    "config.xml": "<config/>",
    "flags.xml": "--seed 1",
    "in.flags": "-- sh run.sh {input0} {output0} --config=config.xml",
}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, ["--python", "k.py:f"]) for name in ("k.py", "helper.py", "empty.py", "link.xml")),
        ("run.sh", ["@in.flags"]),
        ("config.xml", ["@in.flags"]),
        ("config.xml", ["--", "sh", "-c", "cat <config.xml; cp {input0} {output0}"]),
        ("config.xml", ["--", "sh", "run.sh", "{input0}", "{output0}", "-cconfig.xml"]),
        ("flags.xml", ["@flags.xml", "--python", "k.py:f"]),
    ],
)
@pytest.mark.parametrize("flag", ["--junit", "--report"])
def test_a_report_replaces_no_file_that_the_run_reads(npuref_cli, flag, name, words):
    for file, text in FILES.items():
        Path(file).write_text(text)
    Path("link.xml").symlink_to("k.py")
    status, _, err = npuref_cli("test", *ONE, flag, name, *words)
    assert status == 2 and name in err and {file: Path(file).read_text() for file in FILES} == FILES


@pytest.mark.parametrize("name", ["manifest.json", ".verified.json", "floor-int8-mixed-9/output_0_int8.bin"])
def test_nor_a_file_of_a_case_folder(npuref_cli, name):
    npuref_cli("gen", *ONE, "c")
    copy_goldens("c")
    assert npuref_cli("verify", "c", "--report", f"c/{name}")[0] == 2
    assert npuref_cli("verify", "c", "--report", "c/report.html")[0] == 0


def test_nor_an_input_that_a_case_file_names(npuref_cli):
    Path("x.xml").write_bytes(b"1234")
    Path("m.csv").write_text(
        "op_name;input_shapes;input_dtypes;manual_input_binaries\nfloor;((4,),);('int8',);('x.xml',)"
    )
    status, _, err = npuref_cli("test", "floor", "--cases", "m.csv", *RIGHT[-2:], "--junit", "x.xml")
    assert status == 2 and "XML" in err and Path("x.xml").read_bytes() == b"1234"


def test_nor_from_python(tmp_path):
    summary, source = testing.run_suite("floor", npuref.floor, only=ONE[-1]), tmp_path / "k.py"
    source.write_text("mine")
    for write in (summary.write_junit, summary.write_report):
        with pytest.raises(npuref.FileError, match="no report"):
            write(source)
    assert source.read_text() == "mine"


def test_it_replaces_an_earlier_report_or_a_blank_file_of_any_name(npuref_cli):
    Path("tmp.Ab12").touch()
    for _ in range(2):
        assert npuref_cli("test", *RIGHT, "--junit", "tmp.Ab12", "--report", "page")[0] == 0
    assert installed("test", *RIGHT, "--junit", "/dev/stdout").stdout.startswith("<?xml")


@pytest.mark.parametrize(
    "words",
    [
        ["test", *ONE, "--python", "absent.py:f", *BOTH],
        ["test", "absent.py:op", *BOTH],
        ["test", *RIGHT, "--misspelt", *BOTH],
        ["test", *RIGHT, "@absent", *BOTH],
        ["test", *RIGHT, "@reports.flags", "@absent"],
        ["test", *RIGHT, "@absent", "@reports.flags"],
        ["test", *RIGHT, "--jobs", 0, *BOTH],
        ["test", *RIGHT, *BOTH, "--junit", "twice.xml"],
        ["test", *RIGHT, "@reports.flags", "--junit", ""],
        ["test", *RIGHT, "@unclosed.flags"],
        ["verify", "absent", *BOTH],
    ],
)
def test_no_green_report_outlasts_a_run_with_no_verdict(npuref_cli, words):
    Path("reports.flags").write_text(" ".join(BOTH))
    Path("unclosed.flags").write_text(" ".join(["--keep 'a", *BOTH]))
    summary = testing.run_suite("floor", npuref.floor, only=ONE[-1])
    summary.write_junit("a.xml")
    summary.write_report("a.html")
    assert npuref_cli(*words)[0] == 2 and sorted(os.listdir()) == ["reports.flags", "unclosed.flags"]


@pytest.mark.parametrize("broken", [b"--keep 'a", b'--keep "a', b"--keep \xb5\xb5"])
@pytest.mark.parametrize(
    "flags",
    [
        b'--junit "a b.xml"',
        b"--junit=a\\ b.xml",
        b'--junit \\\r\n "a b.xml"',
        b'\xef\xbb\xbf--junit "a b.xml"',
    ],
)
def test_a_broken_flag_file_still_names_its_report(npuref_cli, flags, broken):
    lines = [flags, broken] if flags.startswith(b"\xef") else [broken, flags]
    Path("f").write_bytes(b"\n".join([*lines, b"# --junit other.xml"]))
    summary = testing.run_suite("floor", npuref.floor, only=ONE[-1])
    summary.write_junit("a b.xml")
    summary.write_junit("other.xml")
    assert npuref_cli("test", *RIGHT, "@f")[0] == 2 and sorted(os.listdir()) == ["f", "other.xml"]


def test_a_report_whose_name_was_replaced_is_not_this_runs(npuref_cli):
    Path("f").write_text("--junit a.xml")
    assert npuref_cli("test", *RIGHT, "@f")[0] == npuref_cli("test", *RIGHT, "--junit", "b.xml")[0] == 0
    assert npuref_cli("test", *RIGHT, "@f", "--junit=b.xml", "--misspelt")[0] == 2
    assert sorted(os.listdir()) == ["a.xml", "f"]


def test_a_report_is_written_whole_or_not_at_all(npuref_cli):
    npuref_cli("gen", *ONE, "c")
    copy_goldens("c")
    done = installed("verify", "c", *BOTH, limits=[(resource.RLIMIT_FSIZE, 1500)])
    assert done.returncode == 2 and "File too large" in done.stderr and os.listdir() == ["c"]
