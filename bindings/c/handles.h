#pragma once

#include <onnxjit.h>

#include <atomic>
#include <utility>

#include "bindings/c/description.h"
#include "bindings/c/run_counts.h"
#include "bindings/c/stop.h"
#include "bindings/c/trace.h"
#include "core/base/datum.h"
#include "core/session/state.h"

struct oj_options {
  oj::Options options;
  oj::c::StopRequest stop;
  oj::GivenWeights given;
};

namespace oj {
class Batcher;
}

namespace oj::c {

/// What all the states have in common that were made with the same names.
struct SharedTies {
  SharedTies(const Signature& model, std::vector<Ties::Names> given)
      : names(std::move(given)), ties(model, names), description(ties.signature()) {}

  std::vector<Ties::Names> names;
  Ties ties;
  Description description;
};

}  // namespace oj::c

struct oj_session {
  oj_session(const oj::ModelLocation& model, oj::Options options)
      : session(model, std::move(options)), description(session.signature()) {}

  oj::Session session;
  oj::c::Description description;
  std::shared_ptr<const bool> identity = std::make_shared<bool>();  ///< Its states outlive it.
  mutable oj::ForkSafeMutex making_ties;
  mutable std::shared_ptr<const oj::c::SharedTies> latest_ties;
  mutable oj::ForkSafeMutex making_batcher;
  mutable std::shared_ptr<oj::Batcher> batcher;  ///< Of its generators, from the first on.
  mutable oj::c::RunCounts counts;
  mutable oj::c::Trace trace;

  /// The caller's handle, each asynchronous run and each generator. The last to leave deletes it.
  mutable std::atomic<int64_t> holders = 1;
  void release() const {
    if (--holders == 0) delete this;
  }
};

struct oj_state {
  std::shared_ptr<const oj::c::SharedTies> shared;
  oj::State state;
  std::shared_ptr<const bool> session;
};

struct oj_cancel_token {
  mutable std::atomic<bool> cancelled = false;
};

namespace oj::c {

// An oj_value is a Datum by another name, so the items of a sequence are handles as they stand.
inline const Datum* unwrap(const oj_value* value) { return reinterpret_cast<const Datum*>(value); }
inline const oj_value* wrap(const Datum& datum) {
  return reinterpret_cast<const oj_value*>(&datum);
}
inline oj_value* new_value(Datum datum) {
  return reinterpret_cast<oj_value*>(new Datum(std::move(datum)));
}

}  // namespace oj::c
