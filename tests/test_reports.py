"""JSON, JUnit XML and the HTML page."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import copy_goldens

import npuref
from npuref import testing

ODD_TEXT = "<script>alert(1)</script> & ]]> \x1b[31m \x00 \udc80 \u7b97\u5b50"


@pytest.fixture(scope="module")
def failed():
    def kernel(x):
        if x.ndim == 7:
            raise ValueError(ODD_TEXT)
        out = npuref.floor(x)
        out.reshape(-1)[60_000:] = 7
        return out

    return testing.run_suite(
        "floor", kernel, dtypes=["f16"], without="nan", seed=4, target="A2", max_failures=9
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_json(failed):
    found = json.loads(json.dumps(failed.as_json()))
    assert (found["version"], found["target"], found["seed"]) == (npuref.__version__, "Ascend910B", 4)
    assert found["limits"] == {"dtypes": ["float16"], "without": ["nan"]} and "nan" in found["left_out"]
    assert found["kernel"] == "the function kernel" and len(found["cases"]) == found["total"]
    assert [case["id"] for case in found["cases"] if case["verdict"] == "failed"] == [
        each["id"] for each in found["failures"]
    ]


def test_junit(failed, tmp_path):
    failed.write_junit(tmp_path / "a.xml")
    suite = ElementTree.parse(tmp_path / "a.xml").find("testsuite")
    counts = [len(suite.findall(f"testcase{path}")) for path in ("", "/failure", "/skipped")]
    assert counts == [int(suite.get(name)) for name in ("tests", "failures", "skipped")]
    assert counts == [failed.total, 9, failed.total - len(failed.reports)]
    assert any(
        "<script>alert(1)</script> & ]]> \\x1b[31m \\x00 \\udc80 \u7b97" in each.text
        for each in suite.iter("failure")
    )


def test_the_page(failed, tmp_path):
    failed.write_report(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert not [
        tag for tag, attrs in page.tags if tag in ("script", "link", "img") or {"src", "href"} & attrs.keys()
    ]
    body = page.text.split("cursor: pointer }")[1].strip()
    assert body.startswith("FAILED") and "<script>alert(1)</script>" in body and "Ascend910B" in body
    assert body.index("What was left out") < body.index("What is wrong") < body.index("By layout")
    assert sum(tag == "svg" for tag, _ in page.tags) > sum(
        bool(each.report.mismatches) for each in failed.failures
    )
    styles = {attrs.get("class") for tag, attrs in page.tags if tag == "td"}
    assert styles == {None, "passed", "failed", "open"} or styles == {None, "failed", "open"}


def test_the_picture_shows_where(tmp_path):
    def kernel(x):
        return np.where(np.arange(2560) // 10 == 77, np.float32(5), npuref.floor(x))

    testing.run_suite("floor", kernel, only="floor-float32-mixed-2560", shrink=False).write_report(
        tmp_path / "a.html"
    )
    assert {attrs["x"] for tag, attrs in Page(tmp_path / "a.html").tags if tag == "rect"} == {"77"}


def test_the_command_line_writes_both_for_a_pass(npuref_cli):
    call = ["test", "floor", "--python", "npuref:floor", "--level", "quick", "--dtype", "i8"]
    assert npuref_cli(*call, "--junit", "a.xml", "--report", "a.html")[0] == 0
    # Jenkins' schema allows no `skipped` here.
    assert ElementTree.parse("a.xml").getroot().attrib == {"tests": "48", "failures": "0", "errors": "0"}
    cells = re.findall(r">(\d+)/(\d+)", Path("a.html").read_text().split("By layout")[0])
    assert "PASSED" in Page("a.html").text and [sum(map(int, column)) for column in zip(*cells)] == [48, 48]
    assert npuref_cli(*call, "--junit", "absent/a.xml")[0] == 2


QUICK = ["floor", "--level", "quick", "--dtype", "f16", "--max-elements", "70000"]
LANDMARKS = "floor-float16-landmarks-65573"


@pytest.mark.parametrize(
    ("flags", "run", "words"),
    [
        ([], 48, "48 of the 48 cases of the quick level"),
        (["--only", LANDMARKS], 1, f"1 of the 48 cases of the quick level, chosen by --only {LANDMARKS}"),
        (["--shard", "2/30"], 2, "2 of the 48 cases of the quick level, chosen by --shard 2/30"),
        (
            ["--only", "floor-float16-mixed-777"],
            0,
            "0 of the 48 cases of the quick level, and 1 from outside it",
        ),
    ],
)
def test_every_report_says_how_the_cases_were_chosen(npuref_cli, flags, run, words):
    call = ["test", *QUICK, "--python", "npuref:floor", *flags]
    out = npuref_cli(*call, "--junit", "a.xml", "--report", "a.html")[1]
    assert words in out and words in Page("a.html").text and words in Path("a.xml").read_text()
    found = json.loads(npuref_cli(*call, "--json")[1])
    assert found["chosen"].items() >= {"from": "the quick level", "offered": 48, "run": run}.items()
    assert (found["left_out"][0] == f"{48 - run} of the 48 cases of the quick level") == (run < 48)


def test_so_does_that_of_a_folder(npuref_cli):
    npuref_cli("gen", "floor", "c", *QUICK[1:], "--only", "*landmarks*,*scalar")
    copy_goldens("c")
    steps = f"chosen by --only *landmarks*,*scalar, then by --only {LANDMARKS}"
    assert (
        f"Run: 1 of the 48 cases of the quick level, {steps}."
        in npuref_cli("verify", "c", "--only", LANDMARKS)[1]
    )


def test_a_run_that_stops_counts_only_what_it_ran(failed):
    assert failed.as_json()["chosen"]["run"] == len(failed.reports) < failed.as_json()["chosen"]["offered"]


def test_a_run_with_no_element_says_so_first(npuref_cli):
    out = npuref_cli("test", *QUICK, "--shape", "0", "--python", "npuref:floor", "--report", "a.html")[1]
    assert out.startswith("floor: no element was judged") and Page("a.html").text.startswith(
        "floor: no element"
    )
