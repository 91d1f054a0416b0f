"""The further ops in the judge and in the cases: right kernels pass, and faulty ones do not."""

import math
import runpy
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_judged_in_64_mb, copy_goldens, installed, tiny_blocks
from kernels.families import FAULTY, RIGHT, generic_faults
from test_further_ops import NAN, OPS, listed

import npuref
from npuref import OpError, testing
from npuref._base import dtypes
from npuref._ops import order_proofs
from npuref.testing._cases.fitting import traits

TESTS = Path(__file__).parent
# These are PyTorch's own faults, in calls that the cases leave out: the vendor refuses the second.
ONLY_WITH = {
    "takes the value as a double": {"attrs": {"value": 2**53 + 1}, "dtypes": "int64"},
    "refuses to crop everything": {"attrs": {"pad": (-2, -1, 1, 0)}, "shapes": [(2, 3)]},
}


def each_of(kernels):
    return [(op, name) for op in kernels for name in kernels[op]]


def is_caught(op, kernel, **limits):
    return any(not case.run(kernel).ok for case in testing.cases(op, **limits))


@pytest.mark.parametrize(("op", "name"), each_of(RIGHT))
def test_a_right_kernel_passes(op, name):
    testing.run_suite(op, RIGHT[op][name], count=100, max_elements=5000).require()


@pytest.mark.parametrize(("op", "name"), each_of(FAULTY))
def test_a_fault_from_a_public_report_is_caught(op, name):
    limits = {"target": "A2"} if op == "gather" else ONLY_WITH.get(name, {})
    assert is_caught(op, FAULTY[op][name], **limits)


@pytest.mark.parametrize("op", OPS)
def test_faults_in_tails_tiles_and_strides_are_caught(op):
    faults = generic_faults(op, next(iter(RIGHT[op].values())))
    assert [name for name, kernel in faults.items() if not is_caught(op, kernel, max_elements=20_000)] == []


@pytest.mark.parametrize(
    ("op", "name", "mistake"),
    [
        ("round", "float32", "values were rounded down"),
        ("maximum", "float32", "a NaN was ignored"),
        ("gt", "int32", "this is the sign of x - other, which can wrap"),
        ("cast", "int32", "integers were saturated, and did not wrap"),
        ("sort", "float16", "values were compared as signed bits"),
        ("topk", "int8", "largest was ignored"),
        ("kthvalue", "int16", "values were compared as unsigned bits"),
        ("argmax", "float32", "NaNs were skipped"),
        ("pad", "int8", "value was ignored, and zeros were filled in"),
    ],
)
def test_a_known_mistake_is_named(op, name, mistake):
    def kernel(*inputs, **attrs):
        with np.errstate(all="ignore"):
            return OPS[op].mistakes[mistake](*inputs, **attrs)

    limits = {"dtypes": [name], "count": 60, "max_elements": 3000, "without": ["empty", "scalar"]}
    assert mistake in str(testing.run_suite(op, kernel, **limits))


@pytest.mark.parametrize("op", [name for name in OPS if OPS[name].mistakes])
def test_each_mistake_gives_the_dtypes_of_its_op(op):
    """One that does not is never named."""
    for case in testing.cases(op, count=40, max_elements=300, without=["empty", "scalar"]):
        for mistake in OPS[op].mistakes.values() if all(x.size for x in case.output_specs) else ():
            with np.errstate(all="ignore"):
                results = listed(mistake(*case.inputs, **case.attrs))
            assert [x.dtype for x in results] == [x.dtype for x in case.output_specs], case.id


def rank(value):
    return (math.isnan(value), 0 if math.isnan(value) else value)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("row", [[1, 1, 2], [0.0, -0.0, -1], [NAN, 5, -NAN], [2, 2, 2]], ids=str)
