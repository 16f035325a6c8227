"""The statistic and p-value of each split, in the model and in its outputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treelearn as tl
from tests.tables import ROOT, create_weather_table, generate_mixed_table
from treelearn.training import evidence

TEST_COLUMNS = ["statistic", "degrees_of_freedom", "p_value"]


def get_tests(model):
    return model.get_node_table()[TEST_COLUMNS].to_numpy()


@pytest.fixture(scope="module")
def table():
    return generate_mixed_table(3, 600)


@pytest.fixture(scope="module")
def model(table):
    return tl.TreeClassifier(pruning="significance").fit(*table)


@pytest.mark.parametrize(
    "estimator",
    [
        tl.TreeClassifier(),
        tl.TreeClassifier(max_leaf_nodes=6, class_weight="balanced"),
        tl.TreeClassifier(max_terms=2, pruning=None, max_depth=3),
        tl.C45Classifier(min_samples_leaf=20),
        tl.ID3Classifier(discretizer="mdlp", max_depth=2),
    ],
    ids=repr,
)
def test_statistic_matches_scipy_and_p_value_is_adjusted_upward(estimator, table):
    nodes = estimator.fit(*table).get_node_table()
    assert nodes["p_value"].isna().equals(nodes["is_leaf"])
    for parent, children in nodes.groupby("parent"):
        counts = children.filter(regex="^count_").to_numpy()
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        expected = stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood")
        assert nodes.loc[parent, TEST_COLUMNS[:2]].tolist() == pytest.approx([expected.statistic, expected.dof])
        assert expected.pvalue < nodes.loc[parent, "p_value"] <= 1


def test_p_value_is_multiplied_by_the_number_of_varying_columns():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.5
    X = pd.DataFrame({"flag": y ^ (rng.random(400) < 0.3), "first": rng.normal(size=400)})
    wide = X.assign(second=rng.normal(size=400), constant=1, identifier=[f"c{i}" for i in range(400)])
    with pytest.warns(match="identifier"):
        p_values = [get_tests(tl.TreeClassifier(max_depth=1).fit(features, y))[0, 2] for features in (X, wide)]
    assert p_values[1] / p_values[0] == pytest.approx(3 / 2)


def test_copies_and_constant_sampling_weights_add_no_evidence(table):
    X, y = table
    stump = tl.TreeClassifier(pruning=None, max_depth=1)
    expected = get_tests(stump.fit(X, y))[0]
    assert get_tests(stump.fit(X.loc[X.index.repeat(4)], y.repeat(4)))[0] == pytest.approx(expected, rel=1e-6, abs=0)
    assert get_tests(stump.fit(X, y, np.full(len(y), 250.5)))[0] == pytest.approx(expected, rel=1e-6, abs=0)
    stump.set_params(weight_type="frequency")
    assert get_tests(stump.fit(X, y, np.full(len(y), 4)))[0, 0] == pytest.approx(4 * expected[0])


def test_evidence_does_not_depend_on_the_number_of_passes(table, model, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_ELEMENTS_PER_PASS", 20)
    np.testing.assert_array_equal(get_tests(tl.TreeClassifier(pruning="significance").fit(*table)), get_tests(model))


def test_evidence_survives_saving_pickling_and_pruning(model, tmp_path):
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(get_tests(tl.load(tmp_path / "model.json")), get_tests(model))
    np.testing.assert_array_equal(get_tests(pickle.loads(pickle.dumps(model))), get_tests(model))
    np.testing.assert_array_equal(get_tests(model.prune(2)), [get_tests(model)[0], [np.nan] * 3, [np.nan] * 3])


def test_model_without_stored_evidence_has_no_p_values(model, table):
    for other in (tl.load(ROOT / "tests" / "formats" / "tree-2.json"), model.refresh(*table)):
        assert np.isnan(get_tests(other)[:, 2]).all()
        with pytest.raises(ValueError, match="has no p-values"):
            other.to_text(p_values=True)
    assert get_tests(model.refresh(*table))[0, 0] == pytest.approx(get_tests(model)[0, 0])


def test_editor_candidate_has_the_p_value_of_the_split_once_it_is_made(model, table):
    editor = model.edit(*table)
    np.testing.assert_array_equal(get_tests(editor.model), get_tests(model))
    for candidate in editor.candidates(1).itertuples():
        editor.split(1, candidate.attribute)
        expected = [candidate.statistic, candidate.p_value]
        assert get_tests(editor.model)[1, ::2] == pytest.approx(expected, rel=1e-6, abs=0)


def test_text_and_diagram_show_the_tests_on_request():
    model = tl.ID3Classifier().fit(*create_weather_table())
    root_test = "χ²(2) = 4.8, p = "  # 2 * ln(2) * 14 rows * 0.24675 bits.
    assert model.to_text(p_values=True).startswith(f"#0 [{root_test}")
    assert model.to_text(p_values=True).count("χ²") == 3
    assert root_test in model.to_dot(p_values=True)
    assert "χ²" not in model.to_text() + model.to_dot()
