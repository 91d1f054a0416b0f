"""Ops of the user's own."""

import json
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import described
import numpy as np
import pytest
from conftest import copy_goldens
from definitions import assert_same, numbers
from hypothesis import given, settings
from hypothesis import strategies as st

import npuref
from npuref import OpError, define, testing
from npuref._base import dtypes
from npuref.testing import strategies, ttk

EXAMPLES = Path(__file__).parents[1] / "examples"
DESCRIBED = Path(__file__).with_name("described.py")
OPS = {name: getattr(described, name) for name in ("ceil", "trunc", "round", "kthvalue")}
OPS["nanmedian"] = runpy.run_path(str(EXAMPLES / "nanmedian_op.py"))["nanmedian"]
X = np.float32([[3, np.nan, 1, 2], [-1.5, 0.5, 2.5, -0.5]])


def test_the_examples_on_known_values():
    assert_same(OPS["ceil"](X[1]), np.float32([-1, 1, 3, -0.0]))
    assert_same(OPS["trunc"](X[1]), np.float32([-1, 0, 2, -0.0]))
    assert_same(OPS["round"](X[1]), np.float32([-2, 0, 2, -0.0]))
    assert OPS["nanmedian"](X, 1).indices.tolist() == [3, 3]
    assert OPS["kthvalue"](X, 4, 1, True).indices.tolist() == [[1], [2]]
    assert OPS["kthvalue"](7, k=1, dim=-1) == (7, 0)


@pytest.mark.parametrize("name", ["float16", "float32"])
@pytest.mark.parametrize("size", [128, 129, 65535, 65536, 300_000])
def test_a_large_tensor_gives_what_the_function_gives(name, size):
    x = (np.arange(size) * 0.37 - 9000).clip(max=60000).astype(name)[::-1]
    assert numbers(OPS["ceil"](x)) == np.ceil(numbers(x)).tolist()
    is_big = define("is_big", lambda x: x > 5, like="signbit")
    assert_same(is_big(x, out=np.empty(size, np.int16)), (x > 5).astype(np.int16))


@pytest.mark.parametrize(
    ("like", "definition"),
    [
        ("floor", lambda x: x),
        ("floor_", lambda x: x[...]),
        ("floor_", lambda x: x.fill(3)),
        ("signbit", lambda x: x != x),
        ("median_dim", npuref.median_dim),
        ("gather_nd", npuref.gather_nd),
    ],
)
def test_each_kind_passes_itself_and_fails_another(like, definition):
    op = define("mine", definition, like=like, dtypes=["f16", "i32"])
    testing.run_suite(op, op, level="quick", max_elements=3000).require()

    def other(x, *rest, **attrs):
        return x.fill(1) if like == "floor_" else op(np.ones_like(x), *rest, **attrs)

    summary = testing.run_suite(op, other, level="quick", max_elements=3000, max_failures=2)
    with pytest.raises(AssertionError, match=r"^mine-"):
        eval(summary.smallest[0].reproduce, {"npuref": npuref, "mine": op, "kernel": other})


def test_any_position_of_the_value_passes_unless_exact():
    call = OPS["kthvalue"], [np.float32([5, 5, 5, 9])], [np.float32(5), np.int64(2)]
    assert [
        testing.check(*call, k=k, dim=0, exact=exact).ok
        for k, exact in ((1, False), (1, True), (3, True), (4, False))
    ] == [True, False, True, False]


@pytest.mark.parametrize("exact", [False, True])
def test_an_own_op_takes_any_nan_and_unless_exact_any_zero(exact):
    def passes(row, value, position):
        outputs = [np.float32(value), np.int64(position)]
        return testing.check(OPS["kthvalue"], [np.float32(row)], outputs, k=2, dim=0, exact=exact).ok

    assert passes([np.nan, -np.nan], np.nan, 1) and passes([0.0, -0.0], -0.0, 1)
    assert passes([np.nan, -np.nan], np.nan, 0) == passes([0.0, -0.0], 0.0, 0) == (not exact)
    assert not passes([0.0, -0.0], -0.0, 2)


