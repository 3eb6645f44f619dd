// The C++17 interface of onnxjit: a header over onnxjit.h, whose contracts hold here too.
// Link with -lonnxjit.
#pragma once

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "onnxjit.h"

namespace onnxjit {

/// The base of all that onnxjit throws. It is thrown itself only for a bug in onnxjit.
class Error : public std::runtime_error {
 public:
  Error(oj_error_kind kind, const std::string& message) : runtime_error(message), kind_(kind) {}
  oj_error_kind kind() const { return kind_; }

 private:
  oj_error_kind kind_;
};

template <oj_error_kind Kind>
struct ErrorOf : Error {
  explicit ErrorOf(const std::string& message) : Error(Kind, message) {}
};

using InvalidModel = ErrorOf<OJ_INVALID_MODEL>;
using Unsupported = ErrorOf<OJ_UNSUPPORTED>;
using InvalidInput = ErrorOf<OJ_INVALID_INPUT>;
using RunError = ErrorOf<OJ_RUN_ERROR>;
using Cancelled = ErrorOf<OJ_CANCELLED>;
using Overloaded = ErrorOf<OJ_OVERLOADED>;

namespace detail {

struct Free {
  void operator()(oj_status* status) const { oj_status_free(status); }
  void operator()(oj_value* value) const { oj_value_free(value); }
  void operator()(oj_options* options) const { oj_options_free(options); }
  void operator()(oj_session* session) const { oj_session_free(session); }
  void operator()(oj_state* state) const { oj_state_free(state); }
  void operator()(oj_generator* generator) const { oj_generator_free(generator); }
  void operator()(oj_generation_stats* stats) const { oj_generation_stats_free(stats); }
  void operator()(oj_stats* stats) const { oj_stats_free(stats); }
  void operator()(oj_cancel_token* token) const { oj_cancel_token_free(token); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Free>;

}  // namespace detail

/// Frees the status of a C call, and throws it if it is a failure.
inline void check(oj_status* status) {
  if (status == nullptr) return;
  const detail::Owned<oj_status> owner(status);
  const char* message = oj_status_message(status);
  switch (oj_status_kind(status)) {
    case OJ_INVALID_MODEL: throw InvalidModel(message);
    case OJ_UNSUPPORTED: throw Unsupported(message);
    case OJ_INVALID_INPUT: throw InvalidInput(message);
    case OJ_RUN_ERROR: throw RunError(message);
    case OJ_CANCELLED: throw Cancelled(message);
    case OJ_OVERLOADED: throw Overloaded(message);
    default: throw Error(oj_status_kind(status), message);
  }
}

namespace detail {

/// The handle that a C function gives out through its last parameter.
template <class Handle, class Function, class... Args>
Owned<Handle> create(Function function, Args... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return Owned<Handle>(handle);
}

template <class Range, class Function>
auto collect(const Range& items, Function function) {
  std::vector<decltype(function(*items.begin()))> result;
  result.reserve(items.size());
  for (const auto& item : items) result.push_back(function(item));
  return result;
}

/// C would take the text to end at its first NUL, and so mean something else.
inline const char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw InvalidInput("a name or option holds a NUL");
  return text.c_str();
}

}  // namespace detail

/// The element type that `T` holds. Specialise it for a library's half or 8-bit float.
template <class T>
inline constexpr oj_dtype kDType = [] {
  if constexpr (std::is_same_v<T, bool>) return OJ_BOOL;
  if constexpr (std::is_same_v<T, float>) return OJ_FLOAT32;
  if constexpr (std::is_same_v<T, double>) return OJ_FLOAT64;
  if constexpr (std::is_same_v<T, std::complex<float>>) return OJ_COMPLEX64;
  if constexpr (std::is_same_v<T, std::complex<double>>) return OJ_COMPLEX128;
  if constexpr (std::is_integral_v<T>) {
    constexpr bool kSigned = std::is_signed_v<T>;
    if constexpr (sizeof(T) == 1) return kSigned ? OJ_INT8 : OJ_UINT8;
    if constexpr (sizeof(T) == 2) return kSigned ? OJ_INT16 : OJ_UINT16;
    if constexpr (sizeof(T) == 4) return kSigned ? OJ_INT32 : OJ_UINT32;
    if constexpr (sizeof(T) == 8) return kSigned ? OJ_INT64 : OJ_UINT64;
  }
  return OJ_UNDEFINED;
}();

using Shape = std::vector<int64_t>;

/// Elements that something else owns.
template <class T>
class Span {
 public:
  Span(T* data, size_t size) : data_(data), size_(size) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_;
  size_t size_;
};

/// A tensor's elements, in row-major order. It is valid while its Value is.
template <class T>
class TensorView : public Span<T> {
 public:
  TensorView(Span<T> elements, Span<const int64_t> shape) : Span<T>(elements), shape_(shape) {}

