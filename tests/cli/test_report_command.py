"""The value, campaign and rule-list options of the ``report`` command."""

from pathlib import Path

import pytest

import treelearn as tl


@pytest.mark.filterwarnings("ignore:The report discloses the value")
def test_options_match_library_on_a_column_that_the_model_lacks(run_cli, churn, churn_tree):
    X, y = churn[0][:600].assign(Revenue=lambda X: X["account_length"] * 3), churn[1][:600]
    X.assign(churn=y).to_csv("new.csv", index=False)
    Path("policy.rules").write_text("Big: if Revenue > 400 then yes\notherwise no\n")
    rules = tl.read_rules(Path("policy.rules"), X, y)
    options = {"values": "Revenue", "value": "Revenue", "contact_cost": 10, "success_rate": 0.3}
    for flags, arguments in [
        ("--values Revenue --value Revenue --contact-cost 10 --success-rate 0.3", options),
        ("--rules policy.rules", {"rules": rules}),
    ]:
        run_cli(f"report model.json new.csv --held-out {flags}")
        churn_tree.report("expected.html", X, y, held_out=True, **arguments)
        assert "Revenue" in Path("report.html").read_text("utf-8")
        assert Path("report.html").read_bytes() == Path("expected.html").read_bytes()
    assert "Big: Revenue &gt; 400" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("flags", ["--value 100", "--contact-cost 5", "--success-rate 0.5"])
def test_incomplete_campaign_is_rejected_before_reading(flags, run_cli):
    assert "both --value and --contact-cost" in run_cli(f"report model.json absent.csv {flags}", 1)
