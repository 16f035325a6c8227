"""The export methods of trees and rule lists. Each imports its dependencies only when it is called."""

from collections.abc import Sequence
from typing import Literal

from treelearn.data.choices import DialectName
from treelearn.export.intermediate import DecisionProgram


class ExportMixin:
    """Adds the export methods to a model that can be converted to an `DecisionProgram`."""

    @property
    def _outcome_column_name(self) -> str:
        """The name of the output column that has the node or rule number."""
        return "node"

    def _build_program(self, allow_fractional: bool = True) -> DecisionProgram:
        raise NotImplementedError

    def to_sql(
        self,
        table: str = "data",
        dialect: DialectName = "duckdb",
        keep: Sequence[str] = (),
        exact_names: bool = False,
        node: bool = True,
    ) -> str:
        """Generate a SELECT statement that returns the prediction, one probability per class, and the node.

        Parameters
        ----------
        table : str, default="data"
            The table or view to score. Dots separate the parts of a qualified name.
        dialect : str, default="duckdb"
            The SQL engine: ``duckdb``, ``sqlite``, ``postgres``, ``mysql`` (also for MariaDB),
            ``bigquery``, ``snowflake``, ``spark`` or ``tsql``.
        keep : sequence of str, default=()
            Input columns to select before the results, such as a primary key.
        exact_names : bool, default=False
            Snowflake only. If True, identifiers are not converted to upper case, as is required for a table that
            was created with quoted identifiers.
        node : bool, default=True
            If True, add a last column ``node`` with the number that ``apply`` returns. For rules that are not the
            leaves of a tree, the column is named ``rule``. If rules have names, a column ``rule_name`` precedes it.

        Returns
        -------
        str
            The SQL statement. Its results are NULL for a row with text that is not a valid number or date, or with a
            number where categories such as 1.1 and 1.10 require text, unless the engine raises an error.

        Raises
        ------
        ValueError
            If the dialect cannot express a column's type, or if the statement exceeds BigQuery's limit of 1 MB.
        """
        from treelearn.export.sql import export_sql

        node_branches = self._build_program(allow_fractional=False).branches if node else None
        return export_sql(
            self._build_program(), table, dialect, keep, exact_names, node_branches, self._outcome_column_name
        )

    def to_python(self, returns: Literal["probabilities", "class", "rule_name"] = "probabilities") -> str:
        """Generate one Python function, without imports, that scores a row given as a dict.

        Parameters
        ----------
        returns : {"probabilities", "class", "rule_name"}, default="probabilities"
            ``"probabilities"`` defines ``predict_proba(row)``, which returns a dict from class to probability.
            ``"class"`` defines ``predict(row)``, which returns the class label. For rules that have names,
            ``"rule_name"`` defines ``get_rule_name(row)``, which returns that of the first matching rule, or None.

        Returns
        -------
        str
            The source code.
        """
        from treelearn.export.python import export_python

        return export_python(self._build_program(), returns)

    def to_pmml(self) -> str:
        """Generate PMML 4.4 that outputs the prediction, ``probability(class)`` for each class, and the node.

        Returns
        -------
        str
            The XML document. If rules have names, it also outputs ``rule_name``.
        """
        from treelearn.export.pmml import export_pmml

        return export_pmml(self._build_program(), self._outcome_column_name)

    def to_onnx(self) -> bytes:
        """Generate an ONNX model with one input per used column, and the outputs ``label`` and ``probabilities``.

        Returns
        -------
        bytes
            The serialized model. If rules have names, it has a third output, ``rule_name``.
        """
        from treelearn.export.onnx import export_onnx

        return export_onnx(self._build_program())
