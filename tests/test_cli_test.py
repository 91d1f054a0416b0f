"""npuref test with a program."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import is_running, reproduce, running, wait_until

from npuref import testing

pytestmark = pytest.mark.usefixtures("scratch")

# The floor of integers is a copy.
COPY = 'cp "$1" "$2"'
FILES = ["sh", "{input0}", "{output0}"]
INTEGERS = ["floor", "--level", "quick", "--dtype", "i8", "--max-elements", "3000"]
ONE = ["floor", "--only", "floor-int32-specials-127"]
SIZES = ["floor", "--only", ",".join(f"floor-int8-mixed-{size}" for size in range(1, 7))]


def test_a_right_kernel_sees_no_golden_and_leaves_nothing_behind(npuref_cli, scratch):
    script = f'{COPY}; find "{scratch}" -name "golden*" >> seen 2>/dev/null; test "$3" != 127'
    assert npuref_cli("test", *INTEGERS, "--jobs", 3, "--", "sh", "-c", COPY, *FILES)[0] == 0
    assert not os.listdir(scratch)
    only = "floor-int8-specials-127,floor-int8-mixed-9"
    assert npuref_cli("test", "floor", "--only", only, "--", "sh", "-c", script, *FILES, "{shape0}")[0] == 1
    assert Path("seen").read_text() == "" and len(list(scratch.glob("*/*/golden*"))) == 1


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
        "${HOME} {print}",
        "{input0}{input1}",
        "{output0}",
    ]
    npuref_cli(
        "test",
        "gather_nd",
        "--cases",
        "cases.csv",
        "--no-shrink",
        "--",
        "sh",
        "-c",
        'printf "%s\\n" "$@" > seen',
        "sh",
        *words,
    )
    *seen, _, path = Path("seen").read_text().splitlines()
    assert seen == ["float16,int64", "4x5", "2", "1", "{print $1}; $(id)", "--json", "${HOME} {print}"]
    assert Path(path).name == "output_0_float16.bin" and Path(path).is_absolute()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("true", "missing output file"),
        ('head -c 8 "$1" > "$2"', "malformed output file"),
        ('head -c 508 /dev/zero > "$2"', "never written"),
        (f"{COPY}; exit 3", "the command exited with status 3"),
        ("kill -SEGV $$", "the command crashed with signal 11"),
        ("sleep 60", "the command timed out after 2 s"),
        (f'{COPY}; head -c 508 /dev/zero > "$1"', "changed its input files"),
        ('ln -s "$1" "$2"', "changed its input files"),
    ],
)
def test_a_failing_case(npuref_cli, script, cause):
    command = ["sh", "-c", f"seq 5000 >&2; echo noise; {script}", *FILES]
    status, out, _ = npuref_cli("test", *ONE, "--timeout", 2, "--json", "--", *command)
    verdict = json.loads(out)
    (failure,) = verdict["failures"]
    assert status == 1 and failure["cause"].startswith(cause) and "stdout: noise" in failure["report"]
    assert failure["report"].endswith("stderr: 5000") and "stderr: 4000" not in failure["report"]
    assert len(list(Path(verdict["kept"]).glob("floor-int32-specials-127*/golden_0_int32__shape_*.bin"))) == 1
    assert npuref_cli("verify", verdict["kept"])[0] == 1  # the inputs there are whole again


def test_an_output_file_may_hold_the_stated_padding(npuref_cli):
    command = ["--", "sh", "-c", f'{COPY}; printf 1234 >> "$2"', *FILES]
    assert [npuref_cli("test", *ONE, *padding, *command)[0] for padding in ([], ["--padding", 32])] == [1, 0]


def test_failing_cases_are_kept_shrunk_and_can_be_run_again(npuref_cli):
    command = ["sh", "-c", f'test $(wc -c < "$1") -gt 9000 || {COPY}', *FILES]
    options = ["--seed", 7, "--max-axis", 20000, "--without", "empty", "--target", "A2", "--max-failures", 2]
    status, out, _ = npuref_cli("test", *INTEGERS[:-2], *options, "--keep", "kept", "--", *command)
    assert status == 1 and "2 x missing output" in out and f"kept in {Path('kept').absolute()}" in out
    assert "passes at 9,000 elements, fails at 9,001" in out
    assert (
        "--target=Ascend910B --dtype=int8 --without=empty --max-axis=20000 --level=quick --seed=7 --only"
        in out
    )
    assert len(os.listdir("kept")) == 5 and npuref_cli("verify", "kept")[0] == 1
    assert "1 of 1 cases failed" in reproduce(npuref_cli, out)[1]
    assert (
        npuref_cli("test", *ONE, "--keep", "kept", "--", "true", "{case}")[0] == 2
    )  # an old output never counts


def test_a_second_run_on_one_folder_gives_way(npuref_cli):
    script = f"touch started; until test -e go; do sleep 0.05; done; {COPY}"
    with subprocess.Popen(
        [sys.executable, "-m", "npuref", "test", *ONE, "--keep", "kept", "--", "sh", "-c", script, *FILES]
    ) as first:
        try:
            wait_until(Path("started").exists)
            for second in (["gen", *ONE, "kept"], ["test", *ONE, "--keep", "kept", "--", "true", "{case}"]):
                status, _, err = npuref_cli(*second)
                assert status == 2 and "another run is using" in err
        finally:
            Path("go").touch()
    assert first.returncode == 0


def listing(before="", after="", end=""):
    """A program for {list}. It runs `before` and `after` around the case of shape 4."""
    return [
        "--", "sh", "-c",
        f"""echo >> launches; cd "${{1%/*}}"
        {{ read header; while read case dtype shape input output; do
            if test $shape = 4; then {before or ':'}; fi; cp $input $output
            if test $shape = 4; then {after or ':'}; fi
        done; }} < "$1"; {end}""",
        "sh", "{list}",
    ]  # fmt: skip


def test_one_launch_runs_the_whole_list(npuref_cli):
    assert npuref_cli("test", *INTEGERS, "--repeat", 2, *listing())[0] == 0
    assert Path("launches").read_text() == "\n"


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (
            listing("echo oh; kill -SEGV $$"),
            "11 (Segmentation fault)\n  x = [-69, -67, -33, -54] (int8)\n  stdout: oh",
        ),
        (listing("printf x > $output; exit 1"), "exited with status 1"),
        (listing(after="kill -ABRT $$"), "crashed with signal 6"),
        (listing("sleep 99"), "timed out after 2 s"),
        (listing(after="sleep 99"), "timed out after 2 s"),
        (listing("continue"), "the file is missing"),
        (listing("exit 0"), "the file is missing"),
        (listing("bad=1; continue", end="exit ${bad:-0}"), "exited with status 1"),
        (listing(after="printf abcd > $output"), "out differs"),
        (listing(after="printf abcd > $input"), "changed this input"),
    ],
)
def test_a_list_blames_the_right_case_and_goes_on(npuref_cli, program, cause):
    status, out, _ = npuref_cli("test", *SIZES, "--timeout", 2, "--no-shrink", "--json", *program)
    verdict = json.loads(out)
    assert status == 1 and [case["ok"] for case in verdict["cases"]] == [True, True, True, False, True, True]
    assert cause in verdict["failures"][0]["report"] and len(Path("launches").read_text()) <= 3


def test_a_bad_status_after_a_whole_list_is_no_pass(npuref_cli):
    assert npuref_cli("test", *SIZES, *listing(end='test $(wc -l < "$1") = 2'))[0] == 1


def test_the_time_out_is_for_each_case_of_a_list(npuref_cli):
    slow = [word.replace("cp $input", "sleep 0.6; cp $input") for word in listing()]
    assert npuref_cli("test", *SIZES, "--timeout", 3, *slow)[0] == 0


def test_many_crashes_do_not_make_the_lists_grow(npuref_cli):
    def lines_listed(count):
        only = ",".join(f"floor-int8-mixed-{size}" for size in range(1, count + 1))
        command = ["--", "sh", "-c", f'cat "$1" >> lists{count}; exit 1', "sh", "{list}"]
        assert (
            f"{count} of {count} cases failed"
            in npuref_cli("test", "floor", "--only", only, "--no-shrink", *command)[1]
        )
        return len(Path(f"lists{count}").read_text().splitlines())

    assert lines_listed(240) < 5.5 * lines_listed(60)


@pytest.mark.parametrize("words", [FILES, ["sh", "{list}"]])
@pytest.mark.counts_reruns
def test_a_failure_gets_at_most_100_more_launches(npuref_cli, words):
    only = ",".join(f"floor-int8-mixed-{size}" for size in range(1, 151))
    copy = (
        'if test "$2"; then cp "$1" "$2"; else cd "${1%/*}"; tail -n +2 "$1" | cut -f 4,5 | xargs -n 2 cp; fi'
    )
    fails_once = (
        'if grep -qs mixed-150 "$1" || test -z "${1##*mixed-150*}"; then mkdir "$here/once" && exit 1; fi'
    )
    script = f"here=$PWD; echo >> launches; {copy}; {fails_once}; exit 0"
    status, out, _ = npuref_cli("test", "floor", "--only", only, "--", "sh", "-c", script, *words)
    assert status == 1 and "1 of 150 cases failed" in out
    assert len(Path("launches").read_text()) <= (150 if words is FILES else 1) + 100


def test_a_reproduce_line_keeps_a_script_of_several_lines(npuref_cli):
    script = "import sys\nif sys.argv:\n    open(sys.argv[2], 'wb').write(bytes(508))"
    out = npuref_cli("test", *ONE, "--no-shrink", "--", sys.executable, "-c", script, *FILES[1:])[1]
    line = out.split("reproduce: ")[1].split("\n\nTested")[0]
    assert script in shlex.split(line) and "out differs" in npuref_cli(*shlex.split(line)[1:])[1]


def test_the_list_example_works_under_a_debugger_that_forks(npuref_cli, compiler):
    Path("forks.h").write_text(
        "#include <math.h>\n#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
        "static float on_a_core(float x) { if (!fork()) exit(0); wait(NULL); return floorf(x); }\n"
        "#define floorf(x) (i ? floorf(x) : on_a_core(x))\n"
    )
    source = Path(__file__).parents[1] / "examples" / "list_program.c"
    subprocess.run([compiler, "-include", "forks.h", source, "-o", "program", "-lm"], check=True)
    only = ",".join(f"floor-float32-mixed-{size}" for size in (5, 4097, 9000, 7))
    assert (
        npuref_cli(
            "test", "floor", "--only", only, "--timeout", 5, "--no-shrink", "--", "./program", "{list}"
        )[0]
        == 0
    )


@pytest.mark.parametrize(
    ("flags", "seen"), [(["--device", "4,6"], {"4", "6"}), (["--jobs", 3], {"0", "1", "2"})]
)
def test_each_job_has_its_own_device(npuref_cli, flags, seen):
    assert (
        npuref_cli("test", *SIZES, *flags, "--", "sh", "-c", f"echo {{device}} >> seen; {COPY}", *FILES)[0]
        == 0
    )
    assert set(Path("seen").read_text().split()) == seen


def test_list_prints_the_ids_and_runs_nothing(npuref_cli):
    Path("my.flags").write_bytes(
        b"\xef\xbb\xbf--level quick  # a remark\r\n--target Ascend910 --tile 96,128 --cores 8\r\n"
    )
    stated = {"level": "quick", "target": "Ascend910", "tile": [96, 128], "cores": 8}
    assert npuref_cli("test", "floor", "@my.flags", "--list")[1].split() == [
        case.id for case in testing.cases("floor", **stated)
    ]
    ids = npuref_cli("test", "floor", "@my.flags", "--list", "--", "touch", "ran", "{case}")[1].split()
    assert (
        ids == [case.id for case in testing.cases("floor", without="strided", **stated)]
        and not Path("ran").exists()
    )
    parts = [npuref_cli("test", *SIZES, "--list", "--shard", f"{part}/2")[1].split() for part in (1, 2)]
    assert sorted(parts[0] + parts[1]) == SIZES[-1].split(",")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "command is missing"),
        (["--", "./absent", "{case}"], "./absent: cannot run it"),
        (["--", "true", "{dim}", "{case}"], "floor has no {dim}"),
        (["--", "cp", "{input0}", "{ouput0}"], "floor has no {ouput0}"),
        (["--", "sh", "-c", "cp {Input0} {output0}"], "floor has no {Input0}"),
        (["--", "true", "--shape={shape}", "{output0}"], "floor has no {shape}"),
        (["--", "true", "{input0}"], "cannot know where to write"),
        (["--", "true", "{list}", "{input0}"], "one launch runs many cases"),
        (["--", "true", "{output0}"], "cannot know where to read"),
        (["-o", "y.bin", "--", "true"], "cannot know where to read"),
        (["-i", ".", "-o", "y.bin", "--", "true"], "this is a folder"),
        (["-i", "x.bin", "-o", "y.onnx", "--", "cp", "x.bin", "y.onnx"], "protobuf"),
        (["--api", "aclnnFloorCustom", "--", "true", "{case}"], "needs --aclnn"),
        (["-o", "a", "b", "--", "true"], "got 2 paths"),
        (["--python", "a:b", "--aclnn"], "only one of"),
        (["--device", "1", "--", "true", "{case}"], "{device}"),
        (["--jobs", "0", "--", "true"], "from 1 up"),
        (["--timeout", "nan", "--", "true"], "above 0"),
        (["--shard", "5/4", "--", "true"], "shard"),
        (["@absent", "--", "true"], "absent"),
        (["--only", "nothing", "--", "true", "{case}"], "no case has the id"),
    ],
)
def test_a_wrong_call(npuref_cli, scratch, words, message):
    status, _, err = npuref_cli("test", "floor", *words)
    assert status == 2 and message in err and not os.listdir(scratch)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_running(scratch, stop):
    kernel = ["sh", "-c", "trap '' INT TERM; sleep 100 & echo $$ $! >> pids; wait", "{case}"]
    with running(
        [sys.executable, "-m", "npuref", "test", "floor", "--jobs", "2", "--", *kernel],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4)
        process.send_signal(stop)
        assert process.communicate(timeout=30)[1] == "npuref: interrupted\n"
    assert process.returncode == 128 + stop and not os.listdir(scratch)
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))
