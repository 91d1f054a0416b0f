"""Each rule, and each cell of the support table."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import npuref
from npuref import OpError, floor, floor_, gather_nd, median_dim, signbit
from npuref._base import dtypes, targets
from npuref._base.errors import Rule
from npuref._base.tensors import Spec

OPS_PAGE = (Path(__file__).parents[1] / "docs" / "ops.md").read_text(encoding="utf-8")
X = np.ones((4, 5), np.float32)
BF16 = dtypes.parse("bfloat16")
ONE = np.zeros((1, 1), np.int32)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def shared_outputs():
    storage = np.empty(4, np.int64)
    return storage.view(np.float32)[:4], storage


REFUSALS = [
    ("missing-argument", "x is None", lambda: floor(None)),
    ("missing-argument", "indices is None", lambda: median_dim(X, 1, out=(np.empty(4, np.float32), None))),
    ("argument-value", "dim=1.0 is not an integer", lambda: median_dim(X, 1.0)),
    ("argument-value", "dim=True is not an integer", lambda: median_dim(X, True)),
    ("argument-value", "keepdim='no'", lambda: median_dim(X, 1, "no")),
    ("argument-value", "less_than_zero=2", lambda: signbit(X, less_than_zero=2)),
    (
        "argument-value",
        "out_of_range='clip' is not one of raise, zero",
        lambda: gather_nd(X, ONE, out_of_range="clip"),
    ),
    ("argument-value", "exact='no'", lambda: npuref.testing.check("floor", [X], [X + 0], exact="no")),
    ("argument-value", "regular list", lambda: floor([[1.0], [1.0, 2.0]])),
    ("argument-value", "round its integers", lambda: floor([2**63 + 1, 1])),
    ("argument-value", "masked", lambda: floor(np.ma.masked_equal(X, 1))),
    ("argument-value", "not a pair", lambda: median_dim(X, 1, out=X.copy())),
    ("target-unknown", "target='Ascend911' is not one of Ascend310P", lambda: floor(X, target="Ascend911")),
    ("target-unknown", "target=910", lambda: floor(X, target=910)),
    ("target-support", "target='ArmNN' lacks", lambda: floor(X, target="armnn")),
    ("dtype-support", "x has dtype complex64; allowed: float16", lambda: floor(X.astype(np.complex64))),
    ("dtype-support", "object", lambda: signbit(X.astype(object))),
    ("dtype-support", "byte-swapped float32", lambda: median_dim(X.astype(">f4"), 0)),
    ("dtype-support", "str", lambda: floor("1.5")),
    ("dtype-support", "void16", lambda: floor(np.zeros(2, "V2"))),
    ("dtype-support", "indices has dtype float64", lambda: gather_nd(X, [[1.0]])),
    ("rank-range", "rank 9, outside [0, 8]", lambda: floor(np.ones((1,) * 9))),
    ("rank-range", "signbit: x", lambda: signbit(np.ones((1,) * 9))),
    ("rank-range", "median_dim: x", lambda: median_dim(np.ones((1,) * 9), 0)),
    ("rank-range", "gather_nd: params", lambda: gather_nd(np.ones((1,) * 9), [0, 0])),
    ("rank-range", "indices of shape ()", lambda: gather_nd(X, 1)),
    ("rank-range", "the result", lambda: gather_nd(np.ones((1,) * 8), np.zeros((1, 1, 1), int))),
    ("rank-range", "rank 0, outside [1, 5]", lambda: gather_nd(X, np.int32([1, 1]), target="ArmNN")),
    ("rank-range", "rank 6", lambda: gather_nd(X.reshape(1, 1, 1, 1, 4, 5), ONE, target="ArmNN")),
    (
        "dim-range",
        "median_dim: dim=3 is outside [-2, 1] for x of shape (4, 5) [dim-range]",
        lambda: median_dim(X, 3),
    ),
    ("dim-range", "dim=1 is outside [-1, 0]", lambda: median_dim(7, 1)),
    ("contiguous-input", "uint16", lambda: floor(X.astype(np.uint16).T, target="A2")),
    ("contiguous-input", "floor_: ", lambda: floor_(X.astype(np.uint64).T, target="A3")),
    ("bf16-axis", "length 1", lambda: median_dim(X[:1].astype(BF16), 0, target="A2")),
    ("bf16-axis", "shape ()", lambda: median_dim(np.ones((), BF16), 0, target="Ascend950")),
    ("empty-axis", "dim=0 of x of shape (0, 5)", lambda: median_dim(X[:0], 0)),
    ("tuple-length", "length 3, outside [1, 2]", lambda: gather_nd(X, [[0, 0, 0]])),
    ("tuple-length", "length 0", lambda: gather_nd(X, ONE[:, :0])),
    ("negative-indices", "ArmNN", lambda: gather_nd(X, ONE, True, target="ArmNN")),
    ("index-range", "indices[1] has -1 for axis 1, outside [0, 4]", lambda: gather_nd(X, [[0, 0], [0, -1]])),
    (
        "index-range",
        "indices[0, 1] has -5 for axis 0, outside [-4, 3]",
        lambda: gather_nd(X, [[[0], [-5]]], True),
    ),
    ("index-range", "has 4 for axis 0", lambda: gather_nd(X[:, :0], [[4]])),
    ("index-range", f"has {2**64 - 1}", lambda: gather_nd(X, np.array([2**64 - 1], np.uint64), True)),
    ("index-range", f"has {2**63 - 1}", lambda: gather_nd(X, [2**63 - 1], True)),
    (
        "out-dtype",
        "indices has dtype int32, but must be int64",
        lambda: median_dim(X, 0, out=(X[0].copy(), ONE)),
    ),
    ("out-dtype", "complex64", lambda: signbit(X, out=X.astype(np.complex64))),
    ("out-dtype", "bfloat16", lambda: signbit(X, out=X.astype(BF16), target="Ascend910")),
    ("out-shape", "out has shape (1,), but must be ()", lambda: floor(1.5, out=np.empty(1))),
    ("writable", "out is read-only", lambda: floor(X, out=read_only(X))),
    ("writable", "x is read-only", lambda: floor_(read_only(X))),
    ("writable", "x is a list", lambda: floor_([1.5])),
    ("overlap", "strides (4, 4)", lambda: floor_(as_strided(X.copy(), (3, 3), (4, 4)))),
    ("overlap", "strides (0, 4)", lambda: floor(X, out=np.broadcast_arrays(X[0].copy(), X)[0])),
    ("definition", "gave out as bool", lambda: npuref.define("floor", np.signbit, like="floor")(X)),
    ("overlap", "values and indices", lambda: median_dim(X, 1, out=shared_outputs())),
]


@pytest.mark.parametrize(("rule", "words", "call"), REFUSALS, ids=[words for _, words, _ in REFUSALS])
def test_refusal(rule, words, call):
    with pytest.raises(OpError, match=re.escape(words)) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.rule, error.status) == (rule, 161001 if rule == "missing-argument" else 161002)
    assert str(error).startswith(f"{error.op}: ") and error.op in npuref._ops.CORE


def test_every_rule_is_tested_and_documented():
    rules = {rule.value for rule in Rule}
    assert {rule for rule, _, _ in REFUSALS} == rules - {
        "view-bounds",
        "workspace",
        "executor",
        "shape-match",
        "value-range",
    }  # the facade's, and those that only described ops can break
    assert set(re.findall(r"^\| `([a-z0-9-]+)` \|", OPS_PAGE, re.MULTILINE)) == rules


def test_interleaved_elements_do_not_overlap():
    storage = np.full(8, 1.5)
    floor_(as_strided(storage, (3, 2), (16, 24)))
    assert storage.tolist() == [1, 1.5, 1, 1, 1, 1, 1.5, 1]


@pytest.mark.parametrize("place", [0, 5000, 700_000, 999_999])
@pytest.mark.parametrize(("value", "negative"), [(-1, False), (4, False), (-5, True), (4, True)])
def test_a_bad_index_anywhere_leaves_out_untouched(place, value, negative):
    indices, out = np.zeros((1_000_000, 2), np.int32), np.full(1_000_000, 9, np.float32)
    indices[place, 0], indices[:, 1] = value, 4
    with pytest.raises(OpError, match=rf"indices\[{place}\] has {value} for axis 0"):
        gather_nd(X, indices, negative, out=out)
    assert (out == 9).all()


def documented_cells():
    """The support table in the docs, which was copied from the vendors' pages and not from the code."""
    groups = {"integers": dtypes.INTEGERS, "all": dtypes.ALL, "no": ()}
    header, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in re.search(r"^\| op \| no target.*?\n\n", OPS_PAGE, re.MULTILINE | re.DOTALL)[0]
        .strip()
        .splitlines()
    )
    for labels, *cells in rows:
        for names, cell in zip(header[1:], cells):
            allowed = {
                name
                for word in cell.split()
                for name in groups.get(word) or ([] if word == "no" else [dtypes.parse(word).name])
            }
            for label in labels.split(", "):
                yield from (
                    (label, None if name == "no target" else name, allowed) for name in names.split(", ")
                )


