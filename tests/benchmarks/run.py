"""Time npuref against its peers: python tests/benchmarks/run.py [SECTION...]

Contestants take turns within one run, on the same number of threads, after their results are checked to
agree. Each ratio is the fastest peer's best time over our best time, so above 1 we are faster.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import bare
import families
import numpy as np
from families import random, rng

import npuref
from npuref import aclnn, armnn, testing
from npuref._base import dtypes
from npuref._fast.blocks import thread_count
from npuref._ops import CORE, built_in

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

import stand_in  # noqa: E402

# Without the peers, as on numpy 1.23, numpy alone is the opponent.
PEERS = bool(find_spec("torch"))
if PEERS:
    import torch
    from peers import in_torch, onnx_gather_nd, to_torch

    torch.set_num_threads(thread_count())

M = 1 << 20


def tuples(shape, count, depth, dtype=np.int64):
    return rng.integers(0, shape[:depth], (count, depth)).astype(dtype)


def as_bits(result):
    result = result[-1] if isinstance(result, tuple) else result  # a median's positions decide its values
    return dtypes.bits(npuref._base.tensors.as_array("benchmark", "result", result))


def best_times(calls, rounds=7, repeat=1):
    best = [math.inf] * len(calls)
    for _ in range(rounds):
        for turn, call in enumerate(calls):
            time.sleep(0.02)  # until the last contestant's idle threads have stopped spinning
            start = time.perf_counter()
            for _ in range(repeat):
                call()
            best[turn] = min(best[turn], (time.perf_counter() - start) / repeat)
    return best


def race(ours, *peers, agree=True, **timing):
    for peer in peers if agree else ():
        assert np.array_equal(as_bits(ours()), as_bits(peer())), "the results differ"
    ours_time, *peer_times = best_times([ours, *peers], **timing)
    return min(peer_times) / ours_time


def table(title, columns, rows):
    """Print rows of (label, ratios) as Markdown, as they come."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    ratios = []
    for label, row in rows:
        ratios += row
        print(f"| {label} | {' | '.join(f'{ratio:.2f}' for ratio in row)} |", flush=True)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}.")


