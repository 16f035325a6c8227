"""Export of a model as text, SQL, Python, PMML and ONNX."""
