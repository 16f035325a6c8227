"""Operation without a writable cache directory."""

import os
import subprocess
import sys


def test_kernels_run_without_writable_cache():
    # File permissions do not apply to root, so numba's only cache directory is a path that cannot exist.
    environment = os.environ | {
        "NUMBA_CACHE_DIR": f"{os.devnull}/cache",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    code = "import treelearn as tl; print(tl.discretizers.EqualWidth(2)([0, 4], [[1], [1]]))"
    process = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert process.stdout == "[2.]\n"
