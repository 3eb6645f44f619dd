// Running a session: at once, on a queue, or on bound values.
#include <array>
#include <memory_resource>

#include "bindings/onnxruntime/memory.h"
#include "bindings/onnxruntime/options.h"
#include "bindings/onnxruntime/session.h"
#include "bindings/onnxruntime/table.h"

struct OrtIoBinding {
  struct Bound {
    std::string name;
    std::optional<OrtValue> value;
    bool is_buffer = false;  ///< Otherwise an output gets a new value whenever its shape changes.
  };

  const OrtSession* owner;
  std::vector<Bound> inputs;
  std::vector<Bound> outputs;
};

namespace onnxjit::ort {
namespace {

using Names = std::span<const char* const>;
using Inputs = std::span<const OrtValue* const>;
using AsyncCallback = void (*)(void* context, OrtValue** outputs, size_t count, OrtStatus* status);

/// One run's arguments as onnxjit takes them. For a few values it allocates nothing.
class Call {
 public:
  /// An output that is not null is a buffer to write to.
  Call(const OrtSession& owner, const OrtRunOptions* options, const char* const* input_names,
       Inputs inputs, Names output_names, OrtValue** outputs)
      : session_(owner.session),
        outputs_(array_of(outputs, output_names.size())),
        token_(options != nullptr ? options->termination.token() : nullptr),
        options_{.struct_size = sizeof options_,
                 .input_names = inputs.empty() ? output_names.data()
                                               : array_of(input_names, inputs.size()).data(),
                 .cancel_token = token_ ? token_->get() : nullptr} {
    if (output_names.empty())
      fail(ErrorCode::InvalidArgument, "At least one output should be requested.");
    inputs_.reserve(inputs.size());
    for (const OrtValue* each : inputs) {
      const OrtValue& input = Parameter<const OrtValue&>::from(each);
      inputs_.push_back(
          (input.foreign ? converted_.emplace_back(input.native()) : input.value).get());
    }
    names_.assign(output_names.begin(), output_names.end());
    results_.resize(names_.size());
    options_.output_names = names_.data();
  }

  void run() {
    oj_status* status = attempt(/*writes_in_place=*/true);
    // onnxjit refuses a name that comes twice, and a buffer that is an input too unless that is a
    // KV cache. A failed run has changed nothing, so it can be tried the long way.
    if (oj_status_kind(status) == OJ_INVALID_INPUT &&
        (drop_repeated_names() || !buffers_.empty())) {
      oj_status_free(status);
      status = attempt(/*writes_in_place=*/false);
    }
    finish(status, results_.data());
  }

  /// The call is deleted after `callback`. As in ONNX Runtime, all its arguments last until then.
  void queue(AsyncCallback callback, void* context) {
    callback_ = callback;
    context_ = context;
    drop_repeated_names();
    check(oj_session_run_async(session_.get(), inputs_.data(), inputs_.size(), names_.size(),
                               &options_, call_back, this));
  }

 private:
  oj_status* attempt(bool writes_in_place) {
    const auto is_buffer = [](const OrtValue* output) {
      return output != nullptr && output->is_tensor() && !output->foreign;
    };
    options_.destinations = nullptr;
    if (writes_in_place && std::ranges::any_of(outputs_, is_buffer)) {
      buffers_.reserve(outputs_.size());
      for (const OrtValue* output : outputs_)
        buffers_.push_back(is_buffer(output) ? output->value.get() : nullptr);
      options_.destinations = buffers_.data();
    }
    return oj_session_run(session_.get(), inputs_.data(), inputs_.size(), results_.data(),
                          names_.size(), &options_);
  }

