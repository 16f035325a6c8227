"""The tables that commands accept."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treelearn as tl


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_hive_directory_is_read_without_temporary_files(extension, run_cli, churn):
    table = pd.concat(churn, axis=1).sort_values("international_plan", kind="stable")
    for plan, rows in table.groupby("international_plan"):
        for directory in (Path("hive", f"international_plan={plan}"), Path("hive", "_temporary", plan)):
            directory.mkdir(parents=True)
            getattr(rows.drop(columns="international_plan"), f"to_{extension}")(
                directory / f"part.{extension}", index=False
            )
    pd.testing.assert_frame_equal(tl.read_table("hive")[table.columns], table.reset_index(drop=True))
    assert "international_plan = yes" in run_cli("fit hive -t churn --max-depth 5 -o new.json")
    model = tl.load("new.json")
    assert (
        pd.read_csv(io.StringIO(run_cli("predict new.json hive")))["prediction"].tolist()
        == model.predict(table).tolist()
    )
    assert json.loads(run_cli("evaluate new.json hive --json"))["accuracy"] == model.score(table, table["churn"])


def test_model_categories_are_not_parsed_as_missing(run_cli):
    X = pd.DataFrame({"x": ["?", "#N/A", "NA", "x", None]})
    tl.ID3Classifier().fit(X, list("abc?e")).save("new.json")
    X.assign(y=list("abc?e")).to_csv("t.csv", index=False)
    assert json.loads(run_cli("evaluate new.json t.csv -t y --json"))["confusion"] == np.eye(5).tolist()


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["EU", "NA", "APAC"], "", ["APAC", "EU", "NA"]),
        (["Yes", "NA", "No"], "", ["No", "Yes"]),
        (["good", "N/A", "bad"], "", ["bad", "good"]),
        (["good", "NA", "bad"], "--missing NA", ["bad", "good"]),
    ],
)
def test_label_na_is_a_class_unless_the_others_are_opposites(labels, options, expected, extension, capture_cli):
    table = pd.DataFrame({"x": list("abc") * 10, "y": labels * 10})
    getattr(table, f"to_{extension}")(f"t.{extension}", index=False)
    output = capture_cli(f"fit t.{extension} -t y -o new.json {options}")
    assert tl.load("new.json").classes_.tolist() == expected
    assert ("--missing NA" in output.out + output.err) == ("NA" in expected)


def test_model_fitted_on_partitions_of_percent_strings_scores_them(run_cli):
    Path("parts").mkdir()
    rows = "".join(f"{rate}.5%,{'ab'[rate > 50]}\n" for rate in range(100))
    for name in ("1.csv", "2.csv"):
        Path("parts", name).write_text("rate,y\n" + rows)
    run_cli("fit parts -t y -o new.json")
    assert json.loads(run_cli("evaluate new.json parts/1.csv --json"))["accuracy"] == 1


@pytest.mark.parametrize("path", ["parts/1.parquet", "parts"])
def test_date_order_applies_to_parquet_strings(path, run_cli):
    Path("parts").mkdir()
    days = [f"01/{month:02}/2020" for month in range(1, 13)] * 5
    pd.DataFrame({"d": days, "y": [day > "01/06/2020" for day in days]}).to_parquet("parts/1.parquet")
    assert "--date-order dmy" in run_cli(f"fit {path} -t y", 1)
    assert "2020-0" in run_cli(f"fit {path} -t y --no-score --date-order dmy -o new.json")
    assert json.loads(run_cli("evaluate new.json parts/1.parquet --date-order dmy --json"))["accuracy"] == 1
    assert "01/07/2020" in run_cli(f"fit {path} -t y --no-score --text-column d")


def test_decimal_option_applies_to_quantities_in_partitions(run_cli):
    Path("parts").mkdir()
    for name in ("1.csv", "2.csv"):
        Path("parts", name).write_text("w;y\n" + "900 kg;a\n1.200 kg;b\n" * 30)
    run_cli("fit parts -t y --decimal , -o new.json")
    assert tl.load("new.json").predict(pd.DataFrame({"w": [900, 1200]})).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "command",
    ["fit parts/1.csv --no-score", "fit parts", "rank parts/1.csv", "find-rules parts/1.csv", "discretize parts/1.csv"],
)
@pytest.mark.filterwarnings("ignore:No rule was found")
def test_categorical_option_declares_integer_target_as_classes(command, run_cli):
    Path("parts").mkdir()
    pd.DataFrame({"x": [index / 7 for index in range(189)], "y": [index % 131 for index in range(189)]}).to_csv(
        "parts/1.csv", index=False
    )
    assert "--categorical" in run_cli(f"{command} -t y", 1)
    run_cli(f"{command} -t y --categorical Y" + " --max-depth 1 -o new.json" * command.startswith("fit"))
    if command.startswith("fit"):
        assert tl.load("new.json").classes_.tolist() == list(range(131))
        assert json.loads(run_cli("evaluate new.json parts/1.csv --json"))["accuracy"] < 0.1
