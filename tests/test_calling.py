"""How a function is called, and what it may give back."""

from functools import wraps
from pathlib import Path

import numpy as np
import pytest

import npuref
from npuref import SetupError, testing

FEW = {"only": ["floor-float32-mixed-99", "floor-float32-mixed-9x13-out.stepped", "floor-int8-mixed-scalar"]}


def hidden(function):
    return lambda *args, **keywords: function(*args, **keywords)


def fills(x, out):
    npuref.floor(x, out=out)


def supplies_out(function):
    @wraps(function)
    def wrapper(x):
        function(x, out := np.empty(x.shape, x.dtype))
        return out

    return wrapper


@pytest.mark.parametrize(
    "kernel", [hidden(fills), hidden(hidden(fills)), lambda x, **more: fills(x, more["out"])]
)
def test_a_kernel_that_needs_out_behind_a_decorator_gets_it(kernel):
    summary = testing.run_suite("floor", kernel, **FEW)
    assert summary.ok and "not watched" not in str(summary)
    summary.cases[0].check(kernel)


def test_and_is_watched_as_any_other():
    kernel = hidden(lambda x, out: fills(x.reshape(-1)[1:], out.reshape(-1)[1:]))
    assert "never written" in str(testing.run_suite("floor", kernel, only=FEW["only"][0]))


@pytest.mark.parametrize("kernel", [hidden(lambda x: npuref.floor(x)), supplies_out(fills)])
def test_one_that_takes_no_out_gets_none(kernel):
    testing.run_suite("floor", kernel, only=FEW["only"][0]).require()
    with pytest.raises(npuref.OpError, match="no case has the id"):
        testing.run_suite("floor", kernel, **FEW)


@pytest.mark.parametrize("kernel", [lambda x, y: x, hidden(lambda x, y: x), lambda: None, np.add])
def test_a_kernel_that_cannot_be_called_gets_no_verdict(kernel):
    for run in (
        lambda: testing.run_suite("floor", kernel, count=5),
        lambda: testing.cases("floor", **FEW)[0].run(kernel),
    ):
        with pytest.raises(SetupError, match=r"cannot call the kernel as kernel\(x.*TypeError"):
            run()


def test_by_name_too(npuref_cli):
    Path("k.py").write_text("def no_keepdim(x, dim): ...")
    status, _, err = npuref_cli(
        "test", "median_dim", "--level", "quick", "--python", "k.py:no_keepdim", "--count", 5
    )
    assert status == 2 and "kernel(x, dim=, keepdim=)" in err and "argument 'keepdim'" in err


@pytest.mark.parametrize(
    "kernel", [lambda x: len(5), hidden(lambda x: len(5)), lambda x, out=None, **more: len(5)]
)
def test_a_type_error_of_its_own_is_the_kernels_fault(kernel):
    assert len(testing.run_suite("floor", kernel, only=FEW["only"][0]).failures) == 1


@pytest.mark.parametrize(
    ("returned", "is_right"),
    [
        (lambda x, out: None, True),
        (lambda x, out: 0, True),
        (lambda x, out: out, True),
        (lambda x, out: out.copy(), True),
        (lambda x, out: (0, out), True),
        (lambda x, out: out.reshape(-1), True),
        (lambda x, out: out[None], False),
        (lambda x, out: x, False),
        (lambda x, out: np.zeros_like(out), False),
        (lambda x, out: out[1:], False),
    ],
)
def test_what_a_kernel_returns_beside_its_out_is_judged_too(returned, is_right):
    def kernel(x, out):
        fills(x, out)
        return returned(x, out)

    def in_place(x):
        before = x.copy()
        return returned(before, npuref.floor_(x))

    for op, function in (("floor", kernel), ("floor_", in_place)):
        report = testing.cases(op, only=f"{op}-float32-mixed-9x11")[0].run(function)
        assert report.ok == is_right and ("returned a wrong one" in report.cause) != is_right


def test_also_in_a_worker(npuref_cli):
    Path("k.py").write_text(
        "import npuref\n"
        "def swapped(x, dim, keepdim, out): return npuref.median_dim(x, dim, keepdim, out=out)[::-1]\n"
        "def copied(x, dim, keepdim, out): return [y.copy() for y in swapped(x, dim, keepdim, out)[::-1]]\n"
    )
    call = ["test", "median_dim", "--only", "median_dim-float32-mixed-9x5-dim0", "--python"]
    assert [npuref_cli(*call, f"k.py:{name}")[0] for name in ("copied", "swapped")] == [0, 1]


@pytest.mark.parametrize("earlier", ["floor-int8-mixed-3x11", "floor-int8-mixed-70000"])
@pytest.mark.counts_reruns
def test_kept_state_is_traced_within_100_launches(npuref_cli, earlier):
    Path("k.py").write_text(
        "import npuref\nseen = []\n"
        "def f(x):\n    open('calls', 'a').write('.')\n    seen.append(x.shape)\n"
        "    return npuref.floor(x) + (x.shape == (33,) and ((3, 11) in seen or (70000,) in seen))\n"
    )
    only = [f"floor-int8-mixed-{size}" for size in range(100, 300)] + ["floor-int8-mixed-33"]
    only.insert(50, earlier)
    summary = testing.run_suite("floor", "k.py:f", only=only)
    assert f"it passes alone, and fails after {earlier}\n" in str(summary)
    assert len(Path("calls").read_text()) <= len(only) + 100


def nans_last(x, dim, keepdim):
    indices = np.argsort(x, dim, kind="stable").take([(x.shape[dim] - 1) // 2], dim)
    return np.take_along_axis(x, indices, dim).squeeze(dim), indices.squeeze(dim)


@pytest.mark.parametrize(
    ("case", "kernel", "differs_on", "agrees_on", "flag"),
    [
        ("signbit-float32-specials-127", lambda x: x < 0, "A2", "Ascend950", "--less-than-zero"),
        ("median_dim-float32-nan-28x67-dim1", nans_last, "Ascend950", "A2", "--without nan"),
    ],
)
def test_a_known_difference_of_the_vendors_op_is_told(case, kernel, differs_on, agrees_on, flag):
    with np.errstate(invalid="ignore"):
        known, other = (
            testing.run_suite(case.split("-")[0], kernel, only=case, target=target)
            for target in (differs_on, agrees_on)
        )
    for text in (str(known), known.as_json()["failures"][0]["report"]):
        assert flag in text.split("the vendor's built-in")[1].splitlines()[0]
    assert not other.ok and "built-in" not in str(other)


@pytest.mark.parametrize("pass_out", [None, False])
def test_an_id_with_a_strided_out_does_not_fail_a_kernel_that_ignores_keywords(pass_out):
    only = "floor-float32-mixed-9-out.stepped"
    with pytest.raises(npuref.OpError, match="since the kernel takes no out"):
        testing.run_suite("floor", lambda x, **rest: np.floor(x), only=only, pass_out=pass_out)
