#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/base/util.h"

using namespace oj;
using namespace oj::c;

namespace {

std::shared_ptr<const SharedTies> ties_of(const oj_session& session,
                                          const std::vector<Ties::Names>& names) {
  const std::scoped_lock lock(session.making_ties);
  if (!session.latest_ties || session.latest_ties->names != names)
    session.latest_ties = std::make_shared<SharedTies>(session.session.signature(), names);
  return session.latest_ties;
}

}  // namespace

oj_status* oj_state_create(const oj_session* session, const oj_tie* ties, size_t count,
                           oj_state** state) {
  const auto names = [](const oj_tie& tie) {
    return Ties::Names(required(tie.output, "ties[i].output"),
                       required(tie.input, "ties[i].input"));
  };
  return create(state, [&] {
    const auto shared =
        ties_of(*required(session, "session"), map_to_vector(required(ties, count, "ties"), names));
    return new oj_state{shared, State({shared, &shared->ties}), session->identity};
  });
}

oj_status* oj_state_copy(const oj_state* state, oj_state** copy) {
  return create(copy, [&] { return new oj_state(*required(state, "state")); });
}

const char* oj_state_tied_input(const oj_state* state, size_t index) {
  return state ? state->state.tied_input(index) : nullptr;
}

void oj_state_free(oj_state* state) { delete state; }

const oj_signature* oj_state_signature(const oj_state* state) {
  return state ? &state->shared->description.signature : nullptr;
}

oj_status* oj_state_value(const oj_state* state, const char* input, oj_value** value) {
  return create(value, [&] {
    return new_value(required(state, "state")->state.value(required(input, "input")));
  });
}

oj_status* oj_state_reset(oj_state* state) {
  return guarded([&] { required(state, "state")->state.reset(); });
}
