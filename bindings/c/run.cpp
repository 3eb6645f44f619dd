#include "bindings/c/run.h"

#include <algorithm>
#include <cstring>

#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/base/util.h"

using namespace oj;
using namespace oj::c;

namespace {

using Inputs = std::span<const oj_value* const>;

const Datum& input_at(Inputs inputs, size_t index) {
  return *unwrap(required(inputs[index], "inputs[i]"));
}

/// A lone input is a list as it stands; more are gathered in `data`.
std::span<const Datum> inputs_by_position(const Description& model, Inputs inputs,
                                          std::vector<Datum>& data) {
  if (inputs.size() != model.inputs.size()) {
    invalid_input("wrong number of inputs: expected {} ({}), but got {}", model.inputs.size(),
                  model.inputs.quoted_names(), inputs.size());
  }
  if (inputs.size() == 1) return {&input_at(inputs, 0), 1};
  data.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) data.push_back(input_at(inputs, i));
  return data;
}

size_t input_position(const Description& model, const char* name) {
  if (const auto position = model.inputs.find(name)) return *position;
  if (const auto position = model.overridable.find(name)) return model.inputs.size() + *position;
  invalid_input("the model has no input '{}': its inputs are {}", name,
                model.inputs.quoted_names());
}

std::vector<Datum> inputs_by_name(const Description& model, Inputs inputs,
                                  const char* const* names) {
  std::vector<Datum> data(model.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t position = input_position(model, required(names[i], "input_names[i]"));
    if (position >= data.size()) data.resize(model.inputs.size() + model.overridable.size());
    if (data[position].kind != Datum::Kind::None) {
      invalid_input("input '{}' is given twice", names[i]);
    }
    data[position] = input_at(inputs, i);
  }
  for (size_t position = 0; position < model.inputs.size(); ++position) {
    const oj_port& port = *model.inputs.data()[position];
    if (data[position].kind == Datum::Kind::None && !port.optional) {
      invalid_input("input '{}' ({}) is missing", port.name, port.type);
    }
  }
  return data;
}

/// Which of the model's outputs the caller wants, and in which order.
class OutputChoice {
 public:
  OutputChoice(const PortList& ports, const char* const* names, size_t count) {
    if (names == nullptr && count != ports.size()) {
      invalid_input("wrong number of outputs: expected {} ({}), but got {}", ports.size(),
                    ports.quoted_names(), count);
    }
    for (size_t i = 0; names != nullptr && i < count; ++i) {
      const auto position = ports.find(required(names[i], "output_names[i]"));
      if (!position) {
        invalid_input("the model has no output '{}': its outputs are {}", names[i],
                      ports.quoted_names());
      }
      if (contains(positions_, *position)) invalid_input("output '{}' is named twice", names[i]);
      positions_.push_back(*position);
    }
  }

  size_t operator[](size_t index) const { return positions_.empty() ? index : positions_[index]; }

  /// As RunOptions takes them.
  std::vector<bool> wanted(size_t all) const {
    std::vector<bool> flags(positions_.empty() || positions_.size() == all ? 0 : all);
    for (size_t i = 0; !flags.empty() && i < positions_.size(); ++i) flags[positions_[i]] = true;
    return flags;
  }

 private:
  std::vector<size_t> positions_;
};

std::vector<Tensor> destinations_by_position(const PortList& ports, const OutputChoice& choice,
                                             Inputs destinations) {
  std::vector<Tensor> tensors(ports.size());
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i] == nullptr) continue;
    if (oj_value_kind(destinations[i]) != OJ_TENSOR ||
        oj_tensor_dtype(destinations[i]) == OJ_STRING) {
      invalid_input("the destination of output '{}' must be a tensor of numbers, but got {}",
                    ports.data()[choice[i]]->name, *unwrap(destinations[i]));
    }
    tensors[choice[i]] = unwrap(destinations[i])->tensor;
  }
  return tensors;
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto begin = [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.data()); };
  return std::max(begin(a), begin(b)) < std::min(begin(a) + a.bytes(), begin(b) + b.bytes());
}

bool overlap(const Tensor& tensor, const Datum& datum) {
  return overlap(tensor, datum.tensor) ||
         std::ranges::any_of(datum.items(),
                             [&](const Datum& item) { return overlap(tensor, item); });
}

