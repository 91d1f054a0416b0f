"""The runner: what it gives a kernel, what it watches, and how it looks into failures."""

import io
import itertools
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from kernels import WRONG, quiet
from kernels.causes import modelled_cause
from kernels.parts import shifted, spoiling, zero_from

import npuref
from npuref import OpError, testing
from npuref.testing._run import trials

SMALL = {"level": "quick", "max_elements": 70_000, "dtypes": ["f16"]}


def wrong(name):
    return quiet(WRONG[name][1])


def fails_again(failure, kernel):
    with pytest.raises(AssertionError) as caught:
        eval(failure.reproduce, {"npuref": npuref, "kernel": kernel})
    return str(caught.value)


def test_out_goes_to_a_kernel_that_has_it():
    given = []

    def kernel(x, out=None):
        given.append(out is not None)
        return npuref.floor(x, out=out)

    watched, unwatched = (
        testing.run_suite("floor", kernel, **SMALL, **way) for way in ({}, {"pass_out": False})
    )
    assert given == [True] * 48 + [False] * 48
    assert "not watched" not in str(watched) and any("-out." in case.id for case in watched.cases)
    assert "Writes were not watched" in str(unwatched) and not any(
        "-out." in case.id for case in unwatched.cases
    )
    assert not any(
        "-out." in case.id
        for case in testing.run_suite("signbit", lambda x: npuref.signbit(x), **SMALL).cases
    )
    assert "not watched" not in str(testing.run_suite("signbit", np.signbit, **SMALL, without="strided"))


@pytest.mark.parametrize("distance", [-16384, -1, 99, 99 + 16383])
def test_the_guard_is_32_kb_wide(distance):
    def kernel(x, out):
        npuref.floor(x, out=out)
        shifted(out, distance)[0] = 0

    (case,) = testing.cases("floor", only="floor-float16-mixed-99")
    assert f"at storage offsets {distance} to {distance} from" in case.run(kernel).text


@pytest.mark.parametrize("op", ["signbit", "gather_nd"])
def test_a_copy_that_turns_any_true_into_1_is_no_stray_write(op):
    def kernel(*inputs, out, **attrs):
        getattr(npuref, op)(*inputs, **attrs, out=out)
        for x in (inputs[0], out):
            around = np.lib.stride_tricks.as_strided(x.view(np.uint8), (x.size + 99,), (1,))
            around[...] = around != 0

    testing.run_suite(op, kernel, dtypes=["bool"], level="quick", without="strided").require()


@pytest.mark.parametrize("value", [False, True])
def test_a_stray_bool_of_either_value_shows(value):
    def kernel(x, out):
        npuref.signbit(x, out=out)
        if out.ndim == 1:
            shifted(out, len(out))[:1] = value

    assert not testing.run_suite("signbit", kernel, **SMALL, without="strided")


def test_a_kernel_may_not_reshape_what_it_is_given():
    def kernel(x):
        x.resize(x.size, refcheck=False)
        return npuref.floor(x).reshape(9, 13)

    assert testing.cases("floor", only="floor-float32-mixed-9x13")[0].run(kernel).cause == "changed a view"


def test_each_line_reproduces_with_its_seed_and_limits():
    kernel = wrong("signbit: x <= 0")
    summary = testing.run_suite(
        "signbit", kernel, seed=3, without="nan", less_than_zero=True, target="A2", **SMALL
    )
    assert len(summary.failures) > 20 and len(summary.smallest) == 1
    for failure in summary.failures[:20]:
        assert fails_again(failure, kernel).startswith(failure.report.lines)
    assert fails_again(summary.smallest[0], kernel).startswith(summary.smallest[0].report.lines)


