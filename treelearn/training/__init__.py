"""The training pipeline: lookahead, growth, cross-validation, and pruning or budget search."""