def race_median(x, dim, **timing):
    if PEERS:
        peer = partial(torch.median, to_torch(x), dim)
        return race(partial(npuref.median_dim, x, dim), peer, **{"rounds": 5, **timing})
    peer = partial(np.argpartition, x, (x.shape[dim] - 1) // 2, dim)  # not stable, so it cannot agree
    return race(partial(npuref.median_dim, x, dim), peer, agree=False, **{"rounds": 3, **timing})


def race_elementwise(op, x, **timing):
    peers = [partial(getattr(np, op), x)] + ([partial(getattr(torch, op), to_torch(x))] if PEERS else [])
    return race(partial(getattr(npuref, op), x), *peers, **timing)


def race_gather(params, indices, **timing):
    peers = [lambda: params[tuple(indices.T)]]
    if indices.shape[1] == 1:
        peers.append(partial(params.take, indices[:, 0], 0))
    if PEERS:
        p, i, wide = to_torch(params), to_torch(indices), indices.astype(np.int64)
        peers += [lambda: p[i.unbind(1)], partial(onnx_gather_nd, params, wide, thread_count())]
        if indices.shape[1] == 1:
            peers.append(partial(p.index_select, 0, i[:, 0]))
    return race(partial(npuref.gather_nd, params, indices), *peers, **timing)


MEDIAN_DTYPES = ["float32", "float16", "bfloat16", "int8", "int32", "int64"]
MEDIAN_CALLS = [
    ((500_000, 8), 1), ((8, 500_000), 0), ((700, 17, 350), 1), ((100_000, 40), 1), ((128, 32_000), 0),
    ((160, 160, 160), 1), ((14_000, 300), 1), ((64, 1000, 64), 1), ((2048, 2048), 1), ((2048, 2048), 0),
    ((64, 65_536), 1), ((65_536, 64), 0), ((4 * M,), 0),
]  # fmt: skip


def median_table(title, ratio):
    rows = (
        (f"{shape}, {dim}", [ratio(random(shape, n), dim) for n in MEDIAN_DTYPES])
        for shape, dim in MEDIAN_CALLS
    )
    table(title, MEDIAN_DTYPES, rows)


def median():
    median_table("median_dim: shape, dim", race_median)


def median_judge():
    def ratio(x, dim):
        outputs, tensor = list(npuref.median_dim(x, dim)), to_torch(x)

        def theirs():
            assert all(map(torch.equal, torch.median(tensor, dim), map(to_torch, outputs)))

        return race(
            partial(testing.assert_matches, "median_dim", [x], outputs, dim=dim),
            theirs,
            agree=False,
            rounds=5,
        )

    if PEERS:
        median_table("judging a right median: shape, dim", ratio)


def torch_call(op, inputs, attrs):
    """PyTorch's op, with its results in a tuple."""
    x, *others = map(to_torch, inputs)
    attrs = {key: getattr(torch, str(value)) if key == "to" else value for key, value in attrs.items()}
    if op in ("gather", "index_select", "scatter"):
        others.insert(0, attrs.pop("dim"))
    if op == "scatter_nd_":
        op = "scatter_nd"  # a test keeps the input, and so must copy it

    def call():
        results = in_torch(op)(x, *others, **attrs)
        return results if isinstance(results, tuple) else (results,)

    return call


def race_judging(op, inputs, attrs):
    """On PyTorch's own answer, so that ties are as a kernel leaves them."""
    peer = torch_call(op, inputs, attrs)
    outputs = [x.contiguous() for x in peer()]

    def theirs():
        assert all(map(torch.equal, peer(), outputs))

    return race(partial(testing.assert_matches, op, inputs, outputs, **attrs), theirs, agree=False, rounds=5)


def race_golden(op, inputs, attrs):
    peer = torch_call(op, inputs, attrs)
    ours = partial(getattr(npuref, op.rstrip("_")), *inputs, **attrs)
    return race(ours, lambda: [x.contiguous() for x in peer()], agree=False, rounds=3)


def family_table(title, ops, ratio):
    """The mean and the lowest ratio of each op."""
    found = {}
    for op in ops:
        for name in families.DTYPES:
            for label, inputs, attrs in families.calls(op, name):
                found[op, label, name] = ratio(op, inputs, attrs)
    print(f"\n| {title} | mean | lowest | which is |\n|---|---|---|---|")
    groups = {op: [key for key in found if key[0] == op] for op in ops}
    means = []
    for op, keys in groups.items():
        means.append(geometric_mean(found[key] for key in keys))
        worst = min(keys, key=found.get)
        print(f"| {op} | {means[-1]:.2f} | {found[worst]:.2f} | {worst[1]}, {worst[2]} |")
    print(f"\nGeometric mean of the ops {geometric_mean(means):.2f}, lowest {min(found.values()):.2f}.")


FURTHER = [op for op in built_in() if op not in CORE]


def further_judge():
    if PEERS:
        family_table("judging a right answer", FURTHER, race_judging)


def sort_golden():
    if PEERS:
        family_table("golden", ["sort"], race_golden)


def further_golden():
    if PEERS:
        family_table("golden", [op for op in FURTHER if op != "sort"], race_golden)


def bare_numpy():
    def judging(judge, op, name, label):
        inputs, attrs = next((x, attrs) for each, x, attrs in families.calls(op, name) if each == label)
        peer = torch_call(op, inputs, attrs)
        outputs = peer()
        ways = [partial(testing.assert_matches, op, inputs, outputs, **attrs)]
        ways += [partial(judge, *inputs, *(x.numpy() for x in outputs), size) for size in bare.SIZES]
        # A race for each, or one would leave the tensors in the cache for the next.
        times = [best_times([way, lambda: all(map(torch.equal, peer(), outputs))]) for way in ways]
        (ours, *bare_times), theirs = zip(*times)
        return [min(theirs) / ours, min(theirs) / min(bare_times)]

    def sorting(op, inputs, attrs):
        ours = partial(bare.sort, bare.packed_keys(inputs[0], attrs["dim"]))
        return race(ours, torch_call(op, inputs, attrs), agree=False, rounds=3)

    if PEERS:
        family_table("sorting with bare numpy", ["sort"], sorting)
        rows = {
            "an int8 scatter": judging(bare.judge_a_scatter, "scatter", "int8", "dim 1"),
            "one sorted row of int32": judging(bare.judge_a_sorted_row, "sort", "int32", f"{(4 * M,)}, 0"),
        }
        table("judging", ["npuref", "bare numpy"], rows.items())


def further_scaling():
    """The first float32 call of each op, and the same with ten times as many rows or tuples."""

    def seconds(op, inputs, attrs):
        results = getattr(npuref, op.rstrip("_"))(*inputs, **attrs)
        outputs = list(results) if isinstance(results, tuple) else [results]
        return min(best_times([partial(testing.assert_matches, op, inputs, outputs, **attrs)], rounds=3))

    def growth(op):
        _, inputs, attrs = next(families.calls(op, "float32"))
        larger = [np.concatenate([x] * 10) for x in inputs]
        if op == "index_select":
            larger[1] = inputs[1]
        elif op.startswith("scatter_nd"):
            larger[1][:, 0] += np.arange(10).repeat(len(inputs[1])) * len(inputs[0])
        return seconds(op, larger, attrs) / seconds(op, inputs, attrs)

    table("judging ten times the size", ["times as long"], ((op, [growth(op)]) for op in FURTHER))


def elementwise(sizes=(16 * M, 50_000_000)):
    rows = (
        (f"{op}, {size:,}", [race_elementwise(op, random(size, name)) for name in dtypes.FLOATS])
        for op in ("floor", "signbit")
        for size in sizes
    )
    table("op, elements", dtypes.FLOATS, rows)


def gather():
    calls = [
        ((4 * M,), M, 1), ((2000, 2000), M, 2), ((160, 160, 160), 2 * M, 3), ((300, 300, 8), M, 2),
        ((100_000, 64), 200_000, 1), ((200, 100, 512), 30_000, 2),
    ]  # fmt: skip
    kinds = [("float32", np.int64), ("float16", np.int32), ("int8", np.int64)]
    rows = (
        (
            f"{shape}, {count:,} x {depth}",
            [race_gather(random(shape, name), tuples(shape, count, depth, index)) for name, index in kinds],
        )
        for shape, count, depth in calls
    )
    table("gather_nd: params, indices", [f"{name}, {index.__name__}" for name, index in kinds], rows)


def judge():
    def ratio(name, wrong=False, **tolerances):
        x = random(16 * M, name)
        y = npuref.floor(x) * x.dtype.type(2) + x.dtype.type(0.5) if wrong else npuref.floor(x)

        def theirs():
            if not PEERS:
                return np.array_equal(np.floor(x), y)
            with suppress(AssertionError):
                return not torch.testing.assert_close(to_torch(y), torch.floor(to_torch(x)), **tolerances)
            return False

        def ours():
            with suppress(AssertionError):
                return not testing.assert_matches("floor", [x], [y])
            return False

        assert ours() == theirs() != wrong
        return race(ours, theirs, agree=False, rounds=3)

    ways = {"right": {}, "right, and `rtol=atol=0`": {"rtol": 0, "atol": 0}, "all wrong": {"wrong": True}}
    rows = ((label, [ratio(name, **way) for name in dtypes.FLOATS]) for label, way in ways.items())
    table("assert_matches: the output is", dtypes.FLOATS, rows)


def command(*words):
    return partial(subprocess.run, [sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def process():
    library = "torch" if PEERS else "numpy"
    floor = "torch.floor(torch.from_numpy(x)).numpy()" if PEERS else "numpy.floor(x)"
    script = (
        f"import sys, numpy, {library}; x = numpy.fromfile(sys.argv[1], 'f4'); {floor}.tofile(sys.argv[2])"
    )
    with tempfile.TemporaryDirectory() as folder:
        x, ours, theirs = (Path(folder, name) for name in ("x.bin", "ours.bin", "theirs.bin"))
        ratios = []
        for size in (1024, 16 * M):
            random(size, "float32").tofile(x)
            golden = command("-m", "npuref", "golden", "floor", "-i", f"{x}:f32:{size}", "-o", ours)
            ratios.append(race(golden, command("-c", script, x, theirs), agree=False, rounds=5))
            assert ours.read_bytes() == theirs.read_bytes()
        table("whole process", ["1K", "16M"], [("npuref golden floor", ratios)])


def kit():
    print("\n| seconds | quick | standard | standard in a worker | gen | verify |\n|---|---|---|---|---|---|")
    for op in CORE:
        function = partial(testing.run_suite, op, getattr(npuref, op))
        times = best_times(
            [partial(function, level="quick"), function, partial(testing.run_suite, op, f"npuref:{op}")],
            rounds=3,
        )
        with tempfile.TemporaryDirectory() as folder:
            times += best_times([command("-m", "npuref", "gen", op, folder)], rounds=1)
            for golden in Path(folder).glob("*/golden_*"):
                name = golden.stem.partition("__shape_")[0].replace("golden", "output")
                golden.with_name(f"{name}.bin").write_bytes(golden.read_bytes())
            times += best_times([command("-m", "npuref", "verify", folder)], rounds=1)
        print(f"| {op} | {' | '.join(f'{seconds:.2f}' for seconds in times)} |", flush=True)


def drivers():
    """Each way of reaching a float32 floor. The aclnn library is the stand-in, and the programs are in C."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASCEND_HOME_PATH"] = str(stand_in.build(folder))
        program = Path(folder, "list_program")
        subprocess.run(
            [stand_in.COMPILER, "-O2", TESTS.parent / "examples/list_program.c", "-o", program, "-lm"],
            check=True,
        )
        ways = {
            "numpy, by name": ["--python", "npuref:floor"],
            **({"torch, by name": ["--torch", "torch:floor"]} if PEERS else {}),
            "aclnn": ["--aclnn"],
            "a program, with a list": ["--", program, "{list}"],
            "a program, one launch a case": ["--dtype", "i32", "--", "cp", "{input0}", "{output0}"],
        }
        print(
            "\n| seconds for the whole command | one small case | one of 16M elements | standard |"
            "\n|---|---|---|---|"
        )
        for name, words in ways.items():
            dtype = "int32" if "i32" in words else "float32"
            choices = [["--only", f"floor-{dtype}-mixed-{size}"] for size in (64, 16 * M)] + [
                ["--dtype", dtype]
            ]
            times = best_times(
                [command("-m", "npuref", "test", "floor", *each, *words) for each in choices], rounds=2
            )
            print(f"| {name} | {' | '.join(f'{seconds:.2f}' for seconds in times)} |", flush=True)

        slow = command(
            "-m",
            "npuref",
            "test",
            "floor",
            "--dtype",
            "f32",
            "--",
            "sh",
            "-c",
            'sleep 3; exec "$0" "$1"',
            program,
            "{list}",
        )
        (seconds,), count = (
            best_times([slow], rounds=1),
            len(testing.cases("floor", dtypes="f32", without="strided")),
        )
        print(
            f"\nA program that takes 3 s to start: {seconds:.1f} s with a list. "
            f"{count} launches take at least {3 * count} s."
        )

    small = partial(testing.run_suite, "floor", only="floor-float32-mixed-64")
    calls = [
        partial(small, kernel, repeat=repeat)
        for kernel in (npuref.floor, "npuref:floor")
        for repeat in (1, 2001)
    ]
    once, often, once_in_worker, often_in_worker = best_times(calls, rounds=3)
    print(f"A worker adds {(often_in_worker - once_in_worker - often + once) / 2:.2f} ms to a small case.")


def facade():
    def ratio(op, inputs, attrs, outs):
        def two_phases():
            api = CORE[op].api
            size, executor, _ = getattr(aclnn, api + "GetWorkspaceSize")(*inputs, *attrs, *outs)
            assert getattr(aclnn, api)(None, size, executor, None) == 0
            return outs[-1].copy() if checking else None

        direct = partial(getattr(npuref, op), *inputs, *attrs, out=outs if len(outs) > 1 else outs[0])
        checking = True
        assert np.array_equal(
            two_phases(), as_bits(getattr(npuref, op)(*inputs, *attrs)).view(outs[-1].dtype)
        )
        checking = False
        return race(two_phases, direct, agree=False, rounds=15)

    x, indices = random((4096, 4096), "float32"), tuples((4096, 4096), M, 2)
    ratios = [
        ratio("floor", [x], [], [np.empty_like(x)]),
        ratio("signbit", [x], [], [np.empty(x.shape, bool)]),
        ratio("median_dim", [x], [1, False], [np.empty(4096, x.dtype), np.empty(4096, np.int64)]),
        ratio("gather_nd", [x, indices], [False], [np.empty(M, x.dtype)]),
    ]
    table("against our direct call", ["floor", "signbit", "median_dim", "gather_nd"], [("facade", ratios)])


def small():
    def rows(size):
        side = math.isqrt(size)
        timing = {"repeat": max(1, 200_000 // size), "rounds": 15}
        for name in ("float32", "float16"):
            x = random((side, side), name)
            indices = tuples(x.shape, size, 2)
            if PEERS:
                t, i = to_torch(x), to_torch(indices)
                floor, signbit = partial(torch.floor, t), partial(torch.signbit, t)
            else:
                t, i, floor, signbit = x, indices, partial(np.floor, x), partial(np.signbit, x)
            ratios = [
                race(partial(npuref.floor, x), floor, **timing),
                race(partial(npuref.signbit, x), signbit, **timing),
                race_median(x, 1, **timing),
                race_median(x.ravel(), 0, **timing),
                race(partial(npuref.gather_nd, x, indices), lambda t=t, i=i: t[i[:, 0], i[:, 1]], **timing),
            ]
            yield f"{size:,} {name}", ratios

    columns = ["floor", "signbit", "median, square", "median, one row", "gather_nd"]
    table("elements", columns, (row for size in (1024, 65_536, M) for row in rows(size)))


def layouts():
    def row(name):
        x = random((4000, 8000), name)
        stepped, transposed, out = x[:, ::2], x[:2000].T, np.empty_like(x)[:, ::2]
        into = [partial(np.floor, x[:, :4000], out=out)]
        scratch = x[:2000].copy()
        in_place = [partial(np.floor, scratch, out=scratch)]
        if PEERS:
            into.append(partial(torch.floor, to_torch(x[:, :4000]), out=to_torch(out)))
            in_place.append(to_torch(scratch).floor_)
        yield race_elementwise("floor", stepped, rounds=3)
        yield race_elementwise("floor", transposed, rounds=3)
        yield race(partial(npuref.floor, x[:, :4000], out=out), *into, rounds=3)
        yield race(partial(npuref.floor_, scratch), *in_place, rounds=3)
        yield race_median(stepped[:1000], 1)
        yield race_gather(stepped, tuples(stepped.shape, M, 2), rounds=3)

    columns = ["floor, stepped", "floor, transposed", "floor, stepped out", "floor_", "median", "gather_nd"]
    table("strided and in place", columns, ((name, list(row(name))) for name in ("float32", "float16")))
    params, indices = random((2000, 2000), "float32"), tuples((2000, 2000), M, 2, np.int32)
    stages = race(lambda: armnn.gather_nd_stages(params, indices).output, lambda: params[tuple(indices.T)])
    table("against numpy's indexing", ["1M tuples"], [("gather_nd_stages", [stages])])


def patterns():
    def variations(x):
        yield np.sort(x.astype(np.float64), axis=-1).astype(x.dtype)
        yield np.full_like(x, 3)
        yield rng.integers(0, 3, x.shape).astype(x.dtype)
        yield np.where(rng.random(x.shape) < 0.6, np.zeros_like(x), np.abs(x))
        yield np.resize(x.ravel()[:64], x.shape)
        yield np.where(rng.random(x.shape) < 0.5, np.full_like(x, np.nan if x.dtype.kind == "f" else 0), x)

    def row(call, x):
        return [race(partial(call, y), partial(call, x), agree=False, rounds=5) for y in variations(x)]

    last_axis = partial(npuref.median_dim, dim=-1)
    rows = [
        (f"median_dim, {name} rows of {n:,}", last_axis, (4 * M // n, n), name)
        for n in (8, 100, 2000, 4 * M)
        for name in ("float32", "int8")
    ] + [(f"floor, {name}", npuref.floor, (4 * M,), name) for name in ("float32", "float16")]
    columns = ["sorted", "constant", "three values", "60% zeros", "periodic", "half NaN (or 0)"]
    rows = ((label, row(call, random(shape, name))) for label, call, shape, name in rows)
    table("against our time on random data", columns, rows)


def memory():
    def measure(label, size, name, call):
        cells = []
        for length in (size // 10, size):
            x = np.resize(random(1_000_003, name), length)
            if length == size and "median" in label:
                x += np.arange(length, dtype=x.dtype)  # so that no value repeats 700 times
            work = call(x)
            seconds = min(best_times([work], rounds=2))
            tracemalloc.start()
            work()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            cells.append(seconds)
            del x, work
        print(f"| {label} | {size:,} {name} | {peak / 1e6:.0f} | {seconds:.2f} | {cells[1] / cells[0]:.1f} |")

    def judging(x):
        return partial(testing.assert_matches, "floor", [x], [npuref.floor(x)])

    def gathering(x):
        rows = x[: x.size // 2048 * 2048].reshape(-1, 2048)
        return partial(npuref.gather_nd, rows, np.arange(len(rows))[::-1, None], out=np.empty_like(rows))

    print("\n| work | input | extra MB | seconds | times a tenth's |\n|---|---|---|---|---|")
    huge = (1 << 31) + 4096
    measure("median_dim, one row", 725_000_000, "int32", lambda x: partial(npuref.median_dim, x, 0))
    measure("median_dim, one row", 150_000_000, "int64", lambda x: partial(npuref.median_dim, x, 0))
    measure("floor", huge, "float16", lambda x: partial(npuref.floor, x, out=np.empty_like(x)))
    measure("floor_", huge, "float16", lambda x: partial(npuref.floor_, x))
    measure("signbit", huge, "float16", lambda x: partial(npuref.signbit, x, out=np.empty(x.size, bool)))
    measure("gather_nd", huge, "int8", gathering)
    measure("assert_matches, floor", huge, "float16", judging)


SECTIONS = [
    median,
    median_judge,
    further_judge,
    sort_golden,
    further_golden,
    further_scaling,
    bare_numpy,
    drivers,
    elementwise,
    gather,
    judge,
    process,
    facade,
    small,
    layouts,
    patterns,
    kit,
    memory,
]

if __name__ == "__main__":
    by_name = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(by_name)}")
    chosen = parser.parse_args().sections or list(by_name)
    if set(chosen) - set(by_name):
        parser.error(f"the sections are {', '.join(by_name)}")
    if len(chosen) == 1:
        peers = f"torch {torch.__version__}" if PEERS else "no other peers"
        print(f"\n## {chosen[0]}: numpy {np.__version__}, {peers}, {thread_count()} threads")
        by_name[chosen[0]]()
    else:  # a process each, since what one leaves on the heap changes the cost of the next one's outputs
        for name in chosen:
            subprocess.run([sys.executable, __file__, name], check=True)
