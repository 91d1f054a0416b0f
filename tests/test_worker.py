"""Kernels that are given by name, and so run in a worker process."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import NPUREF, is_running, reproduce, running, wait_until

import npuref
from npuref import SetupError, testing

KERNELS = """
import ctypes, os, re, time
import numpy as np
import npuref

def right(x, out):
    with open("pids", "a") as file:
        print(os.getpid(), file=file)
    npuref.floor(x, out=out)

def at_127(action):
    return lambda x, out: action() if x.size == 127 else right(x, out)

def say_and_crash():
    ctypes.CDLL(None).printf(b"the last words of C\\n")
    ctypes.string_at(0)

crashes, exits = at_127(say_and_crash), at_127(lambda: os._exit(0))
hangs, raises = at_127(lambda: time.sleep(999)), at_127(lambda: 1 / 0)

def always_hangs(x, out):
    right(x, out)
    re.match("(a+)+$", "a" * 99 + "b")  # holds the interpreter lock

def reading(extra):
    def kernel(x, out):
        ctypes.string_at(x.ctypes.data, x.nbytes + extra)
        right(x, out)
    return kernel

reads_64, reads_128 = reading(64), reading(128)
returns, returns_wide = (lambda x: npuref.floor(x)[()]), (lambda x: npuref.signbit(x).astype("f8"))
returns_text, returns_too_much = (lambda x: {}), (lambda x: np.zeros(1 << 27))
state = []

def after_a_large_call(x):
    state.append(x.size > 60_000)
    return np.trunc(x) if any(state[:-1]) and x.size == 127 else npuref.floor(x)
