"""What the cases cover, and what they cost."""

import hashlib
import re
from itertools import combinations, product

import definitions as plain
import numpy as np
import pytest
from conftest import float_mode
from hypothesis import HealthCheck, find, given, settings
from kernels import WRONG

import npuref
from npuref import aclnn, testing
from npuref._base import dtypes
from npuref._ops import BUILT_IN as OPS
from npuref.testing import strategies
from npuref.testing._cases import values
from npuref.testing._files.rows import name_problem

EVERY_TARGET = [(op, target) for op in OPS for target in OPS[op].support]


def digest(cases):
    return hashlib.sha256(b"".join(x.tobytes() for case in cases for x in case.inputs)).hexdigest()[:12]


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_budgets_and_ids(op, target):
    supported = OPS[op].support[target]
    assert sum(case.nbytes for case in testing.cases(op, target=target)) <= 1e9
    for names in (None, supported[:1], supported[-3:]):
        quick, standard = (
            testing.cases(op, level=level, target=target, dtypes=names) for level in ("quick", "standard")
        )
        assert len(quick) == 48 and 300 < len(standard) <= 500
        assert {case.id for case in quick} < {case.id for case in standard}
        assert {case.dtype.name for case in quick} == set(names or supported)
        assert not any(name_problem(case.id) for case in standard if not case.layouts)


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_a_target_accepts_its_cases(op, target):
    for case in testing.cases(op, target=target):
        if case.nbytes < 30_000:
            case.check(
                lambda *args, **keywords: getattr(npuref, op)(*args, **keywords, target=target), pass_out=True
            )


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("name", ["float32", "int64"])
def test_no_choice_of_dtypes_drops_the_largest_cases(op, name):
    for level in ("quick", "standard"):
        assert max(case.specs[0].size for case in testing.cases(op, dtypes=[name], level=level)) > 2**24
    assert max(case.output_specs[0].size for case in testing.cases(op, dtypes=[name])) > 2**24


# Of the quick level at seed 0. A change to the cases changes these; a change of numpy must not.
DIGESTS = {
    "floor": "71f4bc69df9f",
    "floor_": "7354d07df306",
    "signbit": "461ce7c36deb",
    "median_dim": "539b4d0e1f96",
    "gather_nd": "cfbd86e91432",
}


@pytest.mark.parametrize("op", OPS)
def test_a_seed_gives_the_same_bytes_on_every_numpy(op):
    assert (
        digest(testing.cases(op, level="quick"))
        == DIGESTS[op]
        != digest(testing.cases(op, level="quick", seed=1))
    )


@pytest.mark.parametrize(
    "mode", [{"rounding": 0x400}, {"rounding": 0x800}, {"rounding": 0xC00}, {"flush": True}]
)
def test_bytes_do_not_depend_on_the_cpus_mode(tmp_path, mode):
    (tmp_path / "a.csv").write_text(
        'op_name,input_shapes,input_dtypes,input_data_ranges\nfloor,"((999,),)",fp32,"(-0.1, 0.7, 1e-40)"'
    )

    def everything():
        for cached in (values.landmarks, values.specials, values.ascending):
            cached.cache_clear()
        cases = [case for op in OPS for case in testing.cases(op, level="quick") if case.nbytes < 1e6]
        return digest(cases + testing.cases("floor", case_file=tmp_path / "a.csv"))

    with float_mode(**mode):
        found = everything()
    assert found == everything()


@pytest.mark.parametrize("op", OPS)
def test_a_case_depends_on_itself_alone(monkeypatch, op):
    before = {case.id: case for case in testing.cases(op)}
    monkeypatch.setattr(design, "EDGES", (777, *design.EDGES))
    after = {case.id: case for case in testing.cases(op, tile=96)}
    assert before.keys() < after.keys()
    for name in [name for name, case in before.items() if case.nbytes < 20_000][::9]:
        (alone,) = testing.cases(op, only=name, level="quick", dtypes=None)
        assert digest([before[name]]) == digest([after[name]]) == digest([alone])
        assert alone.layouts == before[name].layouts and alone.attrs == before[name].attrs


def test_the_ids_in_the_docs_exist():
    ids = {case.id for case in testing.cases("floor")}
    assert {"floor-float16-specials-scalar", "floor-float32-mixed-9x13-x.transposed"} < ids