  Span<const int64_t> shape() const { return shape_; }

  /// The element at one index for each axis. Like `[]`, it checks nothing.
  template <class... Indices>
  T& operator()(Indices... indices) const {
    int64_t offset = 0;
    [[maybe_unused]] size_t axis = 0;
    ((offset = offset * shape_[axis++] + static_cast<int64_t>(indices)), ...);
    return this->data()[offset];
  }

 private:
  Span<const int64_t> shape_;
};

/// A tensor, a sequence, a map, or none (an empty optional). Copies share their elements.
class Value {
 public:
  /// None.
  Value() : handle_(detail::create<oj_value>(oj_none_create)) {}
  Value(const Value& other) : Value(share(other.get())) {}
  Value(Value&&) noexcept = default;
  Value& operator=(const Value& other) { return *this = Value(other); }
  Value& operator=(Value&&) noexcept = default;
  ~Value() = default;

  /// A tensor with memory of its own, yet to be filled.
  static Value tensor(oj_dtype dtype, const Shape& shape) {
    return make(oj_tensor_create, dtype, shape.data(), shape.size());
  }

  /// A tensor with a copy of `elements`.
  template <class T>
  static Value tensor(const std::vector<T>& elements, const Shape& shape) {
    Value result = tensor(kDType<T>, shape);
    if (result.size() != elements.size()) {
      throw InvalidInput("the shape needs " + std::to_string(result.size()) +
                         " elements, but got " + std::to_string(elements.size()));
    }
    std::copy(elements.begin(), elements.end(), result.view<T>().begin());
    return result;
  }

  static Value tensor(const std::vector<std::string>& elements, const Shape& shape) {
    const auto texts = detail::collect(elements, [](const auto& text) { return text.data(); });
    const auto lengths = detail::collect(elements, [](const auto& text) { return text.size(); });
    return make(oj_tensor_from_strings, shape.data(), shape.size(), texts.data(), lengths.data(),
                texts.size());
  }

  /// A tensor over memory that outlives it and its copies.
  static Value borrow(oj_dtype dtype, const void* data, size_t bytes, const Shape& shape) {
    return make(oj_tensor_borrow, dtype, shape.data(), shape.size(), data, bytes);
  }

  /// A tensor over a vector, array or span that outlives it and its copies.
  template <class Container>
  static Value borrow(Container& elements, const Shape& shape) {
    using T = std::remove_cv_t<std::remove_pointer_t<decltype(std::data(elements))>>;
    return borrow(kDType<T>, std::data(elements), std::size(elements) * sizeof(T), shape);
  }

  static Value sequence(const std::vector<Value>& items) {
    return make(oj_sequence_create, detail::collect(items, std::mem_fn(&Value::get)).data(),
                items.size());
  }

  /// A map from two vectors of one length.
  static Value map(const Value& keys, const Value& values) {
    return make(oj_map_create, keys.get(), values.get());
  }

  oj_kind kind() const { return oj_value_kind(get()); }
  oj_dtype dtype() const { return oj_tensor_dtype(get()); }
  size_t size() const { return oj_tensor_size(get()); }
  void* data() const { return oj_tensor_data(get()); }
  Shape shape() const { return {dims().begin(), dims().end()}; }

  /// These throw InvalidInput if the value is of another kind or type.
  template <class T>
  TensorView<T> view() const {
    static_assert(kDType<std::remove_const_t<T>> != OJ_UNDEFINED, "T is no element type");
    expect_dtype(kDType<std::remove_const_t<T>>);
    return {{static_cast<T*>(data()), size()}, dims()};
  }

  std::vector<std::string> strings() const {
    expect_dtype(OJ_STRING);
    std::vector<std::string> texts(size());
    for (size_t i = 0; i < texts.size(); ++i) {
      size_t length = 0;
      const char* text = oj_tensor_string(get(), i, &length);
      texts[i].assign(text, length);
    }
    return texts;
  }

