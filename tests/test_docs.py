"""The manual's code and the examples run, its links resolve, and it covers the public names."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import duckdb
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from sklearn.metrics import roc_auc_score

import treelearn as tl
from tests.export.interchange_engines import import_onnx_runtime
from tests.tables import ROOT, SHARED, ignore_unseen, require_path
from treelearn.cli.main import run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pytestmark = ignore_unseen


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def read_prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def extract_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_python_blocks_run(page, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", import_onnx_runtime())
    exec("\n".join(extract_code_blocks(page, "python")), {})
    assert capsys.readouterr().out or len(list(Path().iterdir())) > 1


def test_commands_succeed():
    lines = extract_code_blocks(ROOT / "docs" / "command-line.md", "sh")[0].splitlines()
    assert [run_command(line.split()[1:]) for line in lines] == [0] * len(lines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")([\w./-]*)(?:#([\w-]+))?', read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in extract_anchors(target)


def test_pages_named_in_source_exist():
    source = "\n".join(path.read_text("utf-8") for path in (ROOT / "treelearn").rglob("*.py"))
    page_names = set(re.findall(r"docs/([\w-]+\.md)", source))
    assert page_names
    assert page_names <= {page.name for page in PAGES}


def test_readme_links_to_every_page():
    readme, *manual_pages = PAGES
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", read_prose(readme))) == {page.name for page in manual_pages}


def test_api_page_lists_every_public_name():
    documented_names = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "api.md").read_text("utf-8")))
    inherited = ("get_params", "set_params", "get_metadata_routing", "set_fit_request", "set_score_request")
    public_names = {name for name in (*dir(tl), *dir(tl.TreeClassifier)) if not name.startswith("_")}
    assert public_names - set(inherited) <= documented_names


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(f"examples/{name}", run_name="__main__")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (None, "total_day_minutes ≤"),
        ("megatelco.arff", "if HOUSE ≤ 60"),
        ("Telco-Customer-Churn.csv", "if Contract ="),
    ],
)
def test_churn_example(table, expected, monkeypatch, capsys):
    variables = run_example("churn.py", monkeypatch, *([require_path(SHARED / "churn" / table)] if table else []))
    output = capsys.readouterr().out
    assert expected in output
    assert len(output.splitlines()) <= 80
    assert max(map(len, output.splitlines())) <= 110
    assert "<svg" in Path("churn_tree.svg").read_text("utf-8")

    model, X_test, is_churned = variables["model"], variables["X_test"], variables["y_test"] == variables["churn_class"]
    paths = model.decision_path(X_test).toarray().astype(bool)
    for children in model.get_node_table().groupby("parent").groups.values():  # Every split holds on new rows.
        counts = [np.bincount(is_churned[paths[:, child]], minlength=2) for child in children]
        assert fisher_exact(counts).pvalue < 0.01
    calls = pd.read_csv("churn_calls.csv", index_col="row")
    assert (variables["y"][calls.index] != variables["churn_class"]).all()
    listed_counts = re.findall(r"^#(\d+) +([\d,]+)", output.partition("WHOM TO CALL")[2], re.MULTILINE)
    assert listed_counts == [
        (str(leaf), f"{count:,}") for leaf, count in calls["node"].value_counts(sort=False).items()
    ]
    for leaf in calls["node"].unique():
        assert f"({is_churned[paths[:, leaf]].sum():,} of {paths[:, leaf].sum():,})" in output


def test_churn_example_calls_nobody_on_noise(monkeypatch, capsys):
    pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 4)), columns=list("abcy")).to_csv("noise.csv")
    run_example("churn.py", monkeypatch, "noise.csv")
    assert "there is no call list" in capsys.readouterr().out
    assert not Path("churn_calls.csv").exists()


def test_discretizers_example(monkeypatch, capsys):
    tl.read_table("examples/mlc_churn.csv").iloc[:500, -5:].to_csv("small.csv", index=False)
    run_example("discretizers.py", monkeypatch, "small.csv")
    output = capsys.readouterr().out
    assert all(name in output for name in (*tl.discretizers.METHODS, "GaussianNB"))


def test_black_box_example(monkeypatch, capsys):
    tl.read_table("examples/mlc_churn.csv")[:1500].to_csv("small.csv", index=False)
    run_example("black_box.py", monkeypatch, "small.csv")
    assert min(map(float, re.findall(r"fidelity ([\d.]+)%", capsys.readouterr().out))) > 88


def test_notebook_matches_tutorial_and_runs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read("examples/tutorial.ipynb", 4)
    assert notebook.cells == list(runpy.run_path(ROOT / "docs" / "make_notebook.py")["generate_cells"]())
    nbclient.execute(notebook, cwd="examples")
    assert "data:image/svg+xml" in nbformat.writes(notebook)


def test_scorecard_example_sql_reproduces_auc(monkeypatch, capsys):
    run_example("scorecard.py", monkeypatch)
    auc = float(re.search(r"AUC ([\d.]+)", capsys.readouterr().out)[1])
    data = tl.read_table("examples/mlc_churn.csv")
    scores = duckdb.sql(Path("scorecard.sql").read_text("utf-8")).df()["score"]
    assert 0.8 < auc == pytest.approx(roc_auc_score(data["churn"] == "no", scores), abs=0.03)
