"""Single operators and short chains, beside ONNX Runtime."""
