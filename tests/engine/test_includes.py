"""Includes point down the list of layers, and LLVM stays behind `jit/emit` and `jit/engine`."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

LAYERS = [
    "bindings/python",
    "bindings/java",
    "bindings/c",
    "jit/opencl",
    "jit/engine",
    "jit/kernels",
    "jit/emit",
    "core/session",
    "core/cache",
    "core/plan",
    "core/passes",
    "core/onnx",
    "core/interpreter",
    "core/ir",
    "core/target",
    "core/compat",
    "core/runtime",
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
    return "/".join(path.split("/")[:2])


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
    assert set(map(layer_of, includers("onnx/", "google/protobuf/"))) == {"core/onnx"}


def test_the_other_languages_stand_on_the_c_interface():
    layers = set(map(layer_of, includers("core/", "jit/", "bindings/c/")))
    assert layers.isdisjoint({"bindings/python", "bindings/java"})
