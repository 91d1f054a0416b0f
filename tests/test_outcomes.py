"""What a run tells its user: outcomes, counts, exit statuses, and lines that fail again."""

import itertools
import json
import re
import shlex
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import copy_goldens, reproduce
from kernels.parts import shifted

import npuref
from npuref import testing
from npuref.testing import Outcome

pytestmark = pytest.mark.usefixtures("scratch")

KERNELS = """
import ctypes, os, time
import numpy as np
import npuref

def last_of_the_ties(x, dim, keepdim):
    values, indices = npuref.median_dim(np.flip(x, dim), dim, keepdim)
    return values, x.shape[dim] - 1 - indices

def by_size(x):
    {2: lambda: os._exit(3), 3: os.abort, 4: lambda: ctypes.string_at(0)}.get(x.size, int)()
    return x.copy()

def median_that_is_slow_at_2(x, dim, keepdim):
    time.sleep(2 * (len(x) == 2))
    return x[-1], x.argmax() * 0 + len(x) - 1
"""
SMALL = {"level": "quick", "max_elements": 3000, "dtypes": ["i8"]}
TIES = "median_dim-int8-constant-8-dim0"
FILES = ["sh", "{input0}", "{output0}", "{shape0}"]
# A whole id needs no list to be chosen from, and a long list takes time to make.
ONLY = ["--count", 1, "--only"]
run_suite = partial(testing.run_suite, count=1)


@pytest.fixture(autouse=True)
def kernels(npuref_cli):
    Path("k.py").write_text(KERNELS)


def sized(*sizes):
    """The floor of these is a copy."""
    return [f"floor-int8-mixed-{size}" for size in sizes]


def one_case(name, op="floor"):
    (case,) = testing.cases(op, count=1, only=name)
    return case


def wrong_at(*sizes):
    return lambda x: ~x if x.size in sizes else x.copy()


def last_of_the_ties(x, dim, keepdim):
    values, indices = npuref.median_dim(np.flip(x, dim), dim, keepdim)
    return values, x.shape[dim] - 1 - indices


def program(script):
    return testing.program_kernel(["sh", "-c", script, *FILES])


def fails_again(failure, kernel=None):
    with pytest.raises(AssertionError) as caught:
        eval(failure.reproduce, {"npuref": npuref, "kernel": kernel})
    return str(caught.value)


@pytest.fixture
def stopped():
    """Three cases pass, two fail, and four are not run."""
    only = sized(1, 2, 3, 4, 64, 5, 65, 66, 67)
    return run_suite("floor", wrong_at(3, 64), only=only, max_failures=2, shrink=False)


def test_the_text_counts_what_failed_and_what_was_not_run(stopped):
    assert str(stopped).startswith("floor: 2 of 9 cases failed, and 4 were not run\n")
    assert "The run stopped after 2 failures: 4 cases were not run." in str(stopped)
    assert not stopped
    with pytest.raises(AssertionError, match="2 of 9 cases failed"):
        stopped.require()


def test_only_a_case_that_passed_is_ok_in_the_json(stopped):
    found = stopped.as_json()
    passed, failed, not_run = (True, "passed"), (False, "failed"), (False, "not run")
    verdicts = [(case["ok"], case["verdict"]) for case in found["cases"]]
    assert verdicts == [passed, passed, failed, passed, failed, *[not_run] * 4]
    assert (found["ok"], found["total"], found["notes"]) == (False, 9, stopped.notes)
    assert [(each["id"], each["mismatches"]) for each in found["failures"]] == list(
        zip(sized(3, 64), (3, 64))
    )


def test_the_page_counts_only_the_cases_that_passed(stopped):
    stopped.write_report("a.html")
    page = Path("a.html").read_text()
    by_size, by_layout = (
        re.findall(r'<td class="(\w+)">(\d+/\d+)', part) for part in page.split("By layout")
    )
    assert by_size == [("passed", "1/1"), ("failed", "2/5"), ("open", "0/3")]
    assert by_layout == [("failed", "3/9")]
    assert re.findall(r"<summary>(\D+): (\d+) cases", page) == [("not run", "4"), ("passed", "3")]
    assert re.findall(r"<summary>failed: ([\w-]+)", page) == sized(3, 64)
    assert "The run stopped after 2 failures" in page


