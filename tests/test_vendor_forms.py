"""--cases for the further ops: the vendor's spellings, the rows that are skipped, and our own cases.csv."""

import ast
import csv
import json
from pathlib import Path

import numpy as np
import pytest

from npuref import testing
from npuref._base.errors import FileError
from npuref._ops import CORE, built_in, find_op
from npuref.testing._files.vendor_kernels import KERNELS, WITH_FURTHER_DTYPES
from npuref.testing._run.selection import Selection

pytestmark = pytest.mark.usefixtures("npuref_cli")  # for its empty current folder

KERNEL = "op_name;input_shapes;input_dtypes;attributes;input_data_ranges;output_shapes;output_dtypes"
ACLNN = "api_name;tensor_view_shapes;tensor_dtypes;attributes;scalar_dtypes;scalar_data_ranges"


def read(op, rows, **options):
    """`rows` are ATK's inputs, or a line of a CSV."""
    if isinstance(rows, str):
        path, text = Path("a.csv"), f"{ACLNN if rows.startswith('aclnn') else KERNEL}\n{rows}"
    else:
        path, text = Path("a.json"), json.dumps([{"aclnn_name": find_op(op).api, "inputs": rows}])
    path.write_text(text)
    selection, op = Selection(case_file=path, **options), find_op(op)
    cases, _, notes = selection.choose(op, selection.in_force(op))
    return cases, notes[0]


def tensor(dtype, *shape, values="default"):
    return {"type": "tensor", "dtype": dtype, "shape": shape, "range_values": values}


def attr(name, values, kind="attr", dtype="int"):
    return {"name": name, "type": kind, "dtype": dtype, "range_values": values}


def array(name, *values):
    return [attr(name, value, "attrs") for value in values]


def scalar(value, dtype):
    return attr("value", value, "scalar", dtype)


