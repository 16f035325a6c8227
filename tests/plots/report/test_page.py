"""The report's numbers, text and disclosure of data, in headless Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

import treelearn as tl
from tests.plots.report.helpers import LONG_CLASS_PREFIX, get_node_numbers
from tests.tables import (
    ESTIMATOR_FACTORIES,
    MARKUP,
    create_markup_table,
    generate_mixed_table,
    generate_scoring_table,
    ignore_unseen,
)
from treelearn.evaluation.profit import format_amount
from treelearn.model.formatting import format_percent


@pytest.mark.parametrize("estimator_class", [tl.ID3Classifier, tl.C45Classifier])
def test_id3_and_c45_show_the_probability_in_every_output(open_report, estimator_class):
    X = pd.DataFrame({"color": ["red"] * 6 + ["blue"] * 10})
    y = ["yes"] * 6 + ["no"] * 10
    model = estimator_class().fit(X, y)
    leaf = model.apply(X)[0]
    rate = "88%"  # (6 + 1) / (6 + 2)
    assert f"(probability {rate}," in model.to_text()
    assert f"Probability of yes: 39% → {rate}" in repr(model.explain(X.iloc[0]))
    page = open_report(model, X, y, held_out=True)
    assert page.inner_text(f'#tree [data-node="{leaf}"] .rate') == rate
    assert page.inner_text(f'#rules [data-node="{leaf}"] .rate') == rate
    assert page.inner_text("#top-segments").split()[:3] == [rate, "yes", "probability,"]
    assert "38% are “yes”" in page.inner_text("#base-rate-summary")
    page.select_option("#fields select", label="red")
    assert f"yes: probability {rate}" in page.inner_text("#prediction-output")


def test_cards_and_rules_show_probability_and_label_expected_rate(open_report, churn):
    model = tl.TreeClassifier(max_leaf_nodes=10, class_weight="balanced").fit(*churn)
    page = open_report(model, *churn, held_out=True)
    nodes = model.get_node_table()
    leaves = nodes[nodes["is_leaf"]]
    excess_counts = (leaves["expected_rate"] - nodes["rate"][0]) * leaves["row_count"]
    cards = leaves.loc[excess_counts.nlargest(4).index].sort_values("probability_yes", ascending=False)
    for card, text in zip(cards.itertuples(), page.locator("#top-segments li").all_inner_texts(), strict=True):
        heading, observed, expected, rule = text.splitlines()
        assert heading == f"{format_percent(card.probability_yes)} yes"
        assert observed == f"probability, observed {card.count_yes:,.0f} of {card.row_count:,.0f} rows"
        assert expected.startswith(f"{format_percent(card.expected_rate)} expected on new rows")
        assert rule.startswith(f"#{card.Index} ")
    assert "Chosen from the tree’s 10 groups" in page.inner_text("#segment-selection")
    for node, rate in nodes["rate"].where(~nodes["is_leaf"], nodes["probability_yes"]).items():
        assert page.inner_text(f"#tree #node-{node} .rate") == format_percent(rate)
    for leaf in leaves.itertuples():
        rates = (leaf.probability_yes, leaf.expected_rate, leaf.ci_low, leaf.ci_high)
        assert re.findall(r"\S+%", page.inner_text(f"#rule-{leaf.Index}")) == list(map(format_percent, rates))

    fractions = [numerator / denominator for denominator in (8, 400, 2000) for numerator in range(denominator + 1)]
    assert page.evaluate("fractions => fractions.map(formatPercent)", fractions) == list(map(format_percent, fractions))
    amounts = [numerator / 8 for numerator in range(-900, 900)] + [-0.001, 1234567.5]
    assert page.evaluate("amounts => amounts.map(formatAmount)", amounts) == list(map(format_amount, amounts))


def test_calibration_bins_are_unconnected_and_have_wilson_intervals(open_report, churn, churn_tree):
    X, y = churn
    page = open_report(churn_tree, X[:700], y[:700], held_out=True)
    bins = (y[:700] == "yes").groupby((churn_tree.predict_proba(X[:700])[:, 1] * 10).astype(int))
    intervals = [binomtest(labels.sum(), len(labels)).proportion_ci(method="wilson") for _, labels in bins]
    diagonal, *lines = page.locator("#calibration polyline").evaluate_all(
        "lines => lines.map(line => [...line.points].map(point => point.y))"
    )
    np.testing.assert_allclose((np.array(lines) - diagonal[0]) / (diagonal[1] - diagonal[0]), intervals, atol=1e-4)


@pytest.mark.parametrize("is_held_out", [True, False])
@pytest.mark.filterwarnings("ignore:The report discloses the value")
def test_values_and_profits_match_python_after_a_change_of_inputs(is_held_out, open_report, churn):
    X, y = churn
    model = tl.TreeClassifier(max_leaf_nodes=8).fit(X[:3000], y[:3000])
    X, y = (X[3000:], y[3000:]) if is_held_out else (X[:3000], y[:3000])
    X = X.assign(revenue=X["total_day_charge"] * 12, refund=X["account_length"].where(X["voice_mail_plan"] == "yes"))
    weights = 1 + X.index.to_numpy() % 3 if is_held_out else np.ones(len(X))
    options = {"value": "revenue", "sample_weight": weights if is_held_out else None}
    page = open_report(model, X, y, held_out=True, values=["revenue", "refund"], contact_cost=10, **options)

    for node, is_member in enumerate(model.decision_path(X).toarray().T.astype(bool)):
        numbers = re.findall(r"(?:sum|over|mean) ([\d,.]*\d|n/a)", page.inner_text(f"#tree #node-{node} .values"))
        expected = []
        for column in (X["revenue"], X["refund"]):
            rows = is_member & column.notna()
            expected += [
                column[rows] @ weights[rows],
                weights[rows].sum(),
                np.average(column[rows], weights=weights[rows]) if rows.any() else np.nan,
            ]
        actual = [float(number.replace(",", "").replace("n/a", "nan")) for number in numbers]
        np.testing.assert_allclose(actual, expected, atol=0.5)

    page.click("#view-buttons [value=diagram]")
    assert f"mean {np.average(X['revenue'], weights=weights):.0f} revenue" in page.inner_text("#diagram #node-0")

    assert "earns that row’s revenue" in page.inner_text("main")
    campaign_sizes = set()
    for contact_cost, success_rate in [(10, 1), (62.5, 0.35), (0, 0.07), (5000, 0.5)]:
        page.fill("#contact-cost", str(contact_cost))
        page.fill("#success-rate", f"{100 * success_rate:g}")
        curve = model.compute_profit_curve(
            X, y if is_held_out else None, contact_cost=contact_cost, success_rate=success_rate, **options
        )
        amounts = curve[["mean_value", "expected_profit", *["profit"] * is_held_out, "cumulative_profit"]]
        rows = page.locator("#campaign tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        )
        assert [(row[0].split()[0], row[1] == "yes") for row in rows] == [
            (f"#{leaf}", is_selected) for leaf, is_selected in curve["is_selected"].items()
        ]
        assert [row[4:] for row in rows] == amounts.map(format_amount).to_numpy().tolist()
        selected, result = curve[curve["is_selected"]], page.inner_text("#campaign-result")
        campaign_sizes.add(len(selected))
        if selected.empty:
            assert result.startswith("No group")
        else:
            assert f"contacts {selected['row_count'].sum():,} rows" in result
            assert f"for an expected profit of {format_amount(selected['expected_profit'].sum())}" in result
            assert (f"rows: {format_amount(selected['profit'].sum())})" in result) == is_held_out
    assert len(campaign_sizes) >= 3
    page.fill("#success-rate", "130")
    assert page.inner_text("#campaign-result") == "Enter a success rate from 0 to 100%."
    assert not page.is_visible("#campaign")


def test_amount_of_a_single_row_is_withheld_or_its_disclosure_is_stated(open_report):
    X = pd.DataFrame({"x": list("abcd") * 20})
    model = tl.ID3Classifier().fit(X, [0, 1] * 40)
    X_new = pd.DataFrame({"x": list("abbccdd"), "salary": [7919, 100, 200, 300, 400, 500, 600]})
    y_new = [0, 1, 1, 0, 0, 1, 1]
    options = {"held_out": True, "contact_cost": 1}
    page = open_report(model, X_new, y_new, values="salary", value=50, **options)
    assert page.locator("#tree .values").all_inner_texts() == [
        "salary: withheld",  # The root's sum minus the other three would be the single row's value.
        "salary: withheld",
        "salary: sum 300 over 2 rows, mean 150",
        "salary: sum 700 over 2 rows, mean 350",
        "salary: sum 1,100 over 2 rows, mean 550",
    ]
    assert not re.search(r"\b(7,?919|10,?019)\b", page.content())
    assert "earns 50." in page.inner_text("main") and "are withheld" in page.inner_text("main")
    assert not page.is_visible("#disclosure")
    with pytest.warns(UserWarning, match="discloses the value of individual rows"):
        assert open_report(model, X_new, y_new, value="salary", **options).is_visible("#disclosure")
    page = open_report(model, X_new[1:], y_new[1:], values="salary", value="salary", **options)
    assert not re.search("withheld|reveals", page.inner_text("main"))
    with pytest.warns(UserWarning, match="discloses the value of individual rows"):
        assert open_report(model, X_new[1:], [0, *y_new[2:]], value="salary", **options).is_visible("#disclosure")


def test_cards_omit_uncertain_leaves_and_show_drift(open_report):
    X = pd.DataFrame({"x": ["a"] * 100 + ["b"] * 300 + ["c"] * 2})
    y = ["yes"] * 80 + ["no"] * 321 + ["yes"]
    y_new = ["yes"] * 20 + ["no"] * 382
    page = open_report(tl.ID3Classifier().fit(X, y), X, y_new, held_out=True)
    (card,) = page.locator("#top-segments li").all_inner_texts()
    assert "observed 80 of 100 rows" in card and "Changed on the new rows: 20% of 100 rows" in card
    assert "On new rows, expect" not in page.inner_text("#base-rate-summary")
    assert page.inner_text("#segments [data-expected-node='1']") == re.search(r"(\S+) expected", card)[1]

    page.click("#prediction-output >> text=Fill in x")
    assert page.evaluate("document.activeElement.name") == "column-0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": 100}, "both value and contact_cost"),
        ({"success_rate": 0.5}, "both value and contact_cost"),
        ({"value": 100, "contact_cost": 1, "success_rate": 30}, "success_rate"),
        ({"values": "state"}, "not numeric"),
        ({"values": "limit"}, "'limit' is infinite"),
    ],
)
def test_invalid_value_options_are_rejected(options, message, tmp_path, churn, churn_tree):
    X, y = churn
    with pytest.raises(ValueError, match=message):
        churn_tree.report(tmp_path / "report.html", X.assign(limit=np.inf), y, held_out=True, **options)


def test_class_selector_and_category_expansion(open_report, multiclass_fit):
    model, X, y = multiclass_fit
    label = f"{LONG_CLASS_PREFIX}3"
    page = open_report(model, X, y, held_out=True)
    page.select_option("#class", label=label)
    top_rule = model.rules(label).sort("lift").to_frame().iloc[0]
    assert f"{np.mean(np.array(y) == label):.1%} are “{label}”" in page.inner_text("#base-rate-summary")
    assert page.inner_text("#rules tbody td[data-label=Lift]") == f"{top_rule['lift']:.1f}×"

    branch = page.locator("#tree li", has=page.locator(".show-categories")).first
    assert "and 18 more" in branch.inner_text()
    node = branch.get_attribute("data-node")
    branch.locator(".show-categories").click()
    assert page.inner_text(f'#tree [data-node="{node}"]').count("a shop") == 30


def test_slider_matches_threshold_table(open_report, churn, churn_tree):
    page = open_report(churn_tree, *churn, held_out=True)
    for index, row in enumerate(churn_tree.evaluate(*churn).thresholds[3:7].itertuples(), 3):
        page.fill("#threshold-slider", str(index))
        percentages = re.findall(r"([\d.]+)%", page.inner_text("#threshold-result"))
        expected = [100 * value for value in (row.threshold, row.share, row.recall, row.precision)]
        assert list(map(float, percentages)) == pytest.approx(expected, abs=0.51)


def test_cross_validated_slider_has_thresholds_and_fractions_of_saved_tree(open_report, churn, churn_tree):
    X, y = churn
    page = open_report(churn_tree, X, y)
    stop_count = int(page.get_attribute("#threshold-slider", "max")) + 1
    assert stop_count == len(np.unique(churn_tree.predict_proba(X)[:, 1]))
    for index in range(stop_count):
        page.fill("#threshold-slider", str(index))
        text = page.inner_text("#threshold-result")
        probability, threshold, fraction = re.search(
            r"is (\S+) or more \(a threshold of (\S+)\) are (\S+)", text
        ).groups()
        is_flagged = churn_tree.with_threshold(float(threshold)).predict(X) == "yes"
        assert fraction == format_percent(is_flagged.mean())
        lowest_leaf = churn_tree.apply(X[is_flagged])[churn_tree.predict_proba(X[is_flagged])[:, 1].argmin()]
        assert probability == page.inner_text(f"#tree #node-{lowest_leaf} .rate")
    is_flagged = churn_tree.predict(X) == "yes"
    expected = [100 * is_flagged.mean(), 100 * is_flagged[y == "yes"].mean(), 100 * (y[is_flagged] == "yes").mean()]
    percentages = re.findall(r"([\d.]+)%", page.inner_text("#model-threshold"))
    assert list(map(float, percentages)) == pytest.approx(expected, abs=0.51)


def test_noise_gets_no_skill_from_slider_leaf_names_or_edits(open_report):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((400, 5))).add_prefix("x"), rng.choice(["a", "b"], 400)
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    page = open_report(model, X, y)
    _, share, recall, _ = map(float, re.findall(r"([\d.]+)%", page.inner_text("#threshold-result")))
    assert model.score(X, y) > 0.9 and recall == pytest.approx(share, abs=8)

    expected_scores = page.inner_text("#scores")
    editor = model.edit(X, y)
    editor.label(int(model.apply(X)[0]), "name")
    assert open_report(editor.model, X, y).inner_text("#scores") == expected_scores

    editor.collapse(1)
    page = open_report(editor.model, X, y)
    assert "edited by hand" in page.inner_text(".lead") and "estimate is optimistic" in page.inner_text(".lead")
    assert not re.search("has not seen|out of sample", page.inner_text("main"))
    assert "if they include training rows" in open_report(editor.model, X[50:], y[50:]).inner_text(".lead")


def test_mistyped_label_is_named_and_omitted_from_auc(open_report):
    X = np.random.default_rng(0).random((200, 1))
    y = np.where(X[:, 0] > 0.5, "yes", "no")
    y[7] = "<b>"
    page = open_report(tl.TreeClassifier().fit(X, y), X, y)
    assert "Class '<b>' has fewer than 3 rows" in page.inner_text("#rare-classes")
    assert float(page.inner_text("#scores tbody td:nth-child(3)")) > 0.98


def test_headline_identifies_evaluation_rows(open_report, churn):
    X, y = churn
    model = tl.TreeClassifier(max_leaf_nodes=4).fit(X[:3000], y[:3000])
    y_inverted = y[3000:].map({"yes": "no", "no": "yes"})
    accuracy = model.score(X[3000:], y_inverted)
    assert f"On them it is right {accuracy:.1%}" in open_report(model, X[3000:], y_inverted).inner_text(".lead")
    assert "estimate is optimistic" in open_report(model, X[:3000], y[:3000], held_out=True).inner_text(".lead")
    assert "has not seen" in open_report(model, X[:3000], y[:3000]).inner_text(".lead")


def test_slider_starts_at_model_threshold(open_report, churn, churn_tree):
    X, y = churn
    cost_model = churn_tree.with_threshold(costs={("yes", "no"): 10})
    page = open_report(cost_model, X[1:], y[1:], held_out=True)
    positive_fraction = np.mean(cost_model.predict(X[1:]) == "yes")
    assert f"{positive_fraction:.0%} of the rows" in page.inner_text("#model-threshold")
    assert f"{positive_fraction:.0%} of all rows" in page.inner_text("#threshold-result")

    budget_model = churn_tree.with_threshold(share=0.1)
    text = open_report(budget_model, X, y).inner_text("#model-threshold")
    percentage = float(re.search(r"([\d.]+)% of the rows", text)[1])
    assert percentage == pytest.approx(100 * np.mean(budget_model.predict(X) == "yes"), abs=1)


def test_category_of_single_weighted_row_is_not_disclosed(open_report, churn):
    X, y = churn
    X = X.assign(agent=np.where(X.index == 0, "Solo Person", X["area_code"]))
    weights = np.where(X.index == 0, 8, 1)
    model = tl.TreeClassifier(max_leaf_nodes=3).fit(X, y, weights)
    assert "Solo Person" not in open_report(model, X, y, sample_weight=weights, all_columns=True).content()


def test_report_shows_costs_drift_and_display_names_but_not_unused_columns(open_report, churn):
    X, y = churn
    X = X.assign(agent=[f"Agent {index % 9}" for index in range(len(X))])
    model = tl.TreeClassifier(max_leaf_nodes=4, costs={("yes", "no"): 5}).fit(X, y)
    page = open_report(
        model,
        X,
        y,
        X_new=X[X["total_day_minutes"] > 200],
        rules=tl.find_rules(X, y, "yes", 0.7),
        class_names={"yes": "leaves"},
        column_names={"total_day_minutes": "Daytime"},
        colours={"yes": "purple"},
    )
    assert "Missing a “leaves” costs 5" in page.inner_text(".callout")
    assert f"against {5 * np.mean(y == 'yes'):.3g} for the best single answer" in page.inner_text(".callout")
    assert page.locator("#segments .changed").count() > 0
    assert "Daytime" in page.inner_text("#rule-list")
    assert "Daytime" in page.inner_text("#tree")
    assert not re.search(r"\bagent|total_day_minutes", page.content(), re.IGNORECASE)
    bar_color = page.locator("#tree .meter i").first.evaluate("bar => getComputedStyle(bar).backgroundColor")
    assert bar_color == "rgb(128, 0, 128)"
    assert "Agent 7" in open_report(model, X, y, all_columns=True).content()


def fill_field(field, value, is_categorical):
    if is_categorical:
        field.select_option(label="(missing)" if pd.isna(value) else str(value))
    elif pd.isna(value):
        field.fill("")
    elif isinstance(value, pd.Timestamp):
        field.fill(value.strftime("%Y-%m-%d"))
    else:
        field.fill(str(value))


@ignore_unseen
@pytest.mark.parametrize("name", ["unpruned", "local intervals", "oblique", "id3", "c45"])
def test_form_matches_predict_proba_and_highlights_decision_path(name, open_report):
    X, y = generate_mixed_table(2, 80)
    model = ESTIMATOR_FACTORIES[name]().fit(X, y)
    X_new = generate_scoring_table(2)
    X_new = X_new[X_new["string"].isin([*X["string"], np.nan])].head(8)
    probabilities = model.predict_proba(X_new)
    predictions = model.predict(X_new)
    paths = model.decision_path(X_new)
    input_columns = model.model_.input_columns
    page = open_report(model, X, y)
    for row_index, (_, row) in enumerate(X_new.iterrows()):
        for column_index in input_columns:
            is_categorical = model.model_.schema.columns[column_index].is_categorical
            fill_field(page.locator(f"[name=column-{column_index}]"), row.iloc[column_index], is_categorical)
        actual = json.loads(page.get_attribute("#prediction-output", "data-probabilities"))
        np.testing.assert_allclose(actual, probabilities[row_index], rtol=1e-12)
        assert page.inner_text("#prediction-output b") == f"Predicts {predictions[row_index]}"
        if row.iloc[input_columns].notna().any():
            assert set(get_node_numbers(page, "#tree .is-highlighted")) == set(paths[row_index].indices)


def test_held_out_scores_match_scikit_learn(open_report, churn):
    X, y = churn
    model = tl.TreeClassifier().fit(X[:3000], y[:3000])
    X_test = X[3000:]
    y_test = y[3000:]
    probabilities = model.predict_proba(X_test)
    page = open_report(model, X_test, y_test, held_out=True)
    assert page.locator("#scores td").all_inner_texts()[:3] == [
        f"{accuracy_score(y_test, model.predict(X_test)):.1%}",
        f"{roc_auc_score(y_test, probabilities[:, 1]):.3f}",
        f"{log_loss(y_test, probabilities):.3f}",
    ]
    assert "2,000 held-out rows" in page.inner_text("#evaluation-basis")


def test_overfitted_tree_gets_cross_validated_score_and_identifiers_are_omitted(open_report):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": [f"secret{index}" for index in range(400)], "x": rng.random(400)})
    y = rng.random(400) < 0.5
    with pytest.warns(tl.ColumnWarning, match="'name'"):
        model = tl.TreeClassifier(pruning=None).fit(X, y)
    page = open_report(model, X, y)
    assert float(page.inner_text("#scores td").rstrip("%")) < 60
    assert "secret" not in page.content()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_markup_is_escaped(open_report):
    X, y = create_markup_table()
    model = tl.ID3Classifier().fit(X, y)
    page = open_report(model, X, y, title="<img src=x onerror=console.log(1)>", target_class="</script>")
    assert page.locator("img").count() == 0
    assert set(page.locator("#confusion tbody th").all_text_contents()) == set(MARKUP)
    field_labels = page.locator("#fields label").evaluate_all("labels => labels.map(label => label.firstChild.data)")
    assert set(field_labels) < set(MARKUP)
