"""A fitted model: its tree, probabilities, decision rule and text formatting. It does not depend on training."""
