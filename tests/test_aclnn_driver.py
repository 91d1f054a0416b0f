"""--aclnn, against the stand-in for the vendor's runtime."""

import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import reproduce

from npuref import SetupError, testing
from npuref._ops import CORE

EXAMPLES = Path(__file__).parents[1] / "examples"
DESCRIBED = Path(__file__).with_name("described.py")
QUICK = ["--level", "quick", "--dtype", "f32", "--max-elements", "3000"]


@pytest.fixture(autouse=True)
def home(cann, npuref_cli, monkeypatch):
    for name in ("ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    monkeypatch.setenv("STAND_IN_LOG", "log")
    return cann


@pytest.mark.parametrize("op", CORE)
def test_a_right_library_passes_and_all_is_freed(npuref_cli, op):
    status, out, _ = npuref_cli(
        "test", op, "--aclnn", "--exact", "--json", "--count", 80, "--max-elements", 20_000
    )
    found = json.loads(out)
    assert status == 0 and found["target"] == "Ascend910B" and "libopapi_" in found["kernel"]
    assert {case.id for case in testing.invalid_cases(op)} < {case["id"] for case in found["cases"]}
    assert re.fullmatch(r"device 0 pid \d+\nfinalize leaks=0\n", Path("log").read_text())


@pytest.mark.parametrize("op", ["ceil", "kthvalue"])
def test_an_op_of_the_users_own(npuref_cli, op):
    assert npuref_cli("test", f"{DESCRIBED}:{op}", "--aclnn", *QUICK)[0] == 0


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("truncates", "truncation"),
        ("ignores-strides", "the layout matters: it needs x"),
        ("ignores-offset", "-4.0 (0xc0800000)"),
        ("ignores-out-strides", "it needs out"),
        ("writes-past-end", "wrote outside the view out"),
        ("pads-output", "--padding 32"),
        ("changes-input", "changed its input"),
        ("overruns-workspace", "4 bytes past its workspace"),
        ("assumes-zeroed-workspace", "cases failed"),
        ("accepts-wrong-dtype", "an invalid call was accepted"),
        ("wrong-status-for-null", "demands 161001"),
        ("refuses-rank-8", "aclnnFloorGetWorkspaceSize gave status 161002"),
        ("stale-buffer", "passes at 634,880 elements, fails at 634,881"),
        pytest.param("race", "intermittent: it failed in", marks=pytest.mark.counts_reruns),
        ("stale-plan", "it fails only after earlier calls"),
    ],
)
def test_one_run_leads_to_a_planted_fault(npuref_cli, monkeypatch, fault, words):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    small = ["--max-elements", 700_000 if fault == "stale-buffer" else 20_000]
    small += ["--count", 200 if fault == "race" else 60]
    small += [] if words.startswith(("the layout", "it ", "passes", "intermittent")) else ["--no-shrink"]
    status, out, _ = npuref_cli("test", "floor", "--aclnn", "--dtype", "f32", "--max-failures", 3, *small)
    assert status == 1 and words in out
    assert fault == "race" or reproduce(npuref_cli, out)[0] == 1  # a race may pass, once in a thousand times
    assert set(re.findall("leaks=(.*)", Path("log").read_text())) == {"0"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("device-fault", "status 507035 (vector core fault)\n  EZ9999"),
        ("crash", "(float32)\n  stdout: aclnnFloor: no tiling"),
        ("hang", "timed out after 2 s"),
    ],
)
def test_a_new_worker_goes_on_after_a_fault(monkeypatch, fault, words):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    only = ["floor-float32-mixed-1x2x1x2x1x2x3", "floor-float32-mixed-9"]
    summary = testing.run_suite("floor", testing.aclnn_kernel(), only=only, timeout=2, shrink=False)
    (failure,) = summary.failures
    assert failure.case.id == only[0] and words in failure.report.text and len(summary.reports) == 2
    assert Path("log").read_text().count("device 0") == 2


def test_invalid_calls_can_be_left_out(npuref_cli, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "accepts-wrong-dtype")
    assert "--without invalid-calls" in npuref_cli("test", "floor", "--aclnn", *QUICK)[1]
    assert npuref_cli("test", "floor", "--aclnn", *QUICK, "--without", "invalid-calls")[0] == 0


def test_the_search_order_and_the_file_that_is_named(npuref_cli, home, monkeypatch):
    def tested(*library):
        status, out, _ = npuref_cli(
            "test", "floor", *QUICK, "--only", "*landmarks*", "--no-shrink", "--aclnn", *library
        )
        return status, re.search(r"Tested: aclnnFloor in (\S+),", out)[1].removeprefix(f"{home}/")

    right, wrong = (f"opp/vendors/{name}/op_api/lib/libcust_opapi.so" for name in ("right", "wrong"))
    assert tested() == (0, "lib64/libopapi_math.so")
    Path("opp/vendors").mkdir(parents=True)
    Path("opp/vendors/wrong").symlink_to(home / "opp/vendors/wrong")
    Path("opp/vendors/config.ini").write_text("load_priority=absent,wrong\n")
    monkeypatch.setenv("ASCEND_OPP_PATH", "opp")
    assert tested() == (1, wrong)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"absent:{home}/opp/vendors/right:")
    assert tested() == (0, right)
    assert tested(home / wrong) == (1, wrong)


