"""Parsing and validation of the ``steering`` parameter: a nested dict with one specification per constrained node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import NotRequired, TypedDict

from treelearn.data.categories import CategoryGroups, ensure_list
from treelearn.data.input_types import ClassLabel, ColumnKey
from treelearn.data.schema import format_unknown_name_error
from treelearn.data.validation import check_choice, check_integer

MAX_FORCED_DEPTH = 200
HISTORY_KEY = "history"  # The key under which a steering file lists the editor's calls. Fitting ignores it.


class TermSpec(TypedDict):
    """One term of a linear combination in ``steering``."""

    column: ColumnKey
    times: NotRequired[float]
    categories: NotRequired[Sequence[object]]


class LinearCombinationSpec(TypedDict):
    """The value of ``split`` for an oblique split."""

    terms: Sequence[TermSpec]
    decimals: int
    ratio: NotRequired[bool]


@dataclass(frozen=True)
class ForcedSplitSpec:
    """A forced split, a forced leaf, or limits for the subtree that is trained at a node.

    The fields up to ``validation`` are the keys of ``steering``, which docs/forced-splits.md describes.
    """

    split: ColumnKey | LinearCombinationSpec | None = None
    cuts: Sequence[object] | None = None
    groups: CategoryGroups | None = None
    discretizer: object = None
    gaps: int | None = None  # The branch for missing values, numbered from 1.
    leaf: bool = False
    name: str | None = None
    decision: ClassLabel | None = None
    max_leaf_nodes: int | None = None
    max_depth: int | None = None
    min_samples_leaf: float | None = None
    exclude: Sequence[ColumnKey] = ()
    # Root only. False disables cross-validated scores; a dict is the ``steering`` that their folds use instead.
    validation: bool | Mapping[str | int, object] = True
    branches: Mapping[int, ForcedSplitSpec] = field(default_factory=dict)  # Keyed by branch number, from 1.
    branch_path: str = ""  # The branch numbers from the root to this node, such as "1.3".

    def __post_init__(self) -> None:
        split_keys = [key for key in ("cuts", "groups", "discretizer") if getattr(self, key) is not None]
        if len(split_keys) > 1:
            raise ValueError(f"Pass {split_keys[0]} or {split_keys[1]}, not both.")
        if self.split is None and (split_keys or self.branches or self.gaps is not None):
            subject = "A branch" if self.branches else "gaps"
            raise ValueError(f"{split_keys[0] if split_keys else subject} needs a column to split.")
        if self.is_leaf and self.split is not None:
            raise ValueError("A leaf cannot be split, and only a leaf has a name or a decision.")
        if (self.is_leaf or self.split is not None) and (self.max_leaf_nodes or self.max_depth):
            raise ValueError("max_leaf_nodes and max_depth apply to a learned branch, not to a forced split or leaf.")
        if self.name is not None and not (isinstance(self.name, str) and self.name.strip()):
            raise ValueError(f"name must be a non-empty string, not {self.name!r}.")
        if isinstance(self.split, Mapping) and not {"terms", "decimals"} <= self.split.keys():
            raise ValueError(f"split must name a column, not {self.split!r:.60}.")
        if not isinstance(self.validation, bool | Mapping) or (self.branch_path and self.validation is not True):
            raise ValueError("validation must be a boolean or a steering dict, and applies only to the root.")
        check_choice("leaf", self.leaf, (True, False))
        for key in ("gaps", "max_leaf_nodes", "max_depth"):
            check_integer(key, getattr(self, key), 1, allow_none=True)
        object.__setattr__(self, "exclude", ensure_list(self.exclude))

    @property
    def is_leaf(self) -> bool:
        """Whether the node is forced to be a leaf."""
        return self.leaf or self.name is not None or self.decision is not None

    @property
    def is_column_split(self) -> bool:
        """Whether the node is split on a single column, as opposed to a linear combination."""
        return self.split is not None and not isinstance(self.split, Mapping)

    def count_leaves(self) -> int:
        """Return the leaf budget that the forced splits and the size limits of their subtrees require."""
        if self.split is None:
            return self.max_leaf_nodes or 1
        listed_count = len(ensure_list(self.cuts)) + 1 if self.cuts is not None else len(ensure_list(self.groups or ()))
        branch_count = max(2, listed_count, self.gaps or 0, *self.branches)
        return branch_count + sum(child.count_leaves() - 1 for child in self.branches.values())

    def iter_preorder(self) -> Iterator[ForcedSplitSpec]:
        """Yield this specification and those of its descendants."""
        yield self
        for child in self.branches.values():
            yield from child.iter_preorder()


SPEC_KEYS = [
    spec_field.name for spec_field in fields(ForcedSplitSpec) if spec_field.name not in ("branches", "branch_path")
]


def create_steering_error(branch_path: str, cause: Exception | str) -> ValueError:
    """Return an error whose message is that of ``cause``, prefixed with its location in ``steering``."""
    location = f"Steering, branch {branch_path}" if branch_path else "Steering"
    return ValueError(f"{location}: {cause}")


def parse_forced_splits(steering: object, branch_path: str = "") -> ForcedSplitSpec:
    """Parse a node's dict and those of its branches. Column names are not checked against a schema here."""
    if not isinstance(steering, Mapping):
        message = f"it must be a dict such as {{'split': 'Contract'}}, not {steering!r:.60}."
        raise create_steering_error(branch_path, message)
    if branch_path.count(".") >= MAX_FORCED_DEPTH:
        raise ValueError(f"The steering is more than {MAX_FORCED_DEPTH} splits deep.")
    children = {int(key): value for key, value in steering.items() if str(key).isdecimal()}
    branches = {
        branch_number: parse_forced_splits(child, f"{branch_path}.{branch_number}".lstrip("."))
        for branch_number, child in children.items()
    }
    settings = {key: value for key, value in steering.items() if not str(key).isdecimal()}
    if not branch_path:
        settings.pop(HISTORY_KEY, None)
    try:
        if unknown_keys := [key for key in settings if key not in SPEC_KEYS]:
            raise ValueError(format_unknown_name_error("setting", unknown_keys[0], SPEC_KEYS))
        if 0 in branches:
            raise ValueError("Branches are numbered from 1.")
        return ForcedSplitSpec(**settings, branches=branches, branch_path=branch_path)
    except ValueError as error:
        raise create_steering_error(branch_path, error) from None
