"""The real `onnxruntime` behind the modules that stand in for it.

Its tools need its own sessions: `quant_pre_process` makes one only to have the graph optimised.
"""

import importlib.util
import os
import sys
import threading
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

PACKAGE = "onnxruntime"
_EXTENSION = "onnxruntime_pybind11_state"
# Where programs import the classes and exceptions from, beside the package itself.
CAPI_MODULES = (_EXTENSION, "_pybind_state", "onnxruntime_inference_collection")

# The import system goes by these, and must see the stand-in's.
_IMPORT_ATTRIBUTES = {"__name__", "__spec__", "__path__", "__package__", "__loader__", "__class__"}


class RealPackage:
    """Loads the modules that were replaced when they are first needed, outside `sys.modules`."""

    def __init__(self, init_file: str) -> None:
        self.init_file = init_file
        self.folder = os.path.dirname(init_file)
        self.capi_folder = os.path.join(self.folder, "capi")
        self._modules: dict[str, ModuleType] = {}
        self._lock = threading.RLock()

    @classmethod
    def find(cls, path: list[str]) -> "RealPackage | None":
        for finder in sys.meta_path:
            spec = finder.find_spec(PACKAGE, path if finder is PathFinder else None)
            if spec and spec.origin and spec.submodule_search_locations:
                return cls(spec.origin)
        return None

    def module_class(self) -> type[ModuleType]:
        """For stand-ins that give the package's own code the real module's attributes."""
        prefix, load = self.folder + os.sep, self._load

        class StandIn(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                caller = sys._getframe().f_back
                is_tool = caller is not None and caller.f_code.co_filename.startswith(prefix)
                if is_tool and name not in _IMPORT_ATTRIBUTES:
                    real = load(self.__name__)
                    if hasattr(real, name):
                        return getattr(real, name)
                return super().__getattribute__(name)

        return StandIn

    def extension_attribute(self, name: str) -> object:
        """A name that only the real extension has, such as a routine of the quantisers."""
        extension = None if name.startswith("_") else self._load(f"{PACKAGE}.capi.{_EXTENSION}")
        if extension is None or not hasattr(extension, name):
            raise AttributeError(f"onnxjit.ort has no {name!r}")
        return getattr(extension, name)

    def _load(self, name: str) -> ModuleType:
        with self._lock:
            if name not in self._modules:
                # An extension enters itself in `sys.modules`, so it goes by its short name.
                if name.endswith(_EXTENSION):
                    spec = PathFinder.find_spec(_EXTENSION, [self.capi_folder])
                else:
                    parent = os.path.dirname(self.folder) if name == PACKAGE else self.capi_folder
                    spec = PathFinder.find_spec(name, [parent])
                if not (spec and spec.loader):
                    raise AttributeError(f"the package in {self.folder} has no module {name}")
                module = self._modules[name] = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(module)
                if name.endswith(_EXTENSION):
                    # The program's own call of this has reached only the stand-in.
                    module.disable_telemetry_events()
            return self._modules[name]
