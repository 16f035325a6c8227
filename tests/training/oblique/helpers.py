"""Tables with oblique decision boundaries."""

import numpy as np
import pandas as pd


def generate_households(n_rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.normal(3000, 600, n_rows).clip(500).round(1)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "income": income,
            "expenses": (income + rng.normal(0, 200, n_rows)).round(1),
            "debt": rng.gamma(2, 700, n_rows).round(),
            "owner": rng.choice(["no", "yes"], n_rows),
            "region": rng.choice(list("nesw"), n_rows),
        }
    )


def get_oblique_names(model):
    return [feature.name for feature in model.model_.schema.oblique_features]
