"""--cases: TTK's CSV and ATK's JSON."""

import ast
import csv
import hashlib
import io
import json
import os
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import copy_goldens

import npuref
from npuref import testing
from npuref._ops import CORE as OPS
from npuref.testing._files.literals import parse_literal
from npuref.testing._run.selection import Selection

DATA = Path(__file__).parent / "data"
KERNEL = (DATA / "kernel.csv").read_text()


def read(path, op):
    selection = Selection(case_file=path)
    cases, _, notes = selection.choose(OPS[op], selection.in_force(OPS[op]))
    return {case.id: case for case in cases}, notes[0]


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
    assert counts.endswith("of other ops") and cases["strided"].inputs[0].strides == (2, 6)
    assert cases["strided"].attrs == {"dim": 0, "keepdim": True}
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
    "empty cells past the header": rewritten(
        lambda row: row if row[0] == "testcase_name" else [*row, "", ""]
    ),
    "curly quotes": KERNEL.replace("'int8'", "\u2018int8\u2019").encode(),
    "ELEWISE": rewritten(lambda row: [*row[:4], "ELEWISE", *row[5:]] if row[1] == "floor" else row),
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
    ("input_shapes", "-" * 4000 + "1", "not a Python literal"),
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
    ("a.csv", "", "the file is empty"),
    ("a.csv", "op,shapes", "no header"),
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
    ("a.csv", ACLNN.replace("'dim': 1,", "'dim': 1, 'Dim': 0,"), "dim is given twice"),
    ("a.csv", ACLNN + ",x\n" * 1_000_000, "limit of 1,000,000 rows"),
    ("a.json", ATK.replace('["-inf", "inf"]', '{"name": "ud"}'), "only 'nd'"),
    ("a.json", ATK.replace('["-inf", "inf"]', '{"name": "nd", "mean": 0, "std": [-1, 1]}'), "std is [-1, 1]"),
    ("a.json", ATK.replace('["-inf", "inf"]', '{"name": "nd", "std": 1}'), "mean is None"),
    ("a.json", ATK.replace('"range_values"', '"range_value"'), "'range_value' is not known"),
    ("a.json", ATK.replace('"range_values"', '"dataRange"'), "close to range_values"),
    ("a.json", ATK.replace('"name": "dim"', '"Name": "dim"'), "close to name"),
    ("a.json", ATK.replace('"id"', '"ID"'), "close to id"),
    ("a.json", "{}", "array of cases"),
    ("a.json", ATK.replace("[30, 40]", "null"), "entry 1 (id 0), field shape"),
    ("a.json", ATK.replace("[-1]", "[0, 1, 2]"), "needs one value"),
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


def atk_case(dtype, shape, values, api="Floor", label=0):
    tensor = {"type": "tensor", "dtype": dtype, "shape": shape, "range_values": values}
    return {"id": label, "aclnn_name": api, "inputs": [tensor]}


def atk_input(tmp_path, *fields):
    (tmp_path / "a.json").write_text(json.dumps([atk_case(*fields, api="Signbit")]))
    return read(tmp_path / "a.json", "signbit")[0]["signbit-0"].inputs[0]


def gather_indices(tmp_path, shapes, ranges="", negative=False):
    (tmp_path / "a.csv").write_text(
        "op_name,input_shapes,input_dtypes,input_data_ranges,attributes\n"
        f'gather_nd,"{shapes}","fp16, int32","{ranges}",{{negative_index_support: {negative}}}'
    )
    return read(tmp_path / "a.csv", "gather_nd")[0]["gather_nd-row1"].inputs[1]


@pytest.mark.parametrize("ranges", ["", "((-1, 1), None)", "((-1, 1), (None, None))", "((-1, 1), ())"])
@pytest.mark.parametrize("negative", [False, True])
def test_indices_without_a_range_span_each_axis(tmp_path, ranges, negative):
    indices = gather_indices(tmp_path, ((7, 40), (3000, 2)), ranges, negative)
    for column, length in zip(indices.T, (7, 40)):
        assert set(column.tolist()) == set(range(-length * negative, length))


