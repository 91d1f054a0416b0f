"""Ops that a user describes by their axes: as goldens, in the judge, and through each way to a kernel."""

import json
import pickle
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_judged_in_64_mb, copy_goldens, tiny_blocks
from definitions import assert_same, bits
from described import OPS, cast, clear_, maximum, pad, permute, scatter_nd_, sort, topk
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import quiet

import npuref
from npuref import Attr, Axis, Flag, In, Index, InOut, OpError, Out, Positions, define, testing
from npuref.testing import strategies
from npuref.testing._cases.layouts import ALL_LAYOUTS

EXAMPLE = Path(__file__).with_name("described.py")
FOUR = ["maximum", "topk", "scatter_nd_", "cast"]
SMALL = {"level": "quick", "max_elements": 3000}
NAN = float("nan")
X = np.float32([[3, NAN, 1, 2], [-1.5, 7, 7, -0.0]])


def test_known_values():
    assert_same(maximum(X[1], np.float32([[0], [9]])), np.float32([[0, 7, 7, 0], [9] * 4]))
    assert topk(X, 2, 1).indices.tolist() == [[1, 0], [2, 1]] and topk(X, 1, 0, False).values[0, 0] == -1.5
    assert pickle.loads(pickle.dumps(topk(X[1], 1, 0))) == (7, 2)
    x = X.copy()
    assert scatter_nd_(x, [[1, 3], [0, 1]], np.float32([8, 9])) is x
    assert x.tolist() == [[3, 9, 1, 2], [-1.5, 7, 7, 8]]
    assert_same(cast(X[1], "i8"), np.int8([-1, 7, 7, 0]))
    assert_same(cast(np.float32([-(2**63)]), "i64"), np.int64([-(2**63)]))
    assert bits(cast(np.int64([2**32]), "bf16")).tolist() == [0x4F80]
    assert pad(np.int32([5]), [2, 1], 4).tolist() == [4, 4, 5, 4] and permute(X, (1, 0)).shape == (4, 2)
    assert sort(7, -1, True) == (7, 0)
    x, before = clear_(np.int8([[1, 5], [2, 0]]), [[False, True], [False, False]])
    assert (x.tolist(), before.tolist()) == ([[1, 0], [2, 0]], [5, 2])


@pytest.mark.parametrize(
    ("call", "rule", "words"),
    [
        (
            lambda: maximum(X, X.T),
            "shape-match",
            "*shape is (4, 2) in other of shape (4, 2), which does not broadcast",
        ),
        (lambda: maximum(X, X.astype("f2")), "dtype-support", "other has dtype float16, but must be float32"),
        (lambda: topk(X, 5, 1), "argument-value", "k=5 is not in range(0, 5)"),
        (lambda: topk(7.0, 1, 0), "rank-range", "rank 0, outside [1, 8]"),
        (lambda: scatter_nd_(X.copy(), [[0]], X[:1, :3]), "shape-match", "*slice is (3,) in updates"),
        (lambda: scatter_nd_(X.copy(), [[0]], X[0]), "shape-match", "its axes are *tuples *slice"),
        (lambda: scatter_nd_(X.copy(), [[1], [1]], X), "index-range", "indices[1] names the same place"),
        (lambda: scatter_nd_(X.copy(), [[-1]], X[:1]), "index-range", "has -1 for axis 0"),
        (lambda: OPS["index_select"](X, [0, 4], 1), "index-range", "index[1] is 4, outside [-4, 3]"),
        (lambda: OPS["argmax"](X[:, :0], 1), "empty-axis", "dim=1"),
        (lambda: cast(X, "i32"), "value-range", "x holds nan"),
        # Rounded once it is 0x4e01, and by way of float32 it is 0x4e00.
        (lambda: cast(np.int32([2**24, 0x20200001]), "bf16"), "value-range", "x holds 538968065"),
        (lambda: cast(X, "f64"), "argument-value", "is not one of float16"),
        (lambda: cast(X, 3.5), "argument-value", "to=3.5 is not a dtype"),
        (lambda: permute(X, [0, 0.5]), "argument-value", "is not a list of integers"),
        (lambda: pad(X, [0, 0], "one"), "argument-value", "is not a number"),
        (lambda: OPS["where"](X, X, X), "dtype-support", "condition has dtype float32, but must be bool"),
        (lambda: topk(X, 1, 1, out=(X[:, :1].copy(), np.empty((2, 2), int))), "out-shape", "must be (2, 1)"),
    ],
)
def test_a_bad_call_names_what_disagrees(call, rule, words):
    with pytest.raises(OpError, match=re.escape(words)) as caught:
        call()
    assert caught.value.rule == rule


