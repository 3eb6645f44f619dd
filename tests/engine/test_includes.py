"""Includes point down the list of layers, and LLVM stays behind `jit/emit` and `jit/engine`."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

LAYERS = [
    "bindings/python",
    "bindings/java",
    "bindings/onnxruntime",
    "bindings/c",
    "jit/opencl",
    "jit/engine",
    "jit/cpu",
    "jit/emit",
    "core/tuner",
    "core/generation",
    "core/session",
    "core/export/compiler",
    "core/export",
    "core/source",
    "core/cache",
    "core/compile",
    "core/schedule",
    "core/lower",
    "core/passes",
    "core/onnx/ops",
    "core/onnx/build",
    "core/onnx/file",
    "core/interpreter",
    "core/ir",
    "core/target",
    "core/config",
    "core/export/library",
    "core/export/abi",
    "core/export/include",
    "core/runtime",
    "core/os",
    "core/base",
]

INCLUDES = [
    (path.relative_to(ROOT).as_posix(), header)
    for folder in ("bindings", "jit", "core")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".c", ".cpp", ".h", ".hpp")
    for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
]


def layer_of(path: str) -> str:
    return max((layer for layer in LAYERS if path.startswith(f"{layer}/")), key=len)


def includers(*prefixes: str) -> set[str]:
    return {path for path, header in INCLUDES if header.startswith(prefixes)}


def test_includes_point_down():
    own = [pair for pair in INCLUDES if pair[1].startswith(("bindings/", "jit/", "core/", ".."))]
    upward = [
        (path, header)
        for path, header in own
        if LAYERS.index(layer_of(header)) < LAYERS.index(layer_of(path))
    ]
    assert own and not upward


def test_only_emit_and_engine_include_llvm():
    users = includers("llvm/", "llvm-c/", "jit/emit/llvm_state.h")
    assert set(map(layer_of, users)) == {"jit/emit", "jit/engine"}
    assert {path for path in users if not path.endswith(".cpp")} == {"jit/emit/llvm_state.h"}


def test_only_the_importer_includes_onnx_and_protobuf():
    users = includers("onnx/", "google/protobuf/")
    assert users and all(path.startswith("core/onnx/") for path in users)


def test_only_the_os_layer_includes_posix():
    posix = ("sys/", "unistd.h", "fcntl.h", "dlfcn.h", "pthread.h", "sched.h", "spawn.h", "elf.h")
    layers = set(map(layer_of, includers(*posix, "link.h", "dirent.h", "signal.h", "pwd.h")))
    # onnx-mlir's public headers are compiled into users' programs, which have no `core/os`.
    assert layers - {"bindings/python", "bindings/onnxruntime"} == {
        "core/os",
        "core/export/include",
    }


def test_the_core_names_no_accelerator():
    sources = [path for path in (ROOT / "core").rglob("*") if path.suffix in (".cpp", ".h")]
    assert sources and not [path for path in sources if '"opencl"' in path.read_text()]


def test_the_other_languages_stand_on_the_c_interface():
    layers = set(map(layer_of, includers("core/", "jit/", "bindings/c/")))
    assert layers.isdisjoint({"bindings/python", "bindings/java", "bindings/onnxruntime"})
