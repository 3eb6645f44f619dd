#pragma once

namespace llvm::orc {
class ObjectLinkingLayer;
}

namespace oj {

/// If ONNXJIT_PERF_MAP is set, has `layer` name what it links in /tmp/perf-PID.map, where Linux's
/// perf looks up the names of generated code.
void name_kernels_for_perf(llvm::orc::ObjectLinkingLayer& layer);

}  // namespace oj
