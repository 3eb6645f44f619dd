#include "core/target/target.h"

#include <algorithm>
#include <array>

namespace oj {
namespace {

// Each row of a tile keeps its address in a general register, of which x86 has few.
constexpr int kMaxTileRows = 8;

struct CacheSize {
  std::string_view cpu_prefix;
  int64_t l2_kibibytes;
};

// The first match counts. A level of x86-64 gets the size that is usual among its CPUs.
constexpr auto kCacheSizes = std::to_array<CacheSize>({
    {"sapphirerapids", 2048},
    {"emeraldrapids", 2048},
    {"graniterapids", 2048},
    {"icelake-server", 1280},
    {"tigerlake", 1280},
    {"alderlake", 1280},
    {"skylake-avx512", 1024},
    {"cascadelake", 1024},
    {"cooperlake", 1024},
    {"znver4", 1024},
    {"znver5", 1024},
    {"x86-64-v4", 1024},
    {"neoverse", 1024},
});
constexpr int64_t kUsualL2 = 512 << 10;

// A larger figure is of a cache that several cores share, and a smaller one is a hypervisor's
// error.
constexpr int64_t kSmallestL2 = 256 << 10;
constexpr int64_t kLargestL2 = 2 << 20;

int64_t l2_by_name(std::string_view cpu) {
  const auto* known = std::ranges::find_if(
      kCacheSizes, [&](const CacheSize& row) { return cpu.starts_with(row.cpu_prefix); });
  return known == kCacheSizes.end() ? kUsualL2 : known->l2_kibibytes << 10;
}

}  // namespace

Target Target::describe(std::string triple, std::string cpu, std::vector<std::string> features,
                        int64_t l2_bytes) {
  std::ranges::sort(features);
  Target target{std::move(triple), std::move(cpu), std::move(features)};
  target.l2_bytes =
      l2_bytes > 0 ? std::clamp(l2_bytes, kSmallestL2, kLargestL2) : l2_by_name(target.cpu);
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
  } else if (target.has("avx")) {
    target.vector_bytes = 32;
  }
  return target;
}

bool Target::has(std::string_view feature) const {
  return std::binary_search(features.begin(), features.end(), feature);
}

Target Target::with(std::string_view feature) const {
  Target more = *this;
  more.features.emplace(std::ranges::lower_bound(more.features, feature), feature);
  return more;
}

Target Target::without(std::string_view prefix) const {
  Target fewer = *this;
  std::erase_if(fewer.features, [&](const std::string& name) { return name.starts_with(prefix); });
  return fewer;
}

int widest_tile(const Target& target) { return target.vector_registers >= 32 ? 4 : 2; }

RegisterTile register_tile(const Target& target, int vectors, int right_registers) {
  // Beside the sums there is one row of the right operand, one element of the left, and without
  // fused multiply-add a product.
  const int spare = target.vector_registers - vectors * right_registers - (target.has_fma ? 1 : 2);
  return {std::min(spare / vectors, kMaxTileRows), vectors};
}

}  // namespace oj
