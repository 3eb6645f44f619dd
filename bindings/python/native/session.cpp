#include "bindings/python/native/session.h"

#include <chrono>
#include <exception>

#include "bindings/python/native/callbacks.h"
#include "bindings/python/native/records.h"
#include "bindings/python/native/values.h"

namespace onnxjit::python {
namespace {

using Clock = std::chrono::steady_clock;

// Winning the GIL back from a busy thread takes 5 ms, which a run as short as this is spared.
constexpr auto kBriefRun = std::chrono::microseconds(25);
constexpr unsigned kBriefRunsPerTiming = 8;

struct RunContext : Callbacks {
  py::handle steps;
};

void record_step(void* callbacks, const oj_step* step) {
  auto& run = static_cast<RunContext&>(*static_cast<Callbacks*>(callbacks));
  run.in_python([&] { run.steps.attr("append")(to_record(*step)); });
}

/// `destinations` holds, for each wanted output, None or an array and the output's position.
void add_destinations(py::handle destinations, Ports ports, Values& values) {
  for (const py::handle entry : destinations) {
    if (entry.is_none()) {
      values.add_null();
    } else {
      const auto [array, position] = entry.cast<std::pair<py::object, size_t>>();
      values.add(to_value(array, *ports[position]), array);
    }
  }
}

}  // namespace

Session::Session(ExecutionSession session)
    : session_(std::make_shared<ExecutionSession>(std::move(session))),
      feeder_(session_->inputs(), session_->overridable()) {}

std::shared_ptr<const ExecutionSession> Session::open() const {
  if (!session_) throw InvalidInput("the session is closed");
  return session_;
}

TiedState Session::create_state(const std::vector<Tie>& ties) {
  State state = open()->create_state(ties);
  std::shared_ptr<const Feeder> feeder = tied_feeder_.lock();
  const oj_signature* signature = oj_state_signature(state.get());
  if (std::exchange(tied_signature_, signature) != signature || !feeder)
    tied_feeder_ = feeder = std::make_shared<Feeder>(state.inputs(), state.overridable());
  return {std::move(state), std::move(feeder)};
}

py::list Session::run(py::handle inputs, const Request& request) {
  const auto session = open();
  const auto* tied = request.state.is_none() ? nullptr : &request.state.cast<const TiedState&>();
  const Ports ports = tied != nullptr ? tied->state.outputs() : session->outputs();
  Scratch scratch;
  Feed feed{Values(scratch)};
  (tied != nullptr ? *tied->feeder : feeder_).collect(inputs, feed);
  RunContext context{{}, request.steps};
  oj_run_options options{.struct_size = sizeof options,
                         .input_names = feed.names ? feed.names->data() : nullptr,
                         .timeout_seconds = to_timeout(request.timeout),
                         .context = static_cast<Callbacks*>(&context),
                         .interrupted = poll_signals,
                         .on_step = request.steps.is_none() ? nullptr : record_step,
                         .state = tied != nullptr ? tied->state.get() : nullptr};
  if (const CancelToken* token = to_token(request.cancel_token))
    options.cancel_token = token->get();
  Names chosen;
  if (!request.outputs.is_none()) {
    if (py::isinstance<py::str>(request.outputs)) throw py::type_error("outputs must be a list");
    for (const py::handle name : request.outputs) chosen.add(name);
    options.output_names = chosen.data();
  }
  std::pmr::vector<oj_value*> outputs(options.output_names ? chosen.size() : ports.size(),
                                      &scratch);
  Values destinations(scratch);
  if (!request.destinations.is_none()) {
    add_destinations(request.destinations, ports, destinations);
    options.destinations = destinations.data();
  }

  std::pmr::vector<Value> results(&scratch);
  results.reserve(outputs.size());

  const size_t size = feed.values.elements();
  const bool keeps_gil = brief_size_ && size <= *brief_size_;
  // Reading the clock is a twentieth of a brief run, so only some of those are timed.
  const bool is_timed = !keeps_gil || ++brief_runs_ % kBriefRunsPerTiming == 0;
  if (!keeps_gil) context.gil.release();
  const auto start = is_timed ? Clock::now() : Clock::time_point();
  oj_status* status = oj_session_run(session->get(), feed.values.data(), feed.values.size(),
                                     outputs.data(), outputs.size(), &options);
  const bool brief = status == nullptr &&
                     (is_timed ? Clock::now() - start < kBriefRun : !context.gil.is_released());
  context.gil.reacquire();
  brief_size_ = brief ? std::optional(size) : std::nullopt;

  for (oj_value* output : outputs) results.push_back(Value::adopt(output));
  if (context.error) {
    oj_status_free(status);
    std::rethrow_exception(context.error);
  }
  check(status);
  return to_list(results);
}

}  // namespace onnxjit::python
