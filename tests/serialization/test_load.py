"""Loading of released formats, and validation of corrupt files."""

import contextlib
import json
import random
import re

import pandas as pd
import pytest
from sklearn.base import clone

import treelearn as tl
from tests.tables import ROOT, create_weather_table, generate_mixed_table, generate_scoring_table, ignore_unseen
from treelearn.serialization.document import compute_checksum

FORMATS = ROOT / "tests" / "formats"
FUZZ_VALUES = [0, 1, 2, 3, -1, -2, 7, 2**31 - 1, 2**70, 1e308, 0.5, None, True, "", "date", "category", [], [[]], {}]
pytestmark = ignore_unseen


def test_format_1_tree_loads():
    X, _ = create_weather_table()
    model = tl.load(FORMATS / "tree-1.json")
    assert model.predict_proba(X)[:4, 1].tolist() == [1 / 5, 1 / 5, 5 / 6, 4 / 5]
    assert re.match(r"outlook = overcast: yes \(probability 83%, observed 4 of 4 rows\)", model.to_text())


def test_format_1_discretizer_loads():
    binned = tl.load(FORMATS / "discretizer-1.json").transform(pd.DataFrame({"temperature": [60, 75, None]}))
    assert binned["temperature"].tolist() == ["(-inf, 71]", "(71, 78]", "missing"]


def test_format_2_tree_loads():
    model = tl.load(FORMATS / "tree-2.json")
    assert model.predict(pd.DataFrame({"amount": ["$1,000", "$5,000"]})).tolist() == ["low", "high"]


def test_format_3_tree_loads():
    model = tl.load(FORMATS / "tree-3.json")
    assert model.predict(pd.DataFrame({"age": [20, 60]})).tolist() == ["no", "yes"]
    assert (model.weight_type, model.weight_type_) == ("sampling", "sampling")
    assert "(40 unweighted)" in model.to_graphviz().source.replace("<br/>", " ")


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_format_without_weight_type_refits_and_clones(version):
    model = tl.load(FORMATS / f"tree-{version}.json")
    assert (model.weight_type, model.weight_type_) == ("auto", None)
    X, y = create_weather_table()
    assert clone(model).fit(X, y, 3).to_text() == model.fit(X, y, 3).to_text()
    assert model.weight_type_ == "frequency"


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace("sunny", "foggy"), "edited or corrupted"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer treelearn"),
        (lambda text: "[1, 2]", "not a treelearn model"),
        (lambda text: "[" * 100_000, "not a treelearn model"),
    ],
)
def test_corrupt_file_raises(corrupt, message, tmp_path):
    (tmp_path / "model.json").write_text(corrupt((FORMATS / "tree-1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        tl.load(tmp_path / "model.json")


def iterate_entries(container):
    """Yield a (container, key) pair for every value in nested dicts and lists."""
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from iterate_entries(container[key])


def mutate_document(text, seed):
    """Replace one or two values, and update the checksum."""
    rng = random.Random(seed)
    document = json.loads(text)
    content = document["content"]
    section = content[rng.choice([name for name in ("tree", "tree", "schema", "bins") if name in content])]
    entries = list(iterate_entries(content if rng.random() < 0.3 else section))
    for container, key in rng.sample(entries, rng.randint(1, 2)):
        container[key] = rng.choice([*FUZZ_VALUES, {"method": ["os", 1]}])
    return json.dumps(document | {"sha256": compute_checksum(content)})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        tl.TreeClassifier(pruning=None, max_depth=3),
        tl.C45Classifier(max_depth=2),
        tl.Discretizer(max_bins=3, group_categories=True),
    ],
)
def test_mutated_file_works_or_raises_value_error(estimator, tmp_path):
    """With NUMBA_BOUNDSCHECK=1, this also detects out-of-bounds reads."""
    path = tmp_path / "model.json"
    estimator.fit(*generate_mixed_table(3)).save(path)
    text = path.read_text()
    X = generate_scoring_table(3)[:20]
    n_loaded = 0
    for seed in range(300):
        path.write_text(mutate_document(text, seed))
        with contextlib.suppress(ValueError):
            loaded = tl.load(path)
            n_loaded += 1
            if isinstance(loaded, tl.Discretizer):
                loaded.transform(X)
            else:
                loaded.predict(X)
                loaded.to_text()
                loaded.to_python()
                loaded.rules().to_frame()
                loaded.prune(2)
    assert 0 < n_loaded < 300
