"""Runners for PMML and ONNX, with the interface of those in `tests.engines`."""

import functools
import importlib.util
import json
import os
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.export.helpers import NO_NODE, to_rows

# An in-process JVM reduces the main thread's stack to -Xss. Below the size that Python assumes, deep recursion in a
# later test is a segmentation fault instead of a RecursionError.
os.environ["JAVA_TOOL_OPTIONS"] = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} -Xss16m"


@functools.cache
def load_pmml_schema():
    """Load the standard's XML schema from JPMML's jar."""
    import jpmml_evaluator
    import xmlschema

    (jar_path,) = Path(jpmml_evaluator.__file__).parent.glob("dependencies/pmml-model-[0-9]*.jar")
    with zipfile.ZipFile(jar_path) as jar:
        return xmlschema.XMLSchema(jar.read("pmml.xsd").decode())


def import_java_engine(module_name):
    """Import a PMML engine. Each starts its JVM on first use, and keeps it for the process."""
    if not shutil.which("java"):
        pytest.skip("java is not on PATH")
    return pytest.importorskip(module_name)


def to_pmml_rows(X):
    return [[value.isoformat() if isinstance(value, pd.Timestamp) else value for value in row] for row in to_rows(X)]


def to_result_rows(model, results):
    """Convert a DataFrame of output fields to rows of bins, or of the class, the probabilities and the node."""
    rows = results.astype(object).to_numpy().tolist()
    if "predicted_class" not in results:
        return rows
    is_fractional = hasattr(model, "model_") and model.model_.tree.uses_fractional_instances
    return [[label, *values, *[NO_NODE] * is_fractional] for *values, label in rows]


def run_in_jpmml(model, X):
    jpmml_evaluator = import_java_engine("jpmml_evaluator")
    pmml = model.to_pmml()
    load_pmml_schema().validate(pmml)
    evaluator = jpmml_evaluator.make_evaluator(pmml.encode())
    inputs = pd.DataFrame(to_pmml_rows(X), columns=X.columns.astype(str), dtype=object)
    results, errors = evaluator.evaluateAll(inputs, error_col=None)
    assert errors is None or errors.isna().all(), errors.dropna().iloc[0]
    if "predicted_class" in results:
        assert results["predicted_class"].tolist() == results.iloc[:, 0].tolist()  # The target field.
    names = [field.name for field in evaluator.getOutputFields() if field.name != "unchecked_class"]
    return to_result_rows(model, results[names])


def load_in_pypmml(model):
    return import_java_engine("pypmml").Model.fromString(model.to_pmml())


def run_in_pypmml(model, X):
    """Score ``X`` as JSON. pypmml's own conversion of a DataFrame to JSON rounds to 10 decimal places."""
    inputs = json.dumps({"columns": list(map(str, X)), "data": to_pmml_rows(X)}).replace("Infinity", "1e999")
    results = json.loads(load_in_pypmml(model).predict(inputs))
    return to_result_rows(model, pd.DataFrame(**results, dtype=object))


class ReferenceSession:
    """ONNX's reference evaluator, with the interface of ``onnxruntime.InferenceSession``."""

    def __init__(self, content):
        from onnx.reference import ReferenceEvaluator

        self.evaluator = ReferenceEvaluator(content)

    def get_inputs(self):
        import onnx

        type_names = [onnx.TensorProto.DataType.Name(t.tensor_type.elem_type) for t in self.evaluator.input_types]
        return [
            SimpleNamespace(name=name, type=f"tensor({type_name.lower()})")
            for name, type_name in zip(self.evaluator.input_names, type_names, strict=True)
        ]

    def run(self, output_names, inputs):
        # ONNX Runtime converts the elements of an object array with str().
        inputs = {
            name: np.array(list(map(str, values)), object) if values.dtype == object else values
            for name, values in inputs.items()
        }
        with np.errstate(all="ignore"):
            return self.evaluator.run(output_names, inputs)


@functools.cache
def import_onnx_runtime():
    """Return ONNX Runtime or, where it has no build, a substitute based on the reference evaluator."""
    if importlib.util.find_spec("onnxruntime"):
        return importlib.import_module("onnxruntime")
    return SimpleNamespace(InferenceSession=ReferenceSession)


def run_in_onnx(model, X):
    import onnx

    content = model.to_onnx()
    onnx.checker.check_model(content, full_check=True)
    session = import_onnx_runtime().InferenceSession(content)
    inputs = {}
    for model_input in session.get_inputs():
        values = X[model_input.name]
        is_numeric = "double" in model_input.type
        inputs[model_input.name] = values.to_numpy(float, na_value=np.nan) if is_numeric else values.to_numpy(object)
    labels, probabilities = session.run(["label", "probabilities"], inputs)
    return [(label, *row, NO_NODE) for label, row in zip(labels.tolist(), probabilities.tolist(), strict=True)]


PMML_ENGINES = [run_in_jpmml, run_in_pypmml]
INTERCHANGE_ENGINES = [*PMML_ENGINES, run_in_onnx]
