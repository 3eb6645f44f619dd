#include "core/passes/passes.h"

namespace oj {
namespace {

// Past these, an epilogue spills registers and gains nothing.
constexpr int64_t kLargestEpilogue = 96;
constexpr size_t kMostOutputs = 4;

/// If `load` reads each element of its source once as `axes` run, the values of the axes at which
/// it reads what `store` writes.
std::optional<DimMap<Dim>> invert(const Expr& load, std::vector<Dim> axes, const Store& store) {
  const Offset offset = offset_of(load);
  if (offset.dynamic || !mask_of(load).is(1)) return std::nullopt;
  std::vector<Dim> by_stride;
  Dim stride = 1;
  while (!axes.empty()) {
    const auto next =
        std::ranges::find_if(axes, [&](const Dim& axis) { return offset.stride(axis) == stride; });
    if (next == axes.end()) return std::nullopt;
    stride *= next->extent();
    by_stride.insert(by_stride.begin(), *next);
    axes.erase(next);
  }
  if (stride != product(load->source.shape()) ||
      offset.fixed != flatten(by_stride, extents_of(by_stride)))
    return std::nullopt;

  // Where the shapes agree, the coordinates carry over without any division.
  DimMap<Dim> direct;
  for (size_t axis = 0; axis < store.coordinates.size(); ++axis) {
    const Dim& coordinate = load[axis]->index;
    if (contains(by_stride, coordinate)) direct.emplace(coordinate, store.coordinates[axis]);
  }
  return direct.size() == by_stride.size() ? direct : split_position(store.offset(), by_stride);
}

/// The store that does the work of `tail` within the loops of `head`.
std::optional<Store> as_epilogue(const Compute& head, const Compute& tail) {
  const auto store_of = [&](const Expr& load) {
    return std::ranges::find(head.stores, load->source, &Store::target);
  };
  std::optional<DimMap<Dim>> point;
  for (const Expr& load : tail.loads()) {
    if (store_of(load) == head.stores.end()) continue;
    const std::optional<DimMap<Dim>> own = invert(load, tail.axes, *store_of(load));
    if (!own || (point && *point != *own)) return std::nullopt;
    point = own;
  }
  if (!point) return std::nullopt;
  const Expr& mask = head.stores.front().mask;
  Replacement forward(Op::Load, [&](const Expr& load) {
    return store_of(load) == head.stores.end() ? load : store_of(load)->value;
  });
  const Expr moved = substitute_where(tail.body(), *point, mask);
  Store store{tail.output(), tail.stores.front().coordinates, forward(moved), mask};
  for (Dim& coordinate : store.coordinates) coordinate = substitute(coordinate, *point);

  // The fused store has to vectorise as well as the product does.
  const Dim column = head.axes.empty() ? 0 : head.axes.back();
  const auto is_smooth = [&](const Expr& load) {
    const std::optional<Dim> stride = offset_of(load).stride(column);
    return store_of(load) != head.stores.end() ||
           (stride && stride->range().low >= 0 && stride->range().high <= 1);
  };
  const bool in_order = coefficient_of(store.offset(), column) ==
                        coefficient_of(head.stores.front().offset(), column);
  return in_order && std::ranges::all_of(find_all({moved}, Op::Load), is_smooth)
             ? std::optional(store)
             : std::nullopt;
}

class EpilogueFuser {
 public:
  explicit EpilogueFuser(const Graph& graph) : readers_(graph.count_readers()) {}

  void add(Node node) {
    const std::vector<Value> reads = node.reads();
    if (fuse(node, reads)) return;
    note_reads(reads);
    if (node.is_barrier()) last_barrier_ = entries_.size();
    const auto* compute = node.as<Compute>();
    const bool is_head = compute != nullptr && compute->stores.size() == 1 && compute->dot();
    push({std::move(node), is_head});
  }

  std::vector<Node> take() {
    std::vector<Node> nodes;
    for (Entry& entry : entries_) {
      if (!entry.has_moved) nodes.push_back(std::move(entry.node));
    }
    return nodes;
  }

 private:
  struct Entry {
    Node node;
    bool is_head = false;
    bool is_read = false;  ///< The values that the nodes so far have written.
    bool has_moved = false;
  };

  void push(Entry entry) {
    for (const Value& value : entry.node.writes()) writers_[value] = entries_.size();
    entries_.push_back(std::move(entry));
  }

  void note_reads(const std::vector<Value>& reads, std::optional<size_t> except = {}) {
    for (const Value& value : reads) {
      const auto writer = writers_.find(value);
      if (writer != writers_.end() && writer->second != except)
        entries_[writer->second].is_read = true;
    }
  }

  bool fuse(const Node& node, const std::vector<Value>& reads) {
    const auto* tail = node.as<Compute>();
    if (tail == nullptr || !tail->is_simple() || tail->body()->has_reduction ||
        reshape_source(*tail))
      return false;
    std::optional<size_t> index;
    size_t latest = last_barrier_;
    for (const Value& value : reads) {
      const auto writer = writers_.find(value);
      if (writer == writers_.end()) continue;
      latest = std::max(latest, writer->second);
      if (entries_[writer->second].is_head) index = std::max(index.value_or(0), writer->second);
    }
    // If the tail reads a value that is made after the head, the head must be movable to after
    // that.
    if (!index || (latest > *index && entries_[*index].is_read)) return false;

    Compute fused = std::get<Compute>(entries_[*index].node.operation);
    const std::optional<Store> epilogue = as_epilogue(fused, *tail);
    if (!epilogue) return false;
    std::erase_if(fused.stores, [&](const Store& store) {
      return contains(reads, store.target) && readers_[store.target] == 1;
    });
    fused.stores.push_back(*epilogue);
    if (fused.stores.size() > kMostOutputs || fused.cost() > kLargestEpilogue) return false;

    for (const Store& store : std::get<Compute>(entries_[*index].node.operation).stores) {
      if (contains(reads, store.target)) --readers_[store.target];
    }
    note_reads(reads, index);
    Entry& head = entries_[*index];
    head.node.operation = std::move(fused);
    head.node.absorb(node);
    writers_[tail->output()] = *index;
    if (latest > *index) push(std::exchange(head, {.has_moved = true}));
    return true;
  }

  ValueMap<int> readers_;
  ValueMap<size_t> writers_;
  std::vector<Entry> entries_;
  size_t last_barrier_ = 0;
};

}  // namespace

void fuse_epilogues(Graph& graph) {
  EpilogueFuser fuser(graph);
  for (Node& node : graph.nodes) fuser.add(std::move(node));
  graph.nodes = fuser.take();
}

}  // namespace oj
