"""Pickles, including those written by a released version."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import treelearn as tl
from tests.tables import ROOT, create_weather_table

FORMATS = ROOT / "tests" / "formats"


@pytest.mark.parametrize(
    "estimator",
    [tl.TreeClassifier(discretizer=tl.discretizers.MDLP()), tl.C45Classifier(), tl.ID3Classifier(), tl.Discretizer()],
    ids=repr,
)
def test_pickle_references_only_public_modules_and_has_format_version(estimator, churn):
    modules = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    X, y = churn
    loaded = RecordingUnpickler(io.BytesIO(pickle.dumps(estimator.fit(X, y)))).load()
    assert {module for module in modules if "treelearn" in module} <= {"treelearn", "treelearn.discretizers"}
    method = "transform" if hasattr(loaded, "transform") else "predict_proba"
    assert pd.DataFrame(getattr(loaded, method)(X)).equals(pd.DataFrame(getattr(estimator, method)(X)))
    with pytest.raises(ValueError, match="newer treelearn"):
        loaded.__setstate__(estimator.__getstate__() | {"version": 99})


@pytest.mark.parametrize("name", ["tree", "c45", "id3", "discretizer"])
def test_pickle_from_0_2_0_returns_recorded_results(name):
    pickles = pickle.loads((FORMATS / "models-0.2.0.pickle").read_bytes())  # A separate pickle per model, by name.
    recorded = json.loads((FORMATS / "models-0.2.0.json").read_text())
    model = pickle.loads(pickles[name])
    assert model.get_params().keys() == type(model)().get_params().keys()
    for method, expected in recorded["expected"][name].items():
        result = getattr(model, method)(pd.DataFrame(recorded["input"]))
        pd.testing.assert_frame_equal(pd.DataFrame(np.asarray(result)), pd.DataFrame(expected), rtol=1e-12)


@pytest.mark.parametrize("name", ["tree", "c45", "id3"])
def test_pickle_from_0_2_0_gets_defaults_of_new_parameters(name, tmp_path):
    model = pickle.loads(pickle.loads((FORMATS / "models-0.2.0.pickle").read_bytes())[name])
    assert (model.weight_type, model.weight_type_) == ("auto", None)
    model.save(tmp_path / "model.json")
    assert tl.load(tmp_path / "model.json").to_text() == model.to_text()
    X, y = create_weather_table()
    expected = type(model)(**model.get_params()).fit(X, y).to_text()
    assert clone(model).fit(X, y).to_text() == model.fit(X, y).to_text() == expected