def test_junit_marks_the_right_cases_and_has_their_lines(stopped):
    stopped.write_junit("a.xml")
    root = ElementTree.parse("a.xml").getroot()
    marks = {case.get("name"): mark.tag for case in root.iter("testcase") for mark in case}
    assert marks == dict.fromkeys(sized(3, 64), "failure") | dict.fromkeys(sized(5, 65, 66, 67), "skipped")
    assert (root.get("tests"), root.get("failures")) == ("9", "2")
    assert [each.text.split("reproduce: ")[1] for each in root.iter("failure")] == [
        each.reproduce for each in stopped.failures
    ]


def test_a_run_whose_last_case_reaches_max_failures_did_not_stop():
    summary = run_suite("floor", wrong_at(3), only=sized(2, 3), max_failures=1, shrink=False)
    assert len(summary.failures) == 1 and "not run" not in str(summary)


def test_time_outs_that_are_not_in_a_row_do_not_stop_the_run():
    kernel = program('test "$3" -lt 10 || exec sleep 9')
    only = sized(11, 12, 13, 14, 1, 15, 2)
    summary = run_suite("floor", kernel, only=only, timeout=0.5, shrink=False)
    assert len(summary.reports) == 7
    assert sum(each.report.outcome is Outcome.TIMED_OUT for each in summary.failures) == 5


def test_a_time_out_is_never_run_again():
    summary = run_suite("floor", program("exec sleep 9"), only=sized(4), timeout=0.05)
    assert "timed out" in str(summary) and "run it again" not in str(summary)


def test_a_command_that_reproduces_keeps_exact_and_the_other_options(npuref_cli):
    call = ["test", "median_dim", "--python", "k.py:last_of_the_ties", *ONLY, TIES, "--no-shrink"]
    status, out, _ = npuref_cli(*call, "--exact", "--seed", 3, "--timeout", 77, "--repeat", 2, "--json")
    found = json.loads(out)
    words = shlex.split(found["failures"][0]["reproduce"])
    assert status == 1 and found["options"] == {"count": 1, "seed": 3, "exact": True}
    assert {"--exact", "--seed=3", "--timeout=77.0", "--repeat=2"} <= set(words)


def test_a_line_keeps_the_ops_own_option():
    options = {"only": "signbit-float16-specials-127", "less_than_zero": True, "shrink": False}
    (failure,) = run_suite("signbit", npuref.signbit, **options).failures
    assert fails_again(failure, npuref.signbit) == failure.report.text


@pytest.mark.parametrize("repeat", [1, 2])
def test_a_python_line_keeps_exact_and_the_seed(repeat):
    assert run_suite("median_dim", last_of_the_ties, only=TIES).ok
    options = {"only": TIES, "exact": True, "seed": 3, "repeat": repeat, "shrink": False}
    (failure,) = run_suite("median_dim", last_of_the_ties, **options).failures
    assert failure.report.cause in fails_again(failure, last_of_the_ties)
    assert "seed=3" in failure.reproduce and ("repeat=2" in failure.reproduce) == (repeat == 2)


def test_a_programs_command_keeps_its_fixed_paths_and_its_device(npuref_cli):
    flags = [*ONLY, *sized(4), "-i", "in.bin", "-o", "out.bin", "--device", 5, "--no-shrink"]
    status, out, _ = npuref_cli("test", "floor", *flags, "--", "sh", "-c", "cp in.bin out.bin; exit {device}")
    status_again, again, _ = reproduce(npuref_cli, out)
    assert (status, status_again) == (1, 1) and "1 x the command exited with status 5" in again


def test_a_programs_python_line_keeps_its_fixed_paths_and_its_device():
    command = ["sh", "-c", "cp in.bin out.bin; exit {device}"]
    kernel = testing.program_kernel(command, inputs="in.bin", outputs="out.bin", device=5)
    (failure,) = run_suite("floor", kernel, only=sized(4), shrink=False).failures
    assert "exited with status 5" in fails_again(failure)


def test_a_program_is_judged_with_the_options_of_the_run(npuref_cli):
    case = one_case(TIES, "median_dim")
    for name, x in zip(("values", "indices"), last_of_the_ties(*case.inputs, **case.attrs)):
        x.tofile(name)
    command = ["sh", "-c", 'cp values "$2"; cp indices "$3"', "sh", "{input0}", "{output0}", "{output1}"]
    assert [case.run(testing.program_kernel(command), exact=exact).ok for exact in (False, True)] == [
        True,
        False,
    ]


def test_verify_keeps_exact_in_its_line_and_tells_of_every_failure(npuref_cli):
    npuref_cli("gen", "median_dim", "c", *ONLY, f"{TIES},{TIES}-keepdim")
    copy_goldens("c")
    for path in Path("c").glob("*/output_1_*"):
        (np.fromfile(path, np.int64) + 1).tofile(path)
    assert npuref_cli("verify", "c")[0] == 0
    status, out, _ = npuref_cli("verify", "c", "--again", "--exact")
    assert status == 1 and out.startswith("median_dim: 2 of 2 cases failed")
    status, out, _ = reproduce(npuref_cli, out)
    assert status == 1 and "1 of 1 cases failed" in out and "earlier verify" not in out


