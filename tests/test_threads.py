import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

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
