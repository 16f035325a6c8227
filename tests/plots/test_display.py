"""Display names of classes and columns."""

import pandas as pd
import pytest
from sklearn.datasets import load_iris

import treelearn as tl

IRIS = load_iris()


@pytest.fixture(scope="module")
def iris_tree():
    return tl.TreeClassifier(max_depth=2, pruning=None).fit(IRIS.data, IRIS.target)


@pytest.mark.parametrize("container", [list, tuple, pd.Index, lambda names: pd.Index(names).to_numpy(), pd.Series])
def test_list_of_names_equals_dict(iris_tree, container):
    dot = iris_tree.to_dot(class_names=container(IRIS.target_names), column_names=container(IRIS.feature_names))
    assert "versicolor" in dot and "petal" in dot
    assert dot == iris_tree.to_dot(
        class_names={0: "setosa", 1: "versicolor", 2: "virginica"},
        column_names={f"x{index}": name for index, name in enumerate(IRIS.feature_names)},
    )


def test_list_follows_sorted_classes_rather_than_declared_order(tmp_path):
    X = pd.DataFrame({"size": range(40)})
    y = pd.Categorical(["small"] * 20 + ["large"] * 20, ["small", "large"])
    model = tl.TreeClassifier().fit(X, y)
    model.report(tmp_path / "list.html", X, y, class_names=["Big", "Tiny"], column_names=["Width"])
    options = {"class_names": {"small": "Tiny", "large": "Big"}, "column_names": {"size": "Width"}}
    model.report(tmp_path / "dict.html", X, y, **options)
    assert (tmp_path / "list.html").read_bytes() == (tmp_path / "dict.html").read_bytes()


@pytest.mark.parametrize("parameter", ["class_names", "column_names"])
def test_invalid_names_are_rejected(iris_tree, parameter):
    with pytest.raises(ValueError, match=f"{parameter} has 2 name"):
        iris_tree.to_dot(**{parameter: ["a", "b"]})
    for names in ("abc", {"a", "b", "c"}, True):
        with pytest.raises(TypeError, match=f"{parameter} must be a dict or a list"):
            iris_tree.to_dot(**{parameter: names})
