#pragma once

// How structs become bytes, in a form that a machine of either byte order reads. Reading trusts its
// bytes. This header is slow to compile, and only the files that list fields include it.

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
  Reader archive(stream);
  T value;
  archive(value);
  return value;
}

}  // namespace oj