def test_indices_with_an_open_end_or_few_tuples(tmp_path):
    assert set(gather_indices(tmp_path, ((9,), (500, 1)), "(None, (1, None))").flat) == set(range(1, 9))
    assert gather_indices(tmp_path, ((7, 40), (2,))).tolist() == [6, 39]
    assert gather_indices(tmp_path, ((0, 4), (0, 2))).shape == (0, 2)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        *(("input_data_ranges", name) for name in ("input_data_range", "data_ranges", "input_dtaa_rnages")),
        *(("attributes", name) for name in ("attribute", "attrs", "atributes")),
        ("is_enabled", "enable"),
        ("testcase_name", "case_name"),
        ("output_dtypes", "output_dtype"),
    ],
)
def test_a_near_miss_column_is_named(npuref_cli, right, wrong):
    Path("a.csv").write_text(KERNEL.replace(right, wrong))
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", "a.csv")
    assert status == 2 and f"'{wrong}' is not known, but is close to {right}" in err


def test_the_other_columns_of_ttk_are_ignored(tmp_path):
    others = "output_ori_shapes,output_formats,scalar_data_ranges,network_name,stc_input_dtypes,remark"
    (tmp_path / "a.csv").write_text(f"op_name,input_shapes,input_dtypes,{others}\nfloor,[[4]],int8")
    assert list(read(tmp_path / "a.csv", "floor")[0]) == ["floor-row1"]


def test_a_normal_distribution(tmp_path):
    x = atk_input(tmp_path, "fp64", [300_000], {"name": "nd", "mean": [10, 20], "std": [2, 3]})
    assert 10 < x.mean() < 20 and 2 < x.std() < 3
    assert abs(x[:1000].mean() - x[-1000:].mean()) < 0.5  # one mean for the whole tensor
    within = [(abs(x - x.mean()) < deviations * x.std()).mean() for deviations in (1, 2, 3)]
    assert within == pytest.approx([0.683, 0.954, 0.997], abs=0.01)
    assert hashlib.sha256(x.tobytes()).hexdigest()[:12] == "6b3907787dd6"


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("fp16", -65504, 65504), ("uint8", 0, 255), ("int64", -(2**63), 2**63 - 1), ("uint64", 0, 2**64 - 1)],
)
def test_a_normal_distribution_is_clipped_to_the_dtype(tmp_path, dtype, low, high):
    x = atk_input(tmp_path, dtype, [99], {"name": "nd", "mean": 0, "std": 1e30})
    assert sorted(set(x.tolist())) == pytest.approx([low, high], rel=1e-15)


def test_the_other_ranges_of_atk(tmp_path):
    assert set(atk_input(tmp_path, "bool", [16], [True, False]).tolist()) == {True, False}
    assert set(atk_input(tmp_path, "int8", [99], "(3, 5)").tolist()) == {3, 4, 5}
    assert set(atk_input(tmp_path, "int8", [99], "default").tolist()) > {-128, -1, 0, 1, 127}
    for shape, empty in [([2, 3], (0, 3)), ([2, 0], (2, 0)), ([], (0,))]:
        assert atk_input(tmp_path, "fp32", shape, ["null"]).shape == empty
        assert atk_input(tmp_path, "fp32", shape, "null").shape == empty


ODD_ROWS = {
    "a.json": json.dumps(
        [
            atk_case("complex64", [4], [0, 1], label=1),
            atk_case("int8", "wide", json.loads("[" * 30 + "]" * 30), label="../x"),
            {"inputs": atk_case("int8", [4], 0)["inputs"]},
            atk_case("fp32", [4], [0, 1]),
        ]
    ),
    "a.csv": "op_name,input_dtypes,input_shapes,is_enabled,testcase_name\n"
    "floor,complex64,[[4]]\nfloor,int8,((4,maybe,../x,more,cells\n,int8,[[4]]\nfloor,fp32,[[4]],,floor-0",
}


@pytest.mark.parametrize("name", ODD_ROWS)
@pytest.mark.parametrize("choice", [("--dtype", "fp32"), ("--only", "floor-0")])
def test_a_row_that_is_left_out_may_be_odd(npuref_cli, name, choice):
    Path(name).write_text(ODD_ROWS[name])
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", name, *choice)
    assert status == 0 and "1 rows of floor; skipped 3 " in err
    assert sorted(os.listdir("out")) == ["cases.csv", "cases.tsv", "floor-0", "manifest.json"]


@pytest.mark.parametrize("dtype", ["complex64", "bool"])
def test_a_row_of_another_dtype_shows_the_way_out(npuref_cli, dtype):
    Path("a.json").write_text(json.dumps([atk_case(dtype, [4], [0, 1], label=7)]))
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", "a.json")
    assert status == 2 and "(id 7), field dtype" in err and "--dtype" in err


