"""The examples and the docs' snippets run, and importing stays light."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "TMPDIR": str(folder)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def snippets(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def example(folder, name, *args):
    return run(folder, sys.executable, "-W", "error", ROOT / "examples" / name, *args)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("aclnn_*.py")), ids=lambda path: path.name)
def test_a_facade_example_prints_what_its_comment_says(tmp_path, path):
    assert example(tmp_path, path.name) == path.read_text().rsplit("# ", 1)[1]


def test_the_main_example_prints_what_the_readme_shows(tmp_path):
    assert example(tmp_path, "find_a_bug.py") == snippets(ROOT / "README.md", "text")[0]


def test_goldens_from_bin(tmp_path):
    example(tmp_path, "goldens_from_bin.py", "out")
    assert len(list(tmp_path.glob("out/golden_*.bin"))) == 6
    run(tmp_path, *["npuref", "check", "floor", "-i", "out/x.bin:fp16:8x2048", "-o", "out/golden_floor_.bin"])


def test_the_stand_in_kernel(tmp_path):
    right, wrong, _ = re.split(r"exit status \d", example(tmp_path, "run_stand_in.py"))
    assert "cases passed" in right and "only the tail block" in wrong


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name
)
def test_python_snippets(tmp_path, page):
    code = "\n".join(snippets(page, "python"))
    (tmp_path / "test_page.py").write_text(code, encoding="utf-8")
    run(tmp_path, sys.executable, *(["-m", "pytest", "-q"] if "def test_" in code else []), "test_page.py")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "bash")], ids=lambda page: page.name
)
def test_shell_snippets(request, tmp_path, page):
    """Blocks marked sh, which install or benchmark, are not run here."""
    for name in ("examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    lines = "\n".join(snippets(page, "bash")).splitlines()
    if any(line.startswith("cc ") for line in lines):
        request.getfixturevalue("compiler")
    run(
        tmp_path,
        "bash",
        "-ec",
        "\n".join(line for line in lines if "--torch" not in line or find_spec("torch")),
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / name if name else page).read_text(encoding="utf-8")
        headings = [
            re.sub(r"[^\w -]", "", line).strip().lower() for line in re.findall("^#+(.*)", text, re.MULTILINE)
        ]
        assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings], (name, anchor)


def test_a_worker_starts_without_the_kit_and_a_plain_import_reaches_all_of_it(tmp_path):
    code = """
import sys, npuref.testing._kernels.worker_main, npuref.testing._kernels.aclnn, npuref.testing._kernels.torch
assert "npuref.testing._cases.case" not in sys.modules
from npuref.testing import *
print(npuref.testing.ttk.Floor.op, len(cases("floor", count=3)))"""
    assert run(tmp_path, sys.executable, "-c", code) == "floor 3\n"


def test_nothing_heavy_is_imported(tmp_path):
    code = """
import sys, npuref, npuref.aclnn, npuref.armnn, npuref._cli, npuref.testing
npuref.testing.run_suite("floor", npuref.floor, level="quick", dtypes=["float16"])
print(*sys.modules)"""
    loaded = set(run(tmp_path, sys.executable, "-c", code).split())
    assert "numpy" in loaded and not loaded & {"ml_dtypes", "torch", "tqdm", "hypothesis", "pytest"}
