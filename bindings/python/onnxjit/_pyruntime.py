"""Signatures and entry points as onnx-mlir's PyRuntime writes them.

A library gets its signatures from core/compat, which the C interface does not offer to sessions.
"""

import os
from typing import Any

import numpy as np

from ._records import Port

_TYPE_NAMES = {"bool": "i1", "object": "string"}


def signature(ports: list[Port], opening: str) -> str:
    """JSON whose every space matters: clients take it apart by searching for text."""
    return opening + " , ".join(map(_entry, ports)) + "\n]"


def entry_points(path: str | None) -> list[str]:
    if path is None:
        return ["run_main_graph"]
    tag, _ = os.path.splitext(os.path.basename(path))
    return ["run_main_graph", f"run_main_graph_{tag.lower()}"]


def _entry(port: Port) -> str:
    import json  # Few programs ask for a signature, and all of them import this module.

    dims = " , ".join(str(size) if isinstance(size, int) else "-1" for size in port.shape or [])
    name = json.dumps(port.name, ensure_ascii=False)
    entry = f'   {{ "type" : "{_type_name(port.dtype)}" , "dims" : [{dims}] , "name" : {name} }}\n'
    return f'   {{"seq" : {entry} }}\n' if port.kind == "sequence" else entry


def _type_name(dtype: np.dtype[Any] | None) -> str:
    name = "none" if dtype is None else dtype.name
    return _TYPE_NAMES.get(name) or name.replace("float", "f").replace("int", "i")