@pytest.mark.parametrize("op", OPS)
def test_each_seed_brings_new_sizes(op):
    first, second = ({case.shape for case in testing.cases(op, seed=seed)} for seed in (0, 1))
    assert len(second - first) > 100


def size_class(size):
    return max(low for low in design.SIZE_CLASSES[:-1] if low <= max(size, 1))


@pytest.mark.parametrize("op", ["floor", "median_dim", "gather_nd"])
@pytest.mark.parametrize("seed", [0, 1])
def test_each_pair_is_covered(op, seed):
    """The factors are read back from the finished cases, and not from the design."""
    kind, first_input = cases_of(OPS[op]), OPS[op].signature.inputs[0]
    levels = {
        "width": [1, 2, 4, 8],
        "first": design.SIZE_CLASSES[:-1],
        "second": design.SIZE_CLASSES[:-1],
        "layout": ["dense", "offset", "stepped", "scrambled", "uniform"],
        "values": kind.values,
        **{name: [False, True] for name in OPS[op].signature.attributes},
    }
    rows = [
        {
            "width": case.dtype.itemsize,
            **dict(zip(("first", "second"), map(size_class, kind.sizes(case)))),
            "layout": case.layout(first_input),
            "values": case.values,
            **{name: value if isinstance(value, bool) else value < 0 for name, value in case.attrs.items()},
        }
        for case in testing.cases(op, seed=seed)
    ]
    for one, other in combinations(levels, 2):
        wanted = set(product(levels[one], levels[other]))
        if (one, other) == ("first", "second"):
            wanted = {pair for pair in wanted if pair[0] * pair[1] <= design.PAIR_ELEMENTS}
        assert wanted - {(row[one], row[other]) for row in rows} == set(), (one, other)
    assert {case.layout(first_input) for case in testing.cases(op, seed=seed)} == set(design.ALL_LAYOUTS)


@pytest.mark.parametrize("op", OPS)
def test_each_width_has_two_large_sizes_at_once(op):
    kind = cases_of(OPS[op])
    large = [
        case for case in testing.cases(op) if min(kind.sizes(case)[:2]) >= 32 and case.nbytes > 4 * 65536 * 32
    ]
    assert {case.dtype.itemsize for case in large if case.dtype.kind in "iu"} == {1, 2, 4, 8}
    assert any(kind.sizes(case).first > 8192 for case in large) and any(
        kind.sizes(case).second > 8192 for case in large
    )


@pytest.mark.parametrize("name", dtypes.NUMBERS)
def test_every_landmark_lands_at_a_median(name):
    (case,) = testing.cases("median_dim", dtypes=[name], only="*-landmarks-*")
    medians = npuref.median_dim(*case.inputs, **case.attrs).values
    assert np.isin(plain.bits(values.landmarks(medians.dtype)), plain.bits(medians)).all()
    assert medians.itemsize != 2 or len(np.unique(plain.bits(medians))) == 1 << 16


def test_a_long_row_holds_its_median_once_and_last():
    (case,) = testing.cases("median_dim", only="median_dim-int16-mixed-3x600001-dim1")
    (x,) = case.inputs
    assert np.argwhere(x == np.median(x, 1)[:, None]).tolist() == [[0, 600_000], [1, 599_999], [2, 599_998]]


def test_every_dim_and_tuple_length():
    calls = [(len(case.shape), *case.attrs.values()) for case in testing.cases("median_dim")]
    assert {call[:2] for call in calls} == {
        (rank, dim) for rank in range(9) for dim in range(-(rank or 1), rank or 1)
    }
    assert {(rank, dim % (rank or 1), keep) for rank, dim, keep in calls} == {
        (rank, axis, keep) for rank in range(9) for axis in range(rank or 1) for keep in (False, True)
    }
    depths = {(len(case.shape), case.specs[1].shape[-1]) for case in testing.cases("gather_nd")}
    assert depths == {(rank, depth) for rank in range(1, 9) for depth in range(1, rank + 1)}