  std::vector<Value> items() const {
    expect_kind(OJ_SEQUENCE, "sequence");
    std::vector<Value> result;
    while (const oj_value* item = oj_sequence_at(get(), result.size())) {
      result.push_back(share(item));
    }
    return result;
  }

  Value keys() const { return map_part(oj_map_keys); }
  Value values() const { return map_part(oj_map_values); }

  /// To and from the C interface. `adopt` and `release` pass ownership.
  const oj_value* get() const { return handle_.get(); }
  oj_value* release() { return handle_.release(); }
  static Value adopt(oj_value* handle) { return Value(detail::Owned<oj_value>(handle)); }
  static Value share(const oj_value* handle) { return make(oj_value_share, handle); }

  /// The value that a C function gives out through its last parameter.
  template <class Function, class... Args>
  static Value make(Function function, Args... arguments) {
    return Value(detail::create<oj_value>(function, arguments...));
  }

 private:
  explicit Value(detail::Owned<oj_value> handle) : handle_(std::move(handle)) {}

  Span<const int64_t> dims() const { return {oj_tensor_shape(get()), oj_tensor_rank(get())}; }

  void expect_kind(oj_kind expected, const char* name) const {
    if (kind() != expected) throw InvalidInput(std::string("the value is not a ") + name);
  }

  void expect_dtype(oj_dtype expected) const {
    expect_kind(OJ_TENSOR, "tensor");
    if (dtype() == expected) return;
    throw InvalidInput(std::string("the tensor holds ") + oj_dtype_name(dtype()) + ", not " +
                       oj_dtype_name(expected));
  }

  Value map_part(const oj_value* (*part)(const oj_value*)) const {
    expect_kind(OJ_MAP, "map");
    return share(part(get()));
  }

  detail::Owned<oj_value> handle_;
};

/// Stops every run that is given it, from the moment that any thread cancels it.
class CancelToken {
 public:
  void cancel() const { oj_cancel_token_cancel(get()); }
  bool cancelled() const { return oj_cancel_token_is_cancelled(get()); }
  const oj_cancel_token* get() const { return handle_.get(); }

 private:
  detail::Owned<oj_cancel_token> handle_ = detail::create<oj_cancel_token>(oj_cancel_token_create);
};

/// How a model is loaded: the defaults, as the ONNXJIT_* variables and then these calls change
/// them.
class Options {
 public:
  /// Sets the option that the command line calls `--name`.
  Options& set(const std::string& name, const std::string& value) {
    check(oj_options_set(handle_.get(), detail::c_string(name), detail::c_string(value)));
    return *this;
  }

  /// Sets options from a command line's worth of text: "--threads=2 --no-cache".
  Options& flags(const std::string& text) {
    check(oj_options_set_flags(handle_.get(), detail::c_string(text)));
    return *this;
  }

  Options& backend(const std::string& name) { return set("backend", name); }
  Options& threads(int count) { return set("threads", std::to_string(count)); }
  Options& cache(bool enabled) { return set("cache", enabled ? "true" : "false"); }
  Options& cache_dir(const std::string& path) { return set("cache-dir", path); }

  /// Fixes the size of every axis that the model calls `name`.
  Options& dim(const std::string& name, int64_t size) {
    return set("dim", name + ':' + std::to_string(size));
  }

  /// Fixes the shape of an input; -1 leaves an axis as it is.
  Options& shape(const std::string& input, const Shape& sizes) {
    std::string text;
    for (const int64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
    return set("shape", input + ':' + text);
  }

  /// Has a load throw Cancelled after so many seconds, unless that is 0, or once `token` is
  /// cancelled, which has to outlive the load. `interrupted` is as in `oj_run_options`.
  Options& stop_on(double timeout_seconds, const CancelToken* token = nullptr,
                   bool (*interrupted)(void*) = nullptr, void* context = nullptr) {
    oj_options_stop_on(handle_.get(), token != nullptr ? token->get() : nullptr, timeout_seconds,
                       interrupted, context);
    return *this;
  }

  const oj_options* get() const { return handle_.get(); }
  oj_options* get() { return handle_.get(); }

 private:
  detail::Owned<oj_options> handle_ = detail::create<oj_options>(oj_options_create);
};

using Port = oj_port;
using Metadata = oj_metadata;
using Step = oj_step;
using Stats = detail::Owned<oj_stats>;
using NamedValue = std::pair<std::string, Value>;

using Ports = Span<const Port* const>;

/// Values that pass from the outputs of one run to the inputs of the next, as
/// `ExecutionSession::create_state` ties them. It serves one run at a time.
class State {
 public:
  /// What a run with this state takes and gives. It may feed the tied inputs by name.
  Ports inputs() const { return {signature().inputs, signature().input_count}; }
  Ports outputs() const { return {signature().outputs, signature().output_count}; }
  Ports overridable() const { return {signature().overridable, signature().overridable_count}; }