@pytest.mark.parametrize("name", OPS)
@settings(max_examples=8)
@given(st.data())
def test_a_call_in_parts_gives_what_it_gives_whole_and_one_wrong_element_shows(name, data):
    op = OPS[name]
    call = data.draw(strategies.calls(op, max_elements=400))
    whole = op(*call.inputs, **call.attrs)
    whole = [np.array(x) for x in (whole if isinstance(whole, tuple) else [whole])]
    with tiny_blocks(256):
        call.check(op)
        assert testing.check(op, call.inputs, whole, **call.attrs).ok
        out = data.draw(st.sampled_from(whole))
        if out.size:
            index = tuple(data.draw(st.integers(0, length - 1)) for length in out.shape)
            bits(out)[index] = ~bits(out)[index]
            report = testing.check(op, call.inputs, whole, **call.attrs)
            assert report.mismatches == 1 and f"\n  {list(index)} " in report.text


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attrs", "is_right"),
    [
        (topk, [[5, 5, 5, 1]], [[5, 5], [0, 2]], {"k": 2, "dim": 0}, True),
        (topk, [[5, 5, 5, 1]], [[5, 5], [2, 2]], {"k": 2, "dim": 0}, False),
        (topk, [[5, 5, 5, 1]], [[5, 5], [0, 3]], {"k": 2, "dim": 0}, False),
        (topk, [[5, 5, 5, 1]], [[5, 5], [0, -2]], {"k": 2, "dim": 0}, False),
        (topk, [[5, 5, 5, 1]], [[5, 5], [0, 2]], {"k": 2, "dim": 0, "exact": True}, False),
        (topk, [[4, 5]], [[4, 5], [0, 1]], {"k": 2, "dim": 0}, False),
        (sort, [[2, 2]], [[2, 2], [1, 0]], {"dim": 0, "stable": False}, True),
        (sort, [[2, 2]], [[2, 2], [1, 0]], {"dim": 0, "stable": True}, False),
        (OPS["argmax"], [[1.0, NAN, NAN]], [2], {"dim": 0}, True),
        (OPS["argmax"], [[1.0, NAN, NAN]], [0], {"dim": 0}, False),
        (maximum, [[0.0, -0.0], [-0.0, 0.0]], [[-0.0, -0.0]], {}, True),
        (maximum, [[0.0, -0.0], [-0.0, 0.0]], [[0.0, 0.0]], {}, True),
        (maximum, [[0.0], [-1.0]], [[-0.0]], {}, False),
        (maximum, [[-0.0], [1.0]], [[-0.0]], {}, False),
        (maximum, [[NAN], [1.0]], [[-NAN]], {}, True),
        (OPS["where"], [[True], [NAN], [1.0]], [[-NAN]], {}, False),
    ],
)
def test_what_counts_as_right(op, inputs, outputs, attrs, is_right):
    assert testing.check(op, inputs, outputs, **attrs).ok == is_right


def repeats_an_index(x, k, dim, largest):
    values, indices = topk(x, k, dim, largest)
    first, firsts = (np.take(each, [0] * k, dim) for each in (values, indices)) if k else (values, indices)
    return values, np.where(values == first, firsts, indices)


def drops_tuples(x, indices, updates):
    tuples = indices.reshape(-1, indices.shape[-1])
    scatter_nd_(x, tuples[:300], updates.reshape(len(tuples), *x.shape[tuples.shape[1] :])[:300])


def changes_its_updates(x, indices, updates):
    scatter_nd_(x, indices, updates)
    bits(updates)[...] = 0


