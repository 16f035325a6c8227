"""Oblique splits. Each node proposes a linear combination, which the grower bins and splits as its last feature."""