  /// A copy of what it holds for a tied input; none before the first run.
  Value value(const std::string& input) const {
    return Value::make(oj_state_value, get(), detail::c_string(input));
  }

  void reset() { check(oj_state_reset(get())); }

  /// An independent state of the same session, which holds the same values.
  State copy() const { return State(detail::create<oj_state>(oj_state_copy, get())); }

  std::vector<std::string> tied_inputs() const {
    std::vector<std::string> names;
    while (const char* name = oj_state_tied_input(get(), names.size())) names.emplace_back(name);
    return names;
  }

  oj_state* get() const { return handle_.get(); }

 private:
  friend class ExecutionSession;

  explicit State(detail::Owned<oj_state> handle) : handle_(std::move(handle)) {}

  const oj_signature& signature() const { return *oj_state_signature(get()); }

  detail::Owned<oj_state> handle_;
};

/// An output's name and an input's. A `*` in both stands for the same text.
struct Tie {
  std::string output;
  std::string input;
};

/// Where one ONNX node runs, as in oj_placed_node.
struct PlacedNode {
  std::string type, name, device, reason;
};

/// How one run differs from the usual.
struct RunOptions {
  /// The outputs that are wanted; empty means all of them.
  std::vector<std::string> outputs;

  /// Tensors to write the wanted outputs to, in their order; none leaves one to be allocated.
  std::vector<Value> destinations;

  /// Either makes the run throw Cancelled.
  const CancelToken* cancel_token = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;

  /// Makes the run time its steps, and is shown each of them afterwards.
  std::function<void(const Step&)> on_step;

  /// Supplies its tied inputs and keeps its tied outputs, if the run succeeds.
  State* state = nullptr;
};

/// A loaded model, which any number of threads may run at once.
class ExecutionSession {
 public:
  explicit ExecutionSession(const std::string& path, const Options& options = {})
      : handle_(
            detail::create<oj_session>(oj_session_load, detail::c_string(path), options.get())) {}

  static ExecutionSession from_bytes(std::string_view bytes, const Options& options = {}) {
    return ExecutionSession(detail::create<oj_session>(oj_session_load_bytes, bytes.data(),
                                                       bytes.size(), options.get()));
  }

  /// Runs the model on inputs in the order of `inputs()`.
  std::vector<Value> run(const std::vector<Value>& inputs, const RunOptions& options = {}) const {
    return Call(*this, inputs, options).run();
  }

  /// Runs the model on named inputs, which may leave out optional ones and add overridable ones.
  std::vector<Value> run(const std::vector<NamedValue>& inputs,
                         const RunOptions& options = {}) const {
    return Call(*this, inputs, options).run();
  }

  /// Queues a run, or throws Overloaded. Borrowed memory, the token and the state must last until
  /// the future is ready. The session need not.
  std::future<std::vector<Value>> run_async(const std::vector<Value>& inputs,
                                            const RunOptions& options = {}) const {
    return Call(*this, inputs, options).queue();
  }
  std::future<std::vector<Value>> run_async(const std::vector<NamedValue>& inputs,
                                            const RunOptions& options = {}) const {
    return Call(*this, inputs, options).queue();
  }

  /// A new state: `create_state({{"present.*", "past_key_values.*"}})`.
  State create_state(const std::vector<Tie>& ties) const {
    const auto pairs = detail::collect(ties, [](const Tie& tie) {
      return oj_tie{detail::c_string(tie.output), detail::c_string(tie.input)};
    });
    return State(detail::create<oj_state>(oj_state_create, get(), pairs.data(), pairs.size()));
  }