def test_the_line_for_an_old_output_fails_again(npuref_cli):
    npuref_cli("gen", "floor", "c", *ONLY, *sized(4))
    copy_goldens("c")
    assert npuref_cli("verify", "c")[0] == 0
    status, out, _ = npuref_cli("verify", "c")
    assert (status, reproduce(npuref_cli, out)[0]) == (1, 1)


def test_a_kernel_that_is_kept_running_gets_the_options_of_each_call():
    if not find_spec("torch"):
        pytest.skip("there is no PyTorch")
    kernel = testing.torch_kernel("k.py:median_that_is_slow_at_2")
    ties, slow = testing.cases("median_dim", count=1, only=[TIES, "median_dim-int8-constant-2-dim0"])
    assert ties.run(kernel).ok and not ties.run(kernel, exact=True).ok
    assert slow.run(kernel, timeout=0.1).outcome is Outcome.TIMED_OUT


def test_two_jobs_give_a_verdict_on_every_case_and_shrink(npuref_cli):
    script = 'test "$3" = 2 && sleep 0.2; cp "$1" "$2"; test "$3" -lt 4'  # one job ends well after the other
    call = ["test", "floor", *ONLY, ",".join(sized(1, 2, 3, 9)), "--jobs", 2, "--json"]
    status, out, _ = npuref_cli(*call, "--", "sh", "-c", script, *FILES)
    found = json.loads(out)
    assert status == 1 and [case["verdict"] for case in found["cases"]] == ["passed"] * 3 + ["failed"]
    assert "passes at 3 elements, fails at 4" in found["smallest"][0]["report"]


def test_shards_keep_calls_in_a_row_together():
    def pairs(**options):
        cases = testing.run_suite("floor", np.copy, **SMALL, **options).cases
        return [(before.id, case.id) for before, case in zip(cases[-1:] + cases, cases) if case.follows]

    whole = pairs()
    assert whole and sorted(pairs(shard=(1, 2)) + pairs(shard=(2, 2))) == sorted(whole)


@pytest.mark.parametrize("bad_run", [0, 1, 2])
def test_a_repeated_case_fails_if_any_run_does(bad_run):
    runs = itertools.count()

    def kernel(x):
        return ~x if next(runs) == bad_run else x.copy()

    (failure,) = run_suite("floor", kernel, only=sized(4, 5), repeat=3, shrink=False).failures
    assert [failure.case.id] == sized(4) and "it failed in 1 of 3 runs" in failure.report.text


def test_a_case_that_fails_in_every_run_is_not_intermittent():
    summary = run_suite("floor", wrong_at(4), only=sized(4), repeat=3)
    assert not summary.ok and "intermittent" not in str(summary)


@pytest.mark.counts_reruns
def test_every_member_of_an_intermittent_group_gets_a_line_that_repeats():
    calls = itertools.count()
    summary = run_suite("floor", lambda x: x[:0] if next(calls) < 2 else x.copy(), only=sized(4, 5))
    assert ["repeat=105" in each.reproduce for each in summary.failures] == [True, True]


def test_shrinking_does_not_slip_to_another_fault():
    def kernel(x):
        if x.size < 10:
            raise ValueError("too short")
        if x.size > 100:
            raise MemoryError("too long")
        return x.copy()

    def without_a_gap(x):
        return kernel(x if x.size > 100 else x[:0])

    for each in (kernel, without_a_gap):
        (smallest,) = run_suite("floor", each, only=sized(500)).smallest
        assert smallest.case.shape == (101,) and "too long" in smallest.report.cause
        # With no gap, the call below fails too.
        assert ("passes at 100 elements, fails at 101" in str(smallest)) == (each is kernel)


def test_a_shrunk_case_has_its_own_line_and_names_the_first():
    kernel = wrong_at(*range(101, 501))
    summary = run_suite("floor", kernel, only=sized(500))
    (smallest,), (failure,) = summary.smallest, summary.failures
    assert (smallest.case.shape, failure.case.shape) == ((101,), (500,))
    assert f"it was shrunk from {failure.case.id}" in str(smallest)
    assert fails_again(smallest, kernel).startswith(smallest.case.id)
    assert summary.as_json()["smallest"][0]["id"] == smallest.case.id