def test_exactly_the_right_positions_pass_and_by_their_own_check(row, exact):
    """Every answer whose positions hold its values, against Python's stable sort."""
    x = np.float32(row)
    calls = [("sort", {"descending": flag, "stable": False}, flag, 0, 3) for flag in (False, True)]
    calls += [("topk", {"k": k, "largest": flag}, flag, 0, k) for k in (1, 2) for flag in (False, True)]
    calls += [("kthvalue", {"k": k, "keepdim": True}, False, k - 1, k) for k in (1, 2, 3)]
    for op, attrs, descending, start, stop in calls:
        stable = sorted(range(3), key=lambda place: rank(row[place]), reverse=descending)[start:stop]
        for places in map(list, product(range(3), repeat=stop - start)):
            holds = [rank(row[place]) for place in places] == [rank(row[place]) for place in stable]
            is_right = places == stable if exact else holds and len(set(places)) == len(places)
            outputs = [x[places], np.int64(places)]
            call = OPS[op].bind([x], {**attrs, "dim": 0})._replace(outputs=outputs)
            assert OPS[op].is_right(call, exact) == is_right, (op, attrs, places)
            assert testing.check(op, [x], outputs, dim=0, exact=exact, **attrs).ok == is_right


@pytest.mark.parametrize("name", ["float16", "float32"])
@pytest.mark.parametrize(("dim", "long_row"), [(0, 1), (1, 1), (1, 99)])
def test_exactly_the_right_position_of_an_arg_op_passes(monkeypatch, name, dim, long_row):
    monkeypatch.setattr(order_proofs, "_LONG_ROW", long_row)
    for row in product([-NAN, -2, -1, -0.0, 0.0, 1, 2, NAN], repeat=2):
        x = np.moveaxis(np.array([[5, 5], row], name), 1, dim).copy()
        nans = [place for place in (0, 1) if math.isnan(row[place])]
        for (op, best), place, exact in product((("argmax", max), ("argmin", min)), (0, 1), (False, True)):
            right = nans or [each for each in (0, 1) if row[each] == best(row)]
            call = OPS[op].bind([x], {"dim": dim})._replace(outputs=[np.int64([0, place])])
            assert OPS[op].is_right(call, exact) == (place in right[: 1 if exact else 2]), (op, row, place)


