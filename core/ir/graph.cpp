#include "core/ir/graph.h"

namespace oj {
namespace {

/// Values in order of first appearance, less some that are excluded.
class Collector {
 public:
  void exclude(const std::vector<Value>& values) { seen_.insert(values.begin(), values.end()); }

  void add(const Value& value) {
    if (value && seen_.insert(value).second) values_.push_back(value);
  }
  void add(const std::vector<Value>& values) {
    for (const Value& value : values) add(value);
  }

  std::vector<Value> take() { return std::move(values_); }

 private:
  ValueSet seen_;
  std::vector<Value> values_;
};

}  // namespace

std::span<Compute> Node::stages() {
  if (auto* compute = as<Compute>()) return {compute, 1};
  if (auto* strip = as<Strip>()) return strip->stages;
  return {};
}

std::span<const Compute> Node::stages() const { return const_cast<Node*>(this)->stages(); }

std::vector<Value> Node::reads() const {
  Collector reads;
  reads.add(inputs);
  if (const auto* strip = as<Strip>()) reads.exclude(concatenated(writes(), strip->locals));
  for (const Compute& stage : stages()) {
    for (const Expr& load : stage.loads()) reads.add(load->source);
    for (const Store& store : stage.stores) {
      if (const Extension* extension = store.target.extension()) reads.add(extension->past);
    }
  }
  for (const Graph& body : bodies) {
    reads.exclude(body.parameters);
    for (const Node& node : body.nodes) {
      reads.add(node.reads());
      reads.exclude(node.writes());
    }
    reads.add(body.results);
  }
  return reads.take();
}

std::vector<Value> Node::writes() const {
  Collector writes;
  writes.add(outputs);
  if (const auto* strip = as<Strip>()) writes.exclude(strip->locals);
  for (const Compute& stage : stages()) {
    for (const Store& store : stage.stores) writes.add(store.target);
  }
  return writes.take();
}

void Node::absorb(const Node& other) {
  for (const Origin& origin : other.origins) {
    if (!contains(origins, origin)) origins.push_back(origin);
  }
  flops += other.flops;
}

ValueMap<int> Graph::count_readers() const {
  ValueMap<int> readers;
  for (const Node& node : nodes) {
    for (const Value& value : node.reads()) ++readers[value];
  }
  for (const Value& result : results) ++readers[result];
  return readers;
}

}  // namespace oj