def cuts_to_bfloat16(x, to):
    if (x.dtype.name, to.name) == ("float32", "bfloat16"):
        x = np.where(np.isnan(x), x, np.asarray(bits(x) >> np.uint32(16) << np.uint32(16)).view(x.dtype))
    return x.astype(to)


def cannot_broadcast_x(x, other):
    shape = np.broadcast_shapes(x.shape, other.shape)
    return np.maximum(np.resize(x, shape), other)


@pytest.mark.parametrize(
    ("op", "kernel", "words", "most_elements"),
    [
        (maximum, lambda x, other: np.fmax(x, other), "a NaN was ignored", 16),
        (maximum, cannot_broadcast_x, "it needs broadcasting", 48),
        (topk, repeats_an_index, "an index is given twice", 40),
        (
            topk,
            lambda x, k, dim, largest: topk(x, k, dim, largest ^ (k > 32)),
            "passes at k=32, fails at 33",
            200,
        ),
        (scatter_nd_, drops_tuples, "passes at 300 elements along tuples, fails at 301", 2500),
        (scatter_nd_, changes_its_updates, "changed its input updates", 2),
        (cast, cuts_to_bfloat16, "tobfloat16", 1),
    ],
)
def test_a_planted_fault_is_caught_and_shrunk(op, kernel, words, most_elements):
    summary = testing.run_suite(op, quiet(kernel), dtypes=["f32"], max_elements=5000, max_failures=12)
    smallest = summary.smallest[0]
    assert words in str(summary) and smallest.case.size <= most_elements, str(summary)
    assert "needs rank" not in str(summary)
    with pytest.raises(AssertionError, match=re.escape(smallest.case.id)):
        eval(smallest.reproduce, {"npuref": npuref, op.name: op, "kernel": quiet(kernel)})


@pytest.mark.parametrize("returns", ["both", "the new one", "nothing"])
def test_an_op_with_a_tensor_in_place_and_another_output(returns):
    def kernel(x, mask):
        return clear_(x, mask) if returns == "both" else clear_(x, mask).before

    def with_out(x, mask, out):
        clear_(x, mask, out=out)

    def forgets_x(x, mask):
        return clear_(x.copy(), mask)

    assert testing.run_suite(clear_, with_out if returns == "nothing" else kernel, **SMALL)
    assert "x differs" in str(testing.run_suite(clear_, forgets_x, shrink=False, **SMALL))


def test_an_op_with_no_star_gets_every_layout():
    op = define("turned", lambda x: x.swapaxes(1, 2), {"x": In("b m n"), "out": Out("b n m")})
    assert {case.layout("x") for case in testing.cases(op)} == set(ALL_LAYOUTS)


@pytest.mark.parametrize("name", OPS)
def test_cases_keep_to_their_limits_in_every_tensor_and_ids_spell_them(name):
    op = OPS[name]
    limits = {"max_elements": 200, "max_rank": 3, "without": ["nan", "empty"]}
    cases = testing.cases(op, count=80, **limits)
    assert max(case.size for case in cases) == 200 and len(cases) == 80
    for case, again in zip(cases, testing.cases(op, count=1, only=[case.id for case in cases], **limits)):
        assert all(
            0 < x.size <= 200 and x.ndim <= 3 and not npuref._base.dtypes.is_nan(x).any() for x in case.inputs
        )
        assert [x.tobytes() for x in case.inputs] == [x.tobytes() for x in again.inputs]
        assert case.attrs == again.attrs


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        (maximum, [(6000, 4000), (4000,)], {}),
        (topk, [(1000, 12_000)], {"k": 3, "dim": 0}),
        (scatter_nd_, [(24_000_000,), (50_000, 1), (50_000,)], {}),
        (cast, [(24_000_000,)], {"to": "i64"}),
    ],
    ids=FOUR,
)
def test_judging_stays_under_64_mb_on_8_threads(monkeypatch, op, shapes, attrs):
    monkeypatch.setenv("NPUREF_THREADS", "8")
    inputs = [np.resize(np.arange(9973, dtype=np.float32), shape) for shape in shapes]
    if op is scatter_nd_:
        inputs[1] = np.arange(50_000)[::-1, None] * 479
    outputs = op(inputs[0].copy(), *inputs[1:], **attrs)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    assert_judged_in_64_mb(op, inputs, outputs, attrs)


