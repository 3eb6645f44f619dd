"""What turns a language model's token ids into text. It needs the extra `onnxjit[text]`."""