void check_disjoint(const Description& model, std::span<const Tensor> destinations,
                    std::span<const Datum> inputs) {
  const PortList& ports = model.outputs;
  for (size_t i = 0; i < destinations.size(); ++i) {
    const Tensor& destination = destinations[i];
    const std::optional<size_t> past = model.inputs.find(ports.data()[i]->extends);
    const auto clashes = [&](const Tensor& other) { return overlap(destination, other); };
    const auto clashes_with_input = [&](const Datum& input) {
      const bool is_shared =
          past && &input == &inputs[*past] && input.tensor.data() == destination.data();
      return !is_shared && overlap(destination, input);
    };
    if (std::ranges::any_of(inputs, clashes_with_input) ||
        std::ranges::any_of(destinations.first(i), clashes)) {
      invalid_input("the destination of output '{}' overlaps an input or another destination",
                    ports.data()[i]->name);
    }
  }
}

void report(const StepRecord& record, const oj_run_options& options) {
  const auto nodes = map_to_vector(record.nodes, [](const auto& node) { return node.c_str(); });
  const oj_step step{.name = record.name.c_str(),
                     .nodes = nodes.data(),
                     .node_count = nodes.size(),
                     .result = record.result.c_str(),
                     .start_seconds = record.start_seconds,
                     .seconds = record.seconds,
                     .flops = record.flops,
                     .bytes = record.bytes,
                     .plan = record.plan.c_str(),
                     .tasks = record.tasks};
  options.on_step(options.context, &step);
}

void run(const oj_session& session, Inputs inputs, std::span<oj_value*> outputs,
         const oj_run_options& options) {
  oj_state* const state = options.state;
  if (state != nullptr && state->session != session.identity)
    invalid_input("the state belongs to another session");
  const Description& model = state != nullptr ? state->shared->description : session.description;
  std::vector<Datum> gathered;
  const std::span<const Datum> data = ordered_inputs(model, inputs, options.input_names, gathered);
  const OutputChoice choice(model.outputs, options.output_names, outputs.size());

  const StopRequest stop{options.cancel_token, options.timeout_seconds, options.interrupted,
                         options.context};
  RunOptions run_options{.stop = stop.conditions(), .wanted = choice.wanted(model.outputs.size())};
  std::vector<Tensor> destinations;
  if (options.destinations) {
    destinations =
        destinations_by_position(model.outputs, choice, {options.destinations, outputs.size()});
    check_disjoint(model, destinations, data);
    run_options.destinations = destinations;
  }
  std::vector<StepRecord> profile;
  const bool is_traced = session.trace.is_on();
  if (options.on_step || is_traced) run_options.profile = &profile;
  const auto start = is_traced ? Trace::Clock::now() : Trace::Clock::time_point();

  std::vector<Datum> results = state != nullptr
                                   ? state->state.run(session.session, data, run_options)
                                   : session.session.run(data, run_options);
  if (is_traced) session.trace.add(start, profile);
  for (size_t i = 0; options.on_step && i < profile.size(); ++i) report(profile[i], options);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = new_value(std::move(results[choice[i]]));
}

}  // namespace

std::span<const Datum> oj::c::ordered_inputs(const Description& model, Inputs inputs,
                                             const char* const* names,
                                             std::vector<Datum>& storage) {
  if (names == nullptr) return inputs_by_position(model, inputs, storage);
  return storage = inputs_by_name(model, inputs, names);
}

oj_run_options oj::c::in_current_layout(const oj_run_options* given) {
  constexpr size_t kFirstVersionSize = offsetof(oj_run_options, on_step) + sizeof(void*);
  oj_run_options options{};
  if (given == nullptr) return options;
  if (given->struct_size < kFirstVersionSize || given->struct_size > sizeof options) {
    invalid_input("struct_size must be sizeof(oj_run_options), {} in this library, but is {}",
                  sizeof options, given->struct_size);
  }
  std::memcpy(&options, given, given->struct_size);
  return options;
}

oj_status* oj_session_run(const oj_session* session, const oj_value* const* inputs,
                          size_t input_count, oj_value** outputs, size_t output_count,
                          const oj_run_options* options) {
  std::span<oj_value*> results;
  const auto attempt = [&] {
    return guarded([&] {
      results = required(outputs, output_count, "outputs");
      std::ranges::fill(results, nullptr);
      run(*required(session, "session"), required(inputs, input_count, "inputs"), results,
          in_current_layout(options));
    });
  };
  oj_status* const status = session != nullptr ? session->counts.count(attempt) : attempt();
  if (status != nullptr) {
    for (oj_value*& result : results) oj_value_free(std::exchange(result, nullptr));
  }
  return status;
}
