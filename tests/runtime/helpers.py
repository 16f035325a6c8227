"""Running of code in a separate interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import treelearn as tl

# Fails numba's test of whether a directory is writable. File permissions would not apply to root.
READ_ONLY_SETUP = "import tempfile, unittest.mock; tempfile.TemporaryFile = unittest.mock.Mock(side_effect=OSError)"


def run_python(code, cwd=None, **environment):
    environment = os.environ | {"PYTHONPATH": str(cwd or Path(tl.__file__).parents[1])} | environment
    process = subprocess.run([sys.executable, "-c", code], env=environment, cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
