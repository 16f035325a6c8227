"""The public estimators: thin wrappers around the other packages. Only this package imports scikit-learn."""
