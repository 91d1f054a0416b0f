"""--cases: TTK's CSV and ATK's JSON."""

import csv
import hashlib
import io
import os
from pathlib import Path

import numpy as np
import pytest

from npuref._files.case_files import read_cases
from npuref._ops import OPS

DATA = Path(__file__).parent / "data"
KERNEL = (DATA / "kernel.csv").read_text()


def read(path, op):
    cases, counts = read_cases(Path(path), OPS[op], None, None, 0)
    return {case.id: case for case in cases}, counts


def digest(cases):
    text = repr([(name, case.attrs, [x.tobytes() for x in case.inputs]) for name, case in cases.items()])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def test_the_kernel_level():
    cases, counts = read(DATA / "kernel.csv", "floor")
    assert counts.endswith("3 rows of floor; skipped 1 disabled; skipped 1 of other ops")
    plain, huge, clipped = (case.inputs[0] for case in cases.values())
    assert (plain.shape, plain.min(), np.sort(plain, None)[-2:].tolist()) == ((40, 50), -3.5, [10, 100])
    assert np.signbit(plain[plain == 0]).tolist() == [True] and len(np.unique(plain)) > 1900
    assert huge.min() == huge.dtype.type(-3e31) and huge.max() == -4096
    assert (clipped.min(), clipped.max()) == (-128, 2)


def test_tuples_are_drawn_independently_within_their_axes():
    indices = read(DATA / "kernel.csv", "gather_nd")[0]["tuples"].inputs[1]
    assert (indices.min(0).tolist(), indices.max(0).tolist()) == ([-3, -40], [2, 49])
    assert len(np.unique(indices, axis=0)) > 280


def test_the_aclnn_level():
    cases, counts = read(DATA / "aclnn.csv", "median_dim")
    assert counts.endswith("1 strided, written dense")
    assert cases["strided"].attrs == {"dim": 0, "keepdim": True}
    assert (cases["strided"].inputs[0].min(), cases["strided"].inputs[0].max()) == (-2, 2)
    cases, _ = read(DATA / "aclnn.csv", "signbit")
    assert cases["zeros"].inputs[0].tobytes() == np.full(5, -0.0, np.float32).tobytes()
    assert cases["as_numbers"].output_specs == ((np.int16, ()),)


def test_atk():
    cases, counts = read(DATA / "atk.json", "median_dim")
    assert counts.endswith("skipped 1 of other ops")
    assert [case.attrs for case in cases.values()] == [
        {"dim": -1, "keepdim": True},
        {"dim": 0, "keepdim": False},
    ]
    wide, small = (case.inputs[0] for case in cases.values())
    assert (wide.min(), wide.max()) == (-np.inf, np.inf) and 0.3 < (np.abs(wide) < 1).mean() < 0.7
    assert set(small.tolist()) == {0, 1, 2, 3, 4, 5}
    assert np.isnan(read(DATA / "atk.json", "floor_")[0]["floor_-2"].inputs[0]).all()


def test_a_seed_gives_the_same_bytes_on_every_numpy():
    assert (
        digest({**read(DATA / "kernel.csv", "floor")[0], **read(DATA / "atk.json", "median_dim")[0]})
        == "6489beac4b03"
    )


def rewritten(change=lambda row: row, **style):
    text = io.StringIO()
    csv.writer(text, **style).writerows(map(change, csv.reader(io.StringIO(KERNEL))))
    return text.getvalue().encode()


