"""What a report says about wrong elements: the true cause, or none."""

import numpy as np
import pytest
from conftest import tiny_blocks
from kernels.parts import flush_subnormals, sorting

import npuref
from npuref._base import dtypes
from npuref.testing import check, compare

NAN = float("nan")
RNG = np.random.default_rng(0)
X = np.concatenate([RNG.uniform(-50, 50, 97), [-0.0, -1e-40, -NAN, -3, 3e9, -1.5]]).astype(np.float32)
ROWS = RNG.permutation(600).reshape(60, 10).astype(np.float32) - 300
LONG = RNG.uniform(-1e6, 1e6, 20_000).astype(np.float32)
WIDE = RNG.integers(-(2**62), 2**62, 100)
TUPLES = np.stack([RNG.integers(-60, 60, 40), RNG.integers(-10, 10, 40)], 1)
ALL = np.arange(100)[:, None]


FACTS = (
    "unchanged", "rounded to float32", "never written", "only the tail", "another byte", "only the indices",
    "quieted", "bits of NaNs", "outside its axis", "not in its row",
)  # fmt: skip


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
    yield "rounded to float32", "floor", [WIDE >> 33], [(WIDE >> 33).astype("f4").astype("i8")], {}
    yield "through float64", "floor", [WIDE], [WIDE.astype("f8").astype("i8")], {}
    yield "narrowed to 32", "floor", [WIDE], [WIDE.astype("i4").astype("i8")], {}
    yield "through float32", "floor", [WIDE / 7e9], [np.floor((WIDE / 7e9).astype("f4")).astype("f8")], {}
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
    yield "outside its axis", "median_dim", [ROWS], [np.sort(ROWS, 1)[:, 4], np.full(60, -1)], rows
    yield "not in its row", "median_dim", [ROWS], [np.roll(np.sort(ROWS, 1)[:, 4], 1), ROWS.argmin(1)], rows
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
def test_a_fact_is_the_cause_and_a_mistake_only_fits(words, op, inputs, outputs, attrs, block_bytes):
    outputs = [np.asarray(out, golden.dtype) for out, golden in zip(outputs, goldens(op, inputs, attrs))]
    with tiny_blocks(block_bytes):
        report = check(op, inputs, outputs, **attrs)
    if words in FACTS:
        assert words in report.cause and len(report.causes) == 1
    else:
        assert words in report.fits[0] and words not in report.cause and "this fits: " in report.text
        assert len(report.fits) <= 2  # some are the same on this data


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


def test_a_mistake_must_predict_the_whole_output():
    out = np.trunc(LONG / 99)
    out[777] = 12345
    assert "truncation" not in check("floor", [LONG / 99], [out]).text


def test_a_fact_and_a_mistake_in_one_output_are_both_told():
    x = np.append(np.where(np.abs(LONG) < 99, 5, LONG / 99), np.float32(-0.0))
    report = check("floor", [x], [np.append(np.ceil(x[:-1]), np.float32(0))])
    assert "sign of zero differs (1 element, the first at [20000])" in report.text
    assert "this fits: values were rounded up" in report.text


def test_a_small_call_shows_its_inputs_and_each_number_is_exact():
    report = check("median_dim", [np.float16([65504, 0.1, -np.inf])], [np.float16(65504), np.int64(0)], dim=0)
    assert "x = [65504.0, 0.0999755859375, -inf] (float16)\n  dim = 0, keepdim = False" in report.text
    assert "65504.0 (0x7bff)" in report.text
    assert "x = " not in check("floor", [X], [X + 1]).text


@pytest.mark.parametrize("name", dtypes.ALL)
def test_compare_finds_any_one_bit_and_prints_the_number(name):
    expected = np.arange(2 * 3 * 8, dtype=np.uint8).view(f"u{dtypes.parse(name).itemsize}")[:6].reshape(2, 3)
    expected = (expected % 2 if name == "bool" else expected).view(dtypes.parse(name)).T
    actual = expected.copy()
    assert compare(expected, actual).ok
    dtypes.bits(actual)[2:, 1:] ^= 1
    report = compare(expected, actual)
    assert (report.mismatches, report.first_wrong) == (1, ("actual", (2, 1)))
    assert f"  {(float if name in dtypes.FLOATS else np.generic.item)(actual[2, 1])} (0x" in report.text


@pytest.mark.parametrize(
    ("actual", "cause"),
    [
        (np.float32([0.0, NAN]), "only the sign of zero differs"),
        (np.float32([-0.0, -NAN]), "the bits of NaNs were changed"),
        (np.float64([-0.0, NAN]), "wrong dtype"),
        (np.float32([[-0.0, NAN]]), "wrong shape"),
    ],
)
def test_compare_leaves_nothing_open(actual, cause):
    assert compare(np.float32([-0.0, NAN]), actual).cause == cause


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
    assert "truncation" in report.fits[0] and (report.mismatches, report.first_wrong) == (
        len(first),
        ("out", (first[0],)),
    )
    assert (
        all(f"\n  [{place}] " in report.text for place in first[:5])
        and f"and {len(first) - 5} more" in report.text
    )


def test_a_distance_that_explains_only_the_first_wrong_elements_is_no_fact():
    params = LONG[:6561].reshape(81, 81)
    assert "distance" not in check("gather_nd", [params, ALL[:81]], [params[[80] * 81]]).cause


def test_compare_takes_no_pair_that_numpy_would_cast_to_one_dtype():
    with pytest.raises(npuref.OpError, match="one at a time"):
        compare((np.float32([1]), np.int64([2**53 + 1])), (np.float32([1]), np.int64([2**53])))
