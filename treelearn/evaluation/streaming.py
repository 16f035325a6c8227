"""Prediction and top-k selection for files of any size, one batch of rows at a time."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import check_weights
from treelearn.evaluation.top_rows import (
    RowScores,
    TopRowSelector,
    TreeOrRules,
    build_result_columns,
    compute_row_scores,
    find_unused_name,
)
from treelearn.io.batch_stream import ReadOptions, normalize_name
from treelearn.io.excel_writer import DECIMAL_FORMAT, PERCENT_FORMAT, create_field
from treelearn.io.file_discovery import DatasetFile, list_dataset_files
from treelearn.io.labeled_table import extract_weights
from treelearn.io.output_conversion import unify_schemas
from treelearn.io.reader import open_table
from treelearn.io.type_inference import ColumnParser, resolve_name
from treelearn.model.reasons import format_node_reasons
from treelearn.runtime.progress import report_progress

if TYPE_CHECKING:
    from distributed import Client


class RankingConfig(NamedTuple):
    """The class whose expected rate ranks the rows of a file, and the sources of their values and weights."""

    class_index: int
    value: float | str | None  # One number for all rows, or the name of a column.
    weight_column: str | None


class ScoredBatch(NamedTuple):
    """Unparsed rows with the result columns appended and, given a `RankingConfig`, their ranking keys."""

    table: pa.Table
    scores: RowScores | None


def with_numeric_columns(model: TreeOrRules, names: Iterable[str]) -> Schema:
    """Return a schema for reading a file, with `names` as numeric columns. The model's inputs keep their types."""
    schema = model.schema
    columns = list(schema.columns)
    indices = {normalize_name(column.name): index for index, column in enumerate(columns)}
    for name in names if schema.has_column_names else ():
        index = indices.setdefault(normalize_name(name), len(columns))
        if index == len(columns):
            columns.append(Column(name, ColumnType.NUMBER))
        elif index not in model.input_columns:
            columns[index] = Column(columns[index].name, ColumnType.NUMBER)
    return replace(schema, columns=tuple(columns))


def predict_files(
    model: TreeOrRules,
    path: str,
    options: ReadOptions,
    include_reason: bool,
    client: Client | None = None,
    ranking: RankingConfig | None = None,
    normalizes_values: bool = False,
) -> Iterator[ScoredBatch]:
    """Yield the scored batches of the files at `path`, in order.

    With `normalizes_values`, parsed numbers and dates replace their source text, in a locale-independent format.
    With a Dask `client`, each file is one task. The reader's notes are appended to ``options.notes``.
    """
    reasons = format_node_reasons(model) if include_reason else None
    score_files = functools.partial(_score_batches, model, reasons, ranking, normalizes_values)
    if client is None:
        yield from score_files(options, list_dataset_files(path))
        return
    from treelearn.distributed.files import map_files

    predict_file = functools.partial(_predict_file, score_files, replace(options, notes=[]))
    for batches, notes in map_files(client, path, predict_file):
        options.notes.extend(notes)
        yield from batches


def _predict_file(
    score_files: functools.partial[Iterator[ScoredBatch]], options: ReadOptions, file: DatasetFile
) -> tuple[list[ScoredBatch], list[str]]:
    return list(score_files(options, [file])), options.notes


def _score_batches(
    model: TreeOrRules,
    reasons: np.ndarray | None,
    ranking: RankingConfig | None,
    normalizes_values: bool,
    options: ReadOptions,
    files: Sequence[DatasetFile],
) -> Iterator[ScoredBatch]:
    names = [name for name in (ranking.value, ranking.weight_column) if isinstance(name, str)] if ranking else []
    for batch, X in _parse_batches(model, options, files, names):
        yield _score_batch(model, _normalize_values(batch, X) if normalizes_values else batch, X, reasons, ranking)


def _normalize_values(batch: pa.Table, X: pd.DataFrame) -> pa.Table:
    """Format the numbers and dates of `X` into `batch`. They stay strings, so that all batches have one schema."""
    for name, column in X.items():
        with contextlib.suppress(ValueError):  # A name that matches no single column of the file.
            index = batch.column_names.index(resolve_name(name, batch.column_names))
            if column.dtype.kind in "fiM" and batch.field(index).type == pa.string():
                batch = batch.set_column(index, batch.field(index), pa.array(column).cast(pa.string()))
    return batch


def _parse_batches(
    model: TreeOrRules, options: ReadOptions, files: Sequence[DatasetFile], numeric_names: list[str]
) -> Iterator[tuple[pa.Table, pd.DataFrame]]:
    """Yield each unparsed batch together with the model's input columns and `numeric_names`, parsed."""
    schema = with_numeric_columns(model, numeric_names)
    options = replace(options, schema=schema)
    parsed_names = None
    if schema.has_column_names:
        parsed_names = {schema.names[index] for index in model.input_columns}
        parsed_names |= {resolve_name(name, schema.names) for name in numeric_names}
    for file_index, file in enumerate(files):
        with open_table(file, options) as stream:
            parser = ColumnParser(options, stream.delimiter)
            for batch in stream.batches:
                for name in numeric_names:
                    resolve_name(name, batch.column_names)  # Its error suggests the names in the file.
                yield batch, parser.parse_table(batch, parsed_names)
                report_progress((file_index + (stream.get_progress() if stream.get_progress else 0)) / len(files))


def _score_batch(
    model: TreeOrRules, batch: pa.Table, X: pd.DataFrame, reasons: np.ndarray | None, ranking: RankingConfig | None
) -> ScoredBatch:
    """Append the result columns to `batch`, whose parsed columns are `X`."""
    table = TableAdapter(X)
    routing = model.route_table(table)
    scores = None
    if ranking:
        value = resolve_name(ranking.value, table.names) if isinstance(ranking.value, str) else ranking.value
        weight_column = extract_weights(X, ranking.weight_column)[1]
        if weight_column is not None and (weight_column == 0).all():  # Valid in one batch, unlike in a full table.
            weights = np.zeros(len(X))
        else:
            weights = check_weights(weight_column, len(X))
        scores = compute_row_scores(model, table, routing, ranking.class_index, value, weights)
    for name, column in build_result_columns(model, routing, scores, reasons).items():
        is_fraction = name == "expected_rate" or name.startswith("probability_")
        number_format = PERCENT_FORMAT if is_fraction else DECIMAL_FORMAT if name == "expected_value" else None
        field = create_field(find_unused_name(name, batch.column_names), column.type, number_format)
        batch = batch.append_column(field, column)
    return ScoredBatch(batch, scores)


def collect_top_rows(batches: Iterable[ScoredBatch], selector: TopRowSelector) -> pa.Table:
    """Return the rows that `selector` keeps, from `predict_files` with a `RankingConfig`."""
    top_rows: list[pa.Table] = []
    for first_batch in (remaining := iter(batches)):
        # A merge copies the selection. Adding at least as many rows each time keeps the total cost linear.
        group, row_count = [first_batch], len(first_batch.table)
        while row_count < sum(map(len, top_rows)) and (batch := next(remaining, None)):
            group.append(batch)
            row_count += len(batch.table)
        tables, scores = zip(*group, strict=True)
        keys = RowScores._make(
            None if parts[0] is None else np.concatenate(parts) for parts in zip(*scores, strict=True)
        )
        top_rows = [pa.concat_tables(unify_schemas([*top_rows, *tables])).take(selector.add_batch(keys))]
    return top_rows[0]
