"""Element types as NumPy knows them."""

from typing import Any

import numpy as np


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype of the element type that the C interface calls `name`."""
    if name == "string":
        return np.dtype(object)
    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401 - teaches NumPy the narrow types, and is slow to import

    return np.dtype(name)


def spelling(dtype: np.dtype[Any]) -> str:
    """How a program would write `dtype`."""
    return f"{'np' if dtype.type.__module__ == 'numpy' else 'ml_dtypes'}.{dtype.name}"
