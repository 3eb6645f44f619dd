"""Puts `onnxjit.ort` in the place of the `onnxruntime` package."""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import _library, errors
from ._real_package import CAPI_MODULES, PACKAGE, RealPackage

_ORIGIN = "onnxjit.ort"
# On `sys.path`, the first makes `import onnxruntime` switch. The second answers
# `importlib.metadata.version("onnxruntime")`, by which libraries detect the package.
_SWITCH_FOLDER = os.path.join(os.path.dirname(os.path.realpath(__file__)), "_switch")
_METADATA_FOLDER = os.path.join(_SWITCH_FOLDER, "metadata")


def install() -> None:
    """Makes `import onnxruntime` give this interface, in this process. A second call is harmless.

    If the real package is installed, its tools such as `onnxruntime.quantization` still import,
    and go on using its own sessions.

    Raises:
        RuntimeError: The real package has been imported, so that some code would go on using it.
    """
    if loaded := sys.modules.get(PACKAGE):
        if loaded.__spec__ and loaded.__spec__.origin == _ORIGIN:
            return
        raise RuntimeError("onnxjit.ort.install() must come before the first import of onnxruntime")

    _library.load()  # A native library that depends on ONNX Runtime's by name now finds this.
    interface = importlib.import_module(_ORIGIN)
    real = RealPackage.find(path_without_switch())
    kind = real.module_class() if real else ModuleType
    folders = [_library.FOLDER, real.folder] if real else [_library.FOLDER]
    package = _add_module(kind(PACKAGE), _exports(interface), folders)
    vars(package)["__version__"] = interface.__version__
    _add_module(ModuleType(f"{PACKAGE}.capi"), {}, [real.capi_folder] if real else [])
    names = _exports(interface) | _exports(errors)
    if real:
        package.__file__ = real.init_file  # Its tools look for their data beside it.
        names["__getattr__"] = real.extension_attribute
    elif _METADATA_FOLDER not in sys.path:
        sys.path.append(_METADATA_FOLDER)
    for name in CAPI_MODULES:
        _add_module(kind(f"{PACKAGE}.capi.{name}"), names)


def install_in_children() -> None:
    """Makes the Python processes that this one starts switch when they import `onnxruntime`."""
    folders = [folder for folder in (_SWITCH_FOLDER, _METADATA_FOLDER) if folder not in sys.path]
    if _METADATA_FOLDER in folders and RealPackage.find(path_without_switch()):
        folders.remove(_METADATA_FOLDER)
    sys.path[1:1] = folders  # `multiprocessing` hands this on, and `subprocess` the environment.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (*folders, os.getenv("PYTHONPATH"))))


def path_without_switch() -> list[str]:
    """`sys.path` as it finds the real package."""
    return [folder for folder in sys.path if folder != _SWITCH_FOLDER]


def _exports(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in module.__all__}


def _add_module(
    module: ModuleType, contents: dict[str, object], folders: list[str] | None = None
) -> ModuleType:
    spec = ModuleSpec(module.__name__, loader=None, origin=_ORIGIN)
    spec.submodule_search_locations = folders
    vars(module).update(contents, __spec__=spec, __package__=spec.parent)
    if folders is not None:
        module.__path__ = folders
    sys.modules[spec.name] = module
    parent, _, child = spec.name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
    return module
