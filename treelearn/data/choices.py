"""Literal types of the public parameters that take one of a few values."""

from typing import Literal

type CriterionName = Literal["entropy", "gain_ratio", "gini"]
type SplitScore = Literal["auto", "gain", "mdl", "smoothed"]
type DiscretizationScope = Literal["local", "global"]
type CategoricalSplit = Literal["subset", "multiway"]
type MissingStrategy = Literal["branch", "fractional"]
type PruningMethod = Literal["auto", "significance", "pessimistic", "cost_complexity"]
type ChiSquareStatistic = Literal["pearson", "likelihood_ratio"]
type SmoothingMethod = Literal["laplace", "hierarchical"]
type WeightType = Literal["auto", "frequency", "sampling"]
type MonotonicDirection = Literal["increasing", "decreasing", 1, -1]
type MonotonicTrend = MonotonicDirection | Literal["auto", "peak", "valley"]
type BinEncoding = Literal["ordinal", "labels", "onehot", "woe", "mean"]
type CutPlacement = Literal["shortest", "midpoint"]
type DialectName = (
    Literal["duckdb", "sqlite", "postgres", "mysql", "bigquery", "snowflake", "spark", "tsql"]
    | Literal["postgresql", "mariadb", "t-sql", "sqlserver"]  # Aliases.
)
