#include "core/session/state.h"

#include <functional>

namespace oj {
namespace {

// A smaller table of strings is not worth replacing.
constexpr int64_t kLeastStringBytes = 4 << 10;

/// Gives strings a table of their own, since a state's grows with its next run.
void detach_strings(Datum& value) {
  value.for_each_tensor([](Tensor& tensor) {
    if (tensor.dtype() != DType::String) return;
    tensor = Tensor::of_strings(tensor.shape(), [&](int64_t i) { return tensor.string_at(i); });
  });
}

Datum copy_of(Datum value) {
  value.for_each_tensor([](Tensor& tensor) { tensor = plain_copy(tensor); });
  detach_strings(value);
  return value;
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

State::State(std::shared_ptr<const Ties> ties) : ties_(std::move(ties)), values_(all().size()) {}

State::State(const State& other) : ties_(other.ties_) {
  const Turn turn(other);
  other.undo_.roll_back();
  values_ = map_to_vector(other.values_, copy_of);
}

/// Runs with first values for the tied inputs that have none. Only the model can tell whether a
/// lone dynamic dim is a window's length or a fixed width, so this tries both in turn.
std::vector<Datum> State::run_from_start(const Session& session, std::vector<Datum> arguments,
                                         const RunOptions& options) const {
  const auto completed = [&](std::vector<Datum> values, bool prefers_growth) {
    for (const Tie& tie : all()) {
      if (values[tie.input].kind == Datum::Kind::None)
        values[tie.input] = ties_->first_value(tie, values, prefers_growth);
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
  std::vector<Datum> arguments(ties_->input_positions().size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[ties_->input_positions().at(i)] = inputs[i];
  for (size_t i = 0; i < all().size(); ++i) {
    if (Datum& given = arguments[all()[i].input]; given.kind == Datum::Kind::None)
      given = values_[i];
  }
  std::vector<Tensor> destinations(options.destinations.empty() ? 0 : ties_->model_outputs());
  for (size_t i = 0; i < options.destinations.size(); ++i)
    destinations[ties_->output_positions().at(i)] = options.destinations[i];
  RunOptions whole = options;
  whole.destinations = destinations;
  whole.undo = &undo_;
  const auto holds_strings = [&](const Tie& tie) {
    return ties_->port(tie.input).dtype == DType::String;
  };
  if (std::ranges::any_of(all(), holds_strings)) whole.strings = &strings_;
  // Once the table has doubled, the run starts another, which leaves out what is no longer used.
  if (strings_ && strings_->bytes() > most_string_bytes_) strings_.reset();
  const bool starts_table = !strings_;
  whole.tied.resize(ties_->model_outputs());
  for (const Tie& tie : all()) whole.tied[tie.output] = true;
  if (!options.wanted.empty()) whole.wanted.assign(ties_->model_outputs(), true);
  for (size_t i = 0; i < options.wanted.size(); ++i)
    whole.wanted[ties_->output_positions()[i]] = options.wanted[i];

  const bool is_start = std::ranges::any_of(
      all(), [&](const Tie& tie) { return arguments[tie.input].kind == Datum::Kind::None; });
  std::vector<Datum> outputs =
      is_start ? run_from_start(session, arguments, whole) : session.run(arguments, whole);
  std::vector<Datum> results =
      map_to_vector(ties_->output_positions(), [&](size_t i) { return std::move(outputs[i]); });
  if (strings_) std::ranges::for_each(results, detach_strings);
  if (strings_ && starts_table) most_string_bytes_ = kLeastStringBytes + 2 * strings_->bytes();
  const std::scoped_lock lock(changing_values_);
  for (size_t i = 0; i < all().size(); ++i) values_[i] = std::move(outputs[all()[i].output]);
  undo_.clear();
  return results;
}

Datum State::value(std::string_view input) const {
  const Turn turn(*this);
  undo_.roll_back();
  const auto name_of = [&](const Tie& tie) { return ties_->port(tie.input).name; };
  const auto tie = std::ranges::find(all(), input, name_of);
  if (tie == all().end())
    invalid_input("the state holds no input '{}', but: {}", input, join(all(), ", ", name_of));
  return copy_of(values_[tie - all().begin()]);
}

const char* State::tied_input(size_t index) const {
  return index < all().size() ? ties_->port(all()[index].input).name.c_str() : nullptr;
}

void State::reset() {
  const Turn turn(*this);
  undo_.clear();
  strings_.reset();
  const std::scoped_lock lock(changing_values_);
  std::ranges::fill(values_, Datum());
}

}  // namespace oj
