#include "jit/emit/failures.h"

#include <llvm/Support/ErrorHandling.h>

#include <mutex>
#include <new>

#include "core/base/error.h"

namespace oj::emit {

void make_llvm_throw() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler(
        [](void*, const char* reason, bool) { internal_error("LLVM failed: {}", reason); });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  });
}

}  // namespace oj::emit
