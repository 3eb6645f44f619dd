#pragma once

#include <onnxjit.hpp>

#include <memory>
#include <optional>
#include <vector>

#include "bindings/python/native/feed.h"

namespace onnxjit::python {

/// A state, with what its runs need.
struct TiedState {
  State state;
  std::shared_ptr<const Feeder> feeder;
};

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
    py::handle state;
  };

  explicit Session(ExecutionSession session);

  py::list run(py::handle inputs, const Request& request);

  const Feeder& feeder() const { return feeder_; }

  TiedState create_state(const std::vector<Tie>& ties);

  /// The model is freed when the runs that are under way have ended.
  void close() { session_.reset(); }

  /// Throws InvalidInput once the session is closed.
  std::shared_ptr<const ExecutionSession> open() const;

 private:
  std::shared_ptr<const ExecutionSession> session_;
  Feeder feeder_;

  // States with the same ties have the same signature, and share a feeder too.
  const oj_signature* tied_signature_ = nullptr;
  std::weak_ptr<const Feeder> tied_feeder_;

  /// The input elements of the latest run, if that was too brief to be worth releasing the GIL.
  std::optional<size_t> brief_size_;
  unsigned brief_runs_ = 0;
};

}  // namespace onnxjit::python