  /// Returns whether there were any.
  bool drop_repeated_names() {
    std::pmr::vector<const char*> distinct(&memory_);
    for (const char* name : names_) {
      const auto place = std::ranges::find(distinct, Parameter<std::string_view>::from(name),
                                           Parameter<std::string_view>::from);
      sources_.push_back(place - distinct.begin());
      if (place == distinct.end()) distinct.push_back(name);
    }
    names_.swap(distinct);
    options_.output_names = names_.data();
    return names_.size() < outputs_.size();
  }

  oj_dtype item_dtype(std::string_view output) const {
    const Ports ports = session_.outputs();
    return (*std::ranges::find(ports, output, [](const Port* port) { return port->name; }))->dtype;
  }

  /// Takes over `status` and `results`. New values reach the caller only if all is well.
  void finish(oj_status* status, oj_value** results) {
    check(status);
    std::pmr::vector<OrtValue> values(&memory_);
    values.reserve(outputs_.size());
    for (size_t i = 0; i < names_.size(); ++i)
      values.push_back(OrtValue::of(Value::adopt(results[i])));
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].value.kind() == OJ_SEQUENCE) values[i].item_dtype = item_dtype(names_[i]);
    }
    if (names_.size() < outputs_.size()) {
      const std::vector<OrtValue> distinct(values.begin(), values.end());
      values.clear();
      for (const size_t source : sources_) values.push_back(distinct[source]);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (outputs_[i] != nullptr) outputs_[i]->assign(std::move(values[i]));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (outputs_[i] == nullptr) outputs_[i] = new OrtValue(std::move(values[i]));
    }
  }

  static void call_back(void* call, oj_status* status, oj_value** results, size_t) {
    const std::unique_ptr<Call> self(static_cast<Call*>(call));
    OrtStatus* failure = nullptr;
    try {
      self->finish(status, results);
    } catch (...) {
      failure = current_status();
    }
    self->callback_(self->context_, self->outputs_.data(), failure ? 0 : self->outputs_.size(),
                    failure);
  }

  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  const ExecutionSession& session_;
  std::span<OrtValue*> outputs_;
  std::shared_ptr<const CancelToken> token_;
  oj_run_options options_;
  std::vector<Value> converted_;
  std::pmr::vector<const oj_value*> inputs_{&memory_};
  std::pmr::vector<const char*> names_{&memory_};
  std::pmr::vector<size_t> sources_{&memory_};  // Of each output among `names_`, if any repeat.
  std::pmr::vector<const oj_value*> buffers_{&memory_};
  std::pmr::vector<oj_value*> results_{&memory_};
  AsyncCallback callback_ = nullptr;
  void* context_ = nullptr;
};

void bind(std::vector<OrtIoBinding::Bound>& list, OrtIoBinding::Bound bound) {
  const auto known = std::ranges::find(list, bound.name, &OrtIoBinding::Bound::name);
  (known != list.end() ? *known : list.emplace_back()) = std::move(bound);
}

void bind_input(OrtIoBinding& binding, std::string_view name, const OrtValue& value) {
  const ExecutionSession& session = binding.owner->session;
  const auto is_named = [&](const Port* port) { return port->name == name; };
  if (std::ranges::none_of(session.inputs(), is_named) &&
      std::ranges::none_of(session.overridable(), is_named))
    fail(ErrorCode::Fail, "the model has no input '" + std::string(name) + "'");
  bind(binding.inputs, {std::string(name), value});
}

void run_bound(const OrtSession& session, const OrtRunOptions* options, OrtIoBinding& binding) {
  std::vector<const char*> input_names, output_names;
  std::vector<const OrtValue*> inputs;
  std::vector<OrtValue*> outputs;
  for (const auto& [name, value, is_buffer] : binding.inputs) {
    input_names.push_back(name.c_str());
    inputs.push_back(&value.value());
  }
  for (auto& [name, value, is_buffer] : binding.outputs) {
    output_names.push_back(name.c_str());
    outputs.push_back(is_buffer ? &value.value() : nullptr);
  }
  Call(session, options, input_names.data(), inputs, output_names, outputs.data()).run();
  for (size_t i = 0; i < outputs.size(); ++i) {
    auto& [name, value, is_buffer] = binding.outputs[i];
    if (is_buffer) continue;
    const std::unique_ptr<OrtValue> result(outputs[i]);
    if (value && value->is_tensor() && std::ranges::equal(value->shape(), result->shape())) {
      value->assign(std::move(*result));
    } else {
      value = std::move(*result);
    }
  }
}

