#pragma once

// How structs become bytes, in a form that a machine of either byte order reads. Any bytes are safe
// to read, though only those that were written make sense. This header is slow to compile, and only
// the files that list fields include it.

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

#include "core/base/tensor.h"

// The binding stops compiling when a struct gains a field, so none can be left out.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONNXJIT_FIELDS(Type, ...)                 \
  template <class Archive>                        \
  void serialize(Archive& archive, Type& value) { \
    auto& [__VA_ARGS__] = value;                  \
    archive(__VA_ARGS__);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace oj {

using Writer = cereal::PortableBinaryOutputArchive;
using Reader = cereal::PortableBinaryInputArchive;

/// Every Reader is one of these, so that no count in the bytes can ask for more than they hold.
class BoundedReader : public Reader {
 public:
  BoundedReader(std::istream& stream, size_t size) : Reader(stream), size_(size) {}

  static void expect_room(const Reader& archive, uint64_t count) {
    if (count > static_cast<const BoundedReader&>(archive).size_) run_failure("it ends early");
  }

 private:
  size_t size_;
};

void save(Writer& archive, const Tensor& tensor);
void load(Reader& archive, Tensor& tensor);

template <class T>
std::string to_bytes(const T& value) {
  std::ostringstream stream;
  Writer archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class T>
T from_bytes(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  BoundedReader archive(stream, bytes.size());
  T value;
  archive(value);
  return value;
}

}  // namespace oj

namespace cereal {

template <class Count>
void epilogue(oj::Reader& archive, const SizeTag<Count>& tag) {
  oj::BoundedReader::expect_room(archive, tag.size);
}

inline void load(oj::Reader& archive, bool& flag) {
  uint8_t byte = 0;
  archive(byte);
  flag = byte != 0;
}

}  // namespace cereal
