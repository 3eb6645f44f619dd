#include "core/session/state.h"

#include <functional>

namespace oj {
namespace {

/// The input that `names` ties the output `name` to, if it is about that output.
std::optional<std::string> partner(const State::Names& names, const std::string& name) {
  const auto& [output, input] = names;
  if (output == name) return input;
  const size_t star = output.find('*');
  const size_t place = input.find('*');
  if (star == std::string::npos || place == std::string::npos || name.size() < output.size() - 1 ||
      !name.starts_with(output.substr(0, star)) || !name.ends_with(output.substr(star + 1))) {
    return std::nullopt;
  }
  return std::string(input).replace(place, 1, name, star, name.size() + 1 - output.size());
}

std::string names_of(const std::vector<Port>& ports) {
  return join(ports, ", ", [](const Port& port) { return format("'{}'", port.name); });
}

bool can_feed(const Port& output, const Port& input) {
  const auto agree = [](const PortDim& a, const PortDim& b) {
    return a.size < 0 || b.size < 0 || a.size == b.size;
  };
  return output.kind == input.kind && output.key_dtype == input.key_dtype &&
         (output.dtype == input.dtype || output.dtype == DType::Undefined) &&
         (!output.shape || !input.shape || std::ranges::equal(*output.shape, *input.shape, agree));
}

Datum copy_of(Datum value) {
  value.for_each_tensor([](Tensor& tensor) { tensor = plain_copy(tensor); });
  return value;
}

/// The size that one of the `arguments` gives to the dim `name`.
std::optional<int64_t> size_by_name(const std::string& name, const std::vector<Port>& ports,
                                    std::span<const Datum> arguments) {
  for (size_t i = 0; i < ports.size() && !name.empty(); ++i) {
    const Tensor& tensor = arguments[i].tensor;
    const auto& shape = ports[i].shape;
    if (!tensor || !shape || shape->size() != tensor.rank()) continue;
    const auto dim = std::ranges::find(*shape, name, &PortDim::name);
    if (dim != shape->end()) return tensor.shape()[dim - shape->begin()];
  }
  return std::nullopt;
}

}  // namespace

/// A second caller is refused. Waiting could deadlock with a lock of the host's, and the order of
/// the runs would be arbitrary.
class State::Turn {
 public:
  explicit Turn(const State& state) : user_(state.user_) {
    const int64_t own = fork_generation();
    if (user_.exchange(own) == own) invalid_input("the state is in use by another run");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { user_ = 0; }

 private:
  std::atomic<int64_t>& user_;
};

State::State(const State& other)
    : model_(other.model_),
      signature_(other.signature_),
      input_positions_(other.input_positions_),
      output_positions_(other.output_positions_) {
  const Turn turn(other);
  other.undo_.roll_back();
  for (const Tie& tie : other.ties_) ties_.push_back({tie.input, tie.output, copy_of(tie.value)});
}

State::State(const Signature& model, const std::vector<Names>& ties) : model_(model) {
  const std::vector<Port> inputs = concatenated(model.inputs, model.overridable);
  for (const Names& names : ties) {
    const size_t before = ties_.size();
    for (size_t output = 0; output < model.outputs.size(); ++output) {
      const std::optional<std::string> name = partner(names, model.outputs[output].name);
      if (!name) continue;
      const auto input = std::ranges::find(inputs, *name, &Port::name);
      if (input == inputs.end())
        invalid_input("the model has no input '{}': its inputs are {}", *name, names_of(inputs));
      tie(output, static_cast<size_t>(input - inputs.begin()));
    }
    if (ties_.size() == before) {
      invalid_input("the model has no output '{}': its outputs are {}", names.first,
                    names_of(model.outputs));
    }
  }

  std::vector<size_t> overridable;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_free = i < model.inputs.size() && std::ranges::count(ties_, i, &Tie::input) == 0;
    (is_free ? signature_.inputs : signature_.overridable).push_back(inputs[i]);
    (is_free ? input_positions_ : overridable).push_back(i);
  }
  append(input_positions_, overridable);
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    if (std::ranges::count(ties_, i, &Tie::output) > 0) continue;
    signature_.outputs.push_back(model.outputs[i]);
    output_positions_.push_back(i);
  }
}

const Port& State::port(size_t input) const {
  const size_t count = model_.inputs.size();
  return input < count ? model_.inputs[input] : model_.overridable[input - count];
}

void State::tie(size_t output, size_t input) {
  const Port& from = model_.outputs[output];
  const Port& to = port(input);
  if (std::ranges::count(ties_, input, &Tie::input) > 0)
    invalid_input("input '{}' is tied twice", to.name);
  if (std::ranges::count(ties_, output, &Tie::output) > 0)
    invalid_input("output '{}' is tied twice", from.name);
  if (!can_feed(from, to)) {
    invalid_input("output '{}' is {}, and cannot be tied to input '{}', which is {}", from.name,
                  describe_type(from), to.name, describe_type(to));
  }
  ties_.push_back({input, output});
}

