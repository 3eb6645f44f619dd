"""Benchmarks of onnxjit beside ONNX Runtime and OpenVINO, and the models they run."""

import os

# ONNX Runtime reports usage to its makers unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