PROGRAM = """
import csv, os, sys
import numpy as np
import described
from npuref._base.dtypes import parse

op, spoils = described.OPS[sys.argv[1]], sys.argv[2] == "wrong"
os.chdir(os.path.dirname(sys.argv[3]))
for row in csv.DictReader(open(sys.argv[3]), delimiter="\\t"):
    inputs = []
    for i in range(len(op.signature.inputs)):
        shape = [int(n) for n in row[f"shape{i}"].split("x") if n != "scalar"]
        inputs.append(np.fromfile(row[f"input{i}"], parse(row[f"dtype{i}"])).reshape(shape))
    attrs = {name: op.signature.types[name].from_text(row[name]) for name in op.signature.attributes}
    results = op(*inputs, **attrs)
    for i, x in enumerate(results if isinstance(results, tuple) else [results]):
        (x.ravel()[::-1] if spoils else x).tofile(row[f"output{i}"])
"""


@pytest.mark.parametrize("name", [*FOUR, "pad"])
def test_a_program_from_python(name, monkeypatch, scratch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    right, wrong = (
        testing.program_kernel([sys.executable, "-c", PROGRAM, name, way, "{list}"])
        for way in ("right", "wrong")
    )
    testing.run_suite(OPS[name], right, count=24, **SMALL).require()
    failure = testing.run_suite(OPS[name], wrong, shrink=False, count=12, **SMALL).failures[0]
    with pytest.raises(AssertionError, match="differs"):
        eval(failure.reproduce, {"npuref": npuref, name: OPS[name]})
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("name", OPS)
def test_a_worker_and_a_folder_that_needs_no_import(npuref_cli, name):
    Path("mine.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\nfrom described import *"
    )
    op, small = f"mine.py:{name}", ["--count", 20, "--max-elements", 500]
    if name in (*FOUR, "pad", "clear_"):  # these have each kind of argument
        assert npuref_cli("test", op, "--python", op, *small)[0] == 0
    assert npuref_cli("gen", op, "cases", *small)[0] == 0
    assert npuref_cli("gen", op, "again", "--cases", "cases/cases.csv")[0] == 0
    assert Path("again/cases.tsv").read_text() == Path("cases/cases.tsv").read_text()
    Path("mine.py").unlink()
    copy_goldens("cases")
    assert npuref_cli("verify", "cases")[0] == 0
    spoilt = max(Path("cases").glob("*/output_*"), key=lambda path: path.stat().st_size)
    spoilt.write_bytes(bytes(255 - byte for byte in spoilt.read_bytes()))
    status, out, _ = npuref_cli("verify", "cases", "--again", "--json")
    assert status == 1 and [each["id"] for each in json.loads(out)["failures"]] == [spoilt.parent.name]


def test_format_version_3_still_verifies_and_leaves_ties_open(npuref_cli):
    shutil.copytree(Path(__file__).parent / "data" / "format-3" / "topk", "stored")
    copy_goldens("stored")
    (indices,) = Path("stored").glob("*-constant-*/output_1_*")
    for positions, flags, status in (([0, 1], [], 0), ([0, 1], ["--exact"], 1), ([1, 1], [], 1)):
        np.int64(positions).tofile(indices)
        assert npuref_cli("verify", "stored", "--again", *flags)[0] == status


def test_attributes_are_flags(npuref_cli):
    np.save("x.npy", X[1])
    call = [f"{EXAMPLE}:topk", "-i", "x.npy", "-o", "v.npy", "i.npy", "--dim", 0, "--k", 1]
    assert npuref_cli("golden", *call, "--no-largest")[0] == 0 and np.load("v.npy").tolist() == [-1.5]
    assert [npuref_cli("check", *call, *flag)[0] for flag in (["--no-largest"], [])] == [0, 1]
    assert npuref_cli("golden", f"{EXAMPLE}:cast", "-i", "x.npy", "-o", "y.npy", "--to", "i8")[0] == 0
    call = [f"{EXAMPLE}:pad", "-i", "y.npy", "-o", "z.npy"]
    np.save("y.npy", np.load("y.npy").astype("f4"))
    assert npuref_cli("golden", *call, "--pad", "1,0", "--value", -0.5)[0] == 0
    assert np.load("z.npy").tolist() == [-0.5, -1, 7, 7, 0]


@pytest.mark.parametrize("name", ["topk", "pad"])
def test_an_aclnn_library_and_its_invalid_calls(cann, monkeypatch, tmp_path, name):
    op = OPS[name]
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    monkeypatch.setenv("STAND_IN_LOG", str(tmp_path / "log"))
    summary = testing.run_suite(op, testing.aclnn_kernel(), dtypes=["f32", "i32"], **SMALL)
    assert summary.ok and summary.total > 55 and "leaks=0" in (tmp_path / "log").read_text(), str(summary)
    monkeypatch.setenv("STAND_IN_FAULT", "ignores-strides")
    assert not testing.run_suite(
        op, testing.aclnn_kernel(), dtypes=["f32"], shrink=False, max_failures=1, **SMALL
    )


@pytest.mark.parametrize("name", [*FOUR, "where", "sort", "argmax", "permute", "pad", "scatter"])
def test_pytorch_passes(name):
    torch = pytest.importorskip("torch")

    def put(x, indices, updates):
        x.index_put_(tuple(indices.long().unbind(-1)), updates)

    kernel = {
        "scatter_nd_": put,
        "cast": lambda x, to: x.to(to, copy=True),
        "pad": torch.ops.aten.constant_pad_nd.default,
        "scatter": lambda x, index, src, dim: x.scatter(dim, index.long(), src),
        "sort": torch.ops.aten.sort.stable,
    }.get(name) or getattr(torch, name)
    # Its scatter computes with 16-bit floats, which changes their NaNs.
    without = ["nan"] * (name == "scatter")
    testing.run_suite(
        OPS[name], testing.torch_kernel(kernel), count=200, max_elements=20_000, without=without
    ).require()


ROWS = {"x": In("*outer n *inner"), "dim": Axis("n"), "out": Out("*outer n *inner")}


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ({"x": In("*a")}, "needs an In or InOut with no dtype of its own, and an output"),
        ({"x": "*a", "out": Out("*a")}, "x: '*a' is no role"),
        ({"x y": In("*a"), "out": Out("*a")}, "x y: "),
        ({"x": In("*a"), "out": Out("*b")}, "out: *b is neither an axis of an input"),
        ({"x": In("*a"), "out": Out("a")}, "out: a stands for any number of axes elsewhere"),
        ({"x": In("n+1"), "out": Out("n")}, "x: 'n+1' is not a word"),
        ({"x": In(3), "out": Out("3")}, "x: its axes must be words"),
        ({"x": In("*a *b"), "out": Out("*a")}, "x: nothing says how its axes divide"),
        ({"x": In("n", broadcasts=True), "out": Out("n")}, "x: to broadcast"),
        ({"x": In("*a"), "out": Out("*a", "float99")}, "out: 'float99' is not one of the dtypes"),
        ({"x": In("*a"), "out": Out("*a"), "target": Flag()}, "the name target is taken"),
        ({"x": In("n"), "n": Attr([1]), "out": Out("n")}, "cannot have an axis called n"),
        ({**ROWS, "dim": Axis("outer")}, "dim: outer must be one axis"),
        ({**ROWS, "k": Attr(lambda m: [m])}, "k: its function asks for m, but can have only outer, n"),
        ({**ROWS, "k": Attr(lambda j: [j]), "j": Attr(lambda n: [n])}, "k: its function asks for j"),
        ({**ROWS, "k": Attr([])}, "k: it has no choices"),
        ({**ROWS, "k": Attr([1, 2], default=5)}, "k: its default 5 is not among its choices"),
        ({**ROWS, "k": Attr(range(2**64))}, "k: "),
        ({**ROWS, "k": Flag(3)}, "k: 3 is not True or False"),
        ({**ROWS, "k": Attr([1, [2]])}, "k: its choices are not all of one type"),
        ({**ROWS, "k": Attr(["up", "down"])}, "k: its choices must be integers"),
        ({**ROWS, "k": Attr([1], type=str)}, "k: its type must be"),
        ({**ROWS, "at": Positions("*outer", "n")}, "at: it needs all the other axes of x"),
        ({**ROWS, "at": Positions("*outer *inner", "m")}, "at: along='m'"),
        ({**ROWS, "at": Positions("*outer *inner", "n", "dim")}, "at: dim is no Flag"),
        ({**ROWS, "i": Index("m", "k")}, "i: into='k'"),
        ({"x": InOut("*a"), "i": Index("m", "a")}, "i: only an Index into a name with a * has a #"),
        ({"x": In("*a n"), "out": Out("*a", either_zero=True)}, "out: for either_zero"),
    ],
)
def test_a_description_that_contradicts_itself_says_where(description, words):
    with pytest.raises(OpError, match=f"the description is at fault: .*{re.escape(words)}"):
        define("bad", lambda x, **attrs: x, description)