CALLS = {
    "floor": lambda x, target: floor(x, target=target),
    "floor_": lambda x, target: floor_(x, target=target),
    "signbit": lambda x, target: signbit(x, target=target),
    "median_dim": lambda x, target: median_dim(x, 0, target=target),
    "gather_nd params": lambda x, target: gather_nd(x, ONE, target=target),
    "gather_nd indices": lambda x, target: gather_nd(X, x, target=target),
}


def test_every_cell_of_the_support_table():
    def accepted(label, name, target):
        try:
            CALLS[label](np.zeros((2, 2), dtypes.parse(name)), target)
        except OpError as error:
            assert error.rule in ("dtype-support", "target-support")
            return False
        return True

    cells = list(documented_cells())
    assert len(cells) == len(CALLS) * (len(targets.TARGETS) + 1)
    for label, target, allowed in cells:
        assert {name for name in dtypes.ALL if accepted(label, name, target)} == allowed, (label, target)


@pytest.mark.parametrize(
    ("target", "spellings"),
    [
        ("Ascend310P", "Ascend310P1 ascend310p3 Ascend310P2 Ascend310P4 Ascend310P5 Ascend310P7"),
        ("Ascend310B", "ascend310b Ascend310B1 Ascend310B4"),
        ("Ascend910", "Ascend910A Ascend910ProA Ascend910ProB ASCEND910PREMIUMA"),
        ("Ascend910B", "a2 ascend910b Ascend910B1 Ascend910B4 Ascend910B2C Ascend910B4-1"),
        ("Ascend910_93", "A3 Ascend910_9391"),
        ("Ascend950", "Ascend950PR_9599 Ascend950DT_950x Ascend910_95 Ascend910_9589"),
        ("ArmNN", "ARMNN"),
    ],
)
def test_target_spellings(target, spellings):
    assert {targets.resolve("floor", spelling) for spelling in spellings.split()} == {target}


@pytest.mark.parametrize(("name", "limit"), [("int64", 150_000_000), ("int8", 725_000_000)])
def test_device_limits_only_warn(name, limit):
    def infer(size, target):
        return median_dim.plan(
            [Spec(np.dtype(name), (size,))], {"dim": 0}, target and "Ascend910B"
        ).form.outputs

    with pytest.warns(npuref.DeviceLimitWarning, match=f"{limit:,}"):
        warned = infer(limit + 1, "A2")
    assert warned == infer(limit, "A2") == infer(limit + 1, None)


def test_an_op_behaves_as_a_function():
    assert str(inspect.signature(median_dim)) == "(x, dim, keepdim=False, *, out=None, target=None)"
    assert str(inspect.signature(floor_)) == "(x, *, target=None)" and "sign bit" in signbit.__doc__
    assert pickle.loads(pickle.dumps(gather_nd)) is gather_nd
    assert median_dim(x=X, keepdim=True, dim=1).values.shape == (4, 1)
    for call in (floor, lambda: floor(X, X), lambda: floor_(X, out=X), lambda: median_dim(X, 1, dim=1)):
        with pytest.raises(TypeError):
            call()
