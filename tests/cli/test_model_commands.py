"""The ``predict``, ``explain``, ``draw``, ``report`` and ``export`` commands."""

import gc
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import (
    MARKUP,
    create_markup_table,
    ignore_unseen,
)


def test_predict_preserves_input_columns_across_batches(run_cli, churn, churn_tree, monkeypatch):
    monkeypatch.setattr("treelearn.io.csv.BATCH_BYTES", 50_000)
    table = churn[0].iloc[:, ::-1].assign(id=[f"{i:05}" for i in range(5000)]).rename(columns=str.upper)
    table.to_csv("new.csv", index=False, sep=";")
    scored = pd.read_csv(io.StringIO(run_cli("predict model.json new.csv --reason")), dtype={"ID": str})
    pd.testing.assert_frame_equal(scored.iloc[:, :-5], table)
    np.testing.assert_allclose(scored[["probability_no", "probability_yes"]], churn_tree.predict_proba(churn[0]), 1e-13)
    assert scored["reason"].tolist() == churn_tree.explain(churn[0])["reason"].tolist()


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "jsonl"])
def test_predict_writes_each_output_format(extension, run_cli, churn, churn_tree):
    run_cli(f"predict model.json churn.csv -o scored.{extension}")
    scored = pd.read_json("scored.jsonl", lines=True) if extension == "jsonl" else tl.read_table(f"scored.{extension}")
    assert scored["prediction"].tolist() == churn_tree.predict(churn[0]).tolist()
    assert scored["total_day_minutes"].astype(float).tolist() == pytest.approx(churn[0]["total_day_minutes"].tolist())


def test_predict_escapes_spreadsheet_formulas(run_cli):
    Path("t.csv").write_text("=x,n,y\n" + "=1+1,-5,@a\n{=2},-6,b\n" * 3)
    run_cli("fit t.csv -t y --learner id3 -o new.json")
    assert run_cli("predict new.json t.csv --no-node").splitlines()[:2] == [
        "'=x,n,y,prediction,probability_@a,probability_b",
        "'=1+1,-5,'@a,'@a,0.8,0.2",
    ]
    run_cli("predict new.json t.csv -o t.xlsx")
    sheet = openpyxl.load_workbook("t.xlsx").active
    assert [(sheet[name].value, sheet[name].data_type) for name in ("A2", "A3", "B2")] == [
        ("=1+1", "s"),
        ("{=2}", "s"),
        (-5, "n"),
    ]


def test_markup_round_trips_through_fit_and_predict(run_cli):
    X, y = create_markup_table()
    X.assign(y=y).to_csv("t.csv", index=False)
    assert "[1]" in run_cli("fit t.csv -t y --learner id3 -o new.json")
    assert {json.loads(line)["prediction"] for line in run_cli("predict new.json t.csv --json").splitlines()} == set(
        MARKUP
    )


@ignore_unseen
def test_predict_keeps_empty_and_total_rows_of_parquet(run_cli, churn):
    X = churn[0][:20].astype(object).where(np.arange(20)[:, None] % 3 + np.zeros(19) > 0, None).infer_objects()
    X.loc[19] = ["Total", 5, *[None] * 17]
    X.to_parquet("t.parquet")
    assert len(run_cli("predict model.json t.parquet").splitlines()) == 21


def test_long_integers_keep_precision_in_workbook(run_cli, churn):
    churn[0][:2].assign(id=1234567890123456789).to_parquet("t.parquet")
    run_cli("predict model.json t.parquet -o t.xlsx")
    assert openpyxl.load_workbook("t.xlsx").active["T2"].value == "1234567890123456789"


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # After an error, XlsxWriter leaves its temporary file open.
def test_workbook_write_failure_is_one_line_error(run_cli, monkeypatch):
    def raise_disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("xlsxwriter.workbook.ZipFile", raise_disk_full)
    assert "t.xlsx: No space left" in run_cli("predict model.json churn.csv -o t.xlsx", 1)
    gc.collect()


def test_top_k_excludes_leaves_with_other_forced_decision(run_cli, churn, churn_tree):
    editor = churn_tree.edit(*churn)
    top_leaf = int(churn_tree.gains().index[0])
    editor.label(top_leaf, decision="no")
    editor.model.save("edited.json")
    run_cli("predict edited.json churn.csv --top 300 -o top.csv")
    top_rows = pd.read_csv("top.csv")
    assert len(top_rows) == 300 and top_leaf not in top_rows["node"].tolist()