def test_the_older_name_of_the_runtime(npuref_cli, home, monkeypatch):
    shutil.copytree(home / "lib64", "old/lib64")
    Path("old/lib64/libascendcl.so").symlink_to(home / "lib64/libacl_rt.so")
    Path("old/lib64/libacl_rt.so").unlink()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(Path("old").absolute()))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(home / "lib64"))
    assert npuref_cli("test", "floor", "--aclnn", *QUICK)[0] == 0


@pytest.mark.parametrize(
    ("chip", "words", "target"),
    [
        ("Ascend910A", [], "Ascend910"),
        ("Ascend910B", [], "Ascend910"),
        ("Ascend910B3", ["--target", "A3"], "Ascend910_93"),
        ("Ascend310P3", [], None),
        ("Ascend310B4", [], None),
        ("Ascend999", [], None),
    ],
)
def test_the_target_comes_from_the_chip(npuref_cli, monkeypatch, chip, words, target):
    monkeypatch.setenv("STAND_IN_SOC", chip)
    status, out, _ = npuref_cli("test", "floor", "--aclnn", *QUICK, "--json", *words)
    found = json.loads(out)
    assert (status, found["target"]) == (0, target)
    assert ("nan" in found["left_out"]) == (chip not in ("Ascend910B3", "Ascend999"))
    assert any("is unknown" in note for note in found["notes"]) == (chip == "Ascend999")


@pytest.mark.parametrize(
    ("chip", "op"),
    [
        ("Ascend310P2", "floor"),
        ("Ascend310P2", "gather_nd"),
        ("Ascend310B1", "median_dim"),
        ("Ascend910B", "floor"),
    ],
)
def test_a_known_chip_gets_no_dtype_that_it_lacks(npuref_cli, monkeypatch, chip, op):
    monkeypatch.setenv("STAND_IN_SOC", chip)
    call = ["test", op, "--aclnn", "--count", 16, "--max-elements", 300]
    for more in ([], ["--target", "none", "--list"]):
        status, out, _ = npuref_cli(*call, *more)
        assert status == 0 and f"{op}-bfloat16" not in out
    assert npuref_cli(*call, "--dtype", "f16,bf16")[0] == 2


def test_each_job_has_its_own_card(npuref_cli):
    assert npuref_cli("test", "floor", "--aclnn", *QUICK, "--device", "0,1")[0] == 0
    assert sorted(re.findall(r"device (\d)", Path("log").read_text())) == ["0", "1"]


def test_cases_one_by_one_share_a_worker():
    kernel = testing.aclnn_kernel(device=1)
    for case in testing.cases("floor", level="quick", target="A2")[:5]:
        case.check(kernel)
    del kernel
    assert re.fullmatch(r"device 1 pid \d+\nfinalize leaks=0\n", Path("log").read_text())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["floor", "--aclnn", "--device", 2], "there is no device 2"),
        (["floor", "--aclnn", "absent.so"], "no such library"),
        (["floor", "--aclnn", ""], "it is empty"),
        (["floor", "--aclnn", "LIB/libopapi_nn.so"], "has no aclnnFloor of its own"),
        (["median_dim", "--aclnn", "LIB/libopapi_math.so"], "aclnnMedianDimGetWorkspaceSize is not in"),
        ([EXAMPLES / "described_ops.py:roll", "--aclnn"], "aclnnRollGetWorkspaceSize is not in"),
        (["floor", "--aclnn", __file__], "cannot load"),
    ],
)
def test_what_is_not_found_is_no_verdict(npuref_cli, home, words, message):
    status, _, err = npuref_cli("test", *(str(word).replace("LIB", f"{home}/lib64") for word in words))
    assert status == 2 and message in err


def test_no_cann(monkeypatch, tmp_path):
    for change in (
        lambda: monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path)),
        lambda: monkeypatch.delenv("ASCEND_HOME_PATH"),
    ):
        change()
        with pytest.raises(SetupError, match=r"CANN was not found.*set_env\.sh"):
            testing.run_suite("floor", testing.aclnn_kernel())


def package(home, name):
    return home / "opp" / "vendors" / name


LIBRARY = "op_api/lib/libcust_opapi.so"
ONE = ["--only", "floor-float32-mixed-99", "--no-shrink"]


@pytest.mark.parametrize("registered", [None, "right", "wrong"])
def test_naming_a_packages_library_runs_its_kernel(npuref_cli, home, monkeypatch, registered):
    if registered:
        monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package(home, registered)))
    Path("link.so").symlink_to(package(home, "wrong") / LIBRARY)
    libraries = [package(home, "right") / LIBRARY, package(home, "wrong") / LIBRARY, "link.so"]
    assert [npuref_cli("test", "floor", *ONE, "--aclnn", library)[0] for library in libraries] == [0, 1, 1]


