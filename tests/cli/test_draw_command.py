"""The options of the ``draw`` command."""


def test_style_options_match_library(run_cli, churn, churn_tree):
    X, y = churn
    X = X.assign(revenue=X.index % 50)  # Not a column of the model.
    X.assign(churn=y).to_csv("revenue.csv", index=False)
    output = run_cli(
        "draw model.json revenue.csv --style publication --no-caption --size 7x9 --dpi 300 --values revenue"
    )
    assert output == churn_tree.to_dot(X, y, style="publication", caption=False, size=(7, 9), dpi=300, values="revenue")
    assert "revenue:" in output
    assert "WIDTHxHEIGHT" in run_cli("draw model.json --size 7in", 1)
    assert "requires DATA" in run_cli("draw model.json --values revenue", 1)


def test_values_need_no_labels(run_cli, churn, churn_tree):
    X, y = (part[:50] for part in churn)
    X.to_csv("unlabeled.csv", index=False)
    X.assign(churn=y.mask(X.index < 5)).to_csv("partly.csv", index=False)
    name = "total_day_calls"
    assert run_cli(f"draw model.json unlabeled.csv --values {name}") == churn_tree.to_dot(X, values=name)
    assert run_cli(f"draw model.json partly.csv --values {name}") == churn_tree.to_dot(X[5:], y[5:], values=name)


def test_saved_id3_tree_has_textbook_style(run_cli):
    run_cli("fit churn.csv -t churn --learner id3 --max-depth 1 -o id3.json")
    assert "entropy" in run_cli("draw id3.json")
