#include "core/onnx/ops/common/recurrence.h"

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

// Rows of the batch that share one pass over the recurrent weights: two register tiles.
constexpr int64_t kRowsPerTask = 12;

// Up to this many steps all run, which is cheaper than finding out how many the rows need.
constexpr int64_t kFewSteps = 16;

constexpr size_t kBiasInput = 3;
constexpr size_t kLengthsInput = 4;
constexpr size_t kFirstStateInput = 5;

enum class Direction : uint8_t { Forward, Reverse, Both };

Direction read_direction(OnnxNode& node) {
  // The first GRU's default is misspelt.
  return static_cast<Direction>(
      node.choice("direction", {"forward", "reverse", "bidirectional", "foward"}) % 3);
}

/// The functions of each direction in turn. Only those that have parameters consume them.
std::vector<NamedActivation> read_activations(OnnxNode& node, std::vector<std::string> names,
                                              size_t directions) {
  const size_t count = names.size() * directions;
  names = node.strings("activations", concatenated(names, names));
  if (names.size() < count) {
    invalid_model("attribute 'activations' must name {} functions, but is {}", count,
                  bracketed(names));
  }
  auto functions = map_to_vector(subrange(names, 0, count), NamedActivation::find);
  const std::array lists{node.reals("activation_alpha"), node.reals("activation_beta")};
  for (size_t parameter = 0; parameter < lists.size(); ++parameter) {
    auto next = lists[parameter].begin();
    for (NamedActivation& function : functions) {
      if (parameter < function.parameter_count && next != lists[parameter].end()) {
        function.parameters[parameter] = *next++;
      }
    }
  }
  return functions;
}

Array swap_if(bool swaps, const Array& x) { return swaps ? move_axis(x, 0, 1) : x; }

Expr at_or_zero(const Array& x, const Coordinates& i, const Expr& mask = true) {
  return x ? x.at(i, mask) : 0;
}

}  // namespace

Value add_local_stage(Strip& strip, DType dtype, const Shape& shape,
                      FunctionRef<Expr(const Coordinates&)> element) {
  const Value local(dtype, shape);
  strip.stages.push_back(Compute::of(local, element));
  return strip.locals.emplace_back(local);
}

Recurrence::Recurrence(OnnxNode& node, const Cell& cell, const Array& weights,
                       const Array& recurrent_weights, const Array& recurrent_scales)
    : node_(node),
      gates_(cell.gates),
      batch_first_(node.flag("layout")),
      dtype_(arithmetic_type(node.input(0).dtype())),
      hidden_(recurrent_weights.dim(2)),
      recurrent_weights_(recurrent_weights),
      recurrent_scales_(recurrent_scales) {
  node.ignore("output_sequence");
  if (node.has("clip")) clip_ = node.real("clip");
  const Array x = swap_if(batch_first_, ranked_input(node, 0, 3));
  read_sizes(x);
  activations_ = read_activations(node, cell.activations, static_cast<size_t>(directions_.value()));
  require_shape(recurrent_weights, {directions_, gates_ * hidden_, hidden_}, "R");
  bias_ = shaped_input(node, kBiasInput, {directions_, 2 * gates_ * hidden_});
  project_input(slice(x, 0, 0, steps_),
                require_shape(weights, {directions_, gates_ * hidden_, x.dim(2)}, "W"));
  for (int state = 0; state < cell.states; ++state) start_state(kFirstStateInput + state);
}

void Recurrence::read_sizes(const Array& x) {
  if (node_.has("hidden_size")) {
    const int64_t declared = count_attribute(node_, "hidden_size");
    node_.builder().require_equal(std::exchange(hidden_, declared), declared, "the hidden size");
  }
  const Direction direction = read_direction(node_);
  steps_ = padded_steps_ = x.dim(0);
  batch_ = x.dim(1);
  lengths_ = shaped_input(node_, kLengthsInput, {batch_});
  if (lengths_ && steps_.range().high > kFewSteps) {
    const Expr longest = reduce(Reduction::Max, lengths_, {0}).item();
    steps_ = min(max(read_scalar(node_.builder(), longest), 0), steps_);
  }
  directions_ = direction == Direction::Both ? 2 : 1;
  const Dim blocks = max(ceil_div(batch_, kRowsPerTask), 1);
  rows_per_task_ = ceil_div(batch_, blocks);

  const Coordinates loops = make_coordinates({directions_, blocks, rows_per_task_, hidden_});
  strip_.tasks = variables_in(subrange(loops, 0, 2));
  strip_.step = step_ = Dim::variable(steps_);
  direction_ = loops[0];
  local_row_ = loops[2];
  unit_ = loops[3];
  row_ = loops[1] * rows_per_task_ + local_row_;
  in_batch_ = Expr(row_) < batch_;
  // Going backwards, a row that is shorter than the others waits until its last step comes.
  time_ = choose(direction == Direction::Reverse ? 1 : direction_, steps_ - 1 - step_, step_);
}

