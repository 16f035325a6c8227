"""Write the tutorial as a notebook: python docs/make_notebook.py."""

import re
from pathlib import Path

import nbformat
from nbformat import v4

ROOT = Path(__file__).parents[1]


def generate_cells():
    text = (ROOT / "docs" / "tutorial.md").read_text("utf-8").replace("examples/", "")
    text = text.replace("Run these from the repository's root.", "Run this in its own directory.")
    for index, source in enumerate(re.split(r"```(?:python)?\n", text)):
        is_code = index % 2 == 1
        if is_code:
            # A notebook displays a cell's last expression as rich output, so a final print() of a table is removed.
            code = re.sub(r"^print\(([^\n]*\]\]|[^\n]*head\(\))\)\n\Z", r"\1", source).strip()
            if "model = " in code:
                code += "\nmodel"
            yield v4.new_code_cell(code, id=f"cell-{index}")
        elif source.strip():
            yield v4.new_markdown_cell(source.strip(), id=f"cell-{index}")


if __name__ == "__main__":
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(
        v4.new_notebook(cells=list(generate_cells()), metadata=metadata), ROOT / "examples" / "tutorial.ipynb"
    )
