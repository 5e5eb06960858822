"""The kernel cache saves time when it works, and costs only time when it does not."""

import os
import runpy
import sys

import numba
import numpy as np
import pytest
from numba.core import caching

from signloop.base.jit import borrowed


@pytest.fixture
def load(tmp_path):
    """Defines a kernel afresh, as a new process would, and says whether it had to compile."""
    source = tmp_path / "kernel.py"
    source.write_text(
        "from signloop.base.jit import exact_kernel\ntwice = exact_kernel(lambda x: 2 * x)"
    )

    def compiled():
        twice = runpy.run_path(str(source), run_name="__main__")["twice"]
        assert twice(4) == 8
        return not twice.stats.cache_hits

    return compiled


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_cut_file_is_replaced(load, tmp_path, suffix, kept):
    assert load()
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    os.truncate(file, kept)
    assert load()
    assert not load()


def test_no_folder_is_writable(load, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in the way stops even the superuser
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    assert load()
    assert load()


def test_a_full_disk(load, monkeypatch):
    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert load()


def test_an_upgrade_compiles_anew(load, monkeypatch):
    assert [load(), load()] == [True, False]
    monkeypatch.setattr("signloop.base.jit._INSTALLED", 1)
    assert load()


def test_a_borrowed_array_is_written_through_and_left_with_its_count():
    @numba.njit
    def fill(table):
        for row in borrowed(table):
            row[:] = 1.0

    table = np.zeros((3, 2))
    references = sys.getrefcount(table)
    fill(table)
    assert (table.tolist(), sys.getrefcount(table)) == ([[1.0, 1.0]] * 3, references)


def test_a_kernel_stays_exact_when_a_fast_one_calls_it_first(tmp_path):
    source = tmp_path / "kernels.py"
    source.write_text(
        "from signloop.base.jit import exact_kernel, fast_kernel\n"
        "there_and_back = exact_kernel(lambda x, far: (x + far) - far)\n"
        "caller = fast_kernel(lambda x, far: there_and_back(x, far))"
    )
    kernels = runpy.run_path(str(source), run_name="__main__")
    assert kernels["caller"](1.0, 1e20) == kernels["there_and_back"](1.0, 1e20) == 0.0
