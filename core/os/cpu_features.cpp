#include "core/os/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/util.h"

namespace oj {
namespace {

#if defined(__x86_64__)

enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };

// The bits of XCR0 that say that the system saves a feature's registers.
constexpr uint32_t kYmm = 0x6;
constexpr uint32_t kZmm = 0xe6;
constexpr uint32_t kApx = 1 << 19;
constexpr uint32_t kAmd = 0x80000001;

struct Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  int bit;
  uint32_t state = 0;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"sse3", 1, 0, kEcx, 0},
    {"ssse3", 1, 0, kEcx, 9},
    {"fma", 1, 0, kEcx, 12, kYmm},
    {"sse4.1", 1, 0, kEcx, 19},
    {"sse4.2", 1, 0, kEcx, 20},
    {"movbe", 1, 0, kEcx, 22},
    {"popcnt", 1, 0, kEcx, 23},
    {"avx", 1, 0, kEcx, 28, kYmm},
    {"f16c", 1, 0, kEcx, 29, kYmm},
    {"bmi", 7, 0, kEbx, 3},
    {"avx2", 7, 0, kEbx, 5, kYmm},
    {"bmi2", 7, 0, kEbx, 8},
    {"avx512f", 7, 0, kEbx, 16, kZmm},
    {"avx512dq", 7, 0, kEbx, 17, kZmm},
    {"avx512ifma", 7, 0, kEbx, 21, kZmm},
    {"avx512cd", 7, 0, kEbx, 28, kZmm},
    {"avx512bw", 7, 0, kEbx, 30, kZmm},
    {"avx512vl", 7, 0, kEbx, 31, kZmm},
    {"avx512vbmi", 7, 0, kEcx, 1, kZmm},
    {"avx512vbmi2", 7, 0, kEcx, 6, kZmm},
    {"gfni", 7, 0, kEcx, 8},
    {"avx512vnni", 7, 0, kEcx, 11, kZmm},
    {"avx512bitalg", 7, 0, kEcx, 12, kZmm},
    {"avx512vpopcntdq", 7, 0, kEcx, 14, kZmm},
    {"avx512fp16", 7, 0, kEdx, 23, kZmm},
    {"avxvnni", 7, 1, kEax, 4, kYmm},
    {"avx512bf16", 7, 1, kEax, 5, kZmm},
    {"avxifma", 7, 1, kEax, 23, kYmm},
    {"avxvnniint8", 7, 1, kEdx, 4, kYmm},
    {"avxneconvert", 7, 1, kEdx, 5, kYmm},
    {"avxvnniint16", 7, 1, kEdx, 10, kYmm},
    {"egpr", 7, 1, kEdx, 21, kApx},
    {"lzcnt", kAmd, 0, kEcx, 5},
    {"sse4a", kAmd, 0, kEcx, 6},
    {"xop", kAmd, 0, kEcx, 11, kYmm},
    {"fma4", kAmd, 0, kEcx, 16, kYmm},
    {"tbm", kAmd, 0, kEcx, 21},
});

bool has_bit(uint32_t leaf, uint32_t subleaf, Register word, int bit) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[kEax], &words[kEbx], &words[kEcx], &words[kEdx]);
  return ((words[word] >> bit) & 1) != 0;
}

uint32_t saved_state() {
  constexpr int kHasXgetbv = 27;
  uint32_t low = 0;
  if (has_bit(1, 0, kEcx, kHasXgetbv)) asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

bool is_present(const Feature& feature) {
  return has_bit(feature.leaf, feature.subleaf, feature.word, feature.bit) &&
         (saved_state() & feature.state) == feature.state;
}

#elif defined(__s390x__)

struct Feature {
  std::string_view name;
  int facility;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"distinct-ops", 45},
    {"miscellaneous-extensions", 49},
    {"load-store-on-cond-2", 53},
    {"miscellaneous-extensions-2", 58},
    {"miscellaneous-extensions-3", 61},
    {"miscellaneous-extensions-4", 84},
    {"vector", 129},
    {"vector-enhancements-1", 135},
    {"vector-enhancements-2", 148},
    {"vector-enhancements-3", 198},
});

bool is_present(const Feature& feature) {
  std::array<uint64_t, 4> list{};
  asm volatile("lghi %%r0,3\n\tstfle %0" : "+Q"(list) : : "r0", "cc");
  // The system too has to know of the vector registers.
  if (feature.name.starts_with("vector") && (getauxval(AT_HWCAP) & HWCAP_S390_VX) == 0)
    return false;
  return ((list[feature.facility / 64] << (feature.facility % 64)) >> 63) != 0;
}

#else

struct Feature {
  std::string_view name;
  unsigned long vector;
  int bit;
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"fullfp16", AT_HWCAP, 10},
    {"rdm", AT_HWCAP, 12},
    {"sha3", AT_HWCAP, 17},
    {"dotprod", AT_HWCAP, 20},
    {"sve", AT_HWCAP, 22},
    {"fp16fml", AT_HWCAP, 23},
    {"sve2", AT_HWCAP2, 1},
    {"i8mm", AT_HWCAP2, 13},
    {"bf16", AT_HWCAP2, 14},
});

bool is_present(const Feature& feature) {
  return ((getauxval(feature.vector) >> feature.bit) & 1) != 0;
}

#endif

}  // namespace

bool cpu_lacks(std::string_view feature) {
  const auto* known = std::ranges::find(kFeatures, feature, &Feature::name);
  return known != kFeatures.end() && !is_present(*known);
}

bool request_amx() {
#if defined(__x86_64__)
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which older headers lack.
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

std::vector<std::string_view> known_cpu_features() {
  return map_to_vector(kFeatures, [](const Feature& feature) { return feature.name; });
}

}  // namespace oj
