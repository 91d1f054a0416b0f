import ctypes
import fcntl
import gc
import os
import platform
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from copy import copy
from itertools import tee
from pathlib import Path
from unittest import mock

import pytest
import stand_in
from hypothesis import HealthCheck, settings

from npuref import _cli as cli
from npuref import testing
from npuref._fast import blocks
from npuref._fast.rows import median_selection as selection
from npuref.testing._cases.sequence import sequence
from npuref.testing._run import steadiness

# No test multiplies matrices, and the threads for that would add a third to the start of each Python.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.set_threshold(50_000)  # each collection walks all the tests and their cached cases

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=70, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    return os.cpu_count() + 1  # many tests wait for a time-out


@contextmanager
def tiny_blocks(block_bytes, threads=3):
    """Bring block, thread and strategy boundaries within reach of small tensors."""
    with (
        mock.patch.object(blocks, "BLOCK_BYTES", block_bytes),
        mock.patch.multiple(selection, _SMALL=16, _HISTOGRAM_BITS=7, _SORTING_COST=8),
        mock.patch.object(selection, "_LONGEST_RANKED", dict.fromkeys((1, 2, 4, 8), 5)),
        mock.patch.object(selection, "_LONGEST_PARTITIONED", dict.fromkeys((1, 2, 4, 8), 8)),
        mock.patch("npuref._ops.median_dim.SMALL", 4),
        mock.patch("npuref._ops.op.SMALL", 0),
        mock.patch.dict("os.environ", NPUREF_THREADS=str(threads)),
    ):
        yield


def assert_judged_in_64_mb(op, inputs, outputs, attrs):
    """The right outputs, and then with a fifth of the first one wrong."""
    tracemalloc.start()
    verdicts = [testing.check(op, inputs, outputs, **attrs).ok]
    outputs[0].reshape(-1)[::5] += 1
    verdicts.append(testing.check(op, inputs, outputs, **attrs).ok)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdicts == [True, False] and peak < 64e6


@pytest.fixture(autouse=True, scope="session")
def cases_drawn_once():
    """Hundreds of tests ask for the same cases, and drawing those would be a sixth of the tests' time."""
    drawn = {}

    def remembered(template, shapes):
        if not template.op.is_built_in:
            return sequence(template, shapes)
        key = template.op, repr((template.limits, template.seed, template.chosen_with, shapes))
        if key not in drawn:
            (drawn[key],) = tee(sequence(template, shapes), 1)
        return copy(drawn[key])

    with mock.patch("npuref.testing._run.selection.sequence", remembered):
        yield


@pytest.fixture(autouse=True)
def few_reruns(request, monkeypatch):
    """A failure is run again 5 times, and not 20, unless the test counts those runs."""
    if not request.node.get_closest_marker("counts_reruns"):
        monkeypatch.setattr(steadiness, "_MOST_RUNS", 5)


@pytest.fixture
def npuref_cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = cli.main([str(word) for word in words])
        out, err = capsys.readouterr()
        if status == 2:
            assert err.splitlines()[-1].startswith("npuref: ") and "Traceback" not in err
        return status, out, err

    return run


@pytest.fixture
def scratch(npuref_cli, tmp_path, monkeypatch):
    """The folder for temporary files."""
    path = tmp_path / "my scratch"
    path.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    return path


@pytest.fixture(scope="session")
def compiler():
    if not stand_in.COMPILER and not os.environ.get("CI"):
        pytest.skip("there is no C compiler")
    return stand_in.COMPILER


@pytest.fixture(scope="session")
def cann(compiler, tmp_path_factory, worker_id):
    """The stand-in with a right and a wrong package. It is compiled once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    home = (base if worker_id == "master" else base.parent) / "cann"
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.exists():
            stand_in.build(home)
            for name, fault in (("right", None), ("wrong", "truncates")):
                stand_in.build_package(home / "opp" / "vendors" / name, fault)
    return home


#: The installed command, which unlike `python -m npuref` does not start with the current folder on its path.
NPUREF = str(Path(sys.executable).with_name("npuref"))


def installed(*words, limits=(), **options):
    """Runs the installed command, under these pairs of a resource and its limit."""

    def set_limits():
        for kind, most in limits:
            resource.setrlimit(kind, (most, most))

    command = [NPUREF, *map(str, words)]
    return subprocess.run(
        command, preexec_fn=set_limits, capture_output=True, text=True, timeout=120, **options
    )


@contextmanager
def running(command, **options):
    """A process that no failing test waits for, and that takes signals even if the tests run under nohup."""

    def take_signals():
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=take_signals, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def copy_goldens(root):
    """As a right kernel would write its outputs."""
    for golden in Path(root).glob("*/golden_*"):
        name = golden.stem.partition("__shape_")[0].replace("golden", "output")
        shutil.copy(golden, golden.with_name(f"{name}.bin"))


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def reproduce(npuref_cli, out):
    """Runs the first reproduce line of a command's output."""
    return npuref_cli(*shlex.split(out.split("reproduce: ")[1].splitlines()[0])[1:])


@contextmanager
def float_mode(rounding=0, flush=False):
    """As a kernel may leave the CPU. The numbers are x86's."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("sets x86's MXCSR")
    libm, before, after = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fesetenv((ctypes.c_uint32 * 8)(*before[:7], before[7] | 0x8040 * flush))
    libm.fesetround(rounding)
    try:
        yield
    finally:
        libm.fegetenv(after)
        libm.fesetenv(before)
    assert after[7] & 0xE040 == 0x8040 * flush | rounding << 3, "the caller's mode was not put back"
