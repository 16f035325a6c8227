"""The state that the search for certain rules starts from."""

import numpy as np

from treelearn.data.preprocessing import build_training_dataset
from treelearn.model.tree import create_single_leaf_tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.config import TrainingConfig
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.pipeline import bin_training_rows


def create_leaf_residuals(X, y):
    """Return the residuals of a single leaf that predicts False, so that every True row is an equal error."""
    config = TrainingConfig()
    rows = bin_training_rows(build_training_dataset(X, y), config, SINGLE_THREAD_POOL)
    backend = InMemoryBackend(rows, config, SINGLE_THREAD_POOL)
    return Residuals(backend, create_single_leaf_tree(backend.class_counts), np.zeros(1, np.int64))