def test_a_second_fault_without_a_name_gets_its_own_group():
    def kernel(x):
        return x + np.int8(x.size > 100 or not x.flags.c_contiguous) * np.int8(3)

    summary = run_suite("floor", kernel, only=sized("20-x.stepped", 500))
    assert [len(group.failures) for group in summary.groups] == [1, 1]
    assert "it needs x stepped" in str(summary) and "passes at 100 elements, fails at 101" in str(summary)


def test_a_second_fault_that_needs_fewer_elements_gets_its_own_group():
    kernel = wrong_at(40, *range(101, 501))
    summary = run_suite("floor", kernel, only=["floor-int8-modest-40", *sized(500)])
    assert sorted(each.case.size for each in summary.smallest) == [40, 101]


def test_the_largest_group_comes_first_and_shows_its_smallest_case():
    def kernel(x):
        raise ValueError("odd" if x.size % 2 else "even")

    summary = run_suite("floor", kernel, only=sized(2, 9, 5, 7), shrink=False)
    assert [each.case.id for each in summary.smallest] == sized(5, 2)
    assert re.findall(r"(\d) x the kernel raised ValueError: (\w+)", str(summary)) == [
        ("3", "odd"),
        ("1", "even"),
    ]


def changes_its_input(x, out):
    out[...] = x
    x[-1] = ~x[-1]


def writes_past_its_input(x, out):
    out[...] = x
    shifted(x, x.size)[0] = ~shifted(x, x.size)[0]


def writes_past_its_output(x, out):
    out[...] = x
    shifted(out, x.size)[0] = ~shifted(out, x.size)[0]


def is_wrong_and_writes_past_its_output(x, out):
    writes_past_its_output(~x, out)


def returns_something_else(x, out):
    out[...] = x
    return ~x


def exits(x):
    raise SystemExit(0)


@pytest.mark.parametrize(
    ("kernel", "outcome", "words"),
    [
        (wrong_at(5), Outcome.WRONG_VALUES, "5 of 5"),
        (lambda x, out: None, Outcome.WRONG_VALUES, "never written"),
        (returns_something_else, Outcome.WRONG_FORM, "returned a wrong one"),
        (changes_its_input, Outcome.TRESPASSED, "changed its input x, first at element 4"),
        (writes_past_its_input, Outcome.TRESPASSED, "outside the view x"),
        (writes_past_its_output, Outcome.TRESPASSED, "outside the view out"),
        (is_wrong_and_writes_past_its_output, Outcome.TRESPASSED, "5 of 5"),
        (lambda x: 1 / 0, Outcome.RAISED, "ZeroDivisionError"),
        (exits, Outcome.RAISED, "SystemExit"),
    ],
)
def test_the_outcome_of_a_function(kernel, outcome, words):
    report = one_case(sized(5)).run(kernel)
    assert report.outcome is outcome and words in report.text and not report


def test_a_kernel_that_reshapes_its_input_has_trespassed():
    assert one_case(sized(6)).run(lambda x: x.resize(2, 3, refcheck=False)).outcome is Outcome.TRESPASSED


def test_padding_may_be_written_after_an_output_but_not_after_an_input():
    (case,) = testing.cases("floor", count=1, only=sized(5), padding=32)
    assert case.run(writes_past_its_output).ok
    assert case.run(writes_past_its_input).cause == "wrote outside its view"


def test_the_second_input_is_watched_too():
    def kernel(params, indices, negative_index_support):
        result = npuref.gather_nd(params, indices, negative_index_support=negative_index_support)
        indices += 1
        return result

    report = one_case("gather_nd-int8-mixed-300-int64-5x1", "gather_nd").run(kernel)
    assert "changed its input indices" in report.text


def test_the_outcomes_in_a_worker():
    summary = run_suite("floor", "k.py:by_size", only=sized(1, 2, 3, 4), shrink=False)
    outcomes = [report.outcome for report in summary.reports.values()]
    assert outcomes == [Outcome.PASSED, Outcome.GAVE_UP, Outcome.CRASHED, Outcome.BAD_ADDRESS]


@pytest.mark.parametrize(
    ("then", "outcome"),
    [
        ("true", Outcome.PASSED),
        ("exit 3", Outcome.GAVE_UP),
        ("kill -ABRT $$", Outcome.CRASHED),
        ('printf 12345 > "$1"', Outcome.TRESPASSED),
    ],
)
def test_the_outcome_of_a_program_whose_output_is_right(then, outcome):
    assert one_case(sized(5)).run(program(f'cp "$1" "$2"; {then}')).outcome is outcome
