"""-i and -o: a program that runs in the user's folder, where the user's own files stand."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import NPUREF, is_running, reproduce, running, wait_until

SIZES = ["floor", "--only", ",".join(f"floor-int8-mixed-{size}" for size in range(1, 7))]
PATHS = ["-i", "input/x.bin", "-o", "output/y.bin"]
# The floor of integers is a copy.
COPY = "cp input/x.bin output/y.bin"


def tree():
    """All that is in the project, hidden files included."""

    def facts(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_dir() or (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)

    return {path: facts(path) for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def before(npuref_cli, scratch, tmp_path, monkeypatch):
    for name in ("input/x.bin", "output/y.bin"):
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True)
        path.write_text(f"my {name}")
        path.chmod(0o640)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("TMPDIR", str(scratch))
    return tree()


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (COPY, 0),
        (f"rm -rf output; mkdir output; {COPY}", 0),
        ('cp input/x.bin "$PWD/output/y.bin"', 0),
        ("ln -s ../input/x.bin output/y.bin", 0),
        ("true", 1),
        ("rm -rf ./*", 1),
        ("find . -mindepth 1 -delete", 1),
        (f"{COPY}; kill -SEGV $$", 1),
        (f"{COPY}; echo > input/x.bin", 1),
        (f"head -c {{shape0}} /dev/zero > input/x.bin; {COPY}", 1),
    ],
)
@pytest.mark.parametrize("jobs", [1, 3])
def test_the_users_files_come_back(npuref_cli, before, script, status, jobs):
    call = ["test", *SIZES, *["--shard", "1/3"] * (jobs == 1), *PATHS, "--jobs", jobs, "--no-shrink"]
    assert npuref_cli(*call, "--", "sh", "-c", script)[0] == status
    assert tree() == before


def test_a_program_that_changes_its_input_fails_for_that(npuref_cli):
    script = f"{COPY}; head -c {{shape0}} /dev/zero > input/x.bin"
    status, out, _ = npuref_cli("test", *SIZES, *PATHS, "--", "sh", "-c", script)
    assert status == 1 and "6 x changed its input" in out and reproduce(npuref_cli, out)[0] == 1


def test_every_input_and_output_comes_back(npuref_cli):
    Path("output/z.bin").symlink_to("../input/x.bin")
    before, only = tree(), ["--only", "median_dim-int8-mixed-1-dim0"]
    script = f"cd '{Path.cwd()}'; {COPY}; head -c 8 /dev/zero > output/z.bin"
    assert npuref_cli("test", "median_dim", *only, *PATHS, "output/z.bin", "--", "sh", "-c", script)[0] == 0
    assert tree() == before


def test_the_program_runs_in_the_users_folder_and_new_folders_go_again(npuref_cli, before):
    paths = ["-i", "a/b/x.bin", "-o", Path("a/c/y.bin").absolute()]
    assert npuref_cli("test", *SIZES, *paths, "--", "sh", "-c", "pwd > seen; cp a/b/x.bin a/c/y.bin")[0] == 0
    assert Path("seen").read_text() == f"{Path.cwd()}\n" and tree().keys() == {*before, Path("seen")}


def test_a_link_on_the_way_is_followed_as_the_program_follows_it(npuref_cli):
    Path("elsewhere/build").mkdir(parents=True)
    Path("elsewhere/input").mkdir()
    Path("elsewhere/input/x.bin").write_text("mine too")
    Path("build").symlink_to("elsewhere/build")
    before, paths = tree(), ["build/../input/x.bin", "output/y.bin"]
    assert npuref_cli("test", *SIZES, "-i", paths[0], "-o", paths[1], "--", "cp", *paths)[0] == 0
    assert tree() == before


def test_a_script_may_remove_the_folder_that_it_was_started_in(npuref_cli, before, monkeypatch):
    project = Path.cwd()
    monkeypatch.chdir("output")
    script = f"cd ..; rm -rf output; mkdir output; {COPY}"
    assert npuref_cli("test", *SIZES, "-i", "../input/x.bin", "-o", "y.bin", "--", "sh", "-c", script)[0] == 0
    monkeypatch.chdir(project)
    assert tree() == before


def test_files_on_another_disk(npuref_cli, before, monkeypatch):
    rename = Path.rename

    def within_one_folder(source, destination):
        if source.parent != Path(destination).parent and "project" in source.parts:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", within_one_folder)
    assert npuref_cli("test", *SIZES, *PATHS, "--", "sh", "-c", COPY)[0] == 0 and tree() == before


def test_one_path_in_place_and_paths_that_are_not_raw(npuref_cli):
    in_place = [
        "floor_",
        "--only",
        "floor_-float32-mixed-9",
        "-i",
        "x.npy",
        "-o",
        "x.npy",
        "--",
        sys.executable,
        "-c",
    ]
    right = "import numpy as np; np.save('x.npy', np.floor(np.load('x.npy')))"
    assert npuref_cli("test", *in_place, right)[0] == 0
    status, out, _ = npuref_cli("test", "--no-shrink", *in_place, right.replace(")))", ")).astype('i4'))"))
    assert status == 1 and "expected float32 of shape 9, found int32" in out


def test_jobs_with_paths_of_their_own_run_at_once(npuref_cli):
    script = (
        "touch ../on{device}; until test -e ../on0 -a -e ../on1; do sleep 0.01; done; cp x{device} y{device}"
    )
    call = ["test", *SIZES, "--device", "0,1", "--timeout", 20, "-i", "x{device}", "-o", "y{device}"]
    assert npuref_cli(*call, "--no-shrink", "--", "sh", "-c", script)[0] == 0


def test_two_runs_from_two_folders_take_turns(before):
    script = f"mkdir ../alone || exit 9; sleep 0.05; {COPY}; rmdir ../alone"
    from_below = ["-i", "x.bin", "-o", "../output/y.bin", "--", "sh", "-c", f"cd ..; {script}"]
    with (
        subprocess.Popen(
            [NPUREF, "test", *SIZES, "--repeat", "3", *PATHS, "--", "sh", "-c", script]
        ) as first,
        subprocess.Popen([NPUREF, "test", *SIZES, "--repeat", "3", *from_below], cwd="input") as second,
    ):
        assert (first.wait(60), second.wait(60)) == (0, 0)
    assert tree() == before


def stopped(number):
    """Ends a run with this signal, while its program is at work."""
    script = f"{COPY}; sleep 0.3; echo $$ > ../new; mv ../new ../pid; sleep 99"
    with running([NPUREF, "test", *SIZES, *PATHS, "--", "sh", "-c", script]) as run:
        wait_until(Path("../pid").exists)
        run.send_signal(number)
        run.wait(30)
    wait_until(lambda: not is_running(Path("../pid").read_text().strip()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_brings_them_back(before, number):
    stopped(number)
    assert tree() == before


@pytest.mark.parametrize("kernel", [[*PATHS, "--", "sh", "-c", COPY], ["--python", "npuref:floor"]])
def test_the_next_run_brings_them_back_after_kill_9(npuref_cli, before, monkeypatch, kernel):
    stopped(signal.SIGKILL)
    assert tree() != before
    Path.cwd().rename("../moved")
    status, _, err = npuref_cli("test", *SIZES, *kernel)
    assert status == 0 and "An earlier run was killed" in err and tree() == before


def test_what_the_user_wrote_after_kill_9_is_not_lost(npuref_cli, before):
    stopped(signal.SIGKILL)
    time.sleep(0.1)
    Path("input/x.bin").write_text("newer")
    assert "input/x.bin.newer1" in npuref_cli("test", *SIZES, *PATHS, "--", "sh", "-c", COPY)[2]
    after = tree()
    assert after.pop(Path("input/x.bin.newer1"))[0] == b"newer" and after == before


def test_a_storm_of_signals_does_not_break_off_their_return(before):
    script = f"{COPY}; touch ../started; sleep 99"
    with subprocess.Popen([NPUREF, "test", *SIZES, *PATHS, "--", "sh", "-c", script]) as run:
        wait_until(Path("../started").exists)
        while run.poll() is None:
            run.terminate()
            time.sleep(0.001)
    assert tree() == before


@pytest.mark.parametrize("change", ["ln -s dataset input", "touch input"])
def test_a_way_that_the_program_has_changed_is_not_followed(npuref_cli, change):
    Path("dataset").mkdir()
    Path("dataset/x.bin").write_text("precious")
    call = ["test", "floor", "--only", "floor-int8-mixed-9", "--no-shrink", *PATHS]
    err = npuref_cli(*call, "--", "sh", "-c", f"rm -rf input; {change}")[2]
    assert (
        Path("dataset/x.bin").read_text() == "precious"
        and Path("x.bin.saved1").read_text() == "my input/x.bin"
    )
    assert "x.bin.saved1" in err and Path("output/y.bin").read_text() == "my output/y.bin"


def test_a_program_whose_watchdog_was_hit_does_not_go_on(npuref_cli, before, monkeypatch):
    """Ctrl-C reaches the watchdog too, in the moment before it has a session of its own."""
    start, children = subprocess.Popen, []

    def start_and_hit_the_first(*args, **options):
        children.append(child := start(*args, **options))
        if len(children) == 1:
            child.kill()
            child.wait()
        return child

    monkeypatch.setattr(subprocess, "Popen", start_and_hit_the_first)
    assert npuref_cli("test", *SIZES, *PATHS, "--", "sh", "-c", f"sleep 20; {COPY}")[0] == 2
    assert children[1].returncode == -signal.SIGKILL and tree() == before
