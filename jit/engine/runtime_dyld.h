#pragma once

#include <memory>

namespace llvm::orc {
class ExecutionSession;
class ObjectLayer;
}  // namespace llvm::orc

namespace oj {

/// A layer that links with RuntimeDyld, for a host that LLVM's JITLink does not support.
std::unique_ptr<llvm::orc::ObjectLayer> runtime_dyld_layer(llvm::orc::ExecutionSession& session);

}  // namespace oj
