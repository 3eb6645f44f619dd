#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/ir/compute.h"
#include "core/runtime/routine.h"
#include "core/runtime/source_node.h"

namespace oj {

/// Joins the inputs along an axis. The scheduler has their producers write in place.
struct Concat {
  size_t axis;
  /// If the later rows are only filler, which an update in place need not store.
  std::optional<Dim> rows_needed{};
};

/// Precompiled C++, for irregular work.
struct Call {
  std::string routine;
  Attributes attributes;
};

/// Takes the node's symbols from the elements of its input, an integer tensor.
struct Read {};

/// Fails the run unless `condition` is non-zero. The message shows one of `shown` at each "{}".
struct Check {
  Dim condition;
  std::string message;
  std::vector<Dim> shown;
  bool is_assumption = false;  ///< Then the run does not fail, but asks for a variant.
};

/// Stops the run and asks for a variant, unless the input is the tensor that this one assumed.
struct Demand {
  std::string site;
  Tensor assumed;
};

/// Runs the first body if the input is true, and otherwise the second.
struct If {};

/// ONNX's Loop. Inputs: trip count, first condition (either may be absent), carried values. The
/// body takes the iteration, the condition and the carried values; it gives the condition, the
/// carried values, and tensors to stack. Outputs: the carried values and the stacks.
struct Loop {};

using Operation = std::variant<Compute, Strip, Concat, Call, Read, Check, Demand, If, Loop>;

struct Graph;

/// The ONNX node that a node of the graph comes from. Copies share it, and compare by its id.
class Origin {
 public:
  Origin() = default;
  Origin(NodeId id, SourceNode node)
      : id_(id), node_(std::make_shared<const SourceNode>(std::move(node))) {}

  NodeId id() const { return id_; }
  SourceNode node() const { return node_ ? *node_ : SourceNode(); }

  bool operator==(const Origin& other) const { return id_ == other.id_; }

 private:
  NodeId id_ = UINT32_MAX;
  std::shared_ptr<const SourceNode> node_;
};

inline std::string to_string(const Origin& origin) { return to_string(origin.node()); }

struct Node {
  Operation operation;
  std::vector<Value> inputs;   ///< A Compute or a Strip names its own instead.
  std::vector<Value> outputs;  ///< Likewise.
  std::vector<Graph> bodies;   ///< They may use any value or symbol of the graphs around them.

  /// Symbols that take their values here: from the outputs' shapes, or by a Read.
  std::vector<Dim> symbols;
  std::vector<Origin> origins;
  Dim flops;  ///< Of its matrix products, as the model spells them.

  template <class T>
  T* as() {
    return std::get_if<T>(&operation);
  }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&operation);
  }

  /// Its Compute, or those of its Strip.
  std::span<Compute> stages();
  std::span<const Compute> stages() const;

  /// The distinct values that it takes from outside itself, and those that it gives.
  std::vector<Value> reads() const;
  std::vector<Value> writes() const;

  /// Whether later nodes may rely on what it finds out, and so cannot move before it.
  bool is_barrier() const { return !symbols.empty() || as<Demand>() != nullptr; }

  /// Takes on the origins and the work of a node that was fused into this one.
  void absorb(const Node& other);
};

struct Graph {
  std::vector<Value> parameters;
  std::vector<Dim> symbols;  ///< Those that the parameters' shapes give values to.
  std::vector<Node> nodes;   ///< In an order in which they can run.
  std::vector<Value> results;

  /// Whether every run ends in a Demand or a failing Check, so that there are no results.
  bool stops = false;

  /// Of a decoder: the symbol by which a run asks for the logits of its last positions alone.
  std::optional<Dim> last_positions;

  /// How many nodes read each value. Being a result counts once more.
  ValueMap<int> count_readers() const;
};

}  // namespace oj
