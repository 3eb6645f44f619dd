#include "core/target/micro_kernels.h"

#include <array>

namespace oj {
namespace {

using enum DType;
using enum MicroKernel::Rows;

bool has_vnni(const Target& cpu) {
  return cpu.has(cpu.vector_bytes == 64 ? "avx512vnni" : "avxvnni");
}

/// Whether x86's integer instructions are as wide as its vectors, which they are not in AVX alone.
bool has_pmaddwd(const Target& cpu) {
  return cpu.has("avx2") || (cpu.has("sse2") && cpu.vector_bytes == 16);
}

/// Only AMD's CPUs have SSE4a.
bool is_amd(const Target& cpu) { return cpu.has("sse4a"); }

// clang-format off
constexpr auto kMicroKernels = std::to_array<MicroKernel>({
    // name, left, right, sum, group, rows, saturates, rate
    {"fma", Undefined, Undefined, Undefined, 1, AnyAddress, false,
     [](const Target& cpu) { return cpu.has_fma ? 1.0 : 0; }},
    {"mul_add", Undefined, Undefined, Undefined, 1, AnyAddress, false,
     [](const Target&) { return 1.0; }},
    {"vpdpbusd", U8, I8, I32, 4, AnyAddress, false,
     [](const Target& cpu) { return has_vnni(cpu) ? 4.0 : 0; }},
    {"vpmaddubsw", U8, I8, I32, 4, AnyAddress, true,
     [](const Target& cpu) { return cpu.has("avx2") && !has_vnni(cpu) ? 2.0 : 0; }},
    {"sdot", I8, I8, I32, 4, AnyAddress, false,
     [](const Target& cpu) { return cpu.has("dotprod") ? 4.0 : 0; }},
    {"vpdpwssd", I16, I16, I32, 2, AnyAddress, false,
     [](const Target& cpu) { return has_vnni(cpu) ? 2.0 : 0; }},
    {"pmaddwd", I16, I16, I32, 2, AnyAddress, false,
     [](const Target& cpu) { return has_pmaddwd(cpu) && !has_vnni(cpu) ? 1.5 : 0; }},
    {"vdpbf16ps", BF16, BF16, F32, 2, AnyAddress, false,
     [](const Target& cpu) { return !cpu.has("avx512bf16") ? 0 : is_amd(cpu) ? 2 : 0.5; }},
});
// clang-format on

}  // namespace

std::span<const MicroKernel> micro_kernels() { return kMicroKernels; }

const MicroKernel& plain_micro_kernel(const Target& target, DType dtype) {
  return kMicroKernels[is_float(dtype) && target.has_fma ? 0 : 1];
}

}  // namespace oj
