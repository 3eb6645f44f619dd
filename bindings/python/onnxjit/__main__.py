"""`python -m onnxjit` is the `onnxjit` command."""

import sys

from .cli import main  # type: ignore[import-not-found]  # The build brings it here.

sys.exit(main())
