#include "core/target/target.h"

#include <algorithm>

namespace oj {
namespace {

// Each row of a tile keeps its address in a general register, of which x86 has few.
constexpr int kMaxTileRows = 8;

}  // namespace

Target Target::describe(std::string triple, std::string cpu, std::vector<std::string> features) {
  std::ranges::sort(features);
  Target target{std::move(triple), std::move(cpu), std::move(features)};
  if (!target.triple.starts_with("x86")) {
    // NEON and z/Architecture's vector facility.
    target.vector_registers = 32;
    target.has_fma = true;
    return target;
  }
  target.has_fma = target.has("fma");
  if (target.has("avx512vl") && target.has("avx512bw") && target.has("avx512dq")) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.l2_bytes = 1 << 20;
  } else if (target.has("avx")) {
    target.vector_bytes = 32;
  }
  return target;
}

bool Target::has(std::string_view feature) const {
  return std::binary_search(features.begin(), features.end(), feature);
}

int widest_tile(const Target& target) { return target.vector_registers >= 32 ? 4 : 2; }

RegisterTile register_tile(const Target& target, int vectors) {
  // Beside the sums there is one row of the right operand, one element of the left, and without
  // fused multiply-add a product.
  const int spare = target.vector_registers - vectors - (target.has_fma ? 1 : 2);
  return {std::min(spare / vectors, kMaxTileRows), vectors};
}

}  // namespace oj
