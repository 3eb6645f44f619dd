"""A 4-bit language model beside ONNX Runtime and llama.cpp."""
