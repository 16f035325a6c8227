"""Fitting and scoring Dask DataFrames. Only this package imports Dask."""