SAVED = {
    "wide brackets": KERNEL.replace("((999,),)", "\uff08\uff08999\uff0c\uff09\uff0c\uff09").encode(),
    "outputs left open": rewritten(
        lambda row: row if row[0] == "testcase_name" else [*row[:4], "()", "", *row[6:]]
    ),
    "BOM and CRLF": b"\xef\xbb\xbf" + rewritten(),
    "semicolons": b"sep=;\n" + rewritten(delimiter=";"),
    "tabs": rewritten(delimiter="\t"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "columns reversed": rewritten(lambda row: row[::-1]),
    "padded": rewritten(lambda row: [f" {cell} " for cell in row]),
    "title and empty rows": ("My cases, v2\n\n" + KERNEL.replace("\n", "\n,,,\n\n")).encode(),
    "other letter case": KERNEL.replace("op_name", "Op Name")
    .replace(",floor,", ",Floor,")
    .replace("float32", "FP32")
    .encode(),
    "a remark in GBK": KERNEL.replace("first", "\u7b2c\u4e00").encode("gbk"),
    "lists and lone entries": KERNEL.replace("((999,),)", "[[999]]")
    .replace("\"('int8',)\"", "int8")
    .replace("((40, 50),)", "((40, 50))")
    .encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "cases.csv").write_bytes(data)
    assert digest(read(tmp_path / "cases.csv", "floor")[0]) == digest(read(DATA / "kernel.csv", "floor")[0])


BAD_CELLS = [
    ("input_shapes", "__import__('os').mkdir('ran')", "never evaluated"),
    ("input_shapes", "((2**40,),)", "never evaluated"),
    ("input_shapes", "((4,", "not a Python literal"),
    ("input_shapes", "((-1, 4),)", "negative"),
    ("input_shapes", "((1.5,),)", "not a whole number"),
    ("input_shapes", "((4,), (4,))", "found 2 shapes"),
    ("input_shapes", "((65536, 65537),)", "past the limit"),
    ("input_shapes", "[" * 30 + "]" * 30, "nested past the limit"),
    ("input_shapes", "-" * 4000 + "1", "nested"),
    ("input_shapes", "1," * 3000, "4096 characters"),
    ("input_dtypes", "('complex64',)", "not one of the dtypes"),
    ("input_dtypes", "('bool',)", "dtype-support"),
    ("output_shapes", "((50, 40),)", "must be (40, 50)"),
    ("output_dtypes", "('int32',)", "must be float32"),
    ("attributes", "{'mode': 1}", "no attribute 'mode'"),
    ("input_data_ranges", "((3, 1),)", "is empty"),
    ("input_data_ranges", "((a, 1),)", "not a number"),
    ("is_enabled", "maybe", "not True or False"),
    *(
        ("testcase_name", name, "case name")
        for name in ("../up", "/tmp/x", "=1+1", "-A1", "a.", "x" * 121, "Cases.csv")
    ),
]


@pytest.mark.parametrize(("column", "cell", "words"), BAD_CELLS, ids=[cell[:20] for _, cell, _ in BAD_CELLS])
def test_a_bad_cell_is_named_by_line_and_column(npuref_cli, column, cell, words):
    place = KERNEL.split(",").index(column)
    Path("cases.csv").write_bytes(
        b"\n" + rewritten(lambda row: [*row[:place], cell, *row[place + 1 :]] if row[0] == "plain" else row)
    )
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", "cases.csv")
    assert status == 2 and f"cases.csv: line 3, column {column}: " in err and words in err
    assert os.listdir() == ["cases.csv"]


ATK, ACLNN = (DATA / "atk.json").read_text(), (DATA / "aclnn.csv").read_text()
BAD_FILES = [
    ("a.csv", "", "no header"),
    ("a.csv", KERNEL, "0 rows of median_dim; skipped 5 of other ops"),
    ("a.csv", ACLNN.replace("strided,", "TIES,"), "used twice"),
    ("a.csv", ACLNN.replace('"(1, -1)"', "(1, -1)"), "line 2"),
    ("a.csv", ACLNN.replace('"(1, -1)"', '"(0, 1)"'), "column output_tensor_indexes"),
    ("a.csv", ACLNN.replace("'dim': 1, ", ""), "column attributes: median_dim: dim=None"),
    ("a.csv", ACLNN.replace("(2, 5)", "(2, 0)"), "empty-axis"),
    ("a.csv", ACLNN.replace("tensor_dtypes", "types"), "0 columns named tensor_dtypes"),
    ("a.csv", ACLNN + 'last,"aclnn', "line 8: this is not valid CSV"),
    ("a.csv", "\n" * (17 << 20), "16 MiB"),
    ("a.json", "[" * 100_000, "nested past the limit"),
    ("a.json", "[" * 20 + "]" * 20, "nested past the limit"),
    ("a.json", ATK[:-5], "line 11 column"),
    ("a.json", "{}", "array of cases"),
    ("a.json", ATK.replace("[30, 40]", "null"), "entry 1 (id 0), field shape"),
    ("a.json", ATK.replace("[-1]", "[0, 1]"), "needs one value"),
    ("a.json", ATK.replace('"id": 1', '"id": "../x"'), "case name"),
]


@pytest.mark.parametrize(("name", "text", "words"), BAD_FILES, ids=[words for _, _, words in BAD_FILES])
def test_a_bad_file(npuref_cli, name, text, words):
    Path(name).write_text(text)
    status, _, err = npuref_cli("gen", "median_dim", "out", "--cases", name)
    assert status == 2 and err.startswith(f"npuref: {name}") and words in err


def test_the_size_limit_allows_more_than_2_to_the_31(tmp_path):
    (tmp_path / "cases.csv").write_text('op_name,input_shapes,input_dtypes\nfloor,"((3, 1073741824),)",int8')
    assert read(tmp_path / "cases.csv", "floor")[0]["floor-row1"].nbytes == 6 << 30