@pytest.mark.parametrize(
    ("chip", "status"), [("Ascend950PR_9599", 2), ("Ascend350_1", 2), ("Ascend910B9", 1)]
)
def test_a_package_with_no_kernel_for_the_chip_gets_no_verdict(npuref_cli, home, monkeypatch, chip, status):
    shutil.copytree(package(home, "wrong"), "mine")
    hidden = Path("mine/op_impl/ai_core/tbe/kernel/ascend950/floor/.svn")  # all that a failed build leaves
    hidden.mkdir(parents=True)
    (hidden / "entries").write_text("12")
    monkeypatch.setenv("STAND_IN_SOC", chip)
    found, _, err = npuref_cli("test", "floor", *ONE, "--aclnn", Path("mine", LIBRARY))
    refusal = f"no kernel for aclnnFloor on this {chip}; it has some for ascend910b"
    assert found == status and (refusal in err) == (status == 2)


@pytest.mark.parametrize(
    ("op", "other"),
    [
        ("floor", "README.md"),
        ("floor_", "floor/Floor_1.json"),
        ("floor_", "add/Add_1.o"),
        ("floor", "floor_div/FloorDiv_1.o"),
    ],
)
def test_the_kernel_of_another_op_does_not_count(npuref_cli, home, op, other):
    shutil.copytree(package(home, "wrong"), "[mine]")
    call = ["test", op, *QUICK, "--count", 1, "--no-shrink", "--aclnn", Path("[mine]", LIBRARY)]
    assert "CANN took" not in npuref_cli(*call)[1]
    kernels = Path("[mine]/op_impl/ai_core/tbe/kernel")
    (kernels / "ascend910b").rename(kernels / "ascend950")
    (kernels / "ascend910b" / other).parent.mkdir(parents=True)
    (kernels / "ascend910b" / other).touch()
    for name in ("loop", "another loop"):
        (kernels / "ascend910b" / name).symlink_to(".")
    status, _, err = npuref_cli(*call)
    assert status == 2 and "it has some for ascend950" in err
    shutil.rmtree(kernels / "ascend950")
    assert "[mine] is named after aclnn" in npuref_cli(*call)[1]


@pytest.mark.parametrize("path", ["mine.so", f"mine/{LIBRARY}"])
def test_a_library_with_no_kernels_beside_it_is_not_said_to_hold_one(npuref_cli, home, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(package(home, "wrong") / LIBRARY, path)
    assert "CANN took it from the built-in ops" in npuref_cli("test", "floor", *ONE, "--aclnn", path)[1]


def test_a_custom_library_that_cannot_load_is_skipped_and_named(npuref_cli, home, monkeypatch):
    shutil.copytree(package(home, "wrong"), "broken")
    Path("broken", LIBRARY).write_text("for another CPU")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"broken:{package(home, 'right')}")
    status, out, _ = npuref_cli("test", "floor", *ONE, "--aclnn")
    assert status == 0 and f"skipped, as torch_npu does: cannot load broken/{LIBRARY}" in out
    assert npuref_cli("test", "floor", *ONE, "--aclnn", Path("broken", LIBRARY))[0] == 2


@pytest.mark.parametrize("only", ["floor-float32-mixed-99", "*"])
def test_a_broken_install_is_no_verdict(npuref_cli, monkeypatch, only):
    monkeypatch.setenv("STAND_IN_FAULT", "no-kernel-package")
    status, _, err = npuref_cli("test", "floor", "--aclnn", *QUICK, "--only", only)
    assert status == 2 and "561112, so CANN's install is broken" in err


@pytest.mark.parametrize(("fault", "limit"), [("", "strided-output"), ("no-auto-contiguous", "strided")])
def test_an_op_from_msopgen_passes_with_the_limit_that_its_failure_names(
    npuref_cli, home, monkeypatch, fault, limit
):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    call = [
        "test",
        "floor",
        *QUICK,
        "--aclnn",
        package(home, "right") / LIBRARY,
        "--api",
        "aclnnFloorCustom",
    ]
    strided = "floor-float32-mixed-2-x.stepped,floor-float32-mixed-2-out.stepped"
    status, out, _ = npuref_cli(*call, "--only", strided)
    named = set(re.findall(r"--without (\S+)", out))
    assert status == 1 and named == {"strided-output", limit} and reproduce(npuref_cli, out)[0] == 1
    status, out, _ = npuref_cli(*call, "--without", limit, "--json")
    ids = " ".join(case["id"] for case in json.loads(out)["cases"])
    assert status == 0 and "-out-shape-" in ids and "-out." not in ids and ("-x." in ids) == (not fault)


def test_only_a_shape_may_be_refused_by_the_tiling_function():
    accepted = {case.rule for case in testing.invalid_cases("floor") if case.judge(561002).ok}
    assert accepted == {"out-shape", "rank-range"}


def test_a_kept_folder_has_the_chips_target(npuref_cli, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "truncates")
    assert npuref_cli("test", "floor", *ONE, "--aclnn", "--keep", "kept")[0] == 1
    assert json.loads(npuref_cli("verify", "kept", "--json")[1])["target"] == "Ascend910B"
