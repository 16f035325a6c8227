"""Type-check the manual's Python blocks and public_api.py with mypy and pyright: `python -m tests.static_types.check`.

Each page becomes a module in build/static_types with the page's line numbers.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

DIRECTORY = Path(__file__).parent
ROOT = DIRECTORY.parents[1]
OUTPUT_DIRECTORY = ROOT / "build" / "static_types"


def extract_module(page):
    """Return the Python blocks of `page`, with a blank line in place of every other line."""
    parts = re.split(r"(?<=```python\n)(.*?)(?=```)", page.read_text("utf-8"), flags=re.DOTALL)
    return "".join(part if index % 2 else "\n" * part.count("\n") for index, part in enumerate(parts))


def main():
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir(parents=True)
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        if (code := extract_module(page)).strip():
            (OUTPUT_DIRECTORY / f"{page.stem.replace('-', '_')}_md.py").write_text(code, "utf-8")

    commands = [
        ["mypy", "--config-file", DIRECTORY / "mypy.ini", DIRECTORY / "public_api.py", OUTPUT_DIRECTORY],
        ["pyright", "--project", DIRECTORY / "pyright_api.json", "--pythonpath", sys.executable],
        ["pyright", "--project", DIRECTORY / "pyright_manual.json", "--pythonpath", sys.executable],
    ]
    environment = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # Disables the online check for a new release.
    processes = [subprocess.Popen([sys.executable, "-m", *command], cwd=ROOT, env=environment) for command in commands]
    exit_codes = [process.wait() for process in processes]
    return int(any(exit_codes))


if __name__ == "__main__":
    sys.exit(main())
