"""The ``treelearn discretize`` command."""

import csv
import math
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments, drop_unset
from treelearn.data.choices import BinEncoding
from treelearn.runtime.files import check_extension
from treelearn.runtime.progress import show_progress

if TYPE_CHECKING:
    import pandas as pd

    from treelearn.estimators.discretizer import Discretizer

type ManualBins = dict[str, list[object]]  # By column name: cut points, or lists of categories that share a bin.


def discretize_columns(
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    target: Annotated[str | None, Option("--target", "-t", help="The label column, for a supervised method.")] = None,
    target_class: options.TargetClassOption = None,
    method: Annotated[
        str | None, Option(help="mdlp, chimerge, equal_width, ... By default mdlp; without a target, equal_frequency.")
    ] = None,
    cut_placement: Annotated[
        str | None, Option(help="shortest (the default) for cut points with few digits, or midpoint, as in textbooks.")
    ] = None,
    columns: Annotated[list[str] | None, Option("--column", help="Discretize only this column. Repeatable.")] = None,
    categorical_columns: options.CategoricalOption = None,
    max_bins: Annotated[int | None, Option("--max-bins", "--bins", help="Maximum number of bins per column.")] = None,
    min_fraction: Annotated[float | None, Option("--min-share", help="Minimum fraction of rows in a bin.")] = None,
    monotonic: Annotated[str | None, Option(help="auto, increasing (1), decreasing (-1), peak or valley.")] = None,
    special_values: Annotated[
        list[float] | None, Option("--special", help="A value that gets a separate bin. Repeatable.")
    ] = None,
    cuts: Annotated[list[str] | None, Option(metavar="COLUMN=30,35,40", help="Manual cut points. Repeatable.")] = None,
    groups: Annotated[
        list[str] | None, Option("--together", metavar="COLUMN=A,B", help="Categories that share a bin. Repeatable.")
    ] = None,
    encode: Annotated[
        str | None, Option(help="The encoding for -o: labels (the default), ordinal, onehot, woe or mean.")
    ] = None,
    save_path: Annotated[Path | None, Option("--save", help="Save the bins to this JSON file.")] = None,
    load_path: Annotated[Path | None, Option("--load", help="Load saved bins, and compare them with DATA.")] = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    output_path: options.TableOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Discretize columns, and show each bin's row count and class rates. With -o, also write the binned table.

    Example: treelearn discretize customers.csv --target Churn --max-bins 5 --cuts tenure=12,24 --save bins.json
    """
    import pyarrow as pa

    import treelearn
    from treelearn.cli import inputs, terminal
    from treelearn.data.labels import find_missing_labels
    from treelearn.discretizers.transform import restore_unbinned_columns
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.io.labeled_table import extract_weights, has_name
    from treelearn.io.reader import read_frame
    from treelearn.io.type_inference import resolve_name
    from treelearn.io.writers import check_table_extension, write_table

    inputs.check_output_path(output_path, data_path, load_path)
    inputs.check_output_path(save_path, data_path)
    check_table_extension(output_path)
    check_extension(save_path, "json")
    if save_path and output_path and save_path.resolve() == output_path.resolve():
        raise ValueError("--save and -o name the same file.")
    constraints = drop_unset(
        max_bins=max_bins,
        min_share=min_fraction,
        special_values=special_values or None,
        monotonic=int(monotonic) if monotonic in ("1", "-1") else monotonic,
    )
    if load_path and (constraints or method or cut_placement or columns or categorical_columns or target_class):
        raise ValueError("--load does not refit the bins. Change them with --cuts or --together, or fit new ones.")
    discretizer = inputs.load_discretizer(load_path) if load_path else None
    schema = discretizer._schema if discretizer else None
    read_options = ReadOptions(**read_arguments, schema=schema, expected_columns=[target] if target else ())
    notes = read_options.notes
    with show_progress("Discretizing"):
        X = read_frame(data_path, read_options)
        file_columns = list(X.columns)
        if schema and not target and schema.target and has_name(schema.target, X.columns):
            target = schema.target
        y = X.pop(resolve_name(target, file_columns)) if target else None
        X, weights = extract_weights(X, weight_column, None)
        names = list(X.columns)
        manual_bins = _parse_manual_bins(cuts, groups, names)
        X_train, y_train, train_weights = X, y, weights
        if y is not None:
            is_labeled = ~find_missing_labels(y)
            X_train, train_weights = X[is_labeled], None if weights is None else weights[is_labeled]
            categorical_columns, y_train = inputs.resolve_categorical(categorical_columns, X, y[is_labeled])
            if not is_labeled.all() and (not load_path or manual_bins):
                notes.append(f"Excluded {(~is_labeled).sum():,} row(s) with a missing value for {target!r}.")
        if discretizer is None:
            methods = _select_methods(method, columns, names, has_target=y is not None)
            if y is None and (target_class or encode == "woe" or "monotonic" in constraints):
                raise ValueError("--class, --monotonic and --encode woe require --target.")
            discretizer = treelearn.Discretizer(
                methods | manual_bins,
                output=cast(BinEncoding, encode or "labels"),
                target_class=target_class and _parse_class_label(target_class, y_train),
                categorical_features=inputs.resolve_columns(categorical_columns, X) or None,
                **drop_unset(cut_placement=cut_placement),
                weight_type=weight_type,
                **constraints,
            ).fit(X_train, y_train, train_weights)
        else:
            discretizer.set_params(**drop_unset(output=encode))
            for name, bins in manual_bins.items():
                parameter = "groups" if isinstance(bins[0], list) else "cuts"
                discretizer = discretizer.with_bins(name, X_train, y_train, train_weights, **{parameter: bins})
        categorical_names = [column.name for column in discretizer._schema.columns if column.is_categorical]
        unbinned = [name for name in categorical_names if name not in discretizer.n_bins_]
        if output_path and unbinned and discretizer.output == "woe":
            notes.append(f"{unbinned[0]!r} has no bins, and is unchanged. To encode categories, fit with --encode woe.")
        if save_path:
            discretizer.save(save_path)
        if output_path:
            binned = restore_unbinned_columns(discretizer.transform(X), X, y, discretizer._schema)
            binned = binned if weights is None else binned.assign(**{str(weights.name): weights})
            binned = binned if discretizer.output == "onehot" else binned[file_columns]
            write_table([pa.Table.from_pandas(binned, preserve_index=False)], output_path)
    if not discretizer.n_bins_:
        notes.append("There is no numeric column to discretize.")
    terminal.print_notes(notes)
    if load_path:
        _print_bins(discretizer, as_json, X, None if y is None else y.where(is_labeled), weights)
    else:
        _print_bins(discretizer, as_json)
    if save_path:
        terminal.print_notes([f"Saved {save_path}."])


def _parse_manual_bins(cuts: list[str] | None, groups: list[str] | None, names: list[str]) -> ManualBins:
    """Parse the COLUMN=A,B entries of ``--cuts`` and ``--together``."""
    from treelearn.data.schema import parse_literal
    from treelearn.io.type_inference import resolve_name

    bins: ManualBins = {}
    for entries, are_cuts in ((cuts, True), (groups, False)):
        for entry in entries or ():
            name, _, value_list = entry.partition("=")
            if not value_list:
                raise ValueError(f"--cuts and --together take a column and a list, as in tenure=12,24, not {entry!r}.")
            values = next(csv.reader([value_list], skipinitialspace=True))
            bins.setdefault(resolve_name(name, names), []).extend(map(parse_literal, values) if are_cuts else [values])
    return bins


def _select_methods(
    method: str | None, columns: list[str] | None, names: list[str], has_target: bool
) -> dict[str | EllipsisType, object]:
    """Map each of `columns`, or the key ``...`` for all columns, to the discretization method."""
    from treelearn.discretizers import METHODS
    from treelearn.io.type_inference import resolve_name

    method = method or ("auto" if has_target else "equal_frequency")
    if not has_target and method in METHODS and METHODS[method].supervised:
        raise ValueError(f"The method {method} is supervised. Pass --target.")
    return {resolve_name(name, names): method for name in columns} if columns else {...: method}


def _parse_class_label(text: str, y: pd.Series) -> object:
    from treelearn.data.schema import parse_literal
    from treelearn.io.type_inference import resolve_name

    return parse_literal(text) if y.dtype.kind in "fiub" else resolve_name(text, list(map(str, y.unique())), "class")


def _print_bins(
    discretizer: Discretizer,
    as_json: bool,
    X_new: pd.DataFrame | None = None,
    y_new: pd.Series | None = None,
    weights: pd.Series | None = None,
) -> None:
    """Print each column's bin table and a summary, compared with `X_new` and `y_new` if they are given."""
    from treelearn.cli import terminal

    summary = discretizer.summary(X_new, y_new, weights)
    tables = {
        name: discretizer.table(name, X_new, y_new, weights) for name in discretizer.n_bins_ if name in summary.index
    }
    if as_json:
        definitions = {name: {"cuts": cuts} for name, cuts in discretizer.cuts_.items()}
        definitions |= {name: {"groups": groups} for name, groups in discretizer.groups_.items()}
        tables = {name: table.replace([-math.inf, math.inf], math.nan) for name, table in tables.items()}  # JSON: null.
        terminal.print_json({name: definitions[name] | {"bins": table} for name, table in tables.items()})
        return
    for name, table in tables.items():
        terminal.print_heading(name)
        terminal.print_table(table.drop(columns=["lower", "upper"], errors="ignore"))  # The labels show the edges.
    if len(tables) > 1 or X_new is not None:
        terminal.print_heading("All columns")
        terminal.print_table(summary.dropna(axis=1, how="all").reset_index())
