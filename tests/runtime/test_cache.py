"""The on-disk cache of compiled code."""

import os
import shutil
from pathlib import Path

import pytest

import treelearn as tl
from tests.runtime.helpers import READ_ONLY_SETUP, run_python

# Prints a kernel's result, and whether it had to be compiled.
KERNEL_SCRIPT = """
import numpy as np
from treelearn.histogram.thresholds import STYLE_SHORTEST, choose_thresholds as kernel
print(kernel(np.zeros(1), np.full(1, 4.0), STYLE_SHORTEST)[0], bool(kernel.stats.cache_misses))
"""


def test_corrupt_or_stale_cache_triggers_recompilation(tmp_path):
    shutil.copytree(Path(tl.__file__).parent, tmp_path / "treelearn", ignore=shutil.ignore_patterns("__pycache__"))

    def run_kernel():
        return run_python(KERNEL_SCRIPT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))

    assert (run_kernel(), run_kernel()) == ("2.0 True", "2.0 False")
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    original = file.read_bytes()
    for corrupted in (b"", original[:500], original[:1000] + bytes(4096) + original[5096:]):
        file.write_bytes(corrupted)
        assert run_kernel() == "2.0 True"
    with (tmp_path / "treelearn" / "data" / "limits.py").open("a") as module:
        module.write("# An edit.\n")
    assert (run_kernel(), run_kernel()) == ("2.0 True", "2.0 False")


@pytest.mark.skipif(os.name != "posix", reason="needs RLIMIT_FSIZE")
def test_cache_write_failure_is_ignored(tmp_path):
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert (
        run_python(limit_file_size + KERNEL_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
        == "2.0 True"
    )
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("cache_directory", ["", "cache"], ids=["package_directory", "NUMBA_CACHE_DIR"])
def test_read_only_cache_is_loaded(tmp_path, cache_directory):
    shutil.copytree(Path(tl.__file__).parent, tmp_path / "treelearn", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"NUMBA_CACHE_DIR": cache_directory, "XDG_CACHE_HOME": str(tmp_path / "user")}
    scripts = (READ_ONLY_SETUP + KERNEL_SCRIPT, KERNEL_SCRIPT, READ_ONLY_SETUP + KERNEL_SCRIPT)
    assert [run_python(script, tmp_path, **environment) for script in scripts] == ["2.0 True", "2.0 True", "2.0 False"]


def test_portable_code_is_loaded_on_another_cpu_and_in_another_directory(tmp_path):
    run_python(KERNEL_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path / "build"), NUMBA_CPU_NAME="generic")
    shutil.copytree(Path(tl.__file__).parent, tmp_path / "treelearn", ignore=shutil.ignore_patterns("__pycache__"))
    (file,) = (tmp_path / "build").rglob("*.nbc")
    (tmp_path / "treelearn/runtime/portable").mkdir()
    shutil.copy(file, tmp_path / "treelearn/runtime/portable")
    assert run_python(KERNEL_SCRIPT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "2.0 False"
    assert run_python(READ_ONLY_SETUP + KERNEL_SCRIPT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "2.0 False"
    with (tmp_path / "treelearn" / "data" / "limits.py").open("a") as module:
        module.write("# An edit.\n")
    assert run_python(KERNEL_SCRIPT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "2.0 True"
