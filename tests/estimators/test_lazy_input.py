"""Every public function reads each lazy argument once, and returns its result for pandas input."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import treelearn as tl
from tests.data.test_containers import CONVERTERS, X, y
from treelearn.discretizers import ChiMerge

INPUTS = {
    "X": X,
    "X_new": X,
    "y": y,
    "y_new": y,
    "x": X["noise"],
    "row": X[:1],
    "weights": pd.Series(np.arange(len(X)) % 3 + 0.5, name="weight"),
    "groups": pd.Series(np.arange(len(X)) // 2, name="household"),
}


class Arguments:
    """The inputs in one container type, and the objects that were fitted on pandas input."""

    def __init__(self, convert, directory):
        self.convert = convert
        self.path = directory / "report.html"
        self.model = tl.TreeClassifier().fit(X, y)
        self.discretizer = tl.Discretizer("equal_width").fit(X, y)

    def __getattr__(self, name):
        return self.convert(pd.DataFrame(INPUTS[name])) if self.convert else INPUTS[name]


def write_report(data, **options):
    data.model.report(data.path, data.X, data.y, sample_weight=data.weights, **options)
    return data.path.read_text("utf-8")


def get_plotted_data(axes):
    plt.close(axes.figure)
    return [line.get_xydata().tolist() for line in axes.lines], [patch.get_bbox().bounds for patch in axes.patches[:3]]


CALLS = {
    "fit": lambda data: tl.TreeClassifier().fit(data.X, data.y, data.weights, data.groups).to_text(),
    "fit_with_bins": lambda data: tl.TreeClassifier(discretizer=data.discretizer).fit(data.X, data.y).to_text(),
    "score": lambda data: data.model.score(data.X, data.y, data.weights),
    "decision_path": lambda data: data.model.decision_path(data.X).indices.tolist(),
    "explain": lambda data: data.model.explain(data.X),
    "explain_row": lambda data: data.model.explain(data.row),
    "evaluate": lambda data: data.model.evaluate(data.X, data.y, data.weights),
    "segments": lambda data: data.model.segments(data.X, data.y, data.weights),
    "refresh": lambda data: data.model.refresh(data.X, data.y, data.weights).to_text(),
    "stability": lambda data: data.model.stability(data.X, data.y, data.weights, data.groups, n_resamples=2),
    "with_threshold": lambda data: (
        data.model.with_threshold(share=0.5, X=data.X, sample_weight=data.weights).threshold_
    ),
    "gains": lambda data: data.model.gains(data.X, data.y, sample_weight=data.weights),
    "show_working": lambda data: data.model.show_working(data.X, data.y, sample_weight=data.weights),
    "to_dot": lambda data: data.model.to_dot(data.X, data.y, sample_weight=data.weights, highlight=data.row),
    "edit": lambda data: data.model.edit(data.X, data.y, X_test=data.X_new, y_test=data.y_new).score(),
    "report": lambda data: write_report(data, groups=data.groups, X_new=data.X_new, y_new=data.y_new),
    "held_out_report": lambda data: write_report(data, held_out=True),
    "find_rules": lambda data: tl.find_rules(data.X, data.y, sample_weight=data.weights, groups=data.groups),
    "read_rules": lambda data: tl.read_rules(str(data.model.rules()), data.X, data.y, sample_weight=data.weights),
    "measure": lambda data: data.model.rules().measure(data.X, data.y, data.weights),
    "simplify": lambda data: data.model.rules().simplify(data.X, data.y),
    "mask": lambda data: data.model.rules()[0].mask(data.X).tolist(),
    "rank_attributes": lambda data: tl.rank_attributes(data.X, data.y, data.weights),
    "discretizer": lambda data: tl.Discretizer("mdlp").fit(data.X, data.y, data.weights).summary(),
    "fit_transform": lambda data: pa.table(tl.Discretizer("mdlp").fit_transform(data.X, data.y)).to_pydict(),
    "with_bins": lambda data: data.discretizer.with_bins("noise", data.X, data.y, cuts=[0]).table("noise"),
    "bin_summary": lambda data: data.discretizer.summary(data.X, data.y, data.weights),
    "hierarchy": lambda data: tl.NumericHierarchy(data.x, data.y, "entropy", sample_weight=data.weights),
    "steps": lambda data: ChiMerge().steps(data.x, data.y, data.weights),
    "roc": lambda data: get_plotted_data(tl.plots.roc(data.model, data.X, data.y, sample_weight=data.weights)),
    "attribute_gains": lambda data: get_plotted_data(tl.plots.attribute_gains(data.X, data.y)),
    "entropy_chart": lambda data: get_plotted_data(tl.plots.entropy_chart(data.X, data.y, "noise")),
    "bins": lambda data: get_plotted_data(tl.plots.bins(data.discretizer, "noise", data.X, data.y)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_lazy_input_matches_pandas(call, tmp_path):
    expected = str(call(Arguments(None, tmp_path)))
    for container in ("reader", "lazy_polars", "duckdb"):  # A reader is empty when it is read a second time.
        assert str(call(Arguments(CONVERTERS[container], tmp_path))) == expected


def test_small_sample_of_many_classes_is_not_continuous(tmp_path):
    labels = np.tile(np.arange(120), 3)
    features = pd.DataFrame({"x": np.random.default_rng(0).normal(labels)})
    model = tl.TreeClassifier(max_depth=2).fit(features, labels)
    weights = np.full(120, 1.5)
    assert model.refresh(features[:120], labels[:120], weights).model_.tree.counts[0].sum() == 180
    model.report(tmp_path / "report.html", features[:120], labels[:120], sample_weight=weights, held_out=True)


def test_boolean_target_class_matches_string():
    model = tl.TreeClassifier().fit(X, y.map({"left": "Yes", "stayed": "No"}))
    assert model.gains(target_class=False).equals(model.gains(target_class="No"))
