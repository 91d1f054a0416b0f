"""What a run says about its failures: one group for each bug, tried hints, and lines that fail again."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from described import maximum, topk
from kernels import UNMODELLED, WRONG, quiet
from kernels.parts import (
    flush_subnormals,
    in_place,
    on,
    only_if,
    rounding,
    sorting,
    spoiling,
    via,
    writing,
    zero_from,
)

import npuref
from npuref import define, testing
from npuref.testing._run import trials

pytestmark = pytest.mark.usefixtures("scratch")

SMALL = {"count": 60, "max_elements": 5000}


def run(op, kernel, **options):
    """Also holds the investigation to its launches."""
    calls = []

    def counting(*inputs, **attrs):
        calls.append(None)
        return quiet(kernel)(*inputs, **attrs)

    summary = testing.run_suite(op, counting, **SMALL | options)
    assert len(calls) <= summary.total + trials.LAUNCHES_FOR_A_GROUP * len(summary.groups)
    return summary


def causes(summary):
    return sorted(group.cause for group in summary.groups)


def hints(summary):
    return [limit for failure in summary.smallest for limit in failure.report.limits]


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("floor: zeroes its last element", "floor-float32-specials-127"),
        ("median_dim: ignores the last element", "median_dim-float32-mixed-4-dim0"),
        ("median_dim: takes the maximum", "median_dim-float32-mixed-40x2-dim1"),
        ("signbit: always true", "signbit-uint8-mixed-100"),
    ],
)
def test_what_fits_one_call_by_chance_is_not_said_once_a_new_case_has_refuted_it(name, only):
    op, kernel = UNMODELLED[name]
    summary = run(op, kernel, only=only)
    (before,), (after,) = summary.reports.values(), summary.smallest
    tempting = [
        name for name in (*before.causes, *before.fits) if not re.search("wrong values|one value", name)
    ]
    assert tempting and not any(name.removeprefix("this is ") in str(after) for name in tempting)
    assert "negative-zero" not in str(after)


@pytest.mark.parametrize(
    "name", ["floor: rounds halves up", "signbit: x < 1", "gather_nd: rotates each tuple"]
)
def test_a_mistake_that_is_true_of_some_calls_does_not_split_the_bug(name):
    assert causes(run(*UNMODELLED[name])) == ["wrong values"]


@pytest.mark.parametrize("op", ["floor", "signbit", "gather_nd", "median_dim"])
def test_a_kernel_that_adds_to_its_output_is_not_told_that_it_writes_nothing(op):
    kernel = writing(op, lambda out, result: np.add(out, result, out))
    zeros = {"signbit": "signbit-uint8-mixed-100-out.int16", "median_dim": "median_dim-int8-mixed-9x1-dim1"}
    for options in ({"count": 30}, {"only": zeros[op]}) if op in zeros else ({"count": 30},):
        summary = testing.run_suite(op, quiet(kernel), max_elements=5000, **options)
        assert len(summary.groups) == 1 and "never written" not in str(summary)


def test_a_bug_that_needs_no_strides_is_not_blamed_on_them():
    def in_fortran_order(x):
        return npuref.floor(x).ravel("F").reshape(x.shape)

    assert "strides were ignored" not in str(run("floor", in_fortran_order, dtypes="f32"))
    assert "needs rank 2" in str(run("floor", in_fortran_order, only="floor-float32-mixed-1x6x1x5x1"))


def test_a_bug_from_rank_3_is_not_blamed_on_a_layout():
    kernel = only_if(
        lambda x: x.ndim > 2, lambda x: npuref.floor(x).swapaxes(0, 1).reshape(x.shape), npuref.floor
    )
    summary = run("floor", kernel, count=100, seed=3)
    assert causes(summary) == ["wrong values"] and "the layout matters" not in str(summary)


def test_a_length_that_fails_is_not_taken_for_a_threshold():
    kernel = only_if(lambda x: x.size % 2 == 0, np.zeros_like, npuref.floor)
    assert "fails at 2, and passes again at 3" in str(run("floor", kernel, only="floor-int8-positive-40"))


def test_a_layout_matters_only_if_the_dense_call_passes():
    kernel = only_if(lambda x: x.flags.c_contiguous, lambda x: 1 / 0, np.zeros_like)
    summary = run("floor", kernel, only="floor-int8-mixed-9-x.spaced")
    assert summary.failures and "layout" not in str(summary.smallest[0])


def test_with_no_new_case_a_fact_that_may_be_chance_is_only_said_to_fit():
    only = ["floor-float32-specials-46-x.uniform", "floor-float32-specials-400"]
    mostly_zeros = spoiling("floor", lambda flat, x: np.copyto(flat, 0, where=np.arange(flat.size) % 8 < 7))
    summary = run("floor", mostly_zeros, only=only, shrink=False)
    assert "this fits: only the sign of zero differs" in str(summary)
    assert not any("sign of zero" in cause for cause in causes(summary))
    assert causes(run("floor", lambda x: np.floor(x) + 0, only=only, shrink=False, without="nan")) == [
        "only the sign of zero differs"
    ]


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("floor: unit axes squeezed", ["floor-int8-mixed-1", "floor-int8-mixed-4x1x64"]),
        (
            "gather_nd: a tail of one is lost",
            ["gather_nd-float16-mixed-37-int64-16385x1", "gather_nd-float32-last-3072-int32-4097x1"],
        ),
        (
            "median_dim: exactly 256 repeats wrap to none",
            ["median_dim-int8-mixed-2x8192-dim0", "median_dim-int8-mixed-8192x3-dim1"],
        ),
    ],
)
def test_a_bug_that_only_some_sizes_show_is_not_split_by_a_need_that_it_lacks(name, only):
    summary = run(*WRONG[name], only=only, max_elements=30_000)
    assert len(summary.failures) == 2 and len(summary.groups) == 1


def test_with_no_new_case_a_mistake_that_other_failures_contradict_is_not_said_to_fit():
    assert "this fits" not in str(run(*UNMODELLED["floor: rounds halves up"], shrink=False))


def test_a_mistake_in_a_result_of_another_dtype_is_named():
    op = define(
        "halve",
        lambda x: x.astype("f2"),
        {"x": npuref.In("*s"), "out": npuref.Out("*s", "f16", any_nan=True)},
    )
    assert "flushed to zero" in causes(run(op, lambda x: flush_subnormals(op(x)), dtypes="f32", count=20))[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: np.where(np.isnan(x), 0, x), "NaNs became 0"),
        (lambda x: x.clip(-65504, 65504), "saturation: values past some limit became that limit"),
        (np.nan_to_num, "saturation: values past some limit became that limit, and NaNs became 0"),
    ],
)
def test_a_mistake_is_told_from_those_that_include_it(change, cause):
    assert causes(run("floor", lambda x: np.floor(change(x)).astype(x.dtype), dtypes="f16", count=15)) == [
        cause
    ]


@pytest.mark.parametrize(
    ("function", "seed"),
    [(lambda x: np.floor(x + 0.5), 5), (lambda x: np.ceil(np.where(np.abs(x) < 1e-37, x * 0, x)), 7)],
)
def test_mistakes_that_are_nearly_right_do_not_vouch_for_each_other(function, seed):
    summary = run("floor", rounding(function), seed=seed, count=30, max_elements=3000)
    assert not re.search("nearest|truncation", str(summary))


def test_an_inverted_signbit_is_named_although_unsigned_types_give_one_value():
    assert causes(run("signbit", lambda x: np.asarray(~npuref.signbit(x)))) == ["the result is inverted"]


def test_an_output_of_zeros_fits_no_mistake_that_gives_zeros():
    kernel = only_if(lambda x: x.size == 777, lambda x: np.zeros(x.shape, bool), npuref.signbit)
    (cause,) = causes(run("signbit", kernel, only="signbit-int64-mixed-777"))
    assert "holds one value" in cause


def test_an_op_has_its_own_mistakes_and_none_of_its_model():
    def kth(x, dim, keepdim):
        return sorting(place=lambda n: min(1, n - 1))(x, dim, keepdim)

    second, upper = define("second", kth, like="median_dim"), sorting(place=lambda n: n // 2)
    assert causes(run(second, upper, dtypes="i32", count=20)) == ["wrong values"]
    listing = define("second", kth, like="median_dim", mistakes={"the middle was taken": upper})
    assert causes(run(listing, upper, dtypes="i32", count=20)) == ["the middle was taken"]


def test_an_own_op_has_the_mistakes_of_any_op():
    summary = run(topk, lambda x, **attrs: topk(via(x, "f4"), **attrs), dtypes="f64", count=20)
    assert causes(summary) == ["values passed through float32"]


def test_a_maximum_that_ignores_nans_is_one_bug_in_a_short_run():
    summary = run(maximum, np.fmax, count=12, dtypes=["f16", "f32"], pass_out=False)
    assert len(summary.groups) == 1 and hints(summary) == [("without", ["nan"])]


def median_with_four_bugs(x, dim, keepdim):
    values, indices = npuref.median_dim(via(x, "f4") if x.dtype == "i4" else x, dim, keepdim)
    length = x.shape[dim] if x.ndim else 1
    if length > 1000:
        return npuref.median_dim(np.take(x, range(1000), dim), dim, keepdim)
    if length == 3 and x.dtype == "f2":
        values[...] = 60000  # its padding
    return values, indices - 999 * (length == 2)


def test_each_of_four_bugs_gets_a_group():
    summary = run("median_dim", median_with_four_bugs, dtypes=["f16", "i32"], count=90)
    assert causes(summary) == [
        "a value is not in its row",
        "an index lies outside its axis",
        "values passed through float32",
        "wrong values",
    ]


def test_two_faults_in_one_output_are_both_named_and_alike_in_every_report():
    def kernel(x, out):
        kept = out.flat[-1:].copy()
        out[...] = rounding(np.trunc)(x)
        out.flat[-1:] = kept

    summary = testing.run_suite("floor", quiet(kernel), dtypes="f32", count=20, max_elements=5000)
    assert [cause.split(":")[0] for cause in causes(summary)] == ["never written", "truncation"]
    both = [each for each in summary.failures if len(each.report.causes) == 2]
    assert both and all(each in group.failures for each in both for group in summary.groups)

    summary.write_junit("a.xml")
    summary.write_report("a.html")
    found, page, of_each = (
        summary.as_json(),
        Path("a.html").read_text(),
        [each.report.cause for each in summary.failures],
    )
    assert [each["cause"] for each in found["failures"]] == of_each
    assert [each.get("message") for each in ElementTree.parse("a.xml").iter("failure")] == of_each
    assert re.findall(r"<summary>failed: [^:]+: (.*)</summary>", page) == of_each
    for group, entry in zip(summary.groups, found["smallest"]):
        assert group.cause == group.smallest.report.cause == entry["cause"]
        assert all(f" x {group.cause} (on" in text for text in (str(summary), page))


def garbled(where):
    """A floor that is wrong in no known way, at the elements that `where(flat input)` chooses."""

    def spoil(flat, x):
        flat[where(x.reshape(-1))] = np.random.default_rng(0).integers(1000, 2000, flat.shape)[
            where(x.reshape(-1))
        ]

    return spoiling("floor", spoil)


def in_the_tail(x):
    return np.arange(x.size) >= x.size // 16 * 16


@pytest.mark.parametrize(
    ("one", "other", "found"),
    [
        (in_the_tail, lambda x: np.arange(x.size) >= 2048, "passes at 2,048 elements"),
        (np.isinf, lambda x: np.arange(x.size) == 3000, "out differs at 1 of 3001 elements"),
    ],
)
def test_bugs_without_a_name_are_told_apart_by_what_they_need(one, other, found):
    for where in (one, other):
        assert len(run("floor", garbled(where), dtypes="f32").groups) == 1
    summary = run("floor", garbled(lambda x: one(x) | other(x)), dtypes="f32", count=120)
    assert len(summary.groups) == 2 and found in str(summary), summary


@pytest.mark.parametrize(
    ("op", "kernel", "limit"),
    [
        ("floor", only_if(on("float16"), garbled(np.isinf), npuref.floor), ("without", ["inf"])),
        (*WRONG["signbit: x < 0"], ("without", ["negative-nan", "negative-zero"])),
        (*WRONG["floor: NaN by its high word"], ("without", ["signalling-nan"])),
        (*WRONG["floor: input strides ignored"], ("without", ["strided"])),
        (*WRONG["floor: empty refused"], ("without", ["empty"])),
        (*WRONG["gather_nd: negative clamped"], ("without", ["negative-indices"])),
        (*WRONG["median_dim: int32 indices"], ("index_dtype", "int32")),
        ("floor", spoiling("floor", zero_from(lambda size, width: size - size % (32 // width))), None),
        ("floor", only_if(lambda x: x.size > 999, lambda x: 1 / 0, npuref.floor), ("max_elements", 999)),
        ("floor_", in_place(only_if(on("float16"), np.zeros_like, npuref.floor)), ("dtypes", ["float64"])),
    ],
)
def test_the_narrowest_limit_is_suggested_and_makes_the_run_pass(op, kernel, limit):
    limit, options = limit or ("without", ["partial-block"]), {"dtypes": ["f16", "f64"]}
    assert hints(run(op, kernel, **options)) == [limit]
    run(op, kernel, **options | dict([limit])).require()


def test_no_limit_is_suggested_that_leaves_one_case_of_the_group_failing():
    only = [f"floor-float32-specials-{size}" for size in range(32, 32 * 21, 32)]
    with_inf = garbled(np.isinf)
    assert hints(run("floor", with_inf, only=only)) == [("without", ["inf"])]
    kernel = only_if(lambda x: x.size == 320, garbled(lambda x: np.abs(x) > 1e38), with_inf)
    assert ("without", ["inf"]) not in hints(run("floor", kernel, only=only))


def test_padding_is_suggested_only_if_it_would_answer_every_case():
    def ran(name):
        return testing.run_suite("floor", quiet(WRONG[name][1]), dtypes="f32", **SMALL)

    assert hints(ran("floor: output padded to a block")) == [("padding", 32)]
    assert "padding" not in str(ran("floor: writes past the end"))


@pytest.mark.parametrize("op", ["floor", "median_dim", "gather_nd"])
def test_the_rank_that_is_named_is_the_lowest_that_fails(op):
    summary = run(op, only_if(lambda x, *_: x.ndim >= 3, lambda *_, **__: 1 / 0, getattr(npuref, op)))
    assert re.findall(r"needs rank (\d)", str(summary)) == ["3"]


KERNELS = """
import ctypes
import numpy as np

