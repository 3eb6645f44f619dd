"""Puts `onnxjit.ort` in the place of the `onnxruntime` package."""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from . import errors

_PACKAGE = "onnxruntime"
_EXTENSION = "onnxruntime_pybind11_state"
_ORIGIN = "onnxjit.ort"
# Where programs import the classes and exceptions from, beside the package itself.
_CAPI_MODULES = (_EXTENSION, "_pybind_state", "onnxruntime_inference_collection")


def install() -> None:
    """Makes `import onnxruntime` give this interface, in this process. A second call is harmless.

    If the real package is installed, its tools such as `onnxruntime.quantization` still import.

    Raises:
        RuntimeError: The real package has been imported, so that some code would go on using it.
    """
    if loaded := sys.modules.get(_PACKAGE):
        if loaded.__spec__ and loaded.__spec__.origin == _ORIGIN:
            return
        raise RuntimeError("onnxjit.ort.install() must come before the first import of onnxruntime")

    interface = importlib.import_module(_ORIGIN)
    real = importlib.util.find_spec(_PACKAGE)
    folders = list(real.submodule_search_locations or []) if real else []
    capi_folders = [os.path.join(folder, "capi") for folder in folders]

    package = _add_module(_PACKAGE, _exports(interface), folders)
    vars(package)["__version__"] = interface.__version__
    if real and real.origin:
        package.__file__ = real.origin  # Its tools look for their data beside it.
    _add_module(f"{_PACKAGE}.capi", {}, capi_folders)
    names = _exports(interface) | _exports(errors) | {"__getattr__": _fallback(capi_folders)}
    for name in _CAPI_MODULES:
        _add_module(f"{_PACKAGE}.capi.{name}", names)
    if not real:
        from ._distribution import StandInFinder  # importlib.metadata is slow to import.

        sys.meta_path.append(StandInFinder())


def _exports(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def _add_module(
    name: str, contents: dict[str, object], folders: list[str] | None = None
) -> ModuleType:
    spec = ModuleSpec(name, loader=None, origin=_ORIGIN)
    spec.submodule_search_locations = folders
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(contents)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
    return module


def _fallback(folders: list[str]) -> Callable[[str], object]:
    """Finds a name in the real extension, which has the routines that the quantisers import."""

    @functools.cache
    def extension() -> ModuleType | None:
        spec = PathFinder.find_spec(_EXTENSION, folders)
        if not (spec and spec.loader):
            return None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def find(name: str) -> object:
        if name.startswith("_") or not hasattr(extension(), name):
            raise AttributeError(f"onnxjit.ort has no {name!r}")
        return getattr(extension(), name)

    return find
