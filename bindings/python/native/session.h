#pragma once

#include <onnxjit.hpp>

#include <memory>
#include <optional>
#include <vector>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// A session that takes and gives Python objects. Its methods are called with the GIL.
class Session {
 public:
  /// What a run takes beside its inputs. The handles are None where the caller gave nothing.
  struct Request {
    py::handle outputs;       ///< A list of names.
    py::handle destinations;  ///< A list in the form that `_outputs.destinations` gives.
    py::handle timeout;
    py::handle cancel_token;
    py::handle steps;  ///< A list that receives the profile.
  };

  explicit Session(ExecutionSession session);

  py::list run(py::handle inputs, const Request& request);

  /// The model is freed when the runs that are under way have ended.
  void close() { session_.reset(); }

  /// Throws InvalidInput once the session is closed.
  std::shared_ptr<const ExecutionSession> open() const;

 private:
  struct Feed;

  Feed collect(py::handle inputs) const;
  void collect_by_position(Span<PyObject* const> inputs, Feed& feed) const;
  void collect_by_name(const py::dict& inputs, Feed& feed) const;
  void add(py::handle input, size_t position, Feed& feed) const;

  std::shared_ptr<const ExecutionSession> session_;
  size_t input_count_;
  std::vector<const oj_port*> ports_;  ///< The inputs, and then the overridable initialisers.
  py::list records_;
  py::dict positions_;
  py::object prepare_;
  py::object mapping_class_;

  /// The input elements of the latest run, if that was too brief to be worth releasing the GIL.
  std::optional<size_t> brief_size_;
};

}  // namespace onnxjit::python
