"""Follow Quinlan's weather table from entropy to an ID3 tree, its rules and Laplace's correction.

python examples/weather.py
"""

import sys

import pandas as pd

import treelearn as tl

if hasattr(sys.stdout, "reconfigure"):
    sys.stdout.reconfigure(encoding="utf-8")  # Windows code pages lack characters that rules contain, such as ≤.

X = pd.DataFrame(
    [
        ("sunny", "hot", "high", False, "no"),
        ("sunny", "hot", "high", True, "no"),
        ("overcast", "hot", "high", False, "yes"),
        ("rainy", "mild", "high", False, "yes"),
        ("rainy", "cool", "normal", False, "yes"),
        ("rainy", "cool", "normal", True, "no"),
        ("overcast", "cool", "normal", True, "yes"),
        ("sunny", "mild", "high", False, "no"),
        ("sunny", "cool", "normal", False, "yes"),
        ("rainy", "mild", "normal", False, "yes"),
        ("sunny", "mild", "normal", True, "yes"),
        ("overcast", "mild", "high", True, "yes"),
        ("overcast", "hot", "normal", False, "yes"),
        ("rainy", "mild", "high", True, "no"),
    ],
    columns=["outlook", "temperature", "humidity", "windy", "play"],
)
print(f"1. The table\n{X}")
y = X.pop("play")

print(f"\n2. Entropy of the class\nH({y.value_counts().to_dict()}) = {tl.entropy(y):.3f} bits")

print("\n3. Information gain of outlook")
for outlook, labels in y.groupby(X["outlook"]):
    print(f"{outlook}: {len(labels)}/{len(y)} of the rows, entropy {tl.entropy(labels):.3f}")
print(f"gain = entropy before - weighted entropy after = {tl.information_gain(X['outlook'], y):.3f}")

print("\n4. ID3 splits each node on the feature with the highest gain")
model = tl.ID3Classifier(smoothing=None).fit(X, y)
leaves = model.apply(X)
for node in sorted(set(model.decision_path(X).indices.tolist()) - set(leaves)):
    splits = model.show_working(X, y, node)
    splits = splits[["attribute", "entropy_before", "entropy_after", "gain", "gain_ratio", "chosen"]]
    print(f"Node {node}\n{splits.round(3).to_string(index=False)}")

print(f"\n5. The tree\n{model.to_text()}")

print(f"\n6. One rule per leaf\n{model.rules()}")

print("\n7. Laplace's correction: P(yes) = (yes + 1) / (rows + 2), instead of yes / rows")
smoothed_model = tl.ID3Classifier(smoothing="laplace").fit(X, y)
estimates = pd.DataFrame(
    {
        "leaf": leaves,
        "yes": y == "yes",
        "frequency": model.predict_proba(X)[:, 1],  # The classes are sorted: no, yes.
        "laplace": smoothed_model.predict_proba(X)[:, 1],
    }
)
by_leaf = estimates.groupby("leaf").agg(
    rows=("yes", "size"), yes=("yes", "sum"), frequency=("frequency", "first"), laplace=("laplace", "first")
)
print(by_leaf.round(3).reset_index().to_string(index=False))

print(f"\n8. The tree, with Laplace's correction\n{smoothed_model.to_text()}")