def test_an_added_attribute_takes_its_ends_and_is_checked():
    cases = testing.cases(OPS["kthvalue"], dtypes=["i8"])
    places = {
        (case.attrs["k"] == 1, case.attrs["k"] == case.shape[case.attrs["dim"]])
        for case in cases
        if case.shape
    }
    assert len(places) == 4
    for k in (0, 5, 1.0, None):
        with pytest.raises(OpError, match=f"k={k}"):
            OPS["kthvalue"](X, k, 1)


@settings(max_examples=30)
@given(st.sampled_from(list(OPS.values())).flatmap(strategies.calls))
def test_hypothesis(call):
    call.check(call.op)


@pytest.mark.parametrize(
    ("like", "definition", "words"),
    [
        ("floor", lambda x: 1 / 0, "raised ZeroDivisionError"),
        ("floor", lambda x: sys.exit(0), "raised SystemExit"),
        ("floor", lambda x: x.fill(0), "read-only"),
        ("floor", lambda x: x.astype("f8"), "gave out as float64"),
        ("floor", lambda x: x[None], "but must give float32 of shape"),
        ("signbit", np.sign, "must give bool"),
        ("median_dim", lambda x, dim, keepdim: x, "gave 1 results"),
        (
            "median_dim",
            lambda x, dim, keepdim: (x.max(dim, keepdims=keepdim), x.argmin(dim, keepdims=keepdim)),
            "do not hold",
        ),
    ],
)
def test_a_bad_definition_is_blamed_and_not_the_kernel(like, definition, words):
    op = define("bad", definition, like=like, dtypes="f32")
    for kernel in (getattr(npuref, like), lambda *inputs, **attrs: getattr(npuref, like)(*inputs, **attrs)):
        with pytest.raises(OpError, match=f"the definition is at fault.*{words}"):
            testing.run_suite(op, kernel, level="quick", max_elements=3000)


@pytest.mark.parametrize(
    "keywords",
    [
        {"like": "sqrt"},
        {"like": OPS["ceil"]},
        {"dtypes": ["bool"]},
        {"dtypes": []},
        {"attributes": {"k": [1]}},
        {"name": "../x"},
    ],
)
def test_define_refuses(keywords):
    with pytest.raises(OpError):
        define(**{"name": "mine", "definition": lambda x: x, "like": "floor", **keywords})


def test_an_attribute_may_not_hide_an_option():
    with pytest.raises(OpError, match="the name target is taken"):
        define("shifted", lambda x, target: x, like="floor", attributes={"target": [1]})


def test_its_dtypes_and_its_models_targets_both_hold():
    for x, target in ((np.int32([1]), None), (X, "Ascend310P")):
        with pytest.raises(OpError, match="-support"):
            OPS["ceil"](x, target=target)


@pytest.mark.parametrize("name", OPS)
def test_the_command_line_and_a_folder_that_needs_no_code(npuref_cli, name):
    shutil.copy(EXAMPLES / "nanmedian_op.py" if name == "nanmedian" else DESCRIBED, "mine.py")
    op = f"mine.py:{name}"
    assert (
        npuref_cli("test", op, "--python", op, "--count", 30, "--dtype", "bf16", "--max-elements", "3000")[0]
        == 0
    )
    assert npuref_cli("gen", op, "cases", "--dtype", "f32", "--shape", "7x9", "--count", 20)[0] == 0
    assert npuref_cli("gen", op, "again", "--cases", "cases/cases.csv")[0] == 0
    Path("mine.py").write_text("raise SystemExit")
    copy_goldens("cases")
    assert npuref_cli("verify", "cases")[0] == 0
    spoilt = next(Path("cases").glob("*-mixed-*/output_0_*"))
    np.negative(np.fromfile(spoilt, "f4")).tofile(spoilt)
    status, out, _ = npuref_cli("verify", "cases", "--again", "--json")
    assert status == 1 and [each["id"] for each in json.loads(out)["failures"]] == [spoilt.parent.name]


def test_an_added_attribute_is_a_flag(npuref_cli):
    np.save("x.npy", X)
    call = [f"{DESCRIBED}:kthvalue", "-i", "x.npy", "-o", "v.npy", "i.npy", "--dim", 1]
    assert npuref_cli("golden", *call, "--k", 3)[0] == 0 and np.load("v.npy").tolist() == [3, 0.5]
    assert [npuref_cli("check", *call, *k)[0] for k in (["--k", 3], ["--k", 2], [])] == [0, 1, 2]


