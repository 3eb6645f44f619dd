"""Programs that were written for ONNX Runtime, with their own models and real inputs.

`table` is the place to start from. Nothing is imported here, because `recording` runs in the
applications' environments.
"""