X, INDEX = tensor("fp32", 3, 5), tensor("int64", 3, 2)
SCATTER = "((3, 5), (3, 2), (3, 2));(f32, i32, f32)"
PAD = "pad_v3;((3, 5), (4,), (1,));(f32, i32, f32)"
PADDED = "aclnnConstantPadNd;((3,), (6,));f32"
TAKE = "gather_v2;((3, 5), (7,), (1,));(f32, i32, i32)"
READ = [
    ("eq", "equal;((3, 5), (1,));f16;{'dynamic_shape': '[[-2], [1]]'}", {}),
    ("gt", "Greater;((3, 5), (5,));(f16,)", {}),
    ("where", "select_v2;((5,), (3, 5), (3, 1));(bool, f16, f16)", {}),
    ("where", "select;((3, 5), (3, 5), (3, 5));(bool, f16, f16)", {}),
    ("round", "round;((3,),);f32;{'decimals': 0}", {}),
    ("cast", "cast;((3,),);f32;{'dst_type': 6};;((3,),);i16", {"to": np.int16}),
    ("cast", "aclnnCast;((3,), (3,));(i8, f32);{'dtype': 0}", {"to": np.float32}),
    ("cast", [X, attr("dtype", 9)], {"to": np.int64}),
    ("sort", "sort;((3, 5),);f32;{'Axis': 0, 'y2_dtype': 9}", {"dim": 0}),
    ("sort", "sort;((3, 5),);f32;{'dim': 0}", {"dim": 0}),
    ("sort", "sort;((3, 5),);f32", {"dim": -1}),
    ("sort", [X, attr("", True), attr("", 0), attr("", False)], {"stable": True, "descending": False}),
    ("sort", [X, attr("dim", [-2, 1])], {"dim": 1}),
    ("topk", "top_k_v2;((3, 5), (1,));(f32, i32);{'sorted': True};((0, 1), (4, 4))", {"k": 4, "dim": -1}),
    ("topk", "TopKV2;((3, 5), (1,));(f32, i32);{'k': [2], 'sort_policy': 1};((0, 1), (4, 4))", {"k": 2}),
    ("topk", [X, attr("", 2), attr("", 0), attr("", 0), attr("", ["inf"])], {"k": 2, "largest": False}),
    ("kthvalue", "kth_value;((3, 5),);f32;{'k': 2};;((3, 1), (3, 1))", {"keepdim": True}),
    ("kthvalue", "kthvalue;((3, 5),);f32;{'k': 2, 'dim': 1};;((3,), (3,))", {"keepdim": False}),
    ("argmax", "arg_max_v2;((3, 5), ());(f32, i64);{'dimension': 0, 'dtype': 9}", {"dim": 0}),
    ("argmin", "arg_min;((3, 5), ());(f32, i64);{'dimension': 1}", {"dim": 1}),
    ("gather", "gather_elements;((3, 5), (2, 5));(f32, i32)", {"dim": 0}),
    ("index_select", f"{TAKE};{{'axis': 1, 'batch_dims': 0}}", {"dim": 1}),
    ("scatter", f"scatter_elements_v2;{SCATTER};{{'axis': 1, 'reduction': 'none'}}", {"dim": 1}),
    ("scatter", [X, attr("", 1), INDEX, X, attr("", 0)], {"dim": 1}),
    ("scatter_nd", "scatter_nd;((3, 5), (2, 1), (2, 5));(f32, i32, f32)", {}),
    ("scatter_nd_", "scatter_nd_update;((3, 5), (2, 1), (2, 5));(f32, i32, f32);{'use_locking': 0}", {}),
    ("permute", "transpose;((3, 5), (2,));(f32, i32);{'perm': [1, 0]}", {"dims": (1, 0)}),
    ("permute", [tensor("fp32"), []], {"dims": ()}),
    ("flip", "reverse_v2;((3, 5), (1,));(f32, i32);{'axis': [-1]}", {"dims": (-1,)}),
    ("flip", [X, array("dims", 1)], {"dims": (1,)}),
    (
        "pad",
        f"{PAD};{{'paddings': [[1, 2], [3, 4]], 'constant_values': 7}}",
        {"pad": (3, 4, 1, 2), "value": 7},
    ),
    (
        "pad",
        f"{PAD};{{'paddings': [1, 2, 3, 4], 'paddings_contiguous': False}};((0, 1), (0, 1), (8, 8))",
        {"pad": (2, 4, 1, 3), "value": 8},
    ),
    ("pad", "pad_v3;((3,), (2,), None);(f32, i32, f32);{'paddings': [1, 2]}", {"value": 0}),
    ("pad", [X, array("pad", 1, [0, 6]), scalar([-5, 5], "int8")], {"pad": (1, 6), "value": 5}),
    ("pad", [X, array("pad", 1, 2), scalar(0.1, "fp16")], {"value": float(np.float16(0.1))}),
    ("pad", [X, array("pad", 1, 2), scalar(0.1, "bf16")], {"value": 0.10009765625}),
    ("pad", f"{PADDED};{{'pad': [1, 2]}};(f32,);((4, 4),)", {"value": 4}),
    ("pad", f"{PADDED};{{'pad': [1, 2], 'value': 2.5}};(i32,);((4, 4),)", {"value": 2}),
]


@pytest.mark.parametrize(("op", "rows", "attrs"), READ)
def test_a_form_of_the_vendors_is_read(op, rows, attrs):
    (case,), _ = read(op, rows)
    assert {name: case.attrs[name] for name in attrs} == attrs
    case.check(find_op(op))