  Ports inputs() const { return {signature().inputs, signature().input_count}; }
  Ports outputs() const { return {signature().outputs, signature().output_count}; }
  Ports overridable() const { return {signature().overridable, signature().overridable_count}; }

  const Metadata& metadata() const { return *oj_session_metadata(get()); }
  std::string_view backend() const { return oj_session_backend(get()); }
  std::string_view digest() const { return oj_session_digest(get()); }
  std::vector<PlacedNode> placement() const {
    std::vector<PlacedNode> nodes;
    const auto add = [](void* list, const oj_placed_node* node) {
      static_cast<std::vector<PlacedNode>*>(list)->push_back(
          {node->type, node->name, node->device, node->reason});
    };
    check(oj_session_placement(get(), add, &nodes));
    return nodes;
  }
  int threads() const { return oj_session_threads(get()); }
  Stats stats() const { return detail::create<oj_stats>(oj_session_stats, get()); }

  /// Frees the workspace that is kept for later runs, and returns its size in bytes.
  int64_t trim() const { return oj_session_trim(get()); }

  const oj_session* get() const { return handle_.get(); }

 private:
  /// Receives what a run reports, and keeps what the caller's function throws from crossing C.
  struct Receiver {
    std::function<void(const Step&)> on_step;
    std::exception_ptr error;

    static void show(void* context, const oj_step* step) {
      auto& self = *static_cast<Receiver*>(context);
      try {
        if (!self.error) self.on_step(*step);
      } catch (...) {
        self.error = std::current_exception();
      }
    }

    std::vector<Value> results(oj_status* status, Span<oj_value*> outputs) const {
      check(status);
      std::vector<Value> values = detail::collect(outputs, Value::adopt);
      if (error) std::rethrow_exception(error);
      return values;
    }
  };

  struct Pending {
    Receiver receiver;
    std::promise<std::vector<Value>> promise;

    static void finish(void* context, oj_status* status, oj_value** outputs, size_t count) {
      const std::unique_ptr<Pending> self(static_cast<Pending*>(context));
      try {
        self->promise.set_value(self->receiver.results(status, {outputs, count}));
      } catch (...) {
        self->promise.set_exception(std::current_exception());
      }
    }
  };

  /// The arguments of one run, as C takes them.
  class Call {
   public:
    Call(const ExecutionSession& session, const std::vector<Value>& inputs,
         const RunOptions& options)
        : Call(session, options) {
      inputs_ = detail::collect(inputs, std::mem_fn(&Value::get));
    }

    Call(const ExecutionSession& session, const std::vector<NamedValue>& inputs,
         const RunOptions& options)
        : Call(session, options) {
      inputs_ = detail::collect(inputs, [](const NamedValue& input) { return input.second.get(); });
      names_.reserve(inputs.size() + 1);
      for (const NamedValue& input : inputs) names_.push_back(detail::c_string(input.first));
      names_.push_back(nullptr);
      run_.input_names = names_.data();
    }

    std::vector<Value> run() {
      std::vector<oj_value*> outputs(output_count_);
      run_.context = &receiver_;
      oj_status* status = oj_session_run(session_, inputs_.data(), inputs_.size(), outputs.data(),
                                         outputs.size(), &run_);
      return receiver_.results(status, {outputs.data(), outputs.size()});
    }

    std::future<std::vector<Value>> queue() {
      auto pending = std::make_unique<Pending>(Pending{std::move(receiver_), {}});
      std::future<std::vector<Value>> future = pending->promise.get_future();
      run_.context = &pending->receiver;
      check(oj_session_run_async(session_, inputs_.data(), inputs_.size(), output_count_, &run_,
                                 Pending::finish, pending.get()));
      [[maybe_unused]] const Pending* freed_by_finish = pending.release();
      return future;
    }

   private:
    Call(const ExecutionSession& session, const RunOptions& options)
        : session_(session.get()),
          chosen_(detail::collect(options.outputs, detail::c_string)),
          output_count_((options.state ? options.state->outputs() : session.outputs()).size()),
          receiver_{options.on_step, nullptr} {
      if (!chosen_.empty()) output_count_ = chosen_.size();
      destinations_ = detail::collect(options.destinations, [](const Value& value) {
        return value.kind() == OJ_NONE ? nullptr : value.get();
      });
      if (destinations_.size() > output_count_)
        throw InvalidInput("more destinations than outputs");
      if (!destinations_.empty()) destinations_.resize(output_count_);
      run_.struct_size = sizeof run_;
      if (!chosen_.empty()) run_.output_names = chosen_.data();
      if (!destinations_.empty()) run_.destinations = destinations_.data();
      if (options.cancel_token) run_.cancel_token = options.cancel_token->get();
      if (options.deadline) run_.timeout_seconds = seconds_until(*options.deadline);
      if (options.on_step) run_.on_step = Receiver::show;
      if (options.state) run_.state = options.state->get();
    }

