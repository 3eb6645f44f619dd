#include "core/target/target.h"

#include <algorithm>
#include <array>

namespace oj {
namespace {

// Each row of a tile keeps its address in a general register, of which x86 has few.
constexpr int kMaxTileRows = 8;

// The share of the peak that a tile of 1 to 4 vectors reaches, relative to the widest.
constexpr std::array kTileEfficiency{0.6, 0.92, 0.97, 1.0};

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

int64_t panel_width(const Target& target, const Dim& columns, DType dtype) {
  const int64_t lanes = target.lanes(dtype);
  if (!columns.is_constant()) return 2 * lanes;
  const int64_t all = ceil_div(columns.value(), lanes);
  const auto cost = [&](int vectors) {
    // A last panel that is narrower has no more rows in its tiles than the others.
    constexpr double kLastPanelEfficiency = 0.9;
    const int64_t rest = all % vectors;
    const double last =
        rest == 0 ? 0
                  : static_cast<double>(rest) / (kTileEfficiency[rest - 1] * kLastPanelEfficiency);
    return static_cast<double>(all - rest) / kTileEfficiency[vectors - 1] + last;
  };
  int best = widest_tile(target);
  for (int vectors = best - 1; vectors >= 1; --vectors) {
    if (cost(vectors) < cost(best)) best = vectors;
  }
  return best * lanes;
}

bool multiplies_in_groups(const Target& target, DType element, const Dim& depth) {
  if (!exact_div(depth, group_size(element))) return false;
  switch (element) {
    case DType::U8: return target.has("avx2");
    case DType::I16: return target.has("avx2") || (target.has("sse2") && target.vector_bytes == 16);
    case DType::BF16: return target.has("avx512bf16");
    default: return false;
  }
}

RegisterTile register_tile(const Target& target, int vectors) {
  // Beside the sums there is one row of the right operand, one element of the left, and without
  // fused multiply-add a product.
  const int spare = target.vector_registers - vectors - (target.has_fma ? 1 : 2);
  return {std::min(spare / vectors, kMaxTileRows), vectors};
}

}  // namespace oj
