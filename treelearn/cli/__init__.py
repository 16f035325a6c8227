"""The command-line interface. Commands import NumPy, pandas and numba when they run, so that ``--help`` is fast."""