@pytest.mark.parametrize(
    ("definition", "description", "words"),
    [
        (lambda x, dim: x[None], ROWS, "but must give float32 of shape"),
        (lambda x: x, ROWS, "raised TypeError"),
        (lambda x, dim: np.roll(x, 1), ROWS, "not elementwise along"),
        (lambda x, dim, k: x, {**ROWS, "k": Attr(lambda n: [n / 0])}, "the function for k raised ZeroDiv"),
        (
            lambda x, dim, k: x,
            {**ROWS, "k": Attr(lambda n: [[n]])},
            "the function for k raised .*not an integer",
        ),
        (lambda x, dim: x, {**ROWS, "out": Out(lambda: "*m")}, "the axes of out raised .*neither an axis"),
        (
            lambda x, dim: np.zeros(x.shape, int),
            {**ROWS, "out": Positions(ROWS["x"].axes, "n")},
            "come twice",
        ),
        (lambda x: x, {"x": In("*a", defined=lambda x: False), "out": Out("*a")}, "no usual value of x"),
    ],
)
@pytest.mark.parametrize("pass_out", [False, True])
def test_a_definition_that_does_not_fit_is_blamed_and_never_the_kernel(
    definition, description, words, pass_out
):
    op = define("bad", definition, description, dtypes="f32")
    with pytest.raises(OpError, match=words) as caught:
        testing.run_suite(op, lambda x, **rest: x[None], pass_out=pass_out, **SMALL)
    assert caught.value.rule == "definition"


