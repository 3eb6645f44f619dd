#include "bindings/python/native/session.h"

#include <unistd.h>

#include <chrono>
#include <exception>
#include <forward_list>
#include <string>

#include "bindings/python/native/records.h"
#include "bindings/python/native/values.h"

namespace onnxjit::python {
namespace {

using Clock = std::chrono::steady_clock;

// Winning the GIL back from a busy thread takes 5 ms, which a run as short as this is spared.
constexpr auto kBriefRun = std::chrono::microseconds(25);

/// What the callbacks of one run need.
struct RunContext {
  GilRelease gil;
  py::handle steps;
  std::exception_ptr error;

  template <class Function>
  void in_python(const Function& function) noexcept {
    gil.reacquire();
    try {
      if (!error) function();
    } catch (...) {
      error = std::current_exception();
    }
  }
};

/// Lets Ctrl-C through, which Python handles on the main thread alone. A run that gets this far is
/// not brief, whatever the last one was, so it also lets go of the GIL.
bool poll_signals(void* context) {
  auto& run = *static_cast<RunContext*>(context);
  if (gettid() == getpid()) {
    run.in_python([] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  }
  run.gil.release();
  return run.error != nullptr;
}

void record_step(void* context, const oj_step* step) {
  auto& run = *static_cast<RunContext*>(context);
  run.in_python([&] { run.steps.attr("append")(to_record(*step)); });
}

/// The C interface reads zero as no limit, where Python reads it as no time.
double to_timeout(py::handle timeout) {
  if (timeout.is_none()) return 0;
  const double seconds = py::float_(py::reinterpret_borrow<py::object>(timeout));
  return seconds == 0 ? -1 : seconds;
}

/// Names as C takes them.
class Names {
 public:
  void add(const char* lasting) { pointers_.push_back(lasting); }
  void add(py::handle name) { add(detail::c_string(copies_.emplace_front(encode(name)))); }

  /// Never null, which would mean that there are no names.
  const char* const* data() const { return pointers_.empty() ? &kNoName : pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  static constexpr const char* kNoName = nullptr;

  std::vector<const char*> pointers_;
  std::forward_list<std::string> copies_;
};

/// Values as C takes them, with the Python objects whose memory they borrow.
class Values {
 public:
  void add(Value value, py::handle source) {
    held_.emplace_back(std::move(value), py::reinterpret_borrow<py::object>(source));
    handles_.push_back(held_.back().first.get());
    elements_ += held_.back().first.size();
  }
  void add_null() { handles_.push_back(nullptr); }

  const oj_value* const* data() const { return handles_.data(); }
  size_t size() const { return handles_.size(); }
  size_t elements() const { return elements_; }

 private:
  std::vector<std::pair<Value, py::object>> held_;
  std::vector<const oj_value*> handles_;
  size_t elements_ = 0;
};

/// `destinations` holds, for each wanted output, None or an array and the output's position.
Values to_destinations(py::handle destinations, ExecutionSession::Ports ports) {
  Values values;
  for (const py::handle entry : destinations) {
    if (entry.is_none()) {
      values.add_null();
    } else {
      const auto [array, position] = entry.cast<std::pair<py::object, size_t>>();
      values.add(to_value(array, *ports[position]), array);
    }
  }
  return values;
}

}  // namespace

struct Session::Feed {
  Values values;
  std::optional<Names> names;
};

Session::Session(ExecutionSession session)
    : session_(std::make_shared<ExecutionSession>(std::move(session))),
      input_count_(session_->inputs().size()),
      prepare_(package_attribute("_inputs", "prepare")),
      mapping_class_(py::module_::import("collections.abc").attr("Mapping")) {
  for (const auto ports : {session_->inputs(), session_->overridable()}) {
    for (const oj_port* port : ports) {
      positions_[decode(port->name)] = ports_.size();
      ports_.push_back(port);
      records_.append(to_record(*port));
    }
  }
}

std::shared_ptr<const ExecutionSession> Session::open() const {
  if (!session_) throw InvalidInput("the session is closed");
  return session_;
}

void Session::add(py::handle input, size_t position, Feed& feed) const {
  const oj_port& port = *ports_[position];
  auto object = py::reinterpret_borrow<py::object>(input);
  if (port.kind != OJ_TENSOR || !is_ready(object, port.dtype)) {
    object = prepare_(records_[position], object);
  }
  feed.values.add(to_value(object, port), object);
}

// An unknown name or a surplus input is passed on as none, for the C interface to refuse.
void Session::collect_by_name(const py::dict& inputs, Feed& feed) const {
  Names& names = feed.names.emplace();
  for (const auto& [name, input] : inputs) {
    if (PyObject* found = PyDict_GetItem(positions_.ptr(), name.ptr())) {
      const size_t position = PyLong_AsSize_t(found);
      names.add(ports_[position]->name);
      add(input, position, feed);
    } else {
      names.add(name);
      feed.values.add({}, name);
    }
  }
}

void Session::collect_by_position(Span<PyObject* const> inputs, Feed& feed) const {
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (inputs.size() == input_count_) {
      add(inputs[position], position, feed);
    } else {
      feed.values.add({}, inputs[position]);
    }
  }
}

Session::Feed Session::collect(py::handle inputs) const {
  Feed feed;
  const auto object = py::reinterpret_borrow<py::object>(inputs);
  if (PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr())) {
    const py::tuple items(object);  // Unlike a list, it cannot change meanwhile.
    collect_by_position({PySequence_Fast_ITEMS(items.ptr()), items.size()}, feed);
  } else if (PyDict_Check(inputs.ptr()) ||
             (!py::isinstance<py::array>(inputs) && py::isinstance(inputs, mapping_class_))) {
    collect_by_name(object, feed);
  } else {
    collect_by_position({&inputs.ptr(), 1}, feed);
  }
  return feed;
}

py::list Session::run(py::handle inputs, const Request& request) {
  const auto session = open();
  const Feed feed = collect(inputs);
  RunContext context{.steps = request.steps};
  oj_run_options options{.struct_size = sizeof options,
                         .input_names = feed.names ? feed.names->data() : nullptr,
                         .timeout_seconds = to_timeout(request.timeout),
                         .context = &context,
                         .interrupted = poll_signals,
                         .on_step = request.steps.is_none() ? nullptr : record_step};
  if (!request.cancel_token.is_none()) {
    if (!py::isinstance<CancelToken>(request.cancel_token)) {
      throw py::type_error("cancel must be an onnxjit.CancelToken");
    }
    options.cancel_token = request.cancel_token.cast<const CancelToken&>().get();
  }
  Names chosen;
  if (!request.outputs.is_none()) {
    if (py::isinstance<py::str>(request.outputs)) throw py::type_error("outputs must be a list");
    for (const py::handle name : request.outputs) chosen.add(name);
    options.output_names = chosen.data();
  }
  std::vector<oj_value*> outputs(options.output_names ? chosen.size() : session->outputs().size());
  Values destinations;
  if (!request.destinations.is_none()) {
    destinations = to_destinations(request.destinations, session->outputs());
    options.destinations = destinations.data();
  }

  const size_t size = feed.values.elements();
  if (!brief_size_ || size > *brief_size_) context.gil.release();
  const auto start = Clock::now();
  oj_status* status = oj_session_run(session->get(), feed.values.data(), feed.values.size(),
                                     outputs.data(), outputs.size(), &options);
  const bool brief = status == nullptr && Clock::now() - start < kBriefRun;
  context.gil.reacquire();
  brief_size_ = brief ? std::optional(size) : std::nullopt;

  std::vector<Value> results = detail::collect(outputs, Value::adopt);
  if (context.error) {
    oj_status_free(status);
    std::rethrow_exception(context.error);
  }
  check(status);
  return to_list(std::move(results));
}

}  // namespace onnxjit::python
