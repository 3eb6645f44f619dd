"""What it costs to reach onnxjit from each language."""
