"""Models exported from PyTorch. This package runs in the exporters' environment."""