def test_whole_keeps_a_definition_from_being_cut():
    x = np.arange(600_000, dtype=np.int32)
    flip = define("flip", np.flip, {"x": In("*shape"), "out": Out("*shape")}, whole="shape")
    assert (flip(x) == x[::-1]).all() and not testing.check(flip, [x], [x + 0])


@pytest.mark.parametrize("slot", [0, 1])
def test_each_of_two_outputs_of_one_shape_is_explained(slot):
    op = define("frexp", np.frexp, {"x": In("*s"), "fraction": Out("*s"), "power": Out("*s", "i32")})
    outputs = list(np.frexp(X[1]))
    outputs[slot][2] += 1
    assert f"{op.signature.outputs[slot]} differs at 1 of 4" in testing.check(op, [X[1]], outputs).text


@pytest.mark.parametrize("op", ["floor", "signbit", maximum])
@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "int64"])
def test_a_wrong_scalar_gets_a_report(op, name):
    x = np.array(-3).astype(npuref._base.dtypes.parse(name))
    assert testing.check(op, [x] * (1 + (op is maximum)), [np.zeros_like(x)]).mismatches == 1


def test_narrowly_defined_values_all_come():
    roles = {"x": In("*s", defined=lambda values, low: (values >= low) & (values < 39)), "low": Attr([0, 20])}
    op = define("same", lambda x, low: x, {**roles, "out": Out("*s")}, dtypes=["i32", "i64"])
    seen = np.bincount(np.concatenate([case.inputs[0].ravel() for case in testing.cases(op, **SMALL)]))
    assert len(seen) == 39 and seen.min() > seen.sum() / 400
    finite = define("same", np.copy, {"x": In("*s", defined=np.isfinite), "out": Out("*s")}, dtypes="f32")
    assert all(np.isfinite(case.inputs[0]).all() for case in testing.cases(finite, **SMALL))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("i64", 0, 50_256), ("i32", 5000, 6000), ("i32", -1050, -1000), ("f32", 0.375, 88.75), ("bf16", 3, 90)],
)
def test_both_ends_of_what_is_defined_come(dtype, low, high):
    roles = {"x": In("*s", defined=lambda x: (x >= low) & (x <= high)), "out": Out("*s")}
    cases = testing.cases(define("same", np.copy, roles, dtypes=dtype), count=20, max_elements=500)
    seen = np.unique(np.concatenate([case.inputs[0].astype(float).ravel() for case in cases]))
    assert (seen[0], seen[-1]) == (low, high) and len(seen) > 50