/// Zeros. A dynamic dim takes the size of a like-named dim, or else the tied output's fixed size.
/// The one that remains is the one that grows, and starts at 0. With `prefers_growth`, so does a
/// lone dynamic dim even if the output's size is fixed, as that of a sliding window is.
Datum State::first_value(const Tie& tie, std::span<const Datum> arguments,
                         bool prefers_growth) const {
  const Port& input = port(tie.input);
  if (input.optional || tie.input >= model_.inputs.size()) return {};
  if (input.kind == Datum::Kind::Sequence) return Datum::sequence({});
  const auto unknown = [&] {
    invalid_input(
        "the size of input '{}' ({}) does not follow from the others: fix its dims that do not "
        "grow with shapes= or --dim, or feed it once",
        input.name, describe_type(input));
  };
  if (input.kind != Datum::Kind::Tensor || !input.shape) unknown();
  const std::vector<PortDim> dims = input.shape.value_or(std::vector<PortDim>());
  const auto result = model_.outputs[tie.output].shape.value_or(std::vector<PortDim>(dims.size()));
  Extents shape = map_to_vector(dims, [&](const PortDim& dim) {
    return dim.size >= 0 ? dim.size : size_by_name(dim.name, model_.inputs, arguments).value_or(-1);
  });
  const bool must_grow = prefers_growth && std::ranges::count(shape, -1) == 1;
  bool grows = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 && !must_grow) shape[axis] = result[axis].size;
    if (shape[axis] >= 0) continue;
    const bool stays = !dims[axis].name.empty() && result[axis].name == dims[axis].name;
    if (stays || std::exchange(grows, true)) unknown();
    shape[axis] = 0;
  }
  return Tensor::zeros(input.dtype, std::move(shape));
}

/// Runs with first values for the tied inputs that have none. Only the model can tell whether a
/// lone dynamic dim is a window's length or a fixed width, so this tries both in turn.
std::vector<Datum> State::run_from_start(const Session& session, std::vector<Datum> arguments,
                                         const RunOptions& options) const {
  const auto completed = [&](std::vector<Datum> values, bool prefers_growth) {
    for (const Tie& tie : ties_) {
      if (values[tie.input].kind == Datum::Kind::None)
        values[tie.input] = first_value(tie, values, prefers_growth);
    }
    return values;
  };
  const std::vector<Datum> growing = completed(arguments, true);
  try {
    return session.run(growing, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) throw;
    const std::vector<Datum> fixed = completed(std::move(arguments), false);
    const auto is_same = [](const Datum& a, const Datum& b) {
      return a.tensor.shape() == b.tensor.shape();
    };
    if (std::ranges::equal(growing, fixed, is_same)) throw;
    return session.run(fixed, options);
  }
}

std::vector<Datum> State::run(const Session& session, std::span<const Datum> inputs,
                              const RunOptions& options) {
  const Turn turn(*this);
  std::vector<Datum> arguments(input_positions_.size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[input_positions_.at(i)] = inputs[i];
  for (const Tie& tie : ties_) {
    if (arguments[tie.input].kind == Datum::Kind::None) arguments[tie.input] = tie.value;
  }
  std::vector<Tensor> destinations(options.destinations.empty() ? 0 : model_.outputs.size());
  for (size_t i = 0; i < options.destinations.size(); ++i)
    destinations[output_positions_.at(i)] = options.destinations[i];
  RunOptions whole = options;
  whole.destinations = destinations;
  whole.undo = &undo_;
  whole.tied.resize(model_.outputs.size());
  for (const Tie& tie : ties_) whole.tied[tie.output] = true;
  if (!options.wanted.empty()) whole.wanted.assign(model_.outputs.size(), true);
  for (size_t i = 0; i < options.wanted.size(); ++i)
    whole.wanted[output_positions_[i]] = options.wanted[i];

  const bool is_start = std::ranges::any_of(
      ties_, [&](const Tie& tie) { return arguments[tie.input].kind == Datum::Kind::None; });
  std::vector<Datum> outputs =
      is_start ? run_from_start(session, arguments, whole) : session.run(arguments, whole);
  std::vector<Datum> results =
      map_to_vector(output_positions_, [&](size_t i) { return std::move(outputs[i]); });
  const std::scoped_lock lock(changing_ties_);
  for (Tie& tie : ties_) tie.value = std::move(outputs[tie.output]);
  undo_.clear();
  return results;
}

Datum State::value(std::string_view input) const {
  const Turn turn(*this);
  undo_.roll_back();
  const auto name_of = [&](const Tie& tie) { return port(tie.input).name; };
  const auto tie = std::ranges::find(ties_, input, name_of);
  if (tie == ties_.end())
    invalid_input("the state holds no input '{}', but: {}", input, join(ties_, ", ", name_of));
  return copy_of(tie->value);
}

const char* State::tied_input(size_t index) const {
  return index < ties_.size() ? port(ties_[index].input).name.c_str() : nullptr;
}

void State::reset() {
  const Turn turn(*this);
  undo_.clear();
  const std::scoped_lock lock(changing_ties_);
  for (Tie& tie : ties_) tie.value = {};
}

}  // namespace oj
