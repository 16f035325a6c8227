"""Evaluation of features and models: rankings, metrics, cross-validation, drift, stability and split tables."""
