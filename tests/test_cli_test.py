"""npuref test."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

COPY_GOLDENS = 'cd "$0"; for golden in golden_*; do cp $golden output${golden#golden}; done'
ONE = ["floor", "--only", "floor-float32-specials-127"]


@pytest.fixture(autouse=True)
def scratch(npuref_cli, tmp_path, monkeypatch):
    path = tmp_path / "my scratch"
    path.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    return path


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_a_right_kernel_leaves_nothing_behind(npuref_cli, scratch):
    status, out, _ = npuref_cli(
        "test", "gather_nd", "--level", "quick", "--jobs", 3, "--", "sh", "-c", COPY_GOLDENS, "{case}"
    )
    assert status == 0 and "cases passed" in out and not os.listdir(scratch)


def test_placeholders_and_other_words_arrive_as_text(npuref_cli):
    Path("cases.csv").write_text(
        'op_name,input_shapes,input_dtypes,attributes\ngather_nd,"((4,5),(2,))","(half,int64)",{\'negative_index_support\':True}'
    )
    words = [
        "{dtype0},{dtype1}",
        "{shape0}",
        "{shape1}",
        "{negative_index_support}",
        "{print $1}; $(id)",
        "--json",
        "{input1}",
    ]
    npuref_cli(
        "test",
        "gather_nd",
        "--cases",
        "cases.csv",
        "--",
        "sh",
        "-c",
        'printf "%s\\n" "$@" > seen',
        "sh",
        *words,
    )
    *seen, path = Path("seen").read_text().splitlines()
    assert seen == ["float16,int64", "4x5", "2", "1", "{print $1}; $(id)", "--json"]
    assert Path(path).name == "input_1_int64.bin" and Path(path).is_file()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("true", "missing output file"),
        ('head -c 8 "$1" > "$2"', "malformed output file"),
        ('cp "$1" "$2"', "the output is the input, unchanged"),
        (f"{COPY_GOLDENS}; exit 3", "the command exited with status 3"),
        ("kill -SEGV $$", "the command crashed with signal 11"),
        ("sleep 60", "the command timed out after 2 s"),
        (f'{COPY_GOLDENS}; cp "$2" "$1"', "changed its input or golden files"),
        ('ln -s "$1" "$2"', "changed its input or golden files"),
    ],
)
def test_a_failing_case(npuref_cli, script, cause):
    command = ["sh", "-c", f"seq 5000 >&2; echo noise; {script}", "{case}", "{input0}", "{output0}"]
    status, out, _ = npuref_cli("test", *ONE, "--timeout", 2, "--json", "--", *command)
    verdict = json.loads(out)
    (failure,) = verdict["failures"]
    assert status == 1 and failure["cause"].startswith(cause)
    assert failure["report"].endswith("stderr: 5000") and "stderr: 4000" not in failure["report"]
    assert Path(verdict["kept"], failure["id"], "golden_0_float32.bin").is_file()


def test_only_failing_cases_are_kept_and_can_be_run_again(npuref_cli):
    command = ["sh", "-c", f'test "$1" = 33 || {{ {COPY_GOLDENS}; }}', "{case}", "{shape0}"]
    status, out, _ = npuref_cli(
        "test", "floor_", "--level", "quick", "--dtype", "fp16,bf16", "--keep", "kept", "--", *command
    )
    assert status == 1 and "1 x missing output" in out and f"kept in {Path('kept').absolute()}" in out
    assert len(os.listdir("kept")) == 3 and npuref_cli("verify", "kept")[0] == 1
    status, out, _ = npuref_cli(*shlex.split(out.split("reproduce: ")[1].splitlines()[0])[1:])
    assert status == 1 and "1 of 1 cases failed" in out
    assert npuref_cli("test", *ONE, "--keep", "kept", "--", "true")[0] == 2  # an old output never counts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "command is missing"),
        (["--", "./absent"], "./absent: cannot run it"),
        (["--", "true", "{dim}"], "floor has no {dim}"),
        (["--jobs", "0", "--", "true"], "above 0"),
        (["--timeout", "nan", "--", "true"], "above 0"),
        (["--only", "nothing", "--", "true"], "no case has the id"),
    ],
)
def test_a_wrong_call(npuref_cli, scratch, words, message):
    status, _, err = npuref_cli("test", "floor", *words)
    assert status == 2 and message in err and not os.listdir(scratch)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_running(scratch, stop):
    kernel = ["sh", "-c", "trap '' INT TERM; sleep 100 & echo $$ $! >> pids; wait"]
    with subprocess.Popen(
        [sys.executable, "-m", "npuref", "test", "floor", "--jobs", "2", "--", *kernel],
        env={**os.environ, "TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4)
        process.send_signal(stop)
        assert process.communicate(timeout=30)[1] == "npuref: interrupted\n"
    assert process.returncode == 128 + stop and not os.listdir(scratch)
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))