@pytest.mark.parametrize("op", OPS)
def test_calls_in_a_row_differ_in_one_thing(op):
    def things(case):
        return [
            case.dtype,
            [spec.shape for spec in case.specs],
            *(spec.dtype for spec in case.specs[1:]),
            case.values,
            *[case.out_dtype] * (op == "signbit"),
            *case.attrs.values(),
            *map(case.layout, OPS[op].signature.tensors),
        ]

    cases = testing.cases(op)
    changed = [
        [a != b for a, b in zip(things(one), things(two))]
        for one, two in zip(cases, cases[1:])
        if two.follows
    ]
    assert {sum(each) for each in changed} == {1} and all(map(any, zip(*changed)))


@pytest.mark.parametrize("op", OPS)
def test_the_full_level(op):
    cases = testing.cases(op, level="full")
    parts = sorted((case for case in cases if re.search(r"-all\d+-", case.id)), key=lambda case: case.id)
    seen = np.zeros(1 << 24, bool)
    patterns = plain.bits(parts[-1].data()[0])
    seen[patterns[patterns >= 255 << 24] & 0xFFFFFF] = True
    assert len(parts) == 256 and seen.all()
    longest = {
        case.layout(OPS[op].signature.inputs[0]) for case in cases if max(case.shape, default=0) > 2**31
    }
    assert longest >= {"dense", "stepped", *["broadcast"] * (op != "floor_")}


@pytest.mark.parametrize(
    "case", testing.cases("floor", level="quick", dtypes=["bf16"], only="*-mixed-*x*")[:4], ids=str
)
def test_cases_are_pytest_parameters(case):
    case.check(npuref.floor)
    with pytest.raises(AssertionError, match=case.id):
        case.check(lambda x: np.ones(7))


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_invalid_cases_break_the_rule_they_name(op, target):
    phase_one = getattr(aclnn, f"{OPS[op].api}GetWorkspaceSize")
    cases = testing.invalid_cases(op, target=target)
    assert len({case.id for case in cases}) == len(cases)
    for case in cases:
        aclnn.aclGetRecentErrMsg()
        case.check(lambda *args: phase_one(*args, target=target))
        assert aclnn.aclGetRecentErrMsg().endswith(f"[{case.rule}]")
        assert len(case.args) == len(case.inputs + case.outputs) + len(case.attrs)
        for answer in (0, None):
            with pytest.raises(AssertionError, match=case.rule):
                case.check(lambda *args, answer=answer: answer)


def test_invalid_cases_demand_only_what_the_vendor_enforces():
    common = {"missing-argument", "dtype-support", "rank-range"}
    outs = common | {"out-dtype", "out-shape"}
    assert {op: {case.rule for case in testing.invalid_cases(op)} for op in OPS} == {
        "floor": outs,
        "floor_": common,
        "signbit": outs,
        "median_dim": outs | {"dim-range", "bf16-axis"},
        "gather_nd": outs | {"tuple-length"},
    }


def test_invalid_cases_demand_only_documented_statuses():
    undocumented = (
        "gather_nd-(tuple-length|out-shape|dtype-support-indices|missing-argument-indices|rank-range-scalar)"
    )
    for case in (case for op in OPS for case in testing.invalid_cases(op)):
        assert case.judge(561103).ok == bool(re.match(f"{undocumented}|median_dim-(rank|bf16)", case.id)), (
            case
        )


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=20)
@given(strategies.tensors("bf16", (300, 301)))
def test_tensors_have_the_dtype_and_shape_asked_for(x):
    assert (x.dtype.name, x.shape) == ("bfloat16", (300, 301))


def test_strategies_reach_hard_inputs_and_shrink():
    assert find(strategies.tensors("f32"), lambda x: not x.flags.forc and x.size).size <= 4
    with np.errstate(invalid="ignore"):
        case = find(strategies.calls("floor"), lambda call: not call.run(WRONG["floor: truncates"][1]))
    assert case.inputs[0].size == 1 and "inputs=[array(" in repr(case)


@pytest.mark.parametrize("op", OPS)
def test_strategies_reach_large_tensors(op):
    sizes = []

    @settings(max_examples=300)
    @given(strategies.calls(op))
    def collect(call):
        sizes.append(max(spec.size for spec in call.specs + call.output_specs))

    collect()
    assert 100_000 < max(sizes) < 5_000_000 and np.median(sizes) < 5000
