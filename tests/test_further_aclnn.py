"""The further ops with --aclnn. The stand-in follows the vendor's headers, and not npuref's descriptions."""

import json
import re
from pathlib import Path

import pytest
from conftest import installed

from npuref import testing
from npuref._ops import CORE, built_in

FURTHER = [name for name in built_in() if name not in CORE]
ONE_OF_EACH_FAMILY = ("round", "where", "cast", "topk", "scatter", "pad")
SMALL = ["--aclnn", "--count", 24, "--max-elements", 600, "--no-shrink", "--json"]


@pytest.fixture
def run(cann, npuref_cli, monkeypatch):
    """Tests an op, and gives the exit status and the summary."""
    for name in ("ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    monkeypatch.setenv("STAND_IN_LOG", "log")

    def run(op, *words, as_installed=False):
        if as_installed:
            done = installed("test", op, *SMALL, *words)
            status, out, err = done.returncode, done.stdout, done.stderr
        else:
            status, out, err = npuref_cli("test", op, *SMALL, *words)
        assert status in (0, 1), err
        assert re.fullmatch(r"device 0 pid \d+\nfinalize leaks=0\n", Path("log").read_text())
        return status, json.loads(out)

    return run


def assert_all_passed(op, target, status, summary):
    assert (summary["failures"], status, summary["target"]) == ([], 0, target)
    invalid = {case.id for case in testing.invalid_cases(op, target=target)}
    assert invalid and invalid < {case["id"] for case in summary["cases"] if case["ok"]}


@pytest.mark.parametrize("op", FURTHER)
def test_a_right_library_passes_and_refuses_the_invalid_calls(run, op):
    assert_all_passed(op, "Ascend910B", *run(op, as_installed=op in ONE_OF_EACH_FAMILY))


@pytest.mark.parametrize("op", FURTHER)
def test_a_dropped_tail_fails(run, monkeypatch, op):
    monkeypatch.setenv("STAND_IN_FAULT", "drops-tail")
    status, summary = run(op, "--max-failures", 1)
    assert status == 1 and summary["failures"][0]["mismatches"] > 0


@pytest.mark.parametrize(
    ("op", "chip", "target"),
    [
        ("trunc", "Ascend950PR_9599", "Ascend950"),
        ("eq", "Ascend910A", "Ascend910"),
        ("sort", "Ascend310P3", "Ascend310P"),
    ],
)
def test_a_chip_with_dtypes_of_its_own(run, monkeypatch, op, chip, target):
    monkeypatch.setenv("STAND_IN_SOC", chip)
    assert_all_passed(op, target, *run(op))
