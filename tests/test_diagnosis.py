"""What a report says about wrong elements: the true cause, or none."""

import numpy as np
import pytest
from conftest import tiny_blocks
from kernels.parts import flush_subnormals, sorting

import npuref
from npuref.testing import check

NAN = float("nan")
RNG = np.random.default_rng(0)
X = np.concatenate([RNG.uniform(-50, 50, 97), [-0.0, -1e-40, -NAN, -3, 3e9, -1.5]]).astype(np.float32)
ROWS = RNG.permutation(600).reshape(60, 10).astype(np.float32) - 300
LONG = RNG.uniform(-1e6, 1e6, 20_000).astype(np.float32)
WIDE = RNG.integers(-(2**62), 2**62, 100)
TUPLES = np.stack([RNG.integers(-60, 60, 40), RNG.integers(-10, 10, 40)], 1)
ALL = np.arange(100)[:, None]


def faults():
    with_nans = np.where(ROWS % 7 == 0, np.float32(NAN), ROWS)
    signed_nans = np.copysign(with_nans, ROWS)
    huge, halves = np.float32([np.inf, -np.inf, *X[:50]]), np.arange(-40, 40, dtype=np.float32) / 4
    signalling = (np.arange(100, dtype=np.uint32) + np.uint32(0x7F800001)).view(np.float32)
    negative, rows = {"negative_index_support": True}, {"dim": 1}
    yield "truncation", "floor", [X], [np.trunc(X)], {}
    yield "rounded up", "floor", [X], [np.ceil(X)], {}
    yield "halves to even", "floor", [halves], [np.rint(halves)], {}
    yield "away from zero", "floor", [halves], [np.trunc(halves + np.copysign(np.float32(0.5), halves))], {}
    yield "lowered by one", "floor", [halves], [np.trunc(halves) - (halves < 0)], {}
    yield "unchanged", "floor", [X], [X.copy()], {}
    yield "subnormal", "floor", [X], [np.floor(np.where(np.abs(X) < 1e-38, X * 0, X))], {}
    yield "through int32", "floor", [X], [np.floor(X).astype(np.int32).astype(np.float32)], {}
    yield "through float16", "floor", [LONG / 99], [np.floor((LONG / 99).astype("f2")).astype("f4")], {}
    yield "through float32", "floor", [WIDE >> 33], [(WIDE >> 33).astype("f4").astype("i8")], {}
    yield "through float64", "floor", [WIDE], [WIDE.astype("f8").astype("i8")], {}
    yield "narrowed to 32", "floor", [WIDE], [WIDE.astype("i4").astype("i8")], {}
    yield "narrowed to 32", "floor", [WIDE / 7e9], [np.floor((WIDE / 7e9).astype("f4")).astype("f8")], {}
    yield "saturation", "floor", [huge], [np.floor(np.nan_to_num(huge))], {}
    yield "saturation", "floor", [LONG], [np.floor(LONG).clip(-65504, 65504)], {}
    yield "never written", "floor", [X], [np.where(np.arange(103) < 20, np.floor(X), np.float32(0))], {}
    yield "only the tail", "floor", [LONG[:4103]], [np.floor(LONG[:4103]) + (np.arange(4103) >= 4096)], {}
    yield "x < 0", "signbit", [X], [X < 0], {}
    yield "x <= 0", "signbit", [np.arange(100) % 7 - 3], [np.arange(100) % 7 <= 3], {}
    yield "raw sign bit", "signbit", [X], [np.signbit(X)], {"less_than_zero": True}
    yield "inverted", "signbit", [X], [~np.signbit(X)], {}
    yield "read as signed", "signbit", [WIDE.view("u8")], [WIDE < 0], {}
    yield "another byte", "signbit", [X], [(np.signbit(X) * np.uint8(255)).view(bool)], {}
    yield "upper median", "median_dim", [ROWS], sorting(place=lambda n: n // 2)(ROWS, 1, False), rows
    yield (
        "NaN was sorted last",
        "median_dim",
        [signed_nans],
        sorting(nan_step=False)(signed_nans, 1, False),
        rows,
    )
    by_sign = sorting(lambda x: np.where(np.isnan(x), np.copysign(np.inf, x), x), nan_step=False)
    yield "negative NaNs were sorted first", "median_dim", [signed_nans], by_sign(signed_nans, 1, False), rows
    yield (
        "signed bits",
        "median_dim",
        [ROWS],
        sorting(lambda x: x.astype("f4").view("i4"))(ROWS, 1, False),
        rows,
    )
    yield (
        "unsigned bits",
        "median_dim",
        [ROWS],
        sorting(lambda x: x.astype("f4").view("u4"))(ROWS, 1, False),
        rows,
    )
    yield "averaged", "median_dim", [ROWS], [np.median(ROWS, 1), ROWS.argsort(1)[:, 4]], rows
    yield "sorted row", "median_dim", [ROWS], [np.sort(ROWS, 1)[:, 4], np.full(60, 4)], rows
    yield "count from 1", "median_dim", [ROWS], [np.sort(ROWS, 1)[:, 4], ROWS.argsort(1)[:, 4] + 1], rows
    yield "only the indices", "median_dim", [ROWS], [np.sort(ROWS, 1)[:, 4], ROWS.argmin(1)], rows
    yield "first tuple", "gather_nd", [ROWS, TUPLES], [ROWS[tuple(TUPLES[0])].repeat(40)], negative
    yield "clamped", "gather_nd", [ROWS, TUPLES], [ROWS[tuple(TUPLES.clip(0).T)]], negative
    yield "as they are", "gather_nd", [ROWS, TUPLES], [ROWS.take(TUPLES @ [10, 1], mode="wrap")], negative
    yield "reversed", "gather_nd", [ROWS, TUPLES % 10], [ROWS[tuple(TUPLES.T[::-1] % 10)]], {}
    yield "quieted", "gather_nd", [signalling, ALL], [(signalling.view("u4") | 1 << 22).view("f4")], {}
    yield "bits of NaNs", "gather_nd", [signalling, ALL], [np.full(100, -NAN, "f4")], {}
    yield (
        "subnormal",
        "gather_nd",
        [X[:97] * 1e-39, ALL[:97]],
        [np.copysign(flush_subnormals(X[:97] * 1e-39), X[:97])],
        {},
    )


with np.errstate(all="ignore"):
    FAULTS = list(faults())


@pytest.mark.parametrize("block_bytes", [128, 1 << 21])
@pytest.mark.parametrize(
    ("words", "op", "inputs", "outputs", "attrs"), FAULTS, ids=[each[0] for each in FAULTS]
)
def test_each_fault_gets_its_own_cause_and_no_other(words, op, inputs, outputs, attrs, block_bytes):
    outputs = [np.asarray(out, golden.dtype) for out, golden in zip(outputs, goldens(op, inputs, attrs))]
    with tiny_blocks(block_bytes):
        (cause,) = check(op, inputs, outputs, **attrs).causes
    assert words in cause


def goldens(op, inputs, attrs):
    results = getattr(npuref, op)(*inputs, **attrs)
    return results if isinstance(results, tuple) else [results]


@pytest.mark.parametrize(
    ("op", "x", "outputs", "attrs"),
    [
        ("floor", np.float32(-1.5), [np.float32(-1)], {}),
        ("floor", np.float32(1.5), [np.float32(2)], {}),
        ("floor", np.float32([*[1] * 32, -1.5]), [np.float32([*[1] * 32, 5])], {}),
        ("signbit", np.float32(2), [np.bool_(True)], {}),
        ("median_dim", np.float32([4, 1, 3, 2]), [np.float32(3), np.int64(2)], {"dim": 0}),
    ],
)
def test_too_little_evidence_names_nothing(op, x, outputs, attrs):
    report = check(op, [x], outputs, **attrs)
    assert report.cause == "wrong values" and "tail" not in report.text


def test_a_small_output_that_fits_the_vendors_other_reading_says_so():
    assert "less_than_zero accepts it" in check("signbit", [[-0.0, 1, -2]], [[False, False, True]]).text
    report = check("median_dim", [np.float32([2, 7, NAN, 4, 1])], [np.float32(4), np.int64(3)], dim=0)
    assert "NaN was sorted last" in report.text


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("name", ["float16", "int8", "float32"])
def test_garbage_gets_no_cause(seed, name):
    rng = np.random.default_rng(seed)
    (case,) = npuref.testing.cases(
        "floor", count=1, only=f"floor-{name}-mixed-{rng.integers(40, 9000)}", seed=seed
    )
    (x,) = case.inputs
    for op in ("floor", "signbit"):
        assert check(op, [x], [getattr(npuref, op)(rng.permutation(x))]).cause == "wrong values"


def test_a_thousand_quieted_nans_do_not_bury_one_lost_zero():
    params = RNG.uniform(1, 9, 300_000).astype(np.float32)
    params.view(np.uint32)[::250] = 0x7F800001 + np.arange(1200)
    params[199_999] = -0.0
    with np.errstate(invalid="ignore"):
        report = check("gather_nd", [params, np.arange(300_000)[:, None]], [params + np.float32(0)])
    assert report.causes == ("signalling NaNs were quieted", "only the sign of zero differs")
    assert (
        "(1,200 elements, the first at [0])" in report.text
        and "(1 element, the first at [199999])" in report.text
    )


def test_a_cause_and_an_unknown_fault_are_told_apart():
    out = np.trunc(LONG / 99)
    out[777] = 12345
    report = check("floor", [LONG / 99], [out])
    assert (
        "truncation" in report.cause and "no known cause fits the others, the first at [777]" in report.text
    )


def spoilt(where):
    out = np.floor(LONG)
    out[where] += RNG.uniform(1, 9, out[where].shape).astype(np.float32)
    return check("floor", [LONG], [out]).text


@pytest.mark.parametrize("block_bytes", [4096, 1 << 21])
def test_how_the_mismatches_lie(block_bytes):
    places = np.arange(20_000)
    with tiny_blocks(block_bytes):
        assert f"[{'.' * 8}{'#' * 8}{'.' * 16}]  one run of 5,000 elements, from 5,000 to 9,999" in spoilt(
            places // 5000 == 1
        )
        assert "19 runs of length 16, with a period of 1,024, from 1,008 on" in spoilt(places % 1024 >= 1008)
        assert f"[+{'.' * 30}+]  3 runs of length 2 or less, from 3 to 19,990" in spoilt([3, 4, 90, 19_990])


@pytest.mark.parametrize(
    ("shift", "words"),
    [(1, "1 element earlier"), (-3, "3 elements later"), (4096, "4,096 elements earlier")],
)
@pytest.mark.parametrize("op", ["floor", "signbit"])
def test_the_right_elements_from_a_fixed_distance_away(op, shift, words):
    out = getattr(npuref, op)(LONG)
    out[8192:9000] = np.roll(out, shift)[8192:9000]
    assert f"the right ones from {words}" in check(op, [LONG], [out]).text


def test_more_wrong_elements_than_are_kept():
    x = np.resize(LONG / 99, 700_001)
    report = check("floor", [x], [np.trunc(x)])
    first = np.flatnonzero(np.trunc(x) != np.floor(x))
    assert "truncation" in report.cause and (report.mismatches, report.first_wrong) == (
        len(first),
        ("out", (first[0],)),
    )
    assert (
        all(f"\n  [{place}] " in report.text for place in first[:5])
        and f"and {len(first) - 5} more" in report.text
    )


@pytest.mark.parametrize(("length", "is_named"), [(2, False), (9, True)])
def test_cleared_indices_are_not_taken_for_places_in_the_sorted_row(length, is_named):
    x = np.random.default_rng(0).permutation(200 * length).reshape(200, length).astype(np.float32)
    outputs = [npuref.median_dim(x, 1).values, np.full(200, (length - 1) // 2)]
    assert ("sorted row" in check("median_dim", [x], outputs, dim=1).cause) == is_named
