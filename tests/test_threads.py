import multiprocessing
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import npuref
from npuref._fast import blocks

X = np.random.default_rng(0).integers(0, 1 << 16, (3000, 1001), np.uint16).view(np.float16)


def everything(_=None):
    indices = np.arange(3000)[::-1, None]
    results = [npuref.floor(X), npuref.signbit(X), *npuref.median_dim(X, 0), npuref.gather_nd(X, indices)]
    return [result.tobytes() for result in results]


def test_results_do_not_depend_on_the_thread_count(monkeypatch):
    expected = everything()
    for count in ("1", "3", "16"):
        monkeypatch.setenv("NPUREF_THREADS", count)
        assert everything() == expected


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, range(8))) == [everything()] * 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")  # about the test runner's own threads
def test_calls_in_a_forked_child():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(everything).get(60) == expected


def test_the_setting_decides_how_many_threads_work(monkeypatch):
    monkeypatch.setenv("NPUREF_THREADS", "3")
    assert len(set(blocks.each(lambda _: threading.current_thread(), range(9)))) == 3
    monkeypatch.setenv("NPUREF_THREADS", "many")
    with pytest.raises(npuref.OpError, match="NPUREF_THREADS='many'"):
        npuref.floor(X)


def test_an_error_in_a_worker_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("NPUREF_THREADS", "2")
    with pytest.raises(ZeroDivisionError):
        blocks.each(lambda number: 1 / number, [3, 2, 1, 0])


def test_lists_from_several_threads_leave_the_warning_filters_alone(monkeypatch):
    def forbidden(*args, **keywords):
        raise AssertionError("this changes the whole process")

    monkeypatch.setattr(warnings, "catch_warnings", forbidden)
    monkeypatch.setattr(np, "setbufsize", forbidden)
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: npuref.floor([1.5] * 999).sum(), range(200))) == {999}
    assert npuref.testing.run_suite("median_dim", npuref.median_dim, count=12, target="A2", dtypes="f16")
    assert npuref.testing.cases("floor", case_file=Path(__file__).parent / "data" / "kernel.csv")
    assert warnings.filters == before


def test_no_thread_goes_on_writing_after_one_could_not_start(monkeypatch):
    monkeypatch.setenv("NPUREF_THREADS", "3")
    start, started = threading.Thread.start, []

    def only_one(thread):
        if started:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", only_one)
    with pytest.raises(RuntimeError, match="can't start"):
        blocks.each(time.sleep, [0.05] * 9)
    assert not started[0].is_alive()


def test_no_item_is_started_after_one_has_failed(monkeypatch):
    monkeypatch.setenv("NPUREF_THREADS", "1")
    seen = []
    assert not blocks.every(lambda item: seen.append(item) or item != 2, range(9))
    assert seen == [0, 1, 2]


@pytest.mark.parametrize("length", [1, 7, 64, 65])
def test_a_difference_in_any_byte_of_a_block_shows(length):
    x = np.zeros((2, length), np.uint8)
    assert blocks.are_the_same(x, x.copy()) and blocks.are_the_same(x[:0], x[:0])
    for place in range(x.size):
        other = x.copy()
        other.flat[place] = 1
        assert not blocks.are_the_same(x, other) and not blocks.are_the_same(x.T, other.T)