def test_too_many_cases_are_refused_but_one_can_be_chosen(npuref_cli):
    Path("a.csv").write_text("op_name,input_shapes,input_dtypes\n" + "floor,[[4]],int8\n" * 10_001)
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", "a.csv")
    assert status == 2 and "limit of 10,000 cases" in err
    assert npuref_cli("gen", "floor", "out", "--cases", "a.csv", "--only", "floor-row10001")[0] == 0


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *(("a.csv", KERNEL.encode(encoding)) for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
        ("a.csv", SAVED["wide brackets"].decode().encode("gbk")),
        ("a.json", ATK.replace("self", "\u8f93\u5165").encode("gbk")),
    ],
    ids=["UTF-16", "UTF-16-LE", "UTF-16-BE", "GBK", "GBK JSON"],
)
def test_an_encoding_that_cannot_be_read_is_named(npuref_cli, name, data):
    Path(name).write_bytes(data)
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", name)
    assert status == 2 and "encoding" in err and "UTF-8" in err


def test_literals_agree_with_python():
    def tuples(value):
        if isinstance(value, dict):
            return {str(key): tuples(item) for key, item in value.items()}
        return tuple(map(tuples, value)) if isinstance(value, (list, tuple)) else value

    pieces = [*"(())[]{},,,:", "1", "-2", "-0.0", "1e-08", "0x1F", "'a,'", "None", "True"]
    draw, accepted = random.Random(0), 0
    for _ in range(20_000):
        text = " ".join(draw.choices(pieces, k=draw.randint(1, 6)))
        try:
            ours = parse_literal(text)
        except ValueError:
            continue
        accepted += 1
        assert repr(ours) == repr(tuples(ast.literal_eval(text))), text
    assert accepted > 1000
    text = "({'a': [1, (2,), (3)], 'b': {},}, - 4, +.5, 1_000, (), [],)"
    assert parse_literal(text) == tuples(ast.literal_eval(text))
    assert parse_literal("-float('inf'), inf, TRUE, fp16") == (-np.inf, np.inf, True, "fp16")


def test_literals_neither_warn_nor_touch_the_warning_filters(monkeypatch):
    with monkeypatch.context() as patch:  # under pytest, a warning is an error
        patch.delattr(warnings, "catch_warnings")
        assert parse_literal(r"'\d'") == r"\d"
        with pytest.raises(ValueError, match="not a Python literal"):
            parse_literal("1if 2else 3")


def test_python_reads_a_case_file_as_the_command_line_does(npuref_cli):
    Path("a.csv").write_text(
        'op_name,input_shapes,input_dtypes\nfloor,"((4, 16),)",fp16\nfloor,"((5,),)",fp16'
    )
    (case,) = testing.cases("floor", case_file="a.csv", without=["partial-block", "inf"], seed=3)
    _, _, err = npuref_cli(
        "gen", "floor", "out", "--cases", "a.csv", "--without", "partial-block,inf", "--seed", 3
    )
    (x,) = case.inputs
    assert "skipped 1 outside the limits" in err
    assert Path("out/floor-row1/input_0_float16.bin").read_bytes() == x.tobytes()
    # A row with no range gets the hard values that the limits allow.
    assert {0x8000, 0x8001, 0xFE00, 0x7BFF} < set(x.view(np.uint16).ravel().tolist()) and not np.isinf(
        x
    ).any()


def rows_of(tmp_path, op, header, *rows, **options):
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return testing.cases(op, case_file=tmp_path / "a.csv", **options)


def test_attributes_for_the_harness_are_not_the_ops(tmp_path):
    header = "op_name;input_shapes;input_dtypes;attributes"
    assert rows_of(tmp_path, "floor", header, "floor;((4,),);f32;{'is_contiguous': 1}")[0].attrs == {}
    entries = json.loads(ATK)
    entries[0]["inputs"].insert(
        1, {"name": "format", "type": "attr", "dtype": "non_param", "range_values": "ND"}
    )
    (tmp_path / "a.json").write_text(json.dumps(entries))
    assert digest(read(tmp_path / "a.json", "median_dim")[0]) == digest(
        read(DATA / "atk.json", "median_dim")[0]
    )


END_TO_END = [
    "testcase_name;api_name;tensor_view_shapes;tensor_dtypes;attributes;output_tensor_indexes",
    "function;torch.floor;((4, 5),);('f16',);{};",
    "with_out;torch.floor;((4, 5), (4, 5));('f16',);{};(1,)",
    "method;torch.Tensor.floor_;((4, 5),);('f16',);{};(0,)",
    "other;torch.floor_divide;((4,), (4,));('f16',);{};",
    "along;torch.median;((4, 5),);('f16',);{'dim': 1, 'keepdim': True};",
    "of_all;torch.median;((4, 5),);('f16',);{};",
]


