"""The packages of the extra."""

import importlib
from typing import Any

from .._errors import Unsupported


def import_extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise Unsupported(
            f"this needs the package {package} ({error}); install it, or the extra onnxjit[text]"
        ) from None