@pytest.mark.parametrize("dtype", ["f16", "f32", "i8"])
def test_a_definition_is_given_only_values_that_have_a_result(dtype):
    given_values = []

    def same(x):
        given_values.append(x.ravel())
        return x

    op = define("same", same, {"x": In("*s", defined=lambda x: (x >= 2) & (x < 9)), "out": Out("*s")})
    x = np.resize(np.arange(2, 9), 70_000).astype(npuref._base.dtypes.parse(dtype))  # enough for a table
    assert_same(op(x), x)
    assert np.isin(np.concatenate(given_values).astype(float) // 1, range(2, 9)).all()


@pytest.mark.parametrize("negate", [lambda x: np.negative(x, out=x), lambda x: np.negative.at(x, ...)])
def test_the_function_for_what_is_defined_cannot_change_an_input(negate):
    def all_of_them(x):
        negate(x)
        return True

    op = define("same", np.copy, {"x": In("*s", defined=all_of_them), "out": Out("*s")})
    x = np.float32([1, 2])
    assert op(x).tolist() == x.tolist() == [1, 2]


@pytest.mark.parametrize("length", [3, 3_000_000])
@pytest.mark.parametrize("whole", ["", "n"])
def test_a_definition_that_writes_past_the_read_only_flag_cannot_change_an_input(length, whole):
    def scatter_add(x, index, updates):
        x.setflags(write=True)  # np.add.at needs this only in some numpys
        np.add.at(x, index, updates)
        return x

    roles = {"x": In("n"), "index": Index("m", into="n"), "updates": In("m"), "out": Out("n")}
    op, x = define("scatter_add", scatter_add, roles, whole=whole), np.ones(length, np.int32)
    assert op(x, np.int64([0, 0]), np.int32([10, 10]))[:3].tolist() == [21, 1, 1]
    assert (x == 1).all()


def test_defined_values_still_show_that_a_definition_is_not_elementwise():
    op = define("flip", np.flip, {"x": In("*s", defined=lambda x: x > 100), "out": Out("*s")})
    with pytest.raises(OpError, match="not elementwise"):
        op(np.float32([101, 102, 103]))


def test_more_that_define_refuses():
    roles = {"x": In("*s"), "out": Out("*s")}
    with pytest.raises(OpError, match="from words to functions"):
        define("same", np.copy, roles, mistakes={3: np.abs})
    with pytest.raises(OpError, match="any_value=True"):
        define("same", lambda x, n: x, {**roles, "n": Attr(range(-(2**63), 2**63))})


def test_a_description_may_demand_the_first_tie_or_allow_any_zero():
    roles = {"x": In("n"), "low": Out("", "f64", any_zero=True), "at": Positions("", "n", exact_if=True)}
    op = define("lowest", lambda x: (x.min(), x.argmin()), roles)
    verdicts = [testing.check(op, [[0.0, 0.0]], [low, at]).ok for low, at in ((-0.0, 0), (0.0, 1), (1.0, 0))]
    assert verdicts == [True, False, False]
