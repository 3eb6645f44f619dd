// MurmurHash3 in its 32-bit form, which scikit-learn's feature hashing uses.
#include <array>
#include <bit>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

constexpr size_t kWordBytes = 4;

/// Up to four bytes, of which the first is the lowest, scrambled.
uint32_t scrambled_word(std::string_view bytes) {
  uint32_t word = 0;
  for (size_t i = 0; i < std::min(bytes.size(), kWordBytes); ++i)
    word |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
}

uint32_t murmur3(std::string_view bytes, uint32_t hash) {
  const auto length = static_cast<uint32_t>(bytes.size());
  for (; bytes.size() >= kWordBytes; bytes.remove_prefix(kWordBytes))
    hash = std::rotl(hash ^ scrambled_word(bytes), 13) * 5 + 0xe6546b64U;
  hash ^= scrambled_word(bytes) ^ length;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16);
}

/// A string's own bytes, or a number's in little-endian order.
std::string bytes_of(const Tensor& x, int64_t index) {
  if (x.dtype() == DType::String) return std::string(x.string_at(index));
  const auto size = static_cast<size_t>(byte_size(x.dtype()));
  std::string bytes(x.data<char>() + static_cast<size_t>(index) * size, size);
  if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
  return bytes;
}

class MurmurHash {
 public:
  explicit MurmurHash(const Attributes& attributes)
      : seed_(static_cast<uint32_t>(attributes.at("seed").integer_at(0))) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& /*context*/) const {
    const Tensor& x = inputs[0].tensor;
    const Tensor hashes = Tensor::uninitialized(DType::U32, x.shape());
    for (int64_t i = 0; i < x.size(); ++i)
      hashes.data<uint32_t>()[i] = murmur3(bytes_of(x, i), seed_);
    return {hashes};
  }

 private:
  uint32_t seed_;
};

constexpr std::array kRoutines{prepared_routine<MurmurHash>("murmur_hash")};

}  // namespace

std::span<const RoutineEntry> murmur_routines() { return kRoutines; }

}  // namespace oj