calls, last = 0, []

def first_call(x):
    global calls
    calls += 1
    return x + np.int8(calls == 1)

def after_a_longer_call(x):
    last.append(x.size)
    return x + np.int8(len(last) > 1 and last[-2] > x.size)

def from_the_fourth_call(x):
    last.append(x.size)
    return x + np.int8(len(last) > 3)

def with_a_second_bug(x):
    return after_a_longer_call(x) if x.size > 5 else ~x

def spoilt_by_a_long_call(x):
    last.append(x.size)
    return ~x if max(last) > 8 else x.copy()

def touches_beyond(x, write):
    beyond = ctypes.c_int8.from_address(x.ctypes.data + x.nbytes + 200)
    if write:
        beyond.value = beyond.value
    return x + np.int8(beyond.value * 0)

def writes_beyond(x):
    touches_beyond(x, True)

def reads_beyond(x):
    touches_beyond(x, False)
"""
IDS = ",".join(f"floor-int8-mixed-{size}" for size in (9, 5, 40, 7, 8, 6))


def lines_of(npuref_cli, *call):
    """The text of each group, after checking that every failure's line makes that case fail again."""
    status, out, _ = npuref_cli("test", "floor", "--count", 1, "--only", IDS, "--json", *call)
    found = json.loads(out)
    for failure in (*found["failures"], *found["smallest"]):
        command = shlex.split(failure["reproduce"])
        again = json.loads(npuref_cli(*command[1:3], "--json", "--no-shrink", *command[3:])[1])
        assert failure["id"] in [each["id"] for each in again["failures"]], failure["reproduce"]
    assert status == 1
    return [each["report"] for each in found["smallest"]]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("first_call", "only as the first call of a process"),
        ("after_a_longer_call", "only after earlier calls: it passes alone"),
        ("from_the_fourth_call", "only after earlier calls: it passes alone"),
    ],
)
def test_a_first_call_and_kept_state_are_no_race(npuref_cli, name, words):
    Path("k.py").write_text(KERNELS)
    (text,) = lines_of(npuref_cli, "--python", f"k.py:{name}")
    assert words in text and "race" not in text