SKIPPED = [
    ("round", "round;((3,),);f32;{'decimals': 2}", "whose decimals is not 0"),
    ("maximum", "maximum;((3,), (3,));(f16, f32)", "with inputs of two dtypes"),
    ("eq", "aclnnEqTensor;((3,), (3,), (3,));f32", "whose output is cast to another dtype"),
    ("where", "select;((3,), (3, 3), (3, 3));(bool, f16, f16)", "with shapes for which select is another op"),
    ("where", [tensor("uint8", 3, 5), X, X], "whose condition is uint8"),
    ("cast", [X, attr("dtype", 17)], "with complex numbers or 8-bit floats"),
    ("cast", "cast;((3,),);hifloat8;{'dst_type': 1}", "with complex numbers or 8-bit floats"),
    ("flip", [tensor("complex64", 3), array("dims", 0)], "with complex numbers or 8-bit floats"),
    ("sort", [tensor("fp32", *[1] * 9), attr("dim", 0)], "with more than 8 axes"),
    ("sort", [X, attr("dim", [-4, 3])], "with a range for an attribute, whose end is not valid"),
    ("sort", "sort;((3,),);f32;;;;(f32, i32)", "with positions that need --index-dtype int32"),
    (
        "argmax",
        "aclnnArgMax;((3,), ());(f32, i32);{'dim': 0}",
        "with positions that need --index-dtype int32",
    ),
    ("topk", "top_k_v2;((5,), (1,));f32;{'k': 1, 'sorted': False}", "whose sorted is not True"),
    ("topk", "top_k_v2;((5,), (1,));f32;;((0, 1), (1, 4))", "whose k is drawn at random"),
    ("index_select", f"{TAKE};{{'axis': 1, 'batch_dims': 1}}", "whose batch_dims is not 0"),
    (
        "index_select",
        f"{TAKE.replace('(7,)', '()')};{{'axis': 1}}",
        "with shapes for which gather_v2 is another op",
    ),
    (
        "scatter",
        f"scatter_elements;{SCATTER};{{'axis': 1, 'reduction': 'add'}}",
        "whose reduction is not none",
    ),
    ("scatter", [X, attr("dim", 1), INDEX, X, attr("reduce", 1)], "whose reduce is not 0"),
    (
        "scatter_nd",
        "scatter_nd;((2, 1), (2,), (1,));(i32, f32, i32);{'shape': [4]}",
        "with the attribute shape",
    ),
    ("scatter_nd_", [X, tensor("int32", 4, 1), tensor("fp32", 4, 5)], "with more indices than places"),
    ("pad", f"{PAD};{{'paddings': [1, 1, 1, 1], 'mode': 'edge'}}", "whose mode is not constant"),
    (
        "pad",
        f"{PAD};{{'paddings': [1, 1], 'constant_values': 0}}",
        "with shapes for which pad_v3 is another op",
    ),
    (
        "pad",
        [tensor("int8", 3), array("pad", 1, 2), scalar(300, "int32")],
        "whose value does not fit the dtype",
    ),
    ("pad", [X, array("pad", 1, 2), scalar(-3, "uint8")], "with a scalar that does not fit its own dtype"),
]


@pytest.mark.parametrize(("op", "rows", "reason"), SKIPPED)
def test_another_call_is_skipped_with_its_reason(op, rows, reason):
    with pytest.raises(FileError, match=f"0 rows of {op}; skipped 1 {reason}$"):
        read(op, rows)


BROKEN = [
    ("sort", "sort;((3, 5),);f32;{'axis': 2}", "column attributes: sort: dim=2"),
    ("sort", "sort;((3, 5),);f32;{'axis': 0, 'dim': 1}", "dim is given twice"),
    ("sort", "sort;((3, 5),);f32;{'order': 0}", "no attribute 'order'"),
    ("sort", "aclnnSort;((3,), (3,), (3,));(f32, f32, i32);{'dim': 0}", "must be int64"),
    ("sort", "aclnnSort;((3,), (3,), (3,));(f32, f32, i64);{'axis': 0}", "no attribute 'axis'"),
    ("sort", [tensor("complex64", 3), attr("dim", 0)], "not one of the dtypes"),
    ("cast", "aclnnCast;((3,), (3,));(i8, f16);{'dtype': 0}", "must be float32"),
    ("cast", [X, attr("dtype", 99)], "not one of the dtypes"),
    ("topk", "top_k_v2;((5,), (1,), (1,));f32;{'k': 1}", "found 3 shapes"),
    ("topk", "top_k_v2;((5,), (1,));f32;{'k': 1, 'sorted': maybe}", "not True or False"),
    ("permute", [X, array("dims", 0, 0)], "names an axis twice"),
    ("permute", [X, [X]], "nor a list of attrs"),
    ("pad", f"{PAD};{{'paddings': [1, 2, 3], 'constant_values': 0}}", "two numbers for each axis"),
    ("pad", f"{PAD};{{'paddings': 1, 'constant_values': 0}}", "not a list of integers"),
    ("pad", f"{PADDED};{{'pad': [1, 2]}};(wide,)", "column scalar_dtypes"),
]


