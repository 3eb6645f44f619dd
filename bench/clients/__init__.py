"""Programs on the published clients of ONNX Runtime, which know nothing of onnxjit."""
