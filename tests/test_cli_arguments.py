"""The command line loses nothing that it was told, and refuses quickly what is past a limit."""

import json
import resource
from functools import partial
from pathlib import Path

import pytest
from conftest import installed

import npuref
from npuref import OpError, testing
from npuref._cli.flag_files import expanded
from npuref._ops import CORE
from npuref.testing._cases.inputs import kinds_of_values

RIGHT = ["floor", "--only", "floor-int8-mixed-9", "--python", "npuref:floor"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# see C:\\\n--exact", ["--exact"]),
        ("--seed 1 # it's one \\\n--exact", ["--seed", "1", "--exact"]),
        ("--junit out#1.xml --exact", ["--junit", "out#1.xml", "--exact"]),
        ("--dtype f16,\\\n  f32 \\\n# a remark\n--exact", ["--dtype", "f16,", "f32", "--exact"]),
        ("--keep 'a #b' \"c #d\" e\\ #f", ["--keep", "a #b", "c #d", "e #f"]),
        ("-- sh -c 'a # b\\\n c'", ["--", "sh", "-c", "a # b\\\n c"]),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_flag_file_is_read_as_a_shell_would(tmp_path, text, words, line_end):
    (tmp_path / "flags").write_bytes(text.replace("\n", line_end).encode())
    assert list(expanded(["test", f"@{tmp_path}/flags"])) == ["test", *words]


@pytest.mark.parametrize(
    ("words", "target"),
    [
        ("--target A2 --target=A3", None),
        ("--target A2 --seed 1 --seed 2", None),
        ("@twice", None),
        ("--target A3 @a2", None),
        ("@a2 --target A3 --target Ascend950", None),
        ("@a2 --target A3", "Ascend910_93"),
        ("@a2 @a3", "Ascend910_93"),
        ("--target A2 --target A2", "Ascend910B"),
    ],
)
def test_a_second_value_replaces_only_that_of_an_earlier_file(npuref_cli, words, target):
    for name, text in {"a2": "--target A2", "a3": "--target=A3", "twice": "--target A2\n--target A3"}.items():
        Path(name).write_text(text)
    status, out, err = npuref_cli("test", *RIGHT, "--json", *words.split())
    assert (status, json.loads(out).get("target")) == (0 if target else 2, target)
    assert ("given twice" in err) == (target is None)


@pytest.mark.parametrize("flag", ["--device", "--level", "--junit", "--keep", "--cases", "--api"])
def test_an_empty_value_is_no_default(npuref_cli, flag):
    status, _, err = npuref_cli("test", "floor", "--torch", "torch:floor", flag, "")
    assert status == 2 and f"{flag}: it is empty" in err


@pytest.mark.parametrize("device", ["", [], ["cpu", " "]])
def test_nor_is_an_empty_device_in_python(device):
    with pytest.raises(OpError, match="is empty"):
        testing.torch_kernel("torch:floor", device)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("floor --dtype fp16,fp32 --shape 64x8 --without partial-block", "float16 would get no case"),
        ("median_dim --dtype bf16,f32 --target A2 --max-axis 1", "bfloat16 would get no case"),
        ("floor --tile 64,4096 --max-rank 1 --max-axis 1000", "tile=4096 gets no case"),
        ("gather_nd --cores 48 --max-rank 2 --max-axis 4", "cores=48 gets no case"),
    ],
)
def test_what_is_named_gets_a_case_or_a_refusal(npuref_cli, words, message):
    status, _, err = npuref_cli("test", *words.split(), "--list")
    assert status == 2 and message in err


def test_a_dtype_that_is_not_named_and_gets_no_case_is_told():
    summary = testing.run_suite(
        "floor", npuref.floor, shapes=["64x8"], without="partial-block", level="quick"
    )
    assert "has float16, bfloat16, int8, int16, uint8, uint16, since the limits" in str(summary)


@pytest.mark.parametrize("op", CORE)
@pytest.mark.parametrize("count", [12, 60])
def test_the_quick_level_has_each_shape_and_dtype(op, count):
    shapes = [(rows, 16) for rows in range(2, 2 + count)]
    cases = testing.cases(op, level="quick", shapes=shapes, dtypes=["f16", "i32", "u8"])
    assert {case.shape for case in cases} == set(shapes) and len({case.dtype for case in cases}) == 3
    assert len(cases) <= max(48, count + 6)


@pytest.mark.parametrize(
    ("op", "call"),
    [("floor", "37"), ("signbit", "37"), ("median_dim", "5x7-dim1"), ("gather_nd", "5x7-int32-9x1")],
)
def test_any_id_that_is_taken_passes_the_reference(op, call):
    kinds = kinds_of_values(CORE[op].signature)
    cases = partial(testing.cases, op, shapes=["5x7"])  # so that few others are made
    for dtype in ("float16", "bfloat16", "float32", "int8"):
        names = [
            *kinds,
            "landmarks",
            "again",
            "specials",
            "specials2",
            *["all000", "all255"] * (dtype == "float32"),
        ]
        for case in cases(only=[f"{op}-{dtype}-{values}-{call}" for values in names]):
            case.check(CORE[op])
    for id in (f"{op}-float16-all000-{call}", *[f"{op}-float32-mixed-{call}-out.int8"] * (op != "signbit")):
        with pytest.raises(OpError, match="no case has the id"):
            cases(only=id)


@pytest.mark.parametrize(
    "words",
    [
        "floor --repeat 99999999999",
        "floor --repeat 900000",
        "floor --jobs 99999999999",
        "floor @/dev/zero",
        "floor --only floor-int8-mixed-5000000000",
        "floor --only floor-int8-mixed-5000000000+cut-5",
        "gather_nd --only gather_nd-int8-mixed-1x5000000-int32-1000x1",
        "median_dim --only median_dim-int8-mixed-0x5000000000x2-dim2",
    ],
)
def test_a_quick_refusal_past_a_limit(npuref_cli, words):
    caps = [(resource.RLIMIT_AS, 3 << 30), (resource.RLIMIT_CPU, 30)]
    done = installed("test", *words.split(), "--", "true", "{case}", limits=caps)
    assert done.returncode == 2 and "past the limit" in done.stderr