"""
SMALL = {"level": "quick", "max_elements": 70_000, "dtypes": ["f16"]}
THREE = ["floor-float16-specials-3", "floor-float16-specials-127", "floor-float16-modest-61"]


@pytest.fixture(autouse=True)
def kernels(npuref_cli):
    Path("k.py").write_text(KERNELS)


def workers():
    return list(dict.fromkeys(Path("pids").read_text().split()))


@pytest.mark.parametrize("jobs", [1, 3])
def test_one_worker_serves_a_job_and_ends_with_it(jobs):
    testing.run_suite("floor", "k.py:right", jobs=jobs, **SMALL).require()
    assert (
        len(workers()) == jobs and str(os.getpid()) not in workers() and not any(map(is_running, workers()))
    )


@pytest.mark.parametrize(
    ("name", "words", "worker_count"),
    [
        ("crashes", "crashed with signal 11 (Segmentation fault)\n  stdout: the last words of C", 2),
        ("exits", "exited with status 0", 2),
        ("hangs", "timed out after 3 s", 2),
        ("raises", "raised ZeroDivisionError", 1),
    ],
)
def test_trouble_fails_one_case_and_the_run_goes_on(name, words, worker_count):
    summary = testing.run_suite("floor", f"k:{name}", only=THREE, timeout=3, shrink=name == "hangs")
    (failure,) = summary.failures
    assert failure.case.id == THREE[1] and words in failure.report.text and len(summary.reports) == 3
    assert len(workers()) == worker_count and not any(map(is_running, workers()))


def test_a_kernel_that_always_hangs_is_given_up(npuref_cli):
    status, out, _ = npuref_cli(
        "test", "floor", "--python", "k.py:always_hangs", "--level", "quick", "--timeout", 0.3
    )
    assert status == 1 and "5 time-outs in a row: 43 cases were not run" in out and len(workers()) <= 5


def test_a_read_past_the_vendors_padding_shows():
    stated = {**SMALL, "without": "strided", "shrink": False, "max_failures": 2}
    testing.run_suite("floor", "k.py:reads_64", **stated).require()
    assert [group.cause for group in testing.run_suite("floor", "k.py:reads_128", **stated).groups] == [
        "read past the end of an input"
    ]


@pytest.mark.parametrize(
    ("op", "name", "cause"),
    [
        ("floor", "returns", ""),
        ("signbit", "returns_wide", ""),
        ("floor", "returns_text", "wrong dtype"),
        ("floor", "returns_too_much", "wrong dtype"),
    ],
)
def test_results_that_are_returned(op, name, cause):
    summary = testing.run_suite(op, f"k.py:{name}", max_failures=1, shrink=False, **SMALL)
    assert "".join(failure.report.cause for failure in summary.failures) == cause


def test_state_from_a_much_earlier_call_is_traced_to_it(npuref_cli):
    large = "floor-float16-mixed-65536"
    only = ",".join([THREE[0], large, *(f"floor-float16-mixed-{size}" for size in (7, 8, 9)), THREE[1]])
    status, out, _ = npuref_cli("test", "floor", "--python", "k.py:after_a_large_call", "--only", only)
    assert status == 1 and f"it passes alone, and fails after {large}\n" in out
    assert "1 of 2 cases failed" in reproduce(npuref_cli, out)[1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent.py:f", "absent.py"),
        ("k.py:absent", "no attribute 'absent'"),
        ("k.py:state", "not a function"),
        ("bad.py:f", "signal 6.*stdout: oh"),
    ],
)
def test_a_kernel_that_cannot_be_loaded_gets_no_verdict(npuref_cli, name, words):
    Path("bad.py").write_text("import os; print('oh'); os.abort()")
    with pytest.raises(SetupError, match=words):
        testing.run_suite("floor", name)
    assert npuref_cli("test", "floor", "--python", name)[0] == 2


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        "import npuref; print(npuref.testing.run_suite('floor', 'k:right', count=5).ok)"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "True\n"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize(
    "kernel",
    [["--python", "k.py:always_hangs"], ["--", "sh", "-c", "sleep 0.3; echo $$ >> pids; sleep 99", "{case}"]],
)
def test_nothing_outlives_npuref(scratch, stop, kernel):
    with running(
        [sys.executable, "-m", "npuref", "test", "floor", "--jobs", "2", *kernel],
        env={**os.environ, "TMPDIR": str(scratch)},
    ) as process:
        wait_until(lambda: Path("pids").exists() and len(workers()) == 2)
        process.send_signal(stop)
        process.wait(30)
    wait_until(lambda: not any(map(is_running, workers())))


def test_one_case_by_name():
    (case,) = testing.cases("floor", only=THREE[1])
    case.check("k.py:right")
    line = testing.run_suite("floor", "k.py:raises", only=THREE, shrink=False).failures[0].reproduce
    with pytest.raises(AssertionError, match=re.escape("ZeroDivisionError")):
        eval(line, {"npuref": npuref})


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ([NPUREF], "mykern:f"),
        ([NPUREF], "below/uses_it.py:f"),
        ([sys.executable, "-m", "npuref"], "mykern:f"),
    ],
)
def test_the_current_folder_comes_before_an_installed_copy(command, name):
    for path, text in {
        "installed/mykern.py": "from npuref import floor as f",
        "mykern.py": "from numpy import trunc as f",
        "below/uses_it.py": "from mykern import f",
    }.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    done = subprocess.run(
        [*command, "test", "floor", "--only", THREE[2], "--python", name],
        env={**os.environ, "PYTHONPATH": str(Path("installed").absolute())},
        capture_output=True,
        text=True,
    )
    file = Path("mykern.py" if name == "mykern:f" else "below/uses_it.py").absolute()
    assert done.returncode == 1 and f"Tested: {name} in {file}" in done.stdout


def test_without_posix_all_but_workers_and_programs_works():
    code = """
import os, signal, sys, numpy, ctypes, subprocess, multiprocessing.connection
del os.RTLD_LOCAL, os.RTLD_GLOBAL, os.RTLD_LAZY, os.killpg, os.getuid, os.O_NOFOLLOW
del signal.SIGBUS, signal.SIGKILL, signal.SIGHUP, signal.SIGQUIT
sys.modules["fcntl"] = sys.modules["resource"] = None
import npuref.testing, npuref._cli
print(npuref.testing.run_suite("floor", npuref.floor, only="floor-float16-specials-3").ok)
for words in ("gen floor c --shape 3", "verify c", "test floor --python a:b", "test floor -- a {case}"):
    print("status", npuref._cli.main(words.split()))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("True") and re.findall(r"^status (\d)", done.stdout, re.M) == list("0122")
    assert done.stderr.count("needs a POSIX system") == 2
