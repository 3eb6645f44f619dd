#include "core/ir/product.h"
#include "core/lower/lowering.h"
#include "core/lower/plan_choice.h"

namespace oj {
namespace {

// With fewer tasks than this, threads would wait for each other.
constexpr int64_t kLeastTasks = 6;

// Blocks of matrix rows are whole register tiles, whichever height those have.
constexpr int64_t kRowStep = 24;
constexpr int64_t kMostRows = 96;

// The largest share of a stage that may be computed twice for the sake of a window's overlap.
constexpr double kMostRecomputed = 0.2;

// Locals may exceed a small L2 cache, since L3 is still faster than streaming whole tensors.
constexpr int64_t kMostLocalBytes = 512 << 10;

// Longer chains save next to nothing more, and take ever longer to plan and to compile.
constexpr size_t kMostStages = 16;

/// How a stage reads the value that the stage before it writes.
struct Link {
  Value value;
  size_t shared_axes = 0;  ///< How many leading axes of the two stages run in step.

  /// Along the last of those, row r reads rows `stride * r + reach.low` to `stride * r +
  /// reach.high`.
  int64_t stride = 1;
  Interval reach{0, 0};
  bool is_window = false;

  int64_t rows_for(int64_t rows) const { return stride * (rows - 1) + reach.high - reach.low + 1; }
};

/// How many of a stage's outer axes a strip can split without slowing the stage's own loops.
size_t free_axes(const Compute& stage) {
  size_t count = std::max<size_t>(stage.axes.size(), 1) - 1;
  for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
    // A depthwise convolution tiles its last two axes, and a hoisted reduction must stay hoisted.
    if (reduction->reduction != Reduction::Dot && reduction->ranges.size() > 1)
      count = std::min(count, std::max<size_t>(stage.axes.size(), 2) - 2);
    while (count > 0 && !reduction.depends_on(stage.axes[count - 1]) &&
           !reduction.depends_on(stage.axes.back()))
      --count;
  }
  return count;
}

bool reduces_rows(const Compute& stage) {
  const std::vector<Expr> reductions = find_all(stage.expressions(), Op::Reduce);
  return !reductions.empty() && std::ranges::none_of(reductions, [&](const Expr& reduction) {
    return reduction.depends_on(stage.axes.back());
  });
}

bool has_fed_product(const Compute& stage) {
  const std::optional<Product> product = find_product(stage);
  return product && (!product->batch.empty() || !product->right_load()->source.is_constant());
}

/// Whether `stage` reads across the last axis of what it writes.
bool transposes(const Compute& stage) {
  if (stage.axes.empty() || stage.body()->has_reduction || stage.stores.size() > 1) return false;
  const std::vector<Expr> loads = stage.loads();
  return loads.size() == 1 &&
         (offset_of(loads.front()).stride(stage.axes.back()) != 1 ||
          coefficient_of(stage.stores.front().offset(), stage.axes.back()) != 1);
}

/// Whether some axes of a stage that `transposes` can be one, with a constant stride on both sides.
bool have_one_stride(const Compute& stage, const std::vector<Dim>& axes) {
  const Dim row = Dim::variable(product(extents_of(axes)));
  const Compute merged = stage.rewritten(Substitution(split_position(row, axes)));
  return coefficient_of(merged.stores.front().offset(), row) &&
         std::ranges::all_of(merged.loads(), [&](const Expr& load) {
           return offset_of(load).stride(row).has_value();
         });
}

/// `stage` with its loops in the order of what it reads, if it makes planes of pixels. It can then
/// follow the stage that makes those.
Compute in_order_of_source(Compute stage) {
  if (!transposes(stage)) return stage;
  const Offset offset = offset_of(stage.loads().front());
  const auto channel =
      std::ranges::find_if(stage.axes, [&](const Dim& axis) { return offset.stride(axis) == 1; });
  if (channel != stage.axes.end()) std::rotate(channel, channel + 1, stage.axes.end());
  return stage;
}

void put_contiguous_axis_last(Compute& stage) {
  const Dim offset = stage.stores.front().offset();
  const auto axis = std::ranges::find_if(
      stage.axes, [&](const Dim& each) { return coefficient_of(offset, each) == 1; });
  if (axis != stage.axes.end()) std::rotate(axis, axis + 1, stage.axes.end());
}

/// The axes of `shape` that have more than one element.
std::vector<size_t> long_axes(const Shape& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Sets the link's window from one coordinate. Returns false if that is not a window along `row`.
bool read_window(Link& link, const Expr& coordinate, const Dim& row) {
  const std::optional<Dim> index = coordinate.index();
  const std::optional<Dim> stride = index ? coefficient_of(*index, row) : std::nullopt;
  if (!stride || stride->constant().value_or(0) <= 0) return false;
  const Interval reach = (*index - *stride * row).range();
  if (reach.low < -kMostRows || reach.high > kMostRows) return false;
  link = {link.value, link.shared_axes + 1, stride->value(), reach, true};
  return true;
}

Link find_link(const Compute& producer, const Compute& consumer) {
  const Store& store = producer.stores.front();
  Link link{store.target};
  std::vector<Expr> loads = consumer.loads();
  std::erase_if(loads, [&](const Expr& load) { return load->source != link.value; });
  const size_t limit = std::min(free_axes(producer), free_axes(consumer));
  for (const size_t axis : long_axes(link.value.shape())) {
    if (link.shared_axes == limit) break;
    const Dim& written = producer.axes[link.shared_axes];
    const Dim& read = consumer.axes[link.shared_axes];
    if (store.coordinates[axis] != written || written.extent() != link.value.shape()[axis]) break;
    const auto is_in_step = [&](const Expr& load) { return load[axis].index() == read; };
    if (read.extent() != written.extent() || !std::ranges::all_of(loads, is_in_step)) {
      if (loads.size() == 1) read_window(link, loads.front()[axis], read);
      break;
    }
    ++link.shared_axes;
  }
  return link;
}

/// Computes that could be one strip.
class Chain {
 public:
  explicit Chain(const Compute& first) : stages_{first} {}

  /// This chain extended by `next`, if that is possible and profitable.
  std::optional<Chain> extended(const Node& node, const Target& target,
                                const Tuning& tuning) const {
    const Compute& next = node.stages().front();
    if (stages_.size() == kMostStages) return std::nullopt;
    const Compute& last = stages_.back();
    // One product straight after another gains nothing, and panels are read whole by every row.
    const std::optional<Product> product = find_product(next);
    if (product && product->right_load()->source == last.output()) return std::nullopt;
    const bool is_closed = last.dot() && (stages_.size() > 1 || product) && !transposes(next);
    if (is_closed || last.stores.size() != 1 || !last.stores.front().mask.is(1))
      return std::nullopt;
    Chain chain = *this;
    chain.stages_.push_back(in_order_of_source(next));
    chain.links_.push_back(find_link(last, chain.stages_.back()));
    return chain.divide() && chain.pays(node, target, tuning) ? std::optional(chain) : std::nullopt;
  }

  bool is_strip() const { return stages_.size() > 1; }

  Strip build() const {
    const Shape outer = extents_of(subrange(stages_.back().axes, 0, task_axes_));
    Strip strip{.tasks = map_to_vector(outer, Dim::variable), .stages = stages_};
    const std::vector<Dim> fixed = strip.tasks;
    const Dim rows = row_count(stages_.back());
    const Dim units = ceil_div(rows, unit_);
    const Dim unit = units == 1 ? 0 : strip.tasks.emplace_back(Dim::variable(units));
    if (units != 1 && block_ > unit_) strip.further = Dim::variable(block_ / unit_);

    // Each stage makes just the rows that the next one reads.
    Dim begin = unit * unit_;
    Dim end = min(begin + (strip.further.value_or(0) + 1) * unit_, rows);
    int64_t capacity = block_;
    for (size_t i = stages_.size(); i-- > 0;) {
      restrict_rows(strip.stages[i], fixed, begin, min(end - begin, capacity));
      if (i == 0) break;
      const Link& link = links_[i - 1];
      end = min(link.stride * (end - 1) + link.reach.high + 1, row_count(stages_[i - 1]));
      begin = link.is_window ? max(link.stride * begin + link.reach.low, 0) : begin;
      capacity = link.rows_for(capacity);
      strip.locals.push_back(make_local(strip.stages[i - 1], strip.stages[i], link.value, begin,
                                        min(row_count(stages_[i - 1]), capacity)));
    }
    for (Compute& stage : strip.stages) {
      if (transposes(stage)) put_contiguous_axis_last(stage);
    }
    return strip;
  }

 private:
  Dim row_count(const Compute& stage) const {
    return product(extents_of(subrange(stage.axes, task_axes_, shared_axes_)));
  }

  /// The first axis of `value` that comes after the shared ones.
  size_t first_own_axis(const Value& value) const {
    return long_axes(value.shape())[shared_axes_ - 1] + 1;
  }

  int64_t row_bytes(const Value& value) const {
    const int64_t elements = estimate(product(subrange(value.shape(), first_own_axis(value))));
    // tile_attention leaves one local, of a block of keys, in place of three.
    const bool holds_scores = stages_.size() > 1 && has_fed_product(stages_.front());
    return saturating_mul(holds_scores ? std::min(elements, kKeyBlock / 3) : elements,
                          byte_size(value.dtype()));
  }

  /// Decides which shared axes are tasks, and how many of the other's rows make a block.
  bool divide() {
    shared_axes_ = std::ranges::min(links_, {}, &Link::shared_axes).shared_axes;
    const auto windows = std::ranges::count_if(links_, &Link::is_window);
    if (shared_axes_ == 0 || windows > 1) return false;
    task_axes_ = 0;
    for (const Link& link : links_) {
      if (link.is_window && link.shared_axes != shared_axes_) return false;
      if (link.is_window) task_axes_ = shared_axes_ - 1;
    }
    for (const Compute& stage : stages_) {
      const std::optional<Product> product = find_product(stage);
      for (size_t axis = task_axes_; product && axis < shared_axes_; ++axis) {
        if (contains(product->batch, stage.axes[axis])) task_axes_ = axis + 1;
      }
    }
    for (const Compute& stage : stages_) {
      while (task_axes_ + 1 < shared_axes_ && transposes(stage) &&
             !have_one_stride(stage, subrange(stage.axes, task_axes_, shared_axes_)))
        ++task_axes_;
    }
    if (windows > 0 && task_axes_ == shared_axes_) return false;

    // Rows of an image can be taken singly; rows of a matrix come in tiles.
    const bool are_matrix_rows = std::ranges::any_of(stages_, [&](const Compute& stage) {
      return stage.dot() && stage.axes.size() == shared_axes_ + 1;
    });
    const int64_t step = are_matrix_rows ? kRowStep : 1;
    unit_ = are_matrix_rows ? kTaskRows : 1;
    const auto suits = [&](int64_t block) {
      return local_bytes(block) <= kMostLocalBytes && task_count(block) >= 2 * kLeastTasks;
    };
    for (block_ = kMostRows; block_ > step && !suits(block_);) block_ -= step;
    return true;
  }

  int64_t local_bytes(int64_t rows) const {
    int64_t bytes = 0;
    for (size_t i = links_.size(); i-- > 0;) {
      rows = links_[i].rows_for(rows);
      bytes = saturating_add(bytes, saturating_mul(rows, row_bytes(links_[i].value)));
    }
    return bytes;
  }

  /// A first axis of unknown size is a batch, which is often 1.
  static int64_t count_for_one(Shape shape) {
    if (!shape.empty() && !shape.front().is_constant()) shape.front() = 1;
    return estimate(product(shape));
  }

  int64_t task_count(int64_t block) const {
    const Shape shared = extents_of(subrange(stages_.back().axes, 0, shared_axes_));
    const int64_t outer = std::max<int64_t>(count_for_one(subrange(shared, 0, task_axes_)), 1);
    return outer * ceil_div(count_for_one(shared) / outer, block);
  }

  bool pays(const Node& node, const Target& target, const Tuning& tuning) const {
    // Every block reads all the weights again, so they have to stay in cache too.
    int64_t weight_bytes = 0;
    for (const Compute& stage : stages_) {
      if (const std::optional<Product> product = find_product(stage)) {
        const Shape matrix =
            extents_of(concatenated(product->taps, {product->depth, product->column}));
        weight_bytes +=
            estimate(oj::product(matrix)) * byte_size(product->right_load()->source.dtype());
      }
    }
    // Attention's scores must never exist whole, and any number of rows may come.
    const Shape shared = extents_of(subrange(stages_.back().axes, 0, shared_axes_));
    const bool has_enough_rows = product(shared).range().high >= kLeastTasks * unit_;
    const auto shares_its_rows = [&](const Compute& stage) {
      return !stage.dot() || stage.axes.size() == shared_axes_ + 1;
    };
    if (std::ranges::any_of(stages_, has_fed_product)) {
      return (has_enough_rows || task_count(unit_) >= kLeastTasks) && !links_.back().is_window &&
             std::ranges::all_of(stages_, shares_its_rows);
    }
    // Stages that reduce a row take it whole anyway, so nothing is lost if there is just one.
    if (!shared.front().is_constant() && std::ranges::all_of(stages_, reduces_rows)) return true;
    if (task_count(block_) < kLeastTasks) return false;
    const Link& link = links_.back();
    const int64_t bytes = count_for_one(link.value.shape()) * byte_size(link.value.dtype());
    const bool spills =
        bytes >= (link.is_window ? target.l2_bytes : target.l2_bytes / 4) || stages_.size() > 2;
    const auto recomputes_little = [&](const Link& any) {
      return static_cast<double>(any.rows_for(block_)) <=
             (1 + kMostRecomputed) * static_cast<double>(any.stride * block_);
    };
    const bool should_pay = spills && weight_bytes <= target.l2_bytes / 2 &&
                            std::ranges::all_of(links_, recomputes_little);
    if (!tuning.is_active()) return should_pay;
    Decision decision =
        decision_about(node, format("stage {} of a strip", stages_.size()),
                       concatenated(link.value.shape(), extents_of(stages_.back().axes)));
    decision.alternatives = {should_pay ? "fused" : "apart", should_pay ? "apart" : "fused"};
    return (tuning.choose(std::move(decision)) == 0) == should_pay;
  }

  /// Makes `stage` cover `count` rows from `begin` on, at the tasks' values of its outer axes.
  void restrict_rows(Compute& stage, const std::vector<Dim>& tasks, const Dim& begin,
                     const Dim& count) const {
    const Dim row = Dim::variable(count);
    DimMap<Dim> point = split_position(begin + row, subrange(stage.axes, task_axes_, shared_axes_));
    for (size_t axis = 0; axis < task_axes_; ++axis) point.emplace(stage.axes[axis], tasks[axis]);
    stage = stage.rewritten(Substitution(point));
    stage.axes = concatenated({row}, subrange(stage.axes, shared_axes_));
  }

  /// Replaces `value` in two stages with a local that holds `capacity` of its rows from `begin` on.
  Value make_local(Compute& producer, Compute& consumer, const Value& value, const Dim& begin,
                   const Dim& capacity) const {
    const size_t own = first_own_axis(value);
    const size_t first_row_axis =
        task_axes_ == 0 ? 0 : long_axes(value.shape())[task_axes_ - 1] + 1;
    const auto row_of = [&](const Coordinates& coordinates) {
      return flatten(subrange(coordinates, first_row_axis, own),
                     subrange(value.shape(), first_row_axis, own)) -
             begin;
    };
    Value local(value.dtype(), concatenated({capacity}, subrange(value.shape(), own)));
    Store& store = producer.stores.front();
    store.coordinates = concatenated({row_of(store.coordinates)}, subrange(store.coordinates, own));
    store.target = local;
    consumer = consumer.rewritten(Replacement(Op::Load, [&](const Expr& element) {
      if (element->source != value) return element;
      const std::vector<Expr> all = coordinates_of(element);
      const auto shared = map_to_vector(subrange(all, 0, own),
                                        [](const Expr& part) { return part.index().value_or(0); });
      return load(local, concatenated({Expr(row_of(shared))}, subrange(all, own)),
                  mask_of(element));
    }));
    return local;
  }

  std::vector<Compute> stages_;
  std::vector<Link> links_;
  size_t shared_axes_ = 0;
  size_t task_axes_ = 0;
  int64_t block_ = 1;  // The most rows that are done at once.
  int64_t unit_ = 1;   // The rows of a task.
};

}  // namespace

void form_strips(Graph& graph, const Target& target, const Tuning& tuning) {
  const ValueMap<int> readers = graph.count_readers();
  std::vector<std::optional<Chain>> chains(graph.nodes.size());
  ValueMap<size_t> writers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    Node& node = graph.nodes[index];
    const auto* compute = node.as<Compute>();
    if (compute == nullptr || compute->condition != 1 || reshape_source(*compute)) continue;
    for (const Value& value : node.reads()) {
      const auto writer = writers.find(value);
      if (writer == writers.end() || readers.at(value) != 1) continue;
      chains[index] = chains[writer->second].value().extended(node, target, tuning);
      if (!chains[index]) continue;
      // The earlier node is left to be removed as dead.
      Node& earlier = graph.nodes[writer->second];
      chains[writer->second].reset();
      earlier.absorb(node);
      node.origins = earlier.origins;
      node.flops = earlier.flops;
      break;
    }
    if (!chains[index]) chains[index].emplace(*compute);
    writers.emplace(compute->output(), index);
  }
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (chains[index] && chains[index]->is_strip())
      graph.nodes[index].operation = chains[index]->build();
  }
}

}  // namespace oj
