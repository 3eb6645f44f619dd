#include "jit/engine/blake3.h"

#include <llvm-c/blake3.h>

namespace oj {

Digest blake3(std::string_view bytes) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, bytes.data(), bytes.size());
  Digest digest{};
  llvm_blake3_hasher_finalize(&hasher, digest.data(), digest.size());
  return digest;
}

}  // namespace oj