@pytest.mark.parametrize(("op", "rows", "words"), BROKEN)
def test_a_broken_row_is_no_other_call(op, rows, words):
    with pytest.raises(FileError, match=words):
        read(op, rows)


def test_the_other_rows_still_run_and_the_index_dtype_chooses_among_them():
    rows = "sort;((3,),);f32;;;;(f32, i32)\nsort;((4,),);f32;;;;(f32, i64)"
    for stated, shape, other in [(None, (4,), "int32"), ("int32", (3,), "int64")]:
        (case,), counts = read("sort", rows, index_dtype=stated)
        assert case.shape == shape and case.output_specs[1].dtype != other
        assert counts.endswith(f"1 rows of sort; skipped 1 with positions that need --index-dtype {other}")


def test_a_range_for_an_attribute_is_counted():
    assert "1 with a range for an attribute" in read("sort", [X, attr("dim", [-2, 1])])[1]
    assert "range" not in read("sort", [X, attr("dim", [1, 1])])[1]


@pytest.mark.parametrize("rows", ["select_v2;((3,), (3,), (3,));(bool, f32, f32)", [tensor("bool", 5), X, X]])
def test_dtypes_choose_by_the_data_and_not_by_the_condition(rows):
    assert len(read("where", rows, dtypes=[np.dtype("float32")])[0]) == 1


def test_drawn_values_have_one_right_result():
    (case,), _ = read("scatter_nd_", [X, tensor("int32", 15, 2, values=[0]), tensor("fp32", 15)])
    assert len(np.unique(case.inputs[1], axis=0)) == 15
    (case,), _ = read("cast", [tensor("fp32", 500, values=["-inf", "inf"]), attr("dtype", 2)])
    assert -129 < case.inputs[0].min() < case.inputs[0].max() < 128


def test_the_table_names_only_what_the_ops_have():
    assert built_in().keys() >= WITH_FURTHER_DTYPES
    for kernel in KERNELS.values():
        tensors = [kernel.names.get(name, name) for name in kernel.tensors]
        assert {*kernel.names.values(), *kernel.defaults, *tensors} <= {*find_op(kernel.op).signature.types}


def generated(npuref_cli, op, *options):
    assert npuref_cli("gen", op, "out", "--count", "24", "--max-elements", "2000", *options)[0] == 0
    with open("out/cases.csv") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("op", sorted(built_in().keys() - CORE.keys()))
def test_a_generated_csv_reads_back_as_the_same_cases(npuref_cli, op):
    generated(npuref_cli, op)
    assert npuref_cli("gen", op, "again", "--cases", "out/cases.csv", "--seed", "1")[0] == 0
    first, second = (
        json.loads(Path(root, "manifest.json").read_text())["cases"] for root in ("out", "again")
    )
    assert repr(first) == repr(second)  # with the checksums, and with the sign of a zero


@pytest.mark.parametrize(
    ("op", "types"),
    [
        ("cast", {"dtype": int}),
        ("sort", {"stable": bool, "dim": int, "descending": bool}),
        ("topk", {"k": int, "dim": int, "largest": bool, "sorted": bool}),
        ("scatter", {"dim": int, "reduce": int}),
        ("pad", {"pad": tuple, "value": int}),
    ],
)
def test_a_generated_csv_has_the_headers_arguments(npuref_cli, op, types):
    for row in generated(npuref_cli, op, "--dtype", "int32"):
        assert {name: type(value) for name, value in ast.literal_eval(row["attributes"]).items()} == types
        assert row["api_name"] == find_op(op).api
        assert row.get("scalar_dtypes") == ("('int64',)" if op == "pad" else None)


@pytest.mark.parametrize("op", ["ceil", "trunc", "round"])
def test_rounding_is_generated_at_the_kernel_level(npuref_cli, op):
    assert {row["op_name"] for row in generated(npuref_cli, op, "--dtype", "fp16")} == {op}


def test_an_id_of_ours_may_be_longer_than_another_name():
    name = "where-float32-" + "x" * 120
    header = "testcase_name;op_name;input_shapes;input_dtypes"
    Path("a.csv").write_text(f"{header}\n{name};where;((3,), (3,), (3,));(bool, f32, f32)")
    assert [case.id for case in testing.cases("where", case_file="a.csv")] == [name]
