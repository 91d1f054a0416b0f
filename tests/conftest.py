from contextlib import contextmanager
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from npuref import _cli as cli
from npuref._fast import blocks, selection

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@contextmanager
def tiny_blocks(block_bytes, threads=3):
    """Bring block, thread and strategy boundaries within reach of small tensors."""
    with (
        mock.patch.object(blocks, "BLOCK_BYTES", block_bytes),
        mock.patch.multiple(selection, _SMALL=16, _HISTOGRAM_BITS=7, _SORTING_COST=8),
        mock.patch.object(selection, "_LONGEST_RANKED", dict.fromkeys((1, 2, 4, 8), 5)),
        mock.patch.object(selection, "_LONGEST_PARTITIONED", dict.fromkeys((1, 2, 4, 8), 8)),
        mock.patch("npuref._ops.median_dim._MOST_BY_DEFINITION", 4),
        mock.patch.dict("os.environ", NPUREF_THREADS=str(threads)),
    ):
        yield


@pytest.fixture
def npuref_cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = cli.main([str(word) for word in words])
        out, err = capsys.readouterr()
        if status == 2:
            assert err.splitlines()[-1].startswith("npuref: ") and "Traceback" not in err
        return status, out, err

    return run
