// Reductions along axes.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

Axes reduced_axes(OnnxNode& node) {
  const size_t rank = node.input(0).rank();
  const bool none_means_none = node.flag("noop_with_empty_axes");
  const Axes axes =
      normalize_axes(node.constant_list("axes", 1).value_or(std::vector<int64_t>{}), rank);
  return axes.empty() && !none_means_none ? axis_range(0, rank) : axes;
}

template <Reduction kReduction>
Results plain(OnnxNode& node) {
  return reduce(kReduction, node.input(0), reduced_axes(node), node.flag("keepdims"));
}

Results reduce_mean(OnnxNode& node) {
  return mean(node.input(0), reduced_axes(node), node.flag("keepdims"));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ReduceMax", plain<Reduction::Max>},
    {"ReduceMean", reduce_mean},
    {"ReduceMin", plain<Reduction::Min>},
    {"ReduceProd", plain<Reduction::Product>},
    {"ReduceSum", plain<Reduction::Sum>},
});

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace oj
