#include "core/target/micro_kernels.h"

#include <algorithm>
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

// clang-format off
constexpr auto kMicroKernels = std::to_array<MicroKernel>({
    // name, left, right, sum, group, rows, saturates, rate, right_registers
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
     [](const Target& cpu) { return !cpu.has("avx512bf16") ? 0 : cpu.is_amd() ? 2 : 0.5; }},
    {"smmla", I8, I8, I32, 8, Pairs, false,
     [](const Target& cpu) { return cpu.has("i8mm") ? 8.0 : 0; }},
    {"bfmmla", BF16, BF16, F32, 4, Pairs, false,
     [](const Target& cpu) { return cpu.has("bf16") ? 2.0 : 0; }},
    {"smlal", I16, I16, I32, 2, AnyAddress, false,
     [](const Target& cpu) { return cpu.triple.starts_with("aarch64") ? 1.0 : 0; }, 2},
    {"vmaeh", I16, I16, I32, 2, AnyAddress, false,
     [](const Target& cpu) { return cpu.has("vector") ? 1.0 : 0; }},
    // AMX's peaks are 16 and 32. Loading its tiles from the L2 cache leaves about a third.
    {"tdpbf16ps", BF16, BF16, F32, 2, OneStride, false,
     [](const Target& cpu) { return cpu.has("amx-bf16") ? 6.0 : 0; }},
    {"tdpbusd", U8, I8, I32, 4, OneStride, false,
     [](const Target& cpu) { return cpu.has("amx-int8") ? 12.0 : 0; }},
    {"portable_tdpbf16ps", BF16, BF16, F32, 2, OneStride, false,
     [](const Target& cpu) { return cpu.has(kPortableAmx) ? 6.0 : 0; }},
    {"portable_tdpbusd", U8, I8, I32, 4, OneStride, false,
     [](const Target& cpu) { return cpu.has(kPortableAmx) ? 12.0 : 0; }},
    // NVIDIA's tensor cores, which no CPU has. A lane gives them 16 bytes of the depth at once.
    {"mma_3xtf32", F32, F32, F32, 4, AnyAddress, false, [](const Target&) { return 0.0; }},
    {"mma_tf32", F32, F32, F32, 4, AnyAddress, false, [](const Target&) { return 0.0; }},
    {"mma_f16", F16, F16, F32, 8, AnyAddress, false, [](const Target&) { return 0.0; }},
});
// clang-format on

}  // namespace

std::span<const MicroKernel> micro_kernels() { return kMicroKernels; }

const MicroKernel& micro_kernel_named(std::string_view name) {
  return *std::ranges::find(kMicroKernels, name, &MicroKernel::name);
}

const MicroKernel& plain_micro_kernel(const Target& target, DType dtype) {
  return kMicroKernels[is_float(dtype) && target.has_fma ? 0 : 1];
}

}  // namespace oj
