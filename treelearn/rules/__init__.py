"""Rule lists extracted from a tree, found by search or parsed from text, and explanations of predictions."""
