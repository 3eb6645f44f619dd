#include "jit/emit/micro_kernels.h"

#include <array>

namespace oj::emit {
namespace {

/// The portable form of a micro-kernel with a group in each lane: an element of each group at a
/// time.
Val add_products_singly(const MicroKernel& kernel, const Val& start, const Val& left,
                        const Val& right) {
  const int width = bit_width(kernel.left);
  Val sum = start;
  for (int above = 0; above < 32; above += width) {
    if (kernel.left == DType::BF16) {
      const auto element = [&](const Val& pairs) {
        return bitcast((bitcast(pairs, DType::U32) << above) & 0xffff0000, DType::F32);
      };
      sum = multiply_add(element(left), element(right), sum);
      continue;
    }
    const auto element = [&](const Val& groups, DType dtype) {
      const Val extended = (groups << above) >> (32 - width);
      return dtype == DType::U8 ? extended & 0xff : extended;
    };
    sum = sum + element(left, kernel.left) * element(right, kernel.right);
  }
  return sum;
}

/// The products of unsigned and signed bytes, added in pairs to 16 bits with saturation.
Val byte_pairs(const Val& left, const Val& right) {
  const bool is_wide = left.function().target().vector_bytes == 64;
  return call_intrinsic(is_wide ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw",
                        {DType::I16, 2 * left.lanes()}, {left, right});
}

/// The products of 16-bit integers, added in pairs to 32 bits.
Val word_pairs(const Val& left, const Val& right) {
  const Target& target = left.function().target();
  const char* name = target.vector_bytes == 64   ? "llvm.x86.avx512.pmaddw.d.512"
                     : target.vector_bytes == 32 ? "llvm.x86.avx2.pmadd.wd"
                                                 : "llvm.x86.sse2.pmadd.wd";
  return call_intrinsic(name, {DType::I32, target.lanes(DType::I32)}, {left, right});
}

Val sum_of_pairs(const Val& words) {
  return word_pairs(words, splat(operand(1, words), words.lanes()));
}

/// An x86 instruction that takes the sums and both operands, at the target's vector size.
Val x86_dot(const char* name, const Val& sum, const Val& left, const Val& right) {
  const int bits = 8 * sum.function().target().vector_bytes;
  return call_intrinsic(format("llvm.x86.{}.{}", name, bits), sum.type(), {sum, left, right});
}

/// NEON multiplies half a vector of int16 by one lane of another, and adds to int32.
Val widening_products(const Val& sum, const Val& left, const Val& right) {
  const Val a = reinterpret(left, DType::I16);
  const Val b = reinterpret(right, DType::I16);
  const auto products = [&](int i) {
    return call_intrinsic(
        "llvm.aarch64.neon.smull", sum.type(),
        {pick_lanes(b, b, {i, i + 2, i + 4, i + 6}), pick_lanes(a, a, {i, i, i, i})}, {sum.type()});
  };
  return in_order(sum + products(0)) + products(1);
}

/// IBM Z multiplies the even int16 of two vectors, or the odd ones, and adds to int32.
Val even_and_odd_products(const Val& sum, const Val& left, const Val& right) {
  const Val even = call_intrinsic("llvm.s390.vmaeh", sum.type(), {left, right, sum});
  return call_intrinsic("llvm.s390.vmaoh", sum.type(), {left, right, even});
}

Val arm_dot(const char* name, const Val& sum, const Val& left, const Val& right) {
  return call_intrinsic(format("llvm.aarch64.neon.{}", name), sum.type(), {sum, left, right},
                        {sum.type(), {DType::I8, 16}});
}

struct Emitter {
  std::string_view name;
  Val (*emit)(const Val& sum, const Val& left, const Val& right);
};

using In = const Val&;

// One for each row of core/target/micro_kernels.cpp that takes groups in vectors.
constexpr auto kEmitters = std::to_array<Emitter>({
    {"vpdpbusd", [](In sum, In a, In b) { return x86_dot("avx512.vpdpbusd", sum, a, b); }},
    {"vpmaddubsw", [](In sum, In a, In b) { return sum + sum_of_pairs(byte_pairs(a, b)); }},
    {"sdot", [](In sum, In a, In b) { return arm_dot("sdot", sum, a, b); }},
    {"smmla", [](In sum, In a, In b) { return arm_dot("smmla", sum, a, b); }},
    {"bfmmla",
     [](In sum, In a, In b) {
       return call_intrinsic("llvm.aarch64.neon.bfmmla", sum.type(), {sum, a, b});
     }},
    {"smlal", widening_products},
    {"vmaeh", even_and_odd_products},
    {"vpdpwssd", [](In sum, In a, In b) { return x86_dot("avx512.vpdpwssd", sum, a, b); }},
    {"pmaddwd", [](In sum, In a, In b) { return sum + word_pairs(a, b); }},
    {"vdpbf16ps", [](In sum, In a, In b) { return x86_dot("avx512bf16.dpbf16ps", sum, a, b); }},
});

}  // namespace

Val add_products(const MicroKernel& kernel, const Val& sum, const Val& left, const Val& right) {
  if (kernel.group == 1) return multiply_add(left, right, sum);
  if (kernel.is_amx() || kernel.rate(sum.function().target()) == 0)
    return add_products_singly(kernel, sum, left, right);
  const auto* emitter = std::ranges::find(kEmitters, kernel.name, &Emitter::name);
  if (emitter == kEmitters.end()) internal_error("the micro-kernel {} has no emitter", kernel.name);
  return emitter->emit(sum, left, right);
}

ByteProducts::ByteProducts(const MicroKernel& kernel, const Target& target, int lanes)
    : kernel_(&kernel),
      width_(lanes % target.lanes(DType::I32) == 0 ? target.lanes(DType::I32) : lanes),
      is_native_(width_ == target.lanes(DType::I32) && kernel.rate(target) > 0),
      sums_(lanes / width_) {}

void ByteProducts::add(const Val& left, const Val& right) {
  int first = 0;
  for (std::optional<Val>& sum : sums_) {
    const auto part = [&](const Val& words) {
      return words.lanes() == 1 ? splat(words, width_) : slice(words, first, width_);
    };
    if (is_native_ && kernel_->saturates) {
      // The weights are so small that all their products fit in 16 bits, so they are widened once.
      const Val words = byte_pairs(part(left), part(right));
      sum = sum ? *sum + words : words;
    } else {
      const Val before = sum.value_or(splat(operand(0, left), width_));
      sum = (is_native_ ? add_products : add_products_singly)(*kernel_, before, part(left),
                                                              part(right));
    }
    if (is_native_) sum = in_order(*sum);
    first += width_;
  }
}

Val ByteProducts::total() const {
  return join_lanes(map_to_vector(sums_, [&](const std::optional<Val>& sum) {
    return is_native_ && kernel_->saturates ? sum_of_pairs(sum.value()) : sum.value();
  }));
}

}  // namespace oj::emit
