"""Where the zoo keeps what it makes."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxjit-dev"
MODELS = CACHE / "models"