def test_a_line_works_after_a_plain_import():
    line = testing.run_suite("floor", np.zeros_like, **SMALL).smallest[0].reproduce
    done = subprocess.run(
        [sys.executable, "-c", f"import npuref; kernel = npuref.floor; {line}"], capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")


def median_of_at_most_4096(x, dim, keepdim):
    values, indices = npuref.median_dim(x, dim, keepdim)
    return values, indices - 99_999_999 * (x.ndim > 0 and x.shape[dim] > 4096)


@pytest.mark.parametrize(
    ("op", "kernel", "words"),
    [
        (
            "floor",
            wrong("floor: a stale buffer from 634,880 elements on"),
            "passes at 634,880 elements, fails at 634,881",
        ),
        (
            "floor",
            spoiling("floor", zero_from(lambda size, _: 5000 if size > 70_000 else size)),
            "70,000 elements, fails at 70,001",
        ),
        ("median_dim", median_of_at_most_4096, "passes at 4,096 elements along the axis, fails at 4,097"),
        (
            "median_dim",
            spoiling("median_dim", lambda flat, _: flat[300:].fill(-7)),
            "passes at 300 rows, fails at 301",
        ),
        (
            "gather_nd",
            wrong("gather_nd: slices cut at the buffer size"),
            "passes at 49,152 elements in a slice, fails at 49,153",
        ),
        ("floor", wrong("floor: stride 0 read as 1"), "the layout matters: it needs x "),
        ("floor", wrong("floor: rank 8 refused"), "it needs rank 8"),
    ],
)
def test_shrinking_says_what_mattered(op, kernel, words):
    summary = testing.run_suite(op, kernel, dtypes=["f32"], max_failures=4, count=200, max_elements=700_000)
    assert words in str(summary.smallest[0]), summary
    assert summary.smallest[0].case.id in fails_again(summary.smallest[0], kernel)


def test_a_cleared_negative_zero_opens_no_group():
    summary = testing.run_suite(
        "floor", wrong("floor: tail block lost"), dtypes=["f16", "f64"], max_elements=9000
    )
    assert any("sign of zero" in report.cause for report in summary.reports.values())
    assert len(summary.smallest) == 1 and "sign of zero" not in str(summary)


def test_a_fault_of_one_value_shrinks_to_that_value():
    def kernel(x):
        return np.where(x == 1000.5, x, npuref.floor(x))

    (smallest,) = testing.run_suite(
        "floor", quiet(kernel), only="floor-float16-landmarks-257x256-x.scrambled"
    ).smallest
    assert smallest.case.inputs[0].tolist() == [1000.5]
    assert "the layout does not matter" in str(smallest) and "passes at" not in str(smallest)


@pytest.mark.counts_reruns
def test_shrinking_stays_within_the_limits_and_its_budget():
    shapes = []

    def kernel(x):
        shapes.append(x.shape)
        return npuref.floor(x) * np.float16(x.size < 5000)

    summary = testing.run_suite(
        "floor", quiet(kernel), without=["partial-block", "nan", "inf"], max_axis=8192, **SMALL
    )
    assert all(shape[-1] % 16 == 0 and max(shape) <= 8192 for shape in shapes)
    assert "passes at 4,992 elements, fails at 5,008" in str(summary)
    assert 48 < len(shapes) <= 48 + trials.LAUNCHES_FOR_A_GROUP * len(summary.smallest)
    shapes.clear()
    assert (
        "passes at" not in str(testing.run_suite("floor", quiet(kernel), shrink=False, **SMALL))
        and len(shapes) == 48
    )


def test_a_spent_budget_leaves_a_failure(monkeypatch):
    monkeypatch.setattr(trials, "LAUNCHES_FOR_A_GROUP", 7)
    assert "shrinking stopped" in str(
        testing.run_suite("floor", wrong("floor: 16-bit element count"), **SMALL)
    )
    monkeypatch.setattr(trials, "SECONDS_IN_ALL", -1)
    summary = testing.run_suite("floor", np.zeros_like, **SMALL)
    assert not summary.ok and "no time to run it again" in str(summary)


def racing(every):
    calls = itertools.count()
    return lambda x: npuref.floor(x) if next(calls) % every else np.zeros(3)


@pytest.mark.counts_reruns
def test_a_race_is_called_intermittent_and_its_line_repeats_enough():
    kernel = racing(5)
    (smallest,) = testing.run_suite("floor", kernel, **SMALL).smallest
    assert "intermittent: it failed in 5 of 21 runs" in str(smallest) and "repeat=42" in smallest.reproduce
    assert "intermittent" in fails_again(smallest, kernel)


@pytest.mark.counts_reruns
def test_a_failure_that_never_comes_back_stays_a_failure():
    summary = testing.run_suite("floor", racing(10**6), **SMALL)
    assert not summary.ok and "it failed in 1 of 21 runs" in str(summary)


def test_repeat_runs_each_case_several_times():
    summary = testing.run_suite("floor", racing(3), repeat=3, shrink=False, **SMALL)
    assert len(summary.failures) == summary.total == 48 and "failed in 1 of 3 runs" in str(summary)


def test_a_stale_plan_names_the_earlier_call():
    kernel = wrong("floor: a plan is cached under the shape alone")
    smallest = testing.run_suite("floor", kernel, dtypes=["f16"], count=150, max_elements=30_000).smallest[0]
    assert re.search(
        r"only after earlier calls: it passes when it is repeated, and fails after floor-float16-mixed-",
        smallest.report.text,
    )
    assert smallest.case.id in fails_again(smallest, kernel)


def test_exceptions_are_grouped_by_their_message_and_name_their_limit():
    def kernel(params, indices, negative_index_support):
        if params.itemsize == 8:
            raise TypeError("no kernel for 64 bits")
        if params.ndim > 5:
            raise ValueError(f"the shape {params.shape} has too many axes")
        if negative_index_support:
            raise ValueError("negative indices are not supported")
        return npuref.gather_nd(params, indices)

    text = str(testing.run_suite("gather_nd", kernel, dtypes=["i8", "f64"], max_elements=9000, count=100))
    assert sorted(re.findall(r"^\d+ x the kernel raised (.*)\. The smallest", text, re.MULTILINE)) == [
        "TypeError: no kernel for 64 bits (on float64)",
        "ValueError: negative indices are not supported (on int8)",
        "ValueError: the shape ... has too many axes (on int8)",
    ]
    assert set(re.findall(r", or (--.*)", text)) == {
        "--dtype int8",
        "--max-rank 5",
        "--without negative-indices",
    }


def test_with_no_new_case_a_mistake_is_only_said_to_fit():
    for name in (
        "floor: truncates",
        "signbit: x < 0",
        "median_dim: upper median",
        "gather_nd: negative clamped",
    ):
        summary = testing.run_suite(
            WRONG[name][0], wrong(name), level="quick", max_elements=70_000, shrink=False
        )
        (smallest,) = summary.smallest
        assert (
            smallest.report.cause == "wrong values"
            and modelled_cause(name) in str(smallest).split("this fits: ")[1]
        )


def test_shards_together_run_each_case_once():
    run = partial(testing.run_suite, "floor", npuref.floor, **SMALL)
    shards = [[case.id for case in run(shard=(part, 3)).cases] for part in (1, 2, 3)]
    assert sorted(itertools.chain(*shards)) == sorted(case.id for case in run().cases) and all(shards)


def test_max_failures():
    summary = testing.run_suite("floor", np.zeros_like, max_failures=3, **SMALL)
    unrun = sum(case["verdict"] == "not run" for case in summary.as_json()["cases"])
    assert len(summary.failures) == 3 and unrun > 30 and f"{unrun} cases were not run" in str(summary)


def test_only_takes_patterns_in_their_order():
    ids = [
        case.id
        for case in testing.cases("floor", only=["*-uint8-landmarks-*", "*-int8-landmarks-*,*-uint8-land*"])
    ]
    assert [each.split("-")[1] for each in ids] == ["uint8", "int8"]


@pytest.mark.parametrize(
    "options",
    [
        {"repeat": 0},
        {"max_failures": 0},
        {"shard": (0, 2)},
        {"shard": (99, 99)},
        {"jobs": 2},
        {"timeout": -1},
        {"exakt": True},
    ],
)
def test_a_wrong_option(options):
    with pytest.raises(OpError, match=next(iter(options))):
        testing.run_suite("floor", npuref.floor, **SMALL, **options)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_drawn_only_on_a_terminal(monkeypatch, terminal):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    testing.run_suite("floor", npuref.floor, **SMALL)
    assert ("floor:   0%" in stream.getvalue()) == terminal
