"""A build hook that adds compiled code for a generic CPU to the wheel. Enable it with HATCH_BUILD_HOOKS_ENABLE=1."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PortableCacheHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self.cache_directory = tempfile.TemporaryDirectory()
        environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": self.cache_directory.name}
        subprocess.run([sys.executable, "-m", "treelearn", "compile"], cwd=self.root, env=environment, check=True)
        for path in Path(self.cache_directory.name).rglob("*.nbc"):
            build_data["force_include"][str(path)] = f"treelearn/runtime/portable/{path.name}"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self.cache_directory.cleanup()
