"""Seeded random graphs, with which the JIT is held to the interpreter and to ONNX Runtime."""
