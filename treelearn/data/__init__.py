"""Schema inference and encoding of input tables: column types, labels, weights, duplicate rows and folds."""
