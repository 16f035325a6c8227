"""Explain a boosted ensemble with a small surrogate tree.

python examples/black_box.py                        # the churn table in this directory
python examples/black_box.py customers.csv Churn    # any table, and its target column
"""

import sys
from pathlib import Path

from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import treelearn as tl

if hasattr(sys.stdout, "reconfigure"):
    sys.stdout.reconfigure(encoding="utf-8")  # Windows code pages lack characters that rules contain, such as ≤.

X = tl.read_table(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("mlc_churn.csv"))
y = X.pop(sys.argv[2] if len(sys.argv) > 2 else X.columns[-1])
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
categorical_columns = list(X.select_dtypes(exclude="number"))
preprocessor = make_column_transformer((encoder, categorical_columns), remainder="passthrough")
black_box = make_pipeline(preprocessor, HistGradientBoostingClassifier(random_state=0)).fit(X_train, y_train)
print(f"Test accuracy of the black box: {black_box.score(X_test, y_test):.1%}")

for max_terms in (1, 3):
    tree = tl.surrogate(black_box, X_train, max_leaf_nodes=10, max_terms=max_terms)
    print(f"\nWith max_terms={max_terms}: fidelity {tree.fidelity_:.1%}, accuracy {tree.score(X_test, y_test):.1%}")
    print(tree.to_text())
