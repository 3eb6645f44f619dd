// Conversions between element types.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

Results cast_to(OnnxNode& node, DType dtype) {
  node.ignore("saturate");
  node.ignore("round_mode");
  return cast(node.input(0), dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Cast", [](OnnxNode& node) { return cast_to(node, node.dtype("to")); }},
    {"CastLike", [](OnnxNode& node) { return cast_to(node, node.input(1).dtype()); }},
});

}  // namespace

std::span<const Operator> cast_operators() { return kOperators; }

}  // namespace oj
