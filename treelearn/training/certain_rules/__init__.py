"""Detection of a certain rule that a tree has fragmented.

A certain rule is one or two conditions whose rows all have the same class. If it covers few rows, stronger splits
precede it and scatter those rows over many branches, in most of which they are too few to support a split.

`single_features` and `feature_pairs` propose rules on bins, `thresholds` makes them exact, `confirmation` tests them,
and `insertion` puts their splits at the top of a tree.
"""
