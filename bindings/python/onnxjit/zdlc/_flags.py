"""The flags of onnx-mlir that are not options of a session."""

from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    value_name: str | None = None
    """None for a switch. In square brackets, the value may be left out, and only follows "="."""
    help: str = ""


class Product(NamedTuple):
    extension: str
    stage: str
    """Of `onnxjit.dump`, if the product is a text."""
    help: str


PRODUCTS = {
    "EmitLib": Product(".so", "", "A shared library (the default)."),
    "EmitJNI": Product(".jar", "", "A jar with the library and the package com.ibm.onnxmlir."),
    "EmitObj": Product(".o", "", "An object file, to be linked with libcruntime.a."),
    "EmitONNXIR": Product(".onnx.mlir", "graph", "The graph of fused kernels, as text."),
    "EmitONNXBasic": Product(".onnx.mlir", "graph", "The same."),
    "EmitMLIR": Product(".onnx.mlir", "program", "The steps and buffers of a run, as text."),
    "EmitLLVMIR": Product(".onnx.mlir", "llvm", "LLVM IR, as text."),
}

# Libraries have no accelerator's code, so these give the CPU's at the same stage.
ACCELERATOR_PRODUCTS = {"EmitZHighIR": "EmitONNXIR", "EmitZLowIR": "EmitMLIR"}

LEVELS = ("O0", "O1", "O2", "O3")

FLAGS = (
    Flag("o", "BASE", "The output's path without its extension; by default the model's."),
    Flag("mcpu", "NAME", "The CPU: z13 to z17, x86-64-v4, native... By default any."),
    Flag("march", "NAME", "An architecture, or a CPU as for --mcpu."),
    Flag("mtriple", "TRIPLE", "The architecture: s390x-ibm-loz, aarch64-linux-gnu, x86_64-linux."),
    Flag("maccel", "NNPA|NONE", "Libraries run on the CPU, so NNPA gives a warning."),
    Flag("tag", "TAG", "Added to the entry points' names; by default the output's name, or NONE."),
    Flag("parallel", None, "Run on all usable cores, or on OMP_NUM_THREADS of them."),
    Flag("threads", "N", "Run on that many cores."),
    Flag("assume", "NODE:1,2", "A value that fixes a rank or an axis, and only a run would give."),
    Flag("store-constants-to-file", None, "Put large weights into BASE.constants.bin (on)."),
    Flag("constants-to-file-single-threshold", "KB", "Which weights count; by default 1."),
    Flag("constants-to-file-total-threshold", "GB", "What they have to exceed; by default 2."),
    Flag("customEnvFlags", "VARIABLE", "Take further flags from this one, not ONNX_MLIR_FLAGS."),
    Flag("print-runtime-dir", None, "Print the folder with include/ and lib/."),
    Flag("print-output-path", None, "Print the output's path, and compile nothing."),
    Flag("json", None, "Print the result as JSON."),
    Flag("v", None, "Print the linker's command."),
    Flag("version", None, "Print the version."),
    Flag("help", None, "Print this."),
)

# What these ask for always holds.
NEEDLESS = (*map(Flag, LEVELS), Flag("verifyInputTensors"))

# These steer parts of onnx-mlir that have no counterpart here.
IGNORED_SWITCHES = """
    preserveMLIR preserveLLVMIR preserveBitcode preserveLocations printIR printBytecode
    disable-simd disable-constant-prop disable-krnl-op-fusion disable-memref-prefetch
    disable-recompose disable-quantization-zero-point disable-compiler-stick-unstick
    invokeOnnxVersionConverter useOnnxModelTypes allowSorting useOldBufferization
    enable-fast-math enable-timing enable-conv-opt-pass enable-bound-check enable-safe-code-gen
    enable-compiler-stick-unstick enable-zhigh-to-onnx enable-zhigh-decompose-stick-unstick
    enable-zhigh-perf-model enable-memory-bundling enable-simd-data-layout simd-data-layout
    nnpa-saturation nnpa-disable-saturation nnpa-enable-scalar-bcast-binary
    onnx-op-transform-report onnx-const-prop-round-fp-to-int omit-compile-info
    mlir-timing mlir-disable-threading mlir-pass-statistics mlir-print-debuginfo
    mlir-print-ir-before-all mlir-print-ir-after-all mlir-print-ir-after-change
    mlir-print-ir-after-failure mlir-print-ir-module-scope
    nnpa-cpu-dql nnpa-cpu-dql-scale disable-zhigh-to-onnx EmitZNONE onnx-hybrid-pass
    do-not-emit-full-mlir-code enable-krnl-buffer-reuse use-old-bufferization
"""
IGNORED_VALUES = """
    modelSize opt-report Xopt Xllc mllvm L l j parallelize-ops functions-to-decompose
    repeatOnnxTransform onnx-op-transform-threshold onnx-const-prop-expansion-bound
    onnx-const-prop-disable-pattern instrument-signature instrument-onnx-node
    nnpa-placement-heuristic nnpa-quant-op-types mlir-elide-elementsattrs-if-larger
    mlir-elide-resource-strings-if-larger mlir-print-ir-before mlir-print-ir-after
    nnpa-epsilon ops-for-call decompose-op-in-onnx report-heap-before report-heap-after
"""
IGNORED = (
    *(Flag(name) for name in IGNORED_SWITCHES.split()),
    *(Flag(name, "VALUE") for name in IGNORED_VALUES.split()),
    Flag("nnpa-quant-dynamic", "[VALUE]"),
)

# The value of these may follow the letter at once: -L/usr/lib.
JOINED = ("L", "l", "j")