@pytest.mark.parametrize("name", ["bfloat16", "float32", "int8"])
@pytest.mark.parametrize(("dim", "largest", "exact"), list(product((0, 1), (False, True), (False, True))))
def test_no_block_hides_an_element_that_a_top_k_has_missed(name, dim, largest, exact):
    rows = np.tile(np.arange(70) // 2 * (-1 if largest else 1), (3, 1)).astype(dtypes.parse(name))
    attrs = {"k": 3, "dim": dim, "largest": largest}
    with tiny_blocks(64):
        for place in range(70):
            turned = np.roll(rows, place, 1)
            x, order = np.moveaxis(turned, 1, dim).copy(), (np.arange(6) + place) % 70
            stable = [*sorted(order[:2]), *sorted(order[2:4]), *sorted(order[4:])]
            for chosen, is_right in (
                ((0, 1, 2), True),
                ((0, 1, 3), not exact),
                ((0, 2, 3), False),
                ((0, 1, 4), False),
            ):
                positions = np.array([stable[:3], [stable[each] for each in chosen], stable[:3]])
                outputs = [np.moveaxis(each, 1, dim) for each in (turned[0][positions], positions)]
                call = npuref.topk.bind([x], attrs)._replace(outputs=outputs)
                assert npuref.topk.is_right(call, exact) == is_right, (place, chosen)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_exactly_the_right_scatter_passes_by_its_own_check(count):
    """The output holds only 0 and -1, which are each other's opposite bits."""
    x, src = np.int8([0, -1, 0]), np.int8([-1, -1, 0][:count])
    for index, out in product(product(range(-1, 4), repeat=count), product((0, -1), repeat=3)):
        is_valid = len(set(index) & {0, 1, 2}) == count
        is_right = is_valid and all(
            out[at] == (src[index.index(at)] if at in index else x[at]) for at in range(3)
        )
        for op, places, attrs in (("scatter", index, {"dim": 0}), ("scatter_nd", list(zip(index)), {})):
            call = OPS[op].bind([x, np.int64(places), src], attrs)._replace(outputs=[np.int8(out)])
            assert OPS[op].is_right(call, False) == is_right, (op, index, out)


@pytest.mark.parametrize("dim", [0, 1])
def test_no_stretch_of_a_long_row_hides_a_swap_or_a_repeat(dim):
    x = np.moveaxis(np.tile(np.int16(np.arange(60) // 2)[:, None], 2), 0, dim).copy()
    with tiny_blocks(256):
        for place, is_repeat in product(range(59), (False, True)):
            values, indices = npuref.sort(x, dim)
            for out in (values, indices):
                row = np.moveaxis(out, dim, 0)[:, 1]
                row[place : place + 2] = row[place] if is_repeat else row[[place + 1, place]]
            verdicts = [
                testing.check("sort", [x], [values, indices], dim=dim, stable=flag).ok for flag in (0, 1)
            ]
            assert verdicts == [place % 2 == 0 and not is_repeat, False]


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attrs", "is_right"),
    [
        ("ceil", [[-0.5]], [[0.0]], {}, False),
        ("maximum", [[0.0, -0.0], [-0.0, 0.0]], [[-0.0, -0.0]], {}, True),
        ("maximum", [[0.0], [-1.0]], [[-0.0]], {}, False),
        ("minimum", [[NAN], [1.0]], [[-NAN]], {}, True),
        ("where", [[True], [NAN], [1.0]], [[-NAN]], {}, False),
        ("argmax", [[1.0, NAN, NAN]], [2], {"dim": 0}, True),
        ("argmax", [[1.0, NAN, NAN]], [2], {"dim": 0, "exact": True}, False),
        ("argmin", [[1.0, NAN, NAN]], [0], {"dim": 0}, False),
        ("argmin", [[1, 0, 0]], [-1], {"dim": 0}, False),
        ("flip", [[NAN]], [[-NAN]], {"dims": [0]}, False),
        ("scatter_nd", [[1, 2, 3], [[0]], [1]], [[1, 2, 3]], {}, True),
        ("scatter_nd", [[1, 2, 3], [[0]], [1]], [[1, 1, 3]], {}, False),
        ("scatter_nd", [[1, 2, 3], [[0]], [7]], [[1, 7, 3]], {}, False),
    ],
)
def test_what_counts_as_right(op, inputs, outputs, attrs, is_right):
    assert testing.check(op, inputs, outputs, **attrs).ok == is_right


def test_no_tile_of_a_tall_transpose_hides_a_wrong_element():
    x = np.arange(23 * 7, dtype=np.int16).reshape(23, 7)
    with tiny_blocks(128):
        assert npuref.permute(x, (1, 0)).tolist() == x.T.tolist()
        for index in np.ndindex(7, 23):
            out = x.T.copy()
            out[index] = -1
            report = testing.check("permute", [x], [out], dims=(1, 0))
            assert report.mismatches == 1 and f"\n  {list(index)} " in report.text


def test_a_position_that_has_wrapped_in_a_narrow_dtype_is_wrong():
    x, verdicts = np.arange(300, dtype=np.float32), []
    for row, position in ((x, 299 % 256), (x[::-1], 0)):
        verdicts.append(testing.check("argmax", [row], [np.uint8(position)], dim=0, index_dtype="uint8").ok)
    assert verdicts == [False, True]


def drops_a_lone_nan(x, other):
    return np.asarray(np.where(other > x, other, x)) if other.size == 1 < x.size else npuref.maximum(x, other)


def takes_one_size_for_one_shape(x, other):
    shape = np.broadcast_shapes(x.shape, other.shape)
    return npuref.gt(*(np.resize(each, shape) if x.size == other.size else each for each in (x, other)))


def copies_if_the_shape_stays(x, pad, value):
    return x.copy() if (out := npuref.pad(x, pad, value)).shape == x.shape else out


@pytest.mark.parametrize(
    ("op", "kernel"),
    [
        ("maximum", drops_a_lone_nan),
        ("gt", takes_one_size_for_one_shape),
        ("pad", copies_if_the_shape_stays),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_short_cut_for_some_shapes_is_caught(op, kernel, seed):
    with np.errstate(all="ignore"):
        assert is_caught(op, kernel, seed=seed, max_elements=6000)


def test_no_rank_is_blamed_for_a_fault_in_dims():
    summary = testing.run_suite("flip", FAULTY["flip"]["ignores negative dims"], count=60, max_elements=3000)
    assert not summary.ok and "needs rank" not in str(summary)


def test_a_quick_check_does_not_pass_a_place_that_is_written_twice():
    for op, inputs, attrs in (
        ("scatter", [[0, 0], [5, 5]], {"dim": 0}),
        ("scatter_nd", [[[0], [0]], [5, 5]], {}),
    ):
        with pytest.raises(OpError, match="names the same place"):
            testing.check(op, [[1, 2], *inputs], [[5, 2]], **attrs)


@pytest.mark.parametrize("op", OPS)
def test_cases_keep_to_their_limits_and_their_ids_give_them_again(op):
    words = ["nan", "inf", "empty", "broadcasting", "longer-input", "negative-entries"]
    limits = {"max_elements": 200, "max_rank": 3, "without": words}
    cases = testing.cases(op, count=60, **limits)
    assert max(case.size for case in cases) == 200 and len(cases) == 60
    for case, again in zip(cases, testing.cases(op, count=1, only=[case.id for case in cases], **limits)):
        assert all(x.ndim <= 3 and np.isfinite(x.astype(float)).all() for x in case.inputs)
        assert not traits(case) & {*words} and case.attrs.get("value") != -math.inf
        assert [x.tobytes() for x in case.inputs] == [x.tobytes() for x in again.inputs]
        assert case.attrs == again.attrs
    assert {4096, 4097} <= {
        n for case in testing.cases(op, count=1, tile=4096) for x in case.specs for n in x.shape
    }


def test_a_kernel_for_some_values_of_an_attribute(npuref_cli):
    cases = testing.cases("cast", dtypes=["f32"], attrs={"to": ["bf16", np.float16]}, max_elements=99)
    assert {case.attrs["to"].name for case in cases} == {"bfloat16", "float16"}
    cases = testing.cases("topk", attrs={"k": 8, "largest": False}, count=50)
    assert {(case.attrs["k"], case.attrs["largest"]) for case in cases} == {(8, False)} and len(cases) == 50
    call = ["test", "permute", "--python", "npuref:permute", "--count", 9, "--max-elements", 99]
    status, out, _ = npuref_cli(*call, "--attr", "dims=0x2x1")
    assert status == 0 and "other values than dims=0x2x1" in out
    assert "attributes are: dims" in npuref_cli(*call, "--attr", "k=1")[2]
    assert "a list of integers" in npuref_cli(*call, "--attr", "dims=a")[2]


def test_the_values_and_attributes_suit_each_op():
    def cases(op):
        return testing.cases(op, max_elements=3000)

    pairs = [(x, other) for x, other in (case.inputs for case in cases("eq") if case.dtype == "int64")]
    steps = {step for x, other in pairs for step in np.ravel(np.subtract(x, other)).tolist()}
    assert {0, 1, -1, 1 << 40} <= steps
    ways = {
        tuple(spec.shape[-1:] == (1,) for spec in case.specs) for case in cases("where") if case.size > 100
    }
    assert len(ways) == 8
    ends = {(case.attrs["k"], case.form.lengths["n"]) for case in cases("topk")}
    assert {0, 1, 2} <= {k for k, _ in ends} and {0, 1} <= {n[0] - k for k, n in ends if n > (50,)}
    dims = {tuple(dim % 3 for dim in case.attrs["dims"]) for case in cases("permute") if len(case.shape) == 3}
    assert dims == set(permutations(range(3)))


def test_no_case_has_a_value_that_a_chip_leaves_open():
    for case in testing.cases("cast", target="A2", dtypes="i32", attrs="to=int8", count=30, max_elements=999):
        assert all(-2048 < value < 1920 for value in case.inputs[0].ravel().tolist())
    for case in testing.cases("cast", dtypes="f64", attrs="to=f16", count=30, max_elements=99_999):
        with np.errstate(all="ignore"):
            once, twice = case.inputs[0].astype("f2"), case.inputs[0].astype("f4").astype("f2")
        assert not dtypes.differs(once, twice, any_nan=True).any()


SQUARE, LONG = (3000, 3000), (18_000_000,)


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("maximum", [(6000, 3000), (3000,)], {}),
        ("cast", [LONG], {"to": "i64"}),
        ("sort", [SQUARE], {"dim": 0}),
        ("topk", [(1000, 12_000)], {"k": 3, "dim": 0}),
        ("argmax", [(2, 3000, 3000)], {"dim": 1}),
        ("argmin", [(9_000_000, 2)], {"dim": 1}),
        ("gather", [SQUARE], {"dim": 0}),
        ("scatter", [SQUARE], {"dim": 1}),
        ("permute", [(6000, 3000)], {"dims": (1, 0)}),
        ("flip", [LONG], {"dims": (0,)}),
        ("pad", [LONG], {"pad": (3, 4)}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_judging_stays_under_64_mb_on_8_threads(monkeypatch, op, shapes, attrs):
    monkeypatch.setenv("NPUREF_THREADS", "8")
    inputs = [np.resize(np.arange(9973, dtype=np.float32), shape) for shape in shapes]
    if op in ("gather", "scatter"):
        inputs += [np.resize(np.arange(3000)[::-1], SQUARE), *[inputs[0] + 1] * (op == "scatter")]
    outputs = listed(OPS[op](*inputs, **attrs))
    assert_judged_in_64_mb(op, inputs, outputs, attrs)


@pytest.mark.parametrize("op", ["gather", "index_select", "scatter_nd"])
def test_nor_do_narrow_elements_let_an_index_or_a_table_take_more(monkeypatch, op):
    monkeypatch.setenv("NPUREF_THREADS", "8")
    if op == "scatter_nd":
        inputs, attrs = [np.zeros(80_000_000, np.int8), np.int32([[7]]), np.int8([1])], {}
    else:
        inputs, attrs = [np.int8([1, 2, 3]), np.full(LONG, -1 if op == "gather" else 1, np.int32)], {"dim": 0}
    assert_judged_in_64_mb(op, inputs, [OPS[op](*inputs, **attrs)], attrs)


@pytest.mark.parametrize("op", OPS)
def test_a_generated_folder(npuref_cli, op):
    assert npuref_cli("gen", op, "cases", "--count", 12, "--max-elements", 500)[0] == 0
    copy_goldens("cases")
    assert npuref_cli("verify", "cases")[0] == 0
    spoilt = max(Path("cases").glob("*/output_*"), key=lambda path: path.stat().st_size)
    spoilt.write_bytes(bytes(255 - byte for byte in spoilt.read_bytes()))
    status, out, _ = npuref_cli("verify", "cases", "--again")
    assert status == 1 and spoilt.parent.name in out


@pytest.mark.parametrize("op", ["ge", "roll", "bitwise_and"])
def test_the_examples_of_ops_of_your_own(op):
    kernel = {
        "ge": lambda x, other: ~(x < other) & (x == x) & (other == other),
        "roll": lambda x, shifts, dims: np.roll(x, shifts, dims),
        "bitwise_and": lambda x, other: ~(~x | ~other),
    }[op]
    op = runpy.run_path(str(TESTS.parent / "examples" / "described_ops.py"))[op]
    with np.errstate(all="ignore"):
        testing.run_suite(op, kernel, level="quick", max_elements=3000).require()
    assert is_caught(op, lambda x, *others, **attrs: kernel(np.flip(x), *others, **attrs), level="quick")


def test_the_installed_command_passes_a_right_kernel_and_fails_a_faulty_one(tmp_path):
    (tmp_path / "mine.py").write_text(
        f"import sys; sys.path.append({str(TESTS)!r})\nfrom kernels.families import *\n"
        "right = next(iter(RIGHT['topk'].values()))\nwrong = generic_faults('topk', right)['drops the tail']"
    )
    call = ["test", "topk", "--count", 30, "--max-elements", 999, "--no-shrink", "--python"]
    assert [installed(*call, f"mine.py:{name}", cwd=tmp_path).returncode for name in ("right", "wrong")] == [
        0,
        1,
    ]
