"""Loading and validation of the tables, models and option values that commands receive."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import pyarrow as pa

from treelearn.cli import terminal
from treelearn.cli.options import ReadArguments
from treelearn.data.choices import WeightType
from treelearn.data.labels import MAX_SPARSE_CLASSES
from treelearn.data.row_order import RowOrderWarning
from treelearn.evaluation.mixin import build_rule_metadata
from treelearn.io.batch_stream import ReadOptions
from treelearn.io.file_discovery import list_dataset_files
from treelearn.io.labeled_table import LabeledTable, read_labeled_table, read_partially_labeled_table
from treelearn.io.reader import read_frame
from treelearn.io.type_inference import ColumnParser, resolve_name
from treelearn.runtime.files import check_writable
from treelearn.runtime.progress import show_progress
from treelearn.serialization.load import SavedDiscretizer, SavedModel, SavedObject, read_model_file
from treelearn.training.metadata import TrainingMetadata

if TYPE_CHECKING:
    from treelearn.estimators.discretizer import Discretizer
    from treelearn.evaluation.top_rows import TreeOrRules
    from treelearn.rules.rule_list import RuleList


class SavedPredictor(NamedTuple):
    """The part of a saved tree or rule list that scoring and evaluation read."""

    model: TreeOrRules
    metadata: TrainingMetadata


def check_output_path(output_path: Path | None, *input_paths: str | Path | None) -> None:
    """Raise an error, before any work is done, if `output_path` is not writable or would overwrite an input."""
    if output_path is None:
        return
    check_writable(output_path)
    paths = [Path(file.path) for path in input_paths if path for file in list_dataset_files(path)]
    paths += [
        path.with_suffix(extension)
        for path in paths
        if path.suffix in (".names", ".data", ".test")
        for extension in (".names", ".data")
    ]
    if output_path.exists() and any(path.exists() and output_path.samefile(path) for path in paths):
        raise ValueError(f"{output_path} is also an input, and would be overwritten. Choose another output path.")


def load_classifier(path: Path) -> SavedModel:
    """Load a saved classifier's model and training metadata, without importing scikit-learn."""
    saved = read_model_file(path)
    if isinstance(saved, SavedDiscretizer):
        raise ValueError(f"{path} contains a Discretizer, not a tree.")
    if not isinstance(saved, SavedModel):
        raise ValueError(f"{path} contains rules, and this command requires a tree.")
    return saved._replace(model=_remove_required_representations(saved.model))


def load_tree_or_rules(path: Path) -> TreeOrRules:
    """Load a saved tree or rule list, without importing scikit-learn."""
    return load_predictor(path).model


def load_predictor(path: Path) -> SavedPredictor:
    """Load a saved tree or rule list, with what it stores about its sample weights."""
    saved = read_model_file(path)
    if isinstance(saved, SavedDiscretizer):
        raise ValueError(
            f"{path} contains a Discretizer, not a tree or rules. Apply it with treelearn discretize --load."
        )
    if isinstance(saved, SavedModel):
        return SavedPredictor(model=_remove_required_representations(saved.model), metadata=saved.metadata)
    return SavedPredictor(model=_remove_required_representations(saved), metadata=build_rule_metadata(saved))


def _remove_required_representations[Model: TreeOrRules](model: Model) -> Model:
    """Let an imported model read files, whose missing values and numbers have no Python representation."""
    columns = tuple(column._replace(required_representation=None) for column in model.schema.columns)
    return replace(model, schema=replace(model.schema, columns=columns))


def load_rule_list(path: Path, table: LabeledTable, weight_type: WeightType = "auto") -> RuleList:
    """Load a saved rule list, or parse a .rules file with the column types and the rows of `table`."""
    from treelearn.rules.parser import read_rules
    from treelearn.rules.rule_list import RuleList

    if path.suffix.lower() == ".rules":
        return read_rules(path, *table, weight_type=weight_type)
    if isinstance(saved := read_model_file(path), SavedModel | SavedDiscretizer):
        raise ValueError(f"{path} does not contain a rule list. Write one with treelearn rules or find-rules.")
    return RuleList(saved)


def load_discretizer(path: Path) -> Discretizer:
    """Load a saved Discretizer."""
    if not isinstance(saved := read_model_file(path), SavedDiscretizer):
        raise ValueError(f"{path} does not contain a Discretizer. Write one with treelearn discretize --save.")
    return to_estimator(saved, path)


def to_estimator(saved: SavedObject, path: Path) -> Any:
    """Build the classifier, Discretizer or RuleList for a saved model. This imports scikit-learn."""
    from treelearn.estimators import loading

    return loading.build_estimator(saved, path)


