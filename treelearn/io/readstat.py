"""Reader for SPSS, Stata and SAS files, based on pyreadstat."""

from pathlib import Path

import pandas as pd

from treelearn.data.encoding import to_categories
from treelearn.io.batch_stream import BatchStream, ReadOptions

READSTAT_FUNCTIONS = {  # By file extension.
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
MAX_UNLABELED_CODES = 10  # A column with more is numeric, and its labels only mark special values.


def read_statistical_file(path: Path, options: ReadOptions) -> BatchStream:
    """Read an SPSS, Stata or SAS file. Columns with value labels become Categoricals, in the order of their codes."""
    import pyreadstat

    try:
        read_file = getattr(pyreadstat, READSTAT_FUNCTIONS[path.suffix.lower()])
        frame, metadata = read_file(str(path), dates_as_pandas_datetime=True, encoding=options.encoding)
        labels_by_column = metadata.variable_value_labels
        if (catalog_path := path.with_suffix(".sas7bcat")).exists():
            formats = pyreadstat.read_sas7bcat(str(catalog_path), encoding=options.encoding)[1].value_labels
            labels_by_column = {name: formats.get(key, {}) for name, key in metadata.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(str(error)) from error
    for name in frame.select_dtypes(exclude=["number", "datetime"]):
        frame[name] = frame[name].mask(frame[name] == "")  # These formats store a missing string as "".
    model_columns = {column.name: column for column in options.schema.columns} if options.schema else {}
    for name, labels in labels_by_column.items():
        codes = pd.Index(frame[name].dropna().unique()).sort_values()
        n_unlabeled = len(codes.difference(list(labels)))  # A label may belong only to a user-missing value.
        is_coded = n_unlabeled < len(codes) and n_unlabeled <= MAX_UNLABELED_CODES
        if labels and (model_columns[name].is_categorical if name in model_columns else is_coded):
            pairs = zip(codes, to_categories(codes), strict=True)
            categories = {code: labels.get(code, str(default_label)) for code, default_label in pairs}
            frame[name] = pd.Categorical(frame[name].map(categories), list(dict.fromkeys(categories.values())))
    return BatchStream.from_frame(frame)