@pytest.mark.parametrize(
    ("op", "ids"), [("floor", ["function", "with_out"]), ("floor_", ["method"]), ("median_dim", ["along"])]
)
def test_end_to_end_rows(tmp_path, op, ids):
    assert [(case.id, case.shape) for case in rows_of(tmp_path, op, *END_TO_END)] == [
        (id, (4, 5)) for id in ids
    ]


@pytest.mark.parametrize(
    ("name", "folder"),
    [("\u7528\u4f8b_1", "1"), ("\u53d6\u6574\uff08\u8fb9\u754c\uff09 a", "a"), ("\u4f8b" * 120, "case")],
)
def test_a_case_name_in_chinese(npuref_cli, tmp_path, name, folder):
    rows_of(
        tmp_path, "floor", "testcase_name;op_name;input_shapes;input_dtypes", f"{name};floor;((4,),);int8"
    )
    assert npuref_cli("gen", "floor", "c", "--cases", "a.csv", "--only", name)[0] == 0
    assert Path("c", f"{folder}-{hashlib.sha256(name.encode()).hexdigest()[:12]}").is_dir()  # where TTK looks
    copy_goldens("c")
    assert json.loads(npuref_cli("verify", "c", "--json")[1])["cases"] == [
        {"id": name, "ok": True, "verdict": "passed"}
    ]
    assert npuref_cli("test", "floor", "--cases", "a.csv", "--keep", "kept", "--", "true", "{case}")[0] == 1
    assert npuref_cli("verify", "kept")[0] == 1


def test_inputs_from_the_files_that_a_row_names(tmp_path):
    params, header = (
        np.float16([[1, 2], [3, np.inf]]),
        "op_name;input_shapes;input_dtypes;manual_input_binaries",
    )
    params.tofile(tmp_path / "p.bin")
    np.save(tmp_path / "i.npy", np.int32([[1], [0]]))
    np.int32([2, 0]).tofile(tmp_path / "outside.bin")

    def inputs(files):
        return rows_of(tmp_path, "gather_nd", header, f"gather_nd;((2,2),(2,1));(f16,i32);{files}")[0].inputs

    assert [x.tolist() for x in inputs(f"('p.bin', '{tmp_path}/i.npy')")] == [params.tolist(), [[1], [0]]]
    assert inputs("('p.bin', None)")[0].tolist() == params.tolist() != inputs("()")[0].tolist()
    for files, words in (
        ("absent.bin", "is missing"),
        ("('i.npy',)", "expected float16 of shape 2x2"),
        ("('p.bin', 'outside.bin')", "index-range"),
        ("(5,)", "not a path"),
    ):
        with pytest.raises(npuref.FileError, match=f"line 2, its input files: .*{words}"):
            inputs(files)


@pytest.mark.parametrize(
    ("strides", "offsets", "expected"),
    [
        ("((7, 2), (1, 3))", "(5, 0)", [(28, 8), (4, 12)]),
        ("((0, 9), None)", "", [(0, 36), (16, 4)]),
        ("((1, 1), (1, 1))", "", [(4, 4), (16, 4)]),
        ("((-4, 1), (4,))", "", [(16, 4), (16, 4)]),
        ("((9999999999, 1), None)", "", [(16, 4), (16, 4)]),
    ],
)
def test_a_row_keeps_the_strides_that_a_tensor_can_have(tmp_path, strides, offsets, expected):
    def kernel(x, out):
        seen.extend([x.strides, out.strides])
        npuref.floor(x, out=out)

    seen, header = [], "api_name;tensor_view_shapes;tensor_dtypes;tensor_view_strides;tensor_view_offsets"
    row = f"aclnnFloor;((3, 4), (3, 4));f32;{strides};{offsets}"
    rows_of(tmp_path, "floor", header, row)[0].check(kernel)
    assert seen == expected and not rows_of(tmp_path, "floor", header, row, without="strided")[0].layouts


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.csv", "operator,case_id,input_shape\nfloor,1,[4]"),
        ("cases.yaml", "cases:\n- operator: floor\n  case_id: 1"),
        ("cases.json", '[{"case_name": "a", "op": "Floor", "input_desc": []}]'),
    ],
)
def test_another_tools_file_is_not_blamed_on_its_encoding(npuref_cli, name, text):
    Path(name).write_text(text)
    status, _, err = npuref_cli("gen", "floor", "out", "--cases", name)
    assert status == 2 and "reads only TTK's" in err and "encoding" not in err and "UTF" not in err
