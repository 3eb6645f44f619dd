#pragma once

namespace oj::emit {

/// Makes LLVM throw where it would abort: an Internal error, or std::bad_alloc. This library's LLVM
/// is its own, so the host's is not affected.
///
/// LLVM is built without exceptions, and they pass through it without tidying up. Whoever catches
/// one has to abandon the LLVM objects that were in use, rather than destroy them.
void make_llvm_throw();

}  // namespace oj::emit
