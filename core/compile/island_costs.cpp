#include "core/compile/island_costs.h"

#include <map>
#include <numeric>

namespace oj {
namespace {

// In nanoseconds, from an H200 beside two cores of a Xeon: a wait for the device takes 16 µs, and a
// layer about 10. The cores do 350 GFLOP/s, and the device a hundred times as much. The bus's rate
// is assumed. Only matrix products count as a gain, since the CPU fuses the rest into them.
constexpr double kSavedByFlop = 0.0028;
constexpr double kCopyOfByte = 0.1;
constexpr double kCopyLatency = 16'000;
constexpr double kLaunchOfProduct = 10'000;

double cost_of_copy(const Value& value) {
  const auto elements = static_cast<double>(estimate(product(value.shape())));
  return kCopyLatency + kCopyOfByte * elements * static_cast<double>(byte_size(value.dtype()));
}

/// Which nodes have been joined into one set.
class Partition {
 public:
  explicit Partition(size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  size_t leader(size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void join(size_t a, size_t b) { parents_[leader(a)] = leader(b); }

 private:
  std::vector<size_t> parents_;
};

struct Island {
  std::vector<NodeId> origins;
  ValueSet copied;
  double gain = 0;
};

}  // namespace

std::vector<std::vector<NodeId>> find_unprofitable_islands(
    const Graph& graph, FunctionRef<bool(const Node&)> is_accelerated) {
  Partition partition(graph.nodes.size());
  ValueMap<size_t> writers;  // Of the values that are made on the accelerator.
  std::map<NodeId, size_t> first_of_origin;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!is_accelerated(node)) continue;
    partition.join(index, first_of_origin.emplace(node.origins.front().id(), index).first->second);
    for (const Value& value : node.reads()) {
      if (writers.contains(value)) partition.join(index, writers.at(value));
    }
    for (const Value& value : node.writes()) writers[value] = index;
  }

  std::map<size_t, Island> islands;
  const auto download = [&](const std::vector<Value>& values) {
    for (const Value& value : values) {
      if (writers.contains(value))
        islands[partition.leader(writers.at(value))].copied.insert(value);
    }
  };
  download(graph.results);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!is_accelerated(node)) {
      download(node.reads());
      continue;
    }
    Island& island = islands[partition.leader(index)];
    island.origins.push_back(node.origins.front().id());
    if (node.flops != 0)
      island.gain += kSavedByFlop * static_cast<double>(estimate(node.flops)) - kLaunchOfProduct;
    for (const Value& value : node.reads()) {
      if (!value.is_constant() && !writers.contains(value)) island.copied.insert(value);
    }
  }

  std::vector<std::vector<NodeId>> unprofitable;
  for (auto& [leader, island] : islands) {
    for (const Value& value : island.copied) island.gain -= cost_of_copy(value);
    if (island.gain <= 0) unprofitable.push_back(std::move(island.origins));
  }
  return unprofitable;
}

}  // namespace oj