def test_kept_state_does_not_hide_in_the_group_of_a_steady_bug(npuref_cli):
    Path("k.py").write_text(KERNELS)
    texts = lines_of(npuref_cli, "--python", "k.py:with_a_second_bug")
    assert sorted("only after earlier calls" in text for text in texts) == [False, True]


def test_a_shrunk_case_that_fails_only_after_the_longer_ones_is_not_shown():
    Path("k.py").write_text(KERNELS)
    summary = testing.run_suite("floor", "k.py:spoilt_by_a_long_call", count=1, only="floor-int8-mixed-40")
    assert not testing.run_suite(
        "floor", "k.py:spoilt_by_a_long_call", count=1, only=summary.smallest[0].case.id, shrink=False
    )


def test_the_first_call_of_a_list_is_no_race(npuref_cli):
    script = """cd "$(dirname "$1")"; tail -n +2 "$1" | while read -r case dtype shape input output; do
        if test "$begun"; then cp "$input" "$output"; else head -c "$shape" /dev/zero > "$output"; fi; begun=1
    done"""
    (text,) = lines_of(npuref_cli, "--", "sh", "-c", script, "sh", "{list}")
    assert "only as the first call of a process" in text


def test_a_bad_card_is_named_and_each_line_runs_on_it(npuref_cli):
    script = 'test "$3" = 0 && cp "$1" "$2"'
    (text,) = lines_of(
        npuref_cli, "--device", "0,1", "--", "sh", "-c", script, "sh", "{input0}", "{output0}", "{device}"
    )
    assert "it fails on device 1, and passes on device 0" in text and "race" not in text


@pytest.mark.parametrize(
    ("name", "cause"), [("writes_beyond", "wrote outside"), ("reads_beyond", "read past")]
)
def test_an_op_in_place_that_writes_too_far_is_not_told_that_it_reads(name, cause):
    Path("k.py").write_text(KERNELS)
    summary = testing.run_suite(
        "floor_",
        f"k.py:{name}",
        dtypes="i8",
        without=["strided", "empty"],
        count=12,
        max_elements=99,
        max_failures=1,
        shrink=False,
    )
    assert summary.failures[0].report.cause.startswith(cause)