def test_top_k_selects_highest_expected_rates_and_reports_ties(capture_cli, churn, churn_tree):
    notes = capture_cli("predict model.json churn.csv --top 500 --reason -o top.csv").err
    expected_rates = churn_tree.get_node_table()["expected_rate"][churn_tree.apply(churn[0])].to_numpy()
    top_rows = pd.read_csv("top.csv")
    cutoff = np.sort(expected_rates)[-500]
    np.testing.assert_allclose(top_rows["expected_rate"], np.sort(expected_rates)[::-1][:500])
    assert top_rows["node"].tolist() == churn_tree.apply(top_rows).tolist()
    assert f", {500 - (expected_rates > cutoff).sum()} were drawn at random" in notes
    assert f"Of {(expected_rates == cutoff).sum():,} rows" in notes


def test_explain_matches_library(run_cli, churn, churn_tree):
    assert run_cli("explain model.json churn.csv --row 8") == f"{churn_tree.explain(churn[0].iloc[7])}\n"
    explanation = json.loads(run_cli("explain model.json churn.csv --row 8 --set total_day_minutes=300 --json"))
    assert explanation["steps"][0]["value"] == "300"


def test_draw_matches_library(run_cli, churn, churn_tree):
    assert run_cli("draw model.json churn.csv") == churn_tree.to_dot(*churn)


def test_export_matches_library(run_cli, churn_tree):
    assert run_cli("export model.json --dialect postgres --table t") == churn_tree.to_sql("t", "postgres") + "\n"
    run_cli("export model.json -o model.py")
    assert Path("model.py").read_text() == churn_tree.to_python()


def test_report_cross_validates_by_default(run_cli):
    run_cli("report model.json churn.csv")
    assert "5-fold cross-validation" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command_line", "remedy"),
    [
        ("report model.json absent.csv -o r.pdf", "Use the extension .html. For a PDF, open that file in a browser"),
        ("export model.json -o m.json", "Use the extension .sql"),
        ("export model.json --to python -o m.onnx", "Use the extension .py"),
        ("predict model.json absent.csv -o s.parquet.gz", "'.csv'"),
        ("find-rules absent.csv -t churn -o r.pdf", "'.rules'"),
        ("fit absent.csv -t churn -o m.pmml", "Use the extension .json"),
        ("threshold model.json absent.csv --share 0.1 -o m.sql", "Use the extension .json"),
        ("refresh model.json absent.csv -o m.csv", "Use the extension .json"),
        ("segments model.json absent.csv -o s.pdf", "'.csv'"),
        ("discretize absent.csv -t churn --save bins.csv", "Use the extension .json"),
        ("surrogate absent.csv --scores risk -o m.pmml", "Use the extension .json"),
    ],
)
def test_extension_of_another_format_is_refused_before_data_is_read(command_line, remedy, run_cli):
    assert remedy in run_cli(command_line, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["churn.csv", "model.json"]


def test_predict_passes_through_parquet_types(run_cli, churn):
    churn[0][:3].assign(wait=pd.Timedelta(days=3).as_unit("us"), tags=[["a", "b"]] * 3).to_parquet("t.parquet")
    scored = pd.read_csv(io.StringIO(run_cli("predict model.json t.parquet --top 2")))
    assert pd.to_timedelta(scored["wait"]).tolist() == [pd.Timedelta(days=3)] * 2
    assert scored["tags"].map(json.loads).tolist() == [["a", "b"]] * 2


# Held-out rows are also encoded for the duplicate analysis that the drift intervals need.
@pytest.mark.parametrize(("options", "expected_count"), [("", 1), ("--all-columns", 1), ("--held-out", 2)])
def test_report_infers_training_schema_once(options, expected_count, run_cli, churn, call_counts):
    X, y = churn
    X[["total_day_minutes", "total_eve_minutes"]].assign(churn=y, weight=1 + X.index % 700)[:600].to_csv(
        "t.csv", index=False
    )
    run_cli("fit t.csv -t churn --weight weight --no-score -o weighted.json")
    call_counts["build_training_dataset"] = 0
    run_cli(f"report weighted.json t.csv {options}")
    assert call_counts["build_training_dataset"] == expected_count


def test_predict_adds_rule_names(run_cli, churn):
    Path("policy.rules").write_text("heavy: if total_day_minutes > 250 then yes\notherwise no\n")
    run_cli("read-rules policy.rules churn.csv -t churn -o policy.json")
    scored = pd.read_csv(io.StringIO(run_cli("predict policy.json churn.csv")), keep_default_na=False)
    assert scored["rule_name"].tolist() == np.where(churn[0]["total_day_minutes"] > 250, "heavy", "").tolist()
