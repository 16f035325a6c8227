"""The schema of a saved file's content, which msgspec validates. ``field(name=...)`` sets the key in the file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from treelearn.data.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_COLUMNS, MAX_TREE_ELEMENTS
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES, MAX_TERMS
from treelearn.data.schema import ColumnType, Representation

Index = Annotated[int, Meta(ge=0, lt=2**31)]
BranchIndex = Annotated[int, Meta(ge=-2, lt=2**31)]  # The negative values are `STOP` and `FRACTIONAL`.
CategoryBitset = Annotated[int, Meta(ge=0, lt=2**MAX_TERM_CATEGORIES)]
NonNegative = Annotated[float, Meta(ge=0, le=1e300)]
Positive = Annotated[float, Meta(gt=0, le=1e300)]
Probability = Annotated[float, Meta(ge=0, le=1)]


class StrictRecord(Struct, forbid_unknown_fields=True):
    """A JSON object without unknown keys. Fields that have a default are absent from an earlier format."""


class ColumnRecord(StrictRecord):
    """The serialized form of `Column`."""

    name: str
    column_type: ColumnType = field(name="kind")
    categories: Annotated[tuple[str | int | float | bool, ...], Meta(max_length=MAX_CATEGORIES)]
    has_missing_values: bool = field(name="has_gaps")
    timezone: str | None
    from_text: bool
    text_format: Literal[".", ",", "dmy", "mdy", "ymd"] | None = field(default=None, name="spelling")
    symbols: tuple[str, ...] = ()
    na_values: tuple[str, ...] = field(default=(), name="gap_words")
    note: str | None = None
    aliases: tuple[tuple[str, str], ...] = ()
    threshold_decimals: Annotated[int, Meta(ge=0, le=15)] | None = None
    has_implicit_missing_branch: bool = False
    is_binary: bool = False
    required_representation: Representation | None = None
    unsupported_ranges: tuple[tuple[float, float], ...] = ()
    may_be_boolean: bool = False


class LinearCombinationRecord(StrictRecord):
    """The serialized form of `LinearCombination`."""

    terms: Annotated[list[tuple[Index, float, CategoryBitset]], Meta(min_length=1, max_length=MAX_TERMS)]
    decimals: Annotated[int, Meta(ge=0, le=22)]
    is_ratio: bool


class SchemaRecord(StrictRecord):
    """The serialized form of `Schema`."""

    columns: Annotated[list[ColumnRecord], Meta(min_length=1, max_length=MAX_COLUMNS)]
    classes: Annotated[list[object], Meta(min_length=1, max_length=MAX_CLASSES)]
    class_dtype: Annotated[
        str, Meta(pattern=r"^(object|bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[[mun]?s\])$")
    ]
    declared_order: list[Index]
    target_name: str | None = field(name="target")
    has_column_names: bool = field(name="named")
    group_column: str | None = field(default=None, name="groups")
    linear_combinations: tuple[LinearCombinationRecord, ...] = field(default=(), name="sums")


class TreeRecord(StrictRecord):
    """Lists with one entry per node, in breadth-first order. The last two are concatenated over all nodes."""

    split_types: list[Literal[0, 1, 2, 3]] = field(name="test")
    features: list[Index] = field(name="column")
    n_children: list[Index]
    n_split_values: list[Index] = field(name="n_keys")
    missing_branches: list[BranchIndex] = field(name="gap_branch")
    other_branches: list[BranchIndex] = field(name="other_branch")
    counts: list[list[NonNegative]]
    split_values: list[float] = field(name="keys")
    category_branches: list[Index] = field(name="branches")


class ModelRecord(StrictRecord, tag="tree", tag_field="type"):
    """A fitted classifier."""

    estimator: Literal["TreeClassifier", "C45Classifier", "ID3Classifier", "CHAIDClassifier"]
    parameters: dict[str, object]
    schema: SchemaRecord
    tree: TreeRecord
    class_weights: list[NonNegative]
    costs: list[list[float]] | None
    smoothing: Literal["laplace", "hierarchical"] | None
    smoothing_strength: NonNegative
    monotonic_constraints: list[tuple[Index, Literal[1, -1]]] = field(name="monotonic")
    pruning_curve: list[list[float]] | None
    pruning_standard_errors: list[list[NonNegative]] | None = None
    weight_name: str | None = field(default=None, name="weights")
    has_groups: bool = field(default=False, name="grouped")
    pruned_leaf_counts: tuple[Annotated[int, Meta(ge=1)], ...] = field(default=(), name="cut_to")
    weight_per_observation: Positive | None = field(default=None, name="unit")
    weight_type: Literal["auto", "frequency", "sampling"] = "auto"
    unweighted_row_count: Annotated[int, Meta(ge=1, lt=2**53)] | None = None
    is_imported: bool = False
    is_refreshed: bool = field(default=False, name="refreshed")
    threshold: tuple[Index, Probability] | None = None
    surrogate_counts: list[list[NonNegative]] | None = field(default=None, name="taught")
    rare_class: Index | None = None
    fidelity: NonNegative | None = None
    leaf_names: tuple[tuple[Index, str], ...] = ()
    leaf_decisions: tuple[tuple[Index, Index], ...] = ()
    evidence: list[tuple[NonNegative, NonNegative, Annotated[float, Meta(le=0, ge=-1e300)]]] | None = None
    splits_without_missing: tuple[Index, ...] = ()


# Feature index, lower bound, upper bound, category codes ([0] or [] for a numeric feature), and includes_missing.
ConditionRecord = tuple[Index, float | None, float | None, list[Annotated[int, Meta(ge=-1)]], bool]


class RuleRecord(StrictRecord):
    """The serialized form of `Rule`."""

    number: Annotated[int, Meta(ge=0, le=MAX_TREE_ELEMENTS)]
    conditions: list[ConditionRecord]
    probabilities: list[Probability]
    decision: Index
    expected_rates: list[Probability] | None = None
    name: str | None = None


class DecisionListRecord(StrictRecord, tag="rules", tag_field="type"):
    """The serialized form of `DecisionList`. The last entry of ``rules`` is the default rule."""

    schema: SchemaRecord
    rules: Annotated[list[RuleRecord], Meta(min_length=1)]
    counts: list[list[NonNegative]]
    set_indices: list[Index] = field(name="sets")
    rule_indices: list[Index] = field(name="places")
    weight_per_observation: Positive = field(name="unit")
    class_weights: list[NonNegative]
    costs: list[list[float]] | None
    threshold: tuple[Index, Probability] | None
    target_class: Index | None = field(name="target")
    has_leaf_rules: bool = field(name="of_leaves")
    has_patterns: bool = True
    weight_type: Literal["auto", "frequency", "sampling"] = "auto"


class BinsRecord(StrictRecord):
    """The serialized form of `ColumnBins`."""

    column_index: Index = field(name="column")
    cuts: list[float]
    category_bins: list[Index] = field(name="groups")
    special_values: list[object] = field(name="special")
    counts: list[list[NonNegative]]
    event_class: Index | None = field(default=None, name="event")
    has_integer_labels: bool = field(default=False, name="whole")
    means: list[float] | None = None


class DiscretizerRecord(StrictRecord, tag="discretizer", tag_field="type"):
    """A fitted `Discretizer`."""

    parameters: dict[str, object]
    schema: SchemaRecord
    bins: list[BinsRecord]
