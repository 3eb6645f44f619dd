#include "jit/emit/dot_products.h"

#include "core/target/target.h"

namespace oj::emit {
namespace {

/// For a CPU that runs the kernels of a better one, but lacks its dot products.
Val add_products_singly(Val sum, const Val& left, const Val& right, DType stored) {
  const int width = bit_width(stored);
  for (int above = 0; above < 32; above += width) {
    const auto element = [&](const Val& groups) { return (groups << above) >> (32 - width); };
    sum = sum + (stored == DType::U8 ? element(left) & 0xff : element(left)) * element(right);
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

Val dot_vector_of_codes(const std::vector<Val>& pairs) {
  const Target& target = pairs.front().function().target();
  const int lanes = pairs.front().lanes();
  const bool is_native = lanes == target.lanes(DType::I32) && target.has("avx2");
  if (is_native && !target.has_vnni()) {
    // Codes are so small that all their products fit in 16 bits.
    Val words = byte_pairs(pairs[0], pairs[1]);
    for (size_t i = 2; i < pairs.size(); i += 2) words = words + byte_pairs(pairs[i], pairs[i + 1]);
    return sum_of_pairs(words);
  }
  Val sum = splat(operand(0, pairs.front()), lanes);
  for (size_t i = 0; i < pairs.size(); i += 2) {
    sum = is_native ? add_products(sum, pairs[i], pairs[i + 1], DType::U8)
                    : add_products_singly(sum, pairs[i], pairs[i + 1], DType::U8);
  }
  return sum;
}

}  // namespace

Val add_products(const Val& sum, const Val& left, const Val& right, DType stored) {
  if (group_size(stored) == 1) return multiply_add(left, right, sum);
  const Target& target = sum.function().target();
  if (target.vector_bytes > 16 && !target.has("avx2"))
    return add_products_singly(sum, left, right, stored);
  if (stored != DType::BF16 && !target.has_vnni()) {
    return sum +
           (stored == DType::I16 ? word_pairs(left, right) : sum_of_pairs(byte_pairs(left, right)));
  }
  const char* name = stored == DType::BF16 ? "avx512bf16.dpbf16ps"
                     : stored == DType::U8 ? "avx512.vpdpbusd"
                                           : "avx512.vpdpwssd";
  return call_intrinsic(format("llvm.x86.{}.{}", name, 8 * target.vector_bytes), sum.type(),
                        {sum, left, right});
}

Val dot_codes(const std::vector<Val>& pairs) {
  const int lanes = std::ranges::max(pairs, {}, &Val::lanes).lanes();
  const int native = pairs.front().function().target().lanes(DType::I32);
  const int width = lanes % native == 0 ? native : lanes;
  std::vector<Val> parts;
  for (int first = 0; first < lanes; first += width) {
    parts.push_back(dot_vector_of_codes(map_to_vector(pairs, [&](const Val& words) {
      return words.lanes() == 1 ? splat(words, width) : slice(words, first, width);
    })));
  }
  return join_lanes(parts);
}

}  // namespace oj::emit
