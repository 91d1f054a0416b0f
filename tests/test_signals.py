"""A signal may come between any two steps. Wherever it comes, the run must end."""

import signal
import sys
from pathlib import Path

import pytest
from conftest import running

# Sends SIGTERM to itself each time after another lock was taken, until a run has no more of those.
# A plain `with lock:` is left out, since only the interpreter can make that safe.
AFTER_EACH_LOCK = """
import _thread, itertools, signal, sys
from npuref import _cli

LOCKS = (_thread.LockType, _thread.RLock)

def watch(frame, event, function):
    global left
    is_a_lock = isinstance(getattr(function, "__self__", None), LOCKS)
    takers = {"acquire", "__enter__"} if frame.f_code.co_name == "__enter__" else {"acquire"}
    if event == "c_return" and is_a_lock and function.__name__ in takers:
        left -= 1
        if left == 0:
            signal.raise_signal(signal.SIGTERM)

assert _cli.main(sys.argv[1:]) == 0  # so that what happens only once in a process is over
for turn in itertools.count(1):
    left = turn
    sys.setprofile(watch)
    status = _cli.main(sys.argv[1:])
    sys.setprofile(None)
    assert status == (0 if left > 0 else 128 + signal.SIGTERM), (turn, status)
    if left > 0:
        break
assert turn > 1
"""
TWO = ["test", "floor", "--count", "1", "--only", "floor-int8-mixed-1,floor-int8-mixed-2"]
# Such cases are prepared ahead, and in blocks.
LARGE = ["test", "floor", "--count", "1", "--only", "floor-float32-mixed-600000,floor-float32-mixed-600001"]


@pytest.mark.parametrize(
    "words",
    [
        [*TWO, "--", "cp", "{input0}", "{output0}"],
        [*TWO, "--jobs", "2", "--", "cp", "{input0}", "{output0}"],
        [*TWO, "-i", "x.bin", "-o", "y.bin", "--", "cp", "x.bin", "y.bin"],
        [*LARGE, "--python", "npuref:floor"],
    ],
    ids=["a program", "jobs", "fixed paths", "a worker"],
)
def test_a_signal_leaves_no_lock_held(scratch, words):
    Path("x.bin").write_text("mine")
    with running([sys.executable, "-c", AFTER_EACH_LOCK, *words]) as process:
        assert process.wait(120) == 0
    assert Path("x.bin").read_text() == "mine"


IN_A_FINALIZER = """
import signal, sys
from npuref import _cli
from npuref.testing._kernels.process import Process

class Late:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

watch = Process.wait
Process.wait = lambda *args: (Late(), setattr(Process, "wait", watch)) and watch(*args)
sys.exit(_cli.main())
"""


def test_a_signal_that_python_drops_in_a_finalizer_still_ends_the_run(scratch):
    with running([sys.executable, "-c", IN_A_FINALIZER, *TWO, "--", "sh", "-c", "sleep 99", "{case}"]) as run:
        assert run.wait(30) == 128 + signal.SIGTERM