void Recurrence::project_input(const Array& x, const Array& weights) {
  const Dim columns = gates_ * hidden_;
  const Array matrix = transpose(reshape(weights, {directions_ * columns, x.dim(2)}), {1, 0});
  projected_ = matmul(widen(x), cast(matrix, dtype_));
  if (!bias_) return;
  projected_ = plus_optional(projected_, reshape(slice(bias_, 1, 0, columns), {matrix.dim(1)}));
}

void Recurrence::start_state(size_t input) {
  const Shape shape{directions_, batch_, hidden_};
  Array& initial = initial_.emplace_back();
  if (node_.has_input(input)) {
    initial = require_shape(swap_if(batch_first_, node_.input(input)), shape, "an initial state");
  }
  const Value& latest = latest_.emplace_back(dtype_, shape);
  const Coordinates i{direction_, row_, unit_};
  const Expr is_first = equal(step_, 0);
  previous_.push_back(keep(select(is_first, at_or_zero(initial, i, in_batch_),
                                  load_at(latest, i, in_batch_ & ~is_first))));
}

Value Recurrence::keep(const Expr& formula) {
  const Value local(dtype_, {rows_per_task_, hidden_});
  const Coordinates i{local_row_, unit_};
  strip_.stages.push_back({variables_in(i), {{local, i, cast(formula, dtype_)}}});
  return strip_.locals.emplace_back(local);
}

Value Recurrence::multiply(const Value& local, int first, int count) {
  const Shape shape{rows_per_task_, count * hidden_};
  return add_local_stage(strip_, dtype_, shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({hidden_});
    const Dim column = first * hidden_ + i[1];
    Expr sum = dot(k, load_at(local, {i[0], k[0]}),
                   cast(recurrent_weights_.at({direction_, column, k[0]}), dtype_));
    if (recurrent_scales_) sum = sum * recurrent_scales_.at({direction_, column});
    return bias_ ? sum + bias_.at({direction_, gates_ * hidden_ + column}) : sum;
  });
}

Expr Recurrence::at(const Value& local, int part) const {
  return load_at(local, {local_row_, part * hidden_ + unit_});
}

Expr Recurrence::input(int gate) const {
  return projected_.at({time_, row_, (direction_ * gates_ + gate) * hidden_ + unit_}, in_batch_);
}

Expr Recurrence::parameter(size_t input, int part, int parts) const {
  return shaped_input(node_, input, {directions_, parts * hidden_})
      .at({direction_, part * hidden_ + unit_});
}

Expr Recurrence::activate(size_t function, const Expr& x) const {
  if (directions_ == 1) return activations_[function](x);
  return select(equal(direction_, 0), activations_[function](x),
                activations_[activations_.size() / 2 + function](x));
}

Expr Recurrence::length_of(const Dim& row, const Expr& mask) const {
  const Expr length = cast(lengths_.at({row}, mask), DType::I64);
  return node_.builder().require(in_range(length, padded_steps_ + 1), length,
                                 "a sequence length is out of range");
}

// A row whose length is given as zero ends in a state of zeros, as in ONNX Runtime.
Array Recurrence::final_state(size_t number, const Array& last) const {
  const auto element = [&](const Coordinates& i) {
    if (lengths_) return last.at(i, length_of(i[1], true) > 0);
    const Expr has_run = Expr(steps_) > 0;
    return select(has_run, last.at(i, has_run), at_or_zero(initial_[number], i));
  };
  return swap_if(batch_first_,
                 node_.builder().compute(node_.input(0).dtype(), last.shape(), element));
}

Array Recurrence::padded(const Array& by_step) const {
  if (steps_ == padded_steps_) return by_step;
  return node_.builder().compute(
      by_step.dtype(), replaced(by_step.shape(), 0, padded_steps_),
      [&](const Coordinates& i) { return by_step.at(i, Expr(i[0]) < steps_); });
}

Results Recurrence::finish(const std::vector<Expr>& states) {
  const Expr is_active = lengths_ ? Expr(time_) < length_of(row_, in_batch_) : true;
  Compute& update = strip_.stages.emplace_back(Compute{variables_in({local_row_, unit_}), {}});
  for (size_t number = 0; number < states.size(); ++number) {
    update.stores.push_back({latest_[number],
                             {direction_, row_, unit_},
                             select(is_active, states[number], at(previous_[number])),
                             in_batch_});
  }
  if (node_.wants_output(0)) {
    const Value all(node_.input(0).dtype(), {steps_, directions_, batch_, hidden_});
    update.stores.push_back(
        {all, {time_, direction_, row_, unit_}, select(is_active, states[0], 0), in_batch_});
  }
  const std::vector<Array> written = node_.builder().add(Node{.operation = std::move(strip_)});

  std::vector<Array> outputs(1);
  if (node_.wants_output(0)) {
    const Array all = padded(written.back());
    outputs[0] = batch_first_ ? move_axis(all, 2, 0) : all;
  }
  for (size_t number = 0; number < states.size(); ++number) {
    outputs.push_back(final_state(number, written[number]));
  }
  return outputs;
}

}  // namespace oj