def read_labeled_rows(
    data_path: str,
    target: str | None,
    options: ReadOptions,
    weight_column: str | None,
    default_weight_column: str | None = None,
) -> LabeledTable:
    """Call `read_labeled_table` with a progress bar. `target` defaults to that of ``options.schema``."""
    if not (target := target or (options.schema.target if options.schema else None)):
        raise ValueError("The model does not store the name of its target column. Pass --target.")
    with show_progress("Reading"):
        table = read_labeled_table(data_path, target, options, weight_column, default_weight_column)
    if options.schema and len(options.schema.classes) > MAX_SPARSE_CLASSES:  # Not continuous, as training showed.
        return table._replace(y=table.y.astype("category"))
    return table


def read_model_rows(
    saved: SavedModel | SavedPredictor,
    data_path: str,
    target: str | None,
    read_arguments: ReadArguments,
    weight_column: str | None,
) -> LabeledTable:
    """Read the labeled rows of a table with a saved model's column types, and print the reader's notes."""
    options = ReadOptions(**read_arguments, schema=saved.model.schema)
    table = read_labeled_rows(data_path, target, options, weight_column, saved.metadata.sample_weight_name)
    terminal.print_notes(options.notes)
    return table


def read_all_rows(
    saved: SavedModel | SavedPredictor,
    data_path: str,
    target: str | None,
    read_arguments: ReadArguments,
    weight_column: str | None,
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """Like `read_model_rows`, but keep the unlabeled rows. The labels are None without a target column."""
    options = ReadOptions(**read_arguments, schema=saved.model.schema)
    with show_progress("Reading"):
        table = read_partially_labeled_table(
            data_path, target, options, weight_column, saved.metadata.sample_weight_name
        )
    terminal.print_notes(options.notes)
    return table


def read_single_row(
    model: TreeOrRules,
    data_path: str | None,
    row_number: int | None,
    assignments: list[str],
    read_arguments: ReadArguments,
) -> pd.Series:
    """Return a row of a table (`row_number` is 1-based) or of missing values, updated by COLUMN=VALUE `assignments`."""
    names = model.schema.names
    options = ReadOptions(**read_arguments, schema=model.schema)
    row = pd.Series(None, names, object)
    if data_path:
        frame = read_frame(data_path, options)
        if (row_number is None and len(frame) != 1) or (row_number or 1) > len(frame):
            raise ValueError(
                f"{data_path} has {len(frame):,} rows. Select one with --row, or use predict --reason for all."
            )
        row = frame.astype(object).iloc[(row_number or 1) - 1]
    if malformed := [entry for entry in assignments if "=" not in entry]:
        raise ValueError(f"--set takes COLUMN=VALUE, not {malformed[0]!r}.")
    values = {resolve_name(name, names): [value] for name, value in (entry.split("=", 1) for entry in assignments)}
    for name, column in ColumnParser(options, ",").parse_table(pa.table(values)).items():
        row[name] = column.iloc[0]
    return row


def resolve_columns(requested: Sequence[str] | None, X: pd.DataFrame) -> list[str]:
    """Return the columns of `X` that match the `requested` names, ignoring letter case and whitespace."""
    return [resolve_name(name, list(X.columns)) for name in requested or ()]


def resolve_categorical(requested: Sequence[str] | None, X: pd.DataFrame, y: pd.Series) -> tuple[list[str], pd.Series]:
    """Return the columns of `X` that ``--categorical`` names, and `y`, as a Categorical if it names the target."""
    names = [resolve_name(name, [*X.columns, str(y.name)]) for name in requested or ()]
    if y.name in names:
        y = y.astype(pd.CategoricalDtype(pd.Series(list(y.drop_duplicates())).dropna().sort_values()))
    return [name for name in names if name != y.name], y


@contextlib.contextmanager
def stop_on_row_counters() -> Iterator[None]:
    """Raise ValueError instead of `RowOrderWarning`, because on the command line nobody has chosen the columns."""
    try:
        with warnings.catch_warnings(action="error", category=RowOrderWarning):
            yield
    except RowOrderWarning as warning:
        raise ValueError(str(warning)) from None


def resolve_class_name(model: TreeOrRules, requested: str | None) -> str | None:
    """Return the model's class that matches `requested`, ignoring letter case and whitespace. None stays None."""
    return requested and resolve_name(requested, model.schema.class_names, "class")


def parse_costs(entries: list[str], class_names: list[str]) -> dict[tuple[str, str], float]:
    """Parse entries such as Yes=5 into misclassification costs, keyed by (true class, predicted class)."""
    costs: dict[tuple[str, str], float] = {}
    for entry in entries:
        name, _, cost = entry.rpartition("=")
        if not name or not cost.replace(".", "", 1).isdecimal():
            raise ValueError(f"--cost takes a class and a number, as in Yes=5, not {entry!r}.")
        true_class = resolve_name(name, class_names, "class")
        costs |= {(true_class, predicted): float(cost) for predicted in class_names if predicted != true_class}
    return costs