template <class T>
T* allocate_array(OrtAllocator& allocator, size_t count) {
  return count > 0 ? static_cast<T*>(allocate(allocator, count * sizeof(T))) : nullptr;
}

}  // namespace

Entries run_entries() {
  return {
      entry("Run",
            [](const OrtSession& session, const OrtRunOptions* options,
               const char* const* input_names, const OrtValue* const* inputs, size_t input_count,
               const char* const* output_names, size_t output_count, OrtValue** outputs) {
              Call(session, options, input_names, array_of(inputs, input_count),
                   array_of(output_names, output_count), outputs)
                  .run();
            }),
      entry("RunAsync",
            [](const OrtSession& session, const OrtRunOptions* options,
               const char* const* input_names, const OrtValue* const* inputs, size_t input_count,
               const char* const* output_names, size_t output_count, OrtValue** outputs,
               AsyncCallback callback, void* context) {
              if (callback == nullptr)
                fail(ErrorCode::InvalidArgument, "the callback must not be null");
              auto call = std::make_unique<Call>(session, options, input_names,
                                                 array_of(inputs, input_count),
                                                 array_of(output_names, output_count), outputs);
              call->queue(callback, context);
              [[maybe_unused]] const Call* freed_after_its_callback = call.release();
            }),

      entry("CreateIoBinding",
            [](const OrtSession& session) { return new OrtIoBinding{&session}; }),
      release<OrtIoBinding>("ReleaseIoBinding"),
      entry("RunWithBinding", [](const OrtSession& session, const OrtRunOptions* options,
                                 OrtIoBinding& binding) { run_bound(session, options, binding); }),
      entry("BindInput", [](OrtIoBinding& binding, std::string_view name,
                            const OrtValue& value) { bind_input(binding, name, value); }),
      entry("BindOutput",
            [](OrtIoBinding& binding, std::string_view name, const OrtValue& value) {
              bind(binding.outputs, {std::string(name), value, true});
            }),
      entry("BindOutputToDevice",
            [](OrtIoBinding& binding, std::string_view name, const OrtMemoryInfo& memory) {
              require_cpu(memory);
              bind(binding.outputs, {std::string(name)});
            }),
      entry("GetBoundOutputNames",
            [](const OrtIoBinding& binding, OrtAllocator& allocator, char*& text, size_t*& lengths,
               size_t& count) {
              std::string joined;
              lengths = allocate_array<size_t>(allocator, binding.outputs.size());
              for (count = 0; const OrtIoBinding::Bound& output : binding.outputs) {
                joined += output.name;
                lengths[count++] = output.name.size();
              }
              text = count > 0 ? copy_text(allocator, joined) : nullptr;
            }),
      entry("GetBoundOutputValues",
            [](const OrtIoBinding& binding, OrtAllocator& allocator, OrtValue**& values,
               size_t& count) {
              values = allocate_array<OrtValue*>(allocator, binding.outputs.size());
              for (count = 0; const OrtIoBinding::Bound& output : binding.outputs)
                values[count++] = new OrtValue(output.value.value_or(OrtValue()));
            }),
      plain("ClearBoundInputs", [](OrtIoBinding* binding) { binding->inputs.clear(); }),
      plain("ClearBoundOutputs", [](OrtIoBinding* binding) { binding->outputs.clear(); }),
      accepted("SynchronizeBoundInputs"),
      accepted("SynchronizeBoundOutputs"),
  };
}

}  // namespace onnxjit::ort
