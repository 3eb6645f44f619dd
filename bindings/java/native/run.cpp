#include "bindings/java/native/run.h"

#include <exception>

namespace onnxjit::java {
namespace {

/// Names as C takes them, or else their absence.
class Names {
 public:
  void set(std::vector<std::string> names) {
    names_ = std::move(names);
    pointers_ = detail::collect(names_, detail::c_string);
    pointers_.push_back(nullptr);  // So that an empty list differs from none.
  }

  const char* const* data() const { return pointers_.empty() ? nullptr : pointers_.data(); }
  size_t size() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
  std::vector<const char*> pointers_;
};

struct Request {
  Request(Reader& in, Ports outputs)
      : values(&in.scratch()), inputs(&in.scratch()), destinations(&in.scratch()) {
    const bool by_name = in.flag();
    std::vector<std::string> names;
    for (int64_t left = in.integer(); left > 0; --left) {
      if (by_name) names.push_back(in.text());
      inputs.push_back(values.emplace_back(in.value()).get());
    }
    if (by_name) input_names.set(std::move(names));

    if (in.flag()) output_names.set(in.texts());
    output_count = output_names.data() ? output_names.size() : outputs.size();
    if (in.flag()) destinations.resize(output_count);
    for (const oj_value*& destination : destinations) {
      const Value& value = values.emplace_back(in.value());
      if (value.kind() != OJ_NONE) destination = value.get();
    }
    timeout_seconds = in.real();
    profile = in.flag();
  }

  std::pmr::vector<Value> values;  ///< Owns the inputs and the destinations.
  std::pmr::vector<const oj_value*> inputs;
  std::pmr::vector<const oj_value*> destinations;
  Names input_names;
  Names output_names;
  size_t output_count;
  double timeout_seconds;
  bool profile;
};

/// What the callbacks of one run need.
struct RunContext {
  const Caller& caller;
  Writer reply;
  std::exception_ptr error;
};

bool should_stop(void* context) {
  auto& run = *static_cast<RunContext*>(context);
  const bool stop = run.caller.should_stop();
  if (run.caller.env->ExceptionCheck()) run.error = std::make_exception_ptr(JavaException());
  return stop || run.error;
}

void record_step(void* context, const oj_step* step) {
  auto& run = *static_cast<RunContext*>(context);
  try {
    run.reply.put_all(true, *step);
  } catch (...) {
    run.error = std::current_exception();
  }
}

}  // namespace

Options read_options(Reader in) {
  Options options;
  const std::vector<std::string> settings = in.texts();
  for (size_t i = 0; i + 1 < settings.size(); i += 2) {
    settings[i].empty() ? options.flags(settings[i + 1])
                        : options.set(settings[i], settings[i + 1]);
  }
  return options;
}

bool Caller::should_stop() const {
  jmethodID ask =
      env->GetStaticMethodID(native_class, "shouldStop", "(Lorg/onnxjit/CancelToken;)Z");
  const bool stop = ask != nullptr && env->CallStaticBooleanMethod(native_class, ask, cancel_token);
  return env->ExceptionCheck() || stop;
}

jobjectArray run(const ExecutionSession& session, const State* state, Reader& message,
                 const Caller& caller) {
  const Request request(message, state != nullptr ? state->outputs() : session.outputs());
  const bool has_destinations = !request.destinations.empty();
  RunContext context{caller, Writer(message.scratch())};
  const oj_run_options options{
      .struct_size = sizeof options,
      .input_names = request.input_names.data(),
      .output_names = request.output_names.data(),
      .destinations = has_destinations ? request.destinations.data() : nullptr,
      .timeout_seconds = request.timeout_seconds,
      .context = &context,
      .interrupted = should_stop,
      .on_step = request.profile ? record_step : nullptr,
      .state = state != nullptr ? state->get() : nullptr};

  std::pmr::vector<oj_value*> handles(request.output_count, &message.scratch());
  std::pmr::vector<Value> outputs(&message.scratch());
  outputs.reserve(handles.size());
  detail::Owned<oj_status> status(oj_session_run(session.get(), request.inputs.data(),
                                                 request.inputs.size(), handles.data(),
                                                 handles.size(), &options));
  for (oj_value* handle : handles) outputs.push_back(Value::adopt(handle));
  if (context.error) std::rethrow_exception(context.error);
  check(status.release());

  context.reply.put(false);  // No more steps.
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!has_destinations || !request.destinations[i]) context.reply.put(outputs[i].get());
  }
  return context.reply.finish(caller.env);
}

}  // namespace onnxjit::java
