"""Size limits on inputs and models."""

MAX_CLASSES = 2_000
MAX_CATEGORIES = 1_000_000
MAX_COLUMNS = 200_000
MAX_ROWS = 2_000_000_000
MAX_TREE_ELEMENTS = 200_000_000  # n_nodes * n_classes.
MAX_FILE_BYTES = 2_000_000_000  # The size of a saved model.
MAX_SPARSE_ELEMENTS = 200_000_000  # n_rows * n_columns of a sparse matrix or ARFF file, which is converted to dense.
MAX_WEIGHT = 1e15
