"""Adapters that fit one tree per library, from the raw table, with the same number of threads.

Each constructor fits, so its duration includes any encoding that the library requires.
"""

import importlib.util
import warnings

import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl

N_THREADS = joblib.cpu_count()
warnings.simplefilter("ignore", tl.UnseenValueWarning)


class TreelearnTree:
    name = "treelearn"

    def __init__(self, X, y, max_depth, weights=None, pruning=None):
        self.model = tl.TreeClassifier(max_depth=max_depth, pruning=pruning, n_jobs=N_THREADS).fit(X, y, weights)

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def count_leaves(self):
        return self.model.get_n_leaves()


class CategoryEncodingMixin:
    """Converts string columns to pandas categoricals, the fastest encoding that these peers accept."""

    categorical_dtypes = None

    def encode_categories(self, X):
        """The first call learns the categories, and later calls apply them."""
        if isinstance(X, np.ndarray):
            return X
        if not isinstance(X, pd.DataFrame):
            X = X.to_pandas()
        if self.categorical_dtypes is None:
            X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
            self.categorical_dtypes = dict(X.select_dtypes("category").dtypes)
            return X
        columns = {
            name: X[name].astype("category").cat.set_categories(dtype.categories)
            for name, dtype in self.categorical_dtypes.items()
        }
        return X.assign(**columns)


class ScikitLearnTree(CategoryEncodingMixin):
    name = "scikit-learn"

    def __init__(self, X, y, max_depth, weights=None):
        self.model = DecisionTreeClassifier(criterion="entropy", max_depth=max_depth, random_state=0)
        self.model.fit(self.encode_ordinal(X), y, weights)

    def encode_ordinal(self, X):
        X = self.encode_categories(X)
        if not self.categorical_dtypes:
            return X
        return X.assign(**{name: X[name].cat.codes for name in self.categorical_dtypes})

    def predict_proba(self, X):
        return self.model.predict_proba(self.encode_ordinal(X))

    def count_leaves(self):
        return self.model.get_n_leaves()


class HistGradientBoostingTree(CategoryEncodingMixin):
    """One iteration of scikit-learn's booster. With more than two classes, that is one tree per class."""

    name = "HistGradientBoosting"

    def __init__(self, X, y, max_depth, weights=None):
        self.model = HistGradientBoostingClassifier(
            max_iter=1,
            learning_rate=1,
            max_depth=max_depth,
            max_leaf_nodes=None,
            min_samples_leaf=1,
            early_stopping=False,
        )
        self.model.fit(self.encode_categories(X), y, weights)

    def predict_proba(self, X):
        return self.model.predict_proba(self.encode_categories(X))

    def count_leaves(self):
        return sum(predictor.get_n_leaf_nodes() for predictor in self.model._predictors[0])


class LightGBMTree(CategoryEncodingMixin):
    """With more than two classes, LightGBM always grows one tree per class."""

    name = "LightGBM"

    def __init__(self, X, y, max_depth, weights=None):
        n_classes = int(y.max()) + 1
        parameters = {
            "objective": "binary",
            "max_depth": max_depth or -1,
            "num_leaves": min(2 ** (max_depth or 17), len(y)),
            "learning_rate": 1,
            "min_data_in_leaf": 1,
            "num_threads": N_THREADS,
            "verbose": -1,
        }
        if n_classes > 2:
            parameters |= {"objective": "multiclass", "num_class": n_classes}
        self.model = lightgbm.train(parameters, lightgbm.Dataset(self.encode_categories(X), y, weight=weights), 1)

    def predict_proba(self, X):
        return self.model.predict(self.encode_categories(X), num_threads=N_THREADS)

    def count_leaves(self):
        lines = self.model.model_to_string().splitlines()
        return sum(int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves="))


class XGBoostTree(CategoryEncodingMixin):
    """With more than two classes, XGBoost grows one tree with vector leaves."""

    name = "XGBoost"

    def __init__(self, X, y, max_depth, weights=None):
        n_classes = int(y.max()) + 1
        parameters = {
            "objective": "binary:logistic",
            "max_depth": max_depth or 0,
            "eta": 1,
            "lambda": 0,
            "min_child_weight": 1e-6,
            "nthread": N_THREADS,
        }
        if n_classes > 2:
            parameters |= {"objective": "multi:softprob", "num_class": n_classes, "multi_strategy": "multi_output_tree"}
        matrix = xgboost.QuantileDMatrix(
            self.encode_categories(X), y, weight=weights, enable_categorical=True, nthread=N_THREADS
        )
        self.model = xgboost.train(parameters, matrix, 1)

    def predict_proba(self, X):
        return self.model.inplace_predict(self.encode_categories(X))

    def count_leaves(self):
        n_nodes = int(self.model.save_raw("json").partition(b'"num_nodes":"')[2].partition(b'"')[0])
        return (n_nodes + 1) // 2


class YDFTree:
    name = "YDF"

    def __init__(self, X, y, max_depth, weights=None):
        import ydf

        ydf.verbose(0)
        columns = self.to_column_dict(X) | {"y": y}
        if weights is not None:
            columns["w"] = weights
        learner = ydf.CartLearner(
            label="y",
            weights=None if weights is None else "w",
            max_depth=max_depth + 1 if max_depth else -1,  # YDF's root has depth 1.
            min_examples=1,
            validation_ratio=0.0,
            min_vocab_frequency=1,
            max_vocab_count=-1,
            num_threads=N_THREADS,
        )
        self.model = learner.train(columns)
        self.class_order = np.argsort(np.array(self.model.label_classes(), int))

    def to_column_dict(self, X):
        if isinstance(X, np.ndarray):
            return {f"x{index}": column for index, column in enumerate(X.T)}
        return {name: X[name].to_numpy() for name in X.columns}

    def predict_proba(self, X):
        probabilities = self.model.predict(self.to_column_dict(X), num_threads=N_THREADS)
        if probabilities.ndim > 1:
            return probabilities[:, self.class_order]
        return probabilities if self.class_order[0] == 0 else 1 - probabilities

    def count_leaves(self):
        n_leaves = 0
        node_stack = [self.model.get_tree(0).root]
        while node_stack:
            node = node_stack.pop()
            if node.is_leaf:
                n_leaves += 1
            else:
                node_stack += [node.neg_child, node.pos_child]
        return n_leaves


PEERS = [ScikitLearnTree, HistGradientBoostingTree, LightGBMTree, XGBoostTree]
if importlib.util.find_spec("ydf"):  # It has no Python 3.15 build.
    PEERS.append(YDFTree)


def compute_accuracy(tree, X, y):
    probabilities = tree.predict_proba(X)
    predictions = probabilities.argmax(axis=1) if probabilities.ndim > 1 else probabilities > 0.5
    return np.mean(predictions == y)
