"""Seeded random graphs, judged by a float64 evaluation in NumPy and by ONNX Runtime."""
