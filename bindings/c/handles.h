#pragma once

#include <onnxjit.h>

#include <atomic>
#include <utility>

#include "bindings/c/description.h"
#include "bindings/c/stop.h"
#include "core/base/datum.h"
#include "core/session/state.h"

struct oj_options {
  oj::Options options;
  oj::c::StopRequest stop;
};

struct oj_session {
  oj_session(const oj::ModelLocation& model, oj::Options options)
      : session(model, std::move(options)), description(session.signature()) {}

  oj::Session session;
  oj::c::Description description;
  std::shared_ptr<const bool> identity = std::make_shared<bool>();  ///< Its states outlive it.
};

struct oj_state {
  oj_state(const oj_session& owner, const std::vector<oj::State::Names>& ties)
      : state(owner.session.signature(), ties),
        description(state.signature()),
        session(owner.identity) {}
  oj_state(const oj_state& other)
      : state(other.state), description(state.signature()), session(other.session) {}

  oj::State state;
  oj::c::Description description;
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