def test_the_ttk_plugin():
    class Ceil(ttk.Plugin):
        op = OPS["ceil"]

    (golden,), context = Ceil.golden(X), SimpleNamespace(input_tensors=[X], attributes={})
    assert [
        Ceil.compare(out, golden, compare_context=context)["pass"] for out in (np.ceil(X), np.floor(X))
    ] == [True, False]


NOT_ELEMENTWISE = {
    "less its minimum": lambda x: x - x.min(),
    "less each row's maximum": lambda x: x - x.max(-1, keepdims=True),
    "running maximum": lambda x: np.maximum.accumulate(x.ravel()).reshape(x.shape),
    "rolled": lambda x: np.roll(x, 1),
    "flipped": np.flip,
    "a short cut if all are positive": lambda x: x if (x > 0).all() else -x,
}


@pytest.mark.parametrize("definition", NOT_ELEMENTWISE.values(), ids=NOT_ELEMENTWISE)
@pytest.mark.parametrize("name", ["float16", "float32", "int32"])
@pytest.mark.parametrize("size", [1, 100, 3_000_000])
def test_a_definition_that_is_not_elementwise_gives_no_golden(definition, name, size):
    with pytest.raises(OpError, match="the definition is at fault: it is not elementwise"):
        define("bad", definition, like="floor")(np.ones(size, name))


def test_a_large_tensor_shows_what_small_ones_do_not():
    op = define("bad", lambda x: x - x[:1] * (x.size > 1000), like="floor")
    with pytest.raises(OpError, match="not elementwise"):
        op(np.arange(3_000_000, dtype=np.float32))


@pytest.mark.parametrize("is_hit", [lambda x: x == 0, np.isnan, np.isinf, lambda x: x < 0])
def test_long_rows_do_not_hide_that_a_definition_looks_at_other_rows(is_hit):
    roles = {"x": npuref.In("*o n *i"), "dim": npuref.Axis("n"), "out": npuref.Out("*o n *i")}
    op = define("bad", lambda x, dim: np.where(is_hit(x), np.nanmax(x, initial=0), x).astype(x.dtype), roles)
    with pytest.raises(OpError, match="not elementwise"):
        op(np.ones((3000, 100), np.float32), 1)


def test_a_definition_need_not_take_values_that_it_is_never_given():
    def root(x):
        assert (x >= 0).all()
        return np.sqrt(x)

    assert define("root", root, like="floor")(np.float32([4, 9])).tolist() == [2, 3]


def test_a_plain_sort_is_right_for_bfloat16_with_nans():
    row = np.uint16([0x40A0, 0x7F81, 0x3F80, 0x4080, 0xFFC2, 0x4000, 0x8000])  # 5, NaN, 1, 4, -NaN, 2, -0
    for k, position in enumerate([6, 2, 5, 3, 0, 1, 4], 1):
        value, index = OPS["kthvalue"](row.view(dtypes.parse("bf16")), k, 0)
        assert (value.dtype.name, value.view(np.uint16), index) == ("bfloat16", row[position], position)


def test_flags_that_start_with_one_word_have_ids_of_their_own():
    def rounded(x, round_up=False, round_even=False):
        return np.ceil(x) if round_up else np.rint(x) if round_even else np.floor(x)

    def kernel(x, round_up, round_even):
        return op(x, round_up, False)

    flags = dict.fromkeys(("round_up", "round_even"), (False, True))
    op = define("rounded", rounded, like="floor", dtypes="f32", attributes=flags)
    ids = [
        f"rounded-float32-mixed-99{words}"
        for words in ("", "-round_up", "-round_even", "-round_up-round_even")
    ]
    assert [case.run(kernel).ok for case in testing.cases(op, only=ids)] == [True, True, False, True]
    for failure in testing.run_suite(op, kernel, level="quick", max_elements=3000).smallest:
        with pytest.raises(AssertionError):
            eval(failure.reproduce, {"npuref": npuref, "rounded": op, "kernel": kernel})


def test_an_attribute_is_checked_against_the_whole_tensor_and_not_its_parts():
    choices = {"n": lambda x: range(x.ndim + 1)}
    op = define("shifted", lambda x, n: x >> np.int32(n), like="floor", dtypes="i32", attributes=choices)
    assert (op(np.full((600, 600), 12, np.int32), 2) == 3).all()
