"""Reading of Parquet files."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

import treelearn as tl


def test_declared_types_bypass_inference(tmp_path):
    table = pd.DataFrame(
        {
            "name": ["Yes", None, "yes ", "?", "Total"],
            "version": ["1.10", None, "1.1", "1.1", "2"],
            "until": np.array(["9999-12-31", "NaT", "2026-01-01", "2026-01-02", "NaT"], "datetime64[us]"),
            "id": pd.array([2**62 + 1, None, 1, 2, None], "int64[pyarrow]"),
        }
    )
    arrow_table = pa.Table.from_pandas(table).replace_schema_metadata()
    pyarrow.parquet.write_table(arrow_table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    pd.testing.assert_frame_equal(tl.read_table(tmp_path / "t.parquet"), table)
    versions = table[["version"]].dropna()
    assert tl.ID3Classifier().fit(versions, list("abbc")).score(versions, list("abbc")) == 1


def test_interval_is_read_as_iso_duration(tmp_path):
    duckdb.sql("SELECT unnest([INTERVAL '1 month 3 days 1.5 seconds', NULL]) AS wait").write_parquet(
        str(tmp_path / "t.parquet")
    )
    assert tl.read_table(tmp_path / "t.parquet")["wait"].fillna("").tolist() == ["P1M3DT1.500S", ""]