    const oj_session* session_;
    std::vector<const oj_value*> inputs_;
    std::vector<const char*> names_;
    std::vector<const char*> chosen_;
    std::vector<const oj_value*> destinations_;
    size_t output_count_;
    Receiver receiver_;
    oj_run_options run_{};
  };

  explicit ExecutionSession(detail::Owned<oj_session> handle) : handle_(std::move(handle)) {}

  const oj_signature& signature() const { return *oj_session_signature(get()); }

  static double seconds_until(std::chrono::steady_clock::time_point deadline) {
    const auto now = std::chrono::steady_clock::now();
    return deadline > now ? std::chrono::duration<double>(deadline - now).count() : -1;
  }

  detail::Owned<oj_session> handle_;
};

/// One stage of a model's compilation as text, as in oj_dump.
inline std::string dump(const std::string& path, const std::string& stage,
                        const Options& options = {}) {
  return Value::make(oj_dump, detail::c_string(path), options.get(), detail::c_string(stage))
      .strings()
      .front();
}

using Tuning = oj_tuning;

/// Times the plans of a model's steps on `inputs`, and stores the fastest in the cache for all
/// later sessions with these options, as in oj_tune. `on_progress` must not throw.
inline Tuning tune(const std::string& path, const std::vector<NamedValue>& inputs,
                   const Options& options = {}, double seconds = 60,
                   std::function<void(const Tuning&)> on_progress = {}) {
  const auto names =
      detail::collect(inputs, [](const NamedValue& x) { return detail::c_string(x.first); });
  const auto values = detail::collect(
      inputs, [](const NamedValue& x) -> const oj_value* { return x.second.get(); });
  const auto report = [](void* function, const Tuning* so_far) noexcept {
    (*static_cast<decltype(on_progress)*>(function))(*so_far);
  };
  oj_tune_options how{sizeof how, names.data(), seconds, &on_progress, nullptr};
  if (on_progress) how.on_progress = report;
  Tuning result{};
  check(
      oj_tune(detail::c_string(path), options.get(), values.data(), values.size(), &how, &result));
  return result;
}

// What the process sets for the Options that it makes later. See oj_list_backends and its kin.

inline std::vector<std::string> list_backends() {
  const char* const* name = nullptr;
  check(oj_list_backends(&name));
  std::vector<std::string> names;
  for (; *name != nullptr; ++name) names.emplace_back(*name);
  return names;
}

inline bool is_supported_backend(const std::string& name) {
  return name.find('\0') == std::string::npos && oj_is_supported_backend(name.c_str());
}

inline void set_backend(const std::string& name) { check(oj_set_backend(detail::c_string(name))); }

inline std::string get_backend() {
  const char* name = nullptr;
  check(oj_get_backend(&name));
  return name;
}

inline void enable() { oj_enable(); }
inline void disable() { oj_disable(); }
inline bool is_enabled() { return oj_is_enabled(); }

inline void set_disabled_ops(const std::string& types) {
  check(oj_set_disabled_ops(detail::c_string(types)));
}
inline std::string get_disabled_ops() { return Value::make(oj_get_disabled_ops).strings().front(); }
inline void set_seed(uint64_t seed) { oj_set_seed(seed); }
inline void reset_settings() { oj_reset_settings(); }

using Device = oj_device;

struct SystemMetadata {
  int num_hosts, num_cores, num_of_cores_per_host;
  std::vector<Device> devices;
};

inline SystemMetadata system_metadata() {
  const oj_system* system = nullptr;
  check(oj_system_metadata(&system));
  return {system->num_hosts, system->num_cores, system->num_of_cores_per_host,
          detail::collect(Span(system->devices, system->device_count),
                          [](const Device* device) { return *device; })};
}

}  // namespace onnxjit
