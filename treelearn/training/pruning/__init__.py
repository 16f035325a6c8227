"""Pruning a grown tree, and selecting the pruning strength by cross-validation."""
