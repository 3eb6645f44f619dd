#include "jit/opencl/tensor_cores.h"

#include <array>

#include "core/ir/product_plan.h"
#include "core/os/log.h"
#include "jit/opencl/program.h"

namespace oj::opencl {
namespace {

// Each function multiplies a block of 16 rows by 8 columns, over one step of the depth. Lane l
// gives it piece l % 4 of the rows l / 4 and l / 4 + 8, and of the column l / 4. The order of the
// terms within a step does not matter, so each half of those pieces can go to one instruction.
constexpr std::string_view kSource = R"(
// TF32 is the top 19 bits of a float. Arithmetic moves a NaN's payload into those.
#define TF32_BITS 0xffffe000u
static uint4 for_mma_3xtf32(float4 x) { return as_uint4(x + 0.0f); }
static uint4 rest_of(uint4 x) { return as_uint4(as_float4(x) - as_float4(x & TF32_BITS)); }

// The instruction truncates. This factor, about half of its last place, takes the bias out of that.
static uint4 for_mma_tf32(float4 x) { return as_uint4(x * 1.00034f); }

static uint4 for_mma_f16(float8 x) {
  uint4 halves;
  vstore_half8_rte(x, 0, (half*)&halves);
  return halves;
}

static float tf32_products(uint4 a, uint4 b) {
  const float4 x = as_float4(a & TF32_BITS) * as_float4(b & TF32_BITS);
  return x.x + x.y + x.z + x.w;
}

static float f16_products(uint4 a, uint4 b) {
  const float8 x = vload_half8(0, (half*)&a) * vload_half8(0, (half*)&b);
  return x.s0 + x.s1 + x.s2 + x.s3 + x.s4 + x.s5 + x.s6 + x.s7;
}

// All the items of a group have to call these together.
#define PORTABLE(type) \
  __attribute__((always_inline)) \
  static float4 portable_##type(local uint4* exchange, float4 c, uint4 top, uint4 bottom, uint4 b) { \
    const int item = get_local_id(0); \
    barrier(CLK_LOCAL_MEM_FENCE); \
    exchange[3 * item] = top, exchange[3 * item + 1] = bottom, exchange[3 * item + 2] = b; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    for (int k = 0; k < 4; ++k) { \
      local const uint4* rows = exchange + 3 * (item / 4 * 4 + k); \
      local const uint4* even = exchange + 3 * (item / 32 * 32 + item % 4 * 8 + k) + 2; \
      c += (float4)(type##_products(rows[0], even[0]), type##_products(rows[0], even[12]), \
                    type##_products(rows[1], even[0]), type##_products(rows[1], even[12])); \
    } \
    return c; \
  }
PORTABLE(tf32)
PORTABLE(f16)

#ifdef NATIVE_MMA
#define MMA(instruction, a0, a1, a2, a3, b0, b1) \
  __asm__ volatile(instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                   : "+f"(x), "+f"(y), "+f"(z), "+f"(w) \
                   : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))
#define NATIVE(type, instruction) \
  static inline float4 native_##type(float4 c, uint4 top, uint4 bottom, uint4 b) { \
    float x = c.x, y = c.y, z = c.z, w = c.w; \
    MMA(instruction, top.x, bottom.x, top.y, bottom.y, b.x, b.y); \
    MMA(instruction, top.z, bottom.z, top.w, bottom.w, b.z, b.w); \
    return (float4)(x, y, z, w); \
  }
NATIVE(tf32, "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
NATIVE(f16, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
#endif
)";

// The operands are small whole numbers, so every sum is exact. Those for TF32 also have low bits
// set, which the instruction has to ignore.
constexpr std::string_view kCheck = R"(
static float8 numbers(int seed) {
  const int8 i = (int8)(0, 1, 2, 3, 4, 5, 6, 7) + (int)get_local_id(0) * 8;
  return convert_float8((i * i * seed + i) % 29 + 1);
}

kernel void check(global uchar* results, long offset, long4 call, global long* fault, global uchar* scratch) {
  local uint4 exchange[3 * 32];
  const float4 c = numbers(2).lo;
  uint4 top = as_uint4(numbers(3).lo) | 0x1fffu, bottom = as_uint4(numbers(5).hi), b = as_uint4(numbers(7).lo) | 0x1001u;
  const int4 tf32 = native_tf32(c, top, bottom, b) == portable_tf32(exchange, c, top, bottom, b);
  top = for_mma_f16(numbers(3)), bottom = for_mma_f16(numbers(5)), b = for_mma_f16(numbers(7));
  const int4 f16 = native_f16(c, top, bottom, b) == portable_f16(exchange, c, top, bottom, b);
  results[offset + get_local_id(0)] = all(tf32 & f16);
}
)";

/// In a context of its own, since an instruction that the device lacks would lose it.
bool agrees_with_portable_form(const Device& device) {
  const std::array kernels{KernelInfo{"check"}};
  const BuiltProgram program(std::make_shared<Context>(device),
                             format("#define NATIVE_MMA\n{}{}", kSource, kCheck), "", kernels);
  std::array<std::byte, WorkGroup::kWarp> agrees{};
  const auto results = program.memory()->allocate(agrees.size());
  const std::array buffers{Address{.buffer = results.get()}};
  const std::unique_ptr<Queue> queue = program.open_queue();
  queue->launch({.buffers = buffers, .tasks = 1, .grain = WorkGroup::kWarp});
  queue->copy({buffers[0], {agrees.data()}, agrees.size()});
  queue->finish();
  return std::ranges::count(agrees, std::byte{1}) == WorkGroup::kWarp;
}

}  // namespace

std::string_view tensor_core_source() { return kSource; }

bool has_tensor_cores(const Device& device) {
  constexpr uint32_t kAmpere = 8;
  return device.text(Query::DeviceExtensions).find("cl_nv_device_attribute_query") !=
             std::string::npos &&
         device.number<uint32_t>(Query::NvidiaComputeCapability) >= kAmpere;
}

bool tensor_cores_work(const Device& device) {
  std::string reason = "their sums differ from those of the portable form";
  try {
    if (agrees_with_portable_form(device)) return true;
  } catch (const DeviceFailure& failure) {
    reason = failure.what();
  }
  log(LogLevel::Warning, "the tensor cores of '{}' are not used: {}",
      device.text(Query::DeviceName), reason);
  return false;
}

}  // namespace oj::opencl
