"""`python -m onnxjit` is the `onnxjit` command."""

import sys

from .cli import main  # type: ignore[import-not-found, unused-ignore]  # The build adds it.

sys.exit(main())
