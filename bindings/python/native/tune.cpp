#include "bindings/python/native/tune.h"

#include "bindings/python/native/callbacks.h"
#include "bindings/python/native/session.h"

namespace onnxjit::python {
namespace {

struct TuneContext : Callbacks {
  py::handle progress;
};

py::tuple to_tuple(const oj_tuning& x) {
  return py::make_tuple(x.candidates, x.tried, x.rejected, x.changed, x.seconds_before,
                        x.seconds_after);
}

void report(void* context, const oj_tuning* so_far) {
  auto& call = *static_cast<TuneContext*>(context);
  call.in_python([&] { call.progress(to_tuple(*so_far)); });
  call.gil.release();
}

/// `session` is of the same model, and says how to convert the inputs.
py::tuple tune(const Session& session, const std::string& model, bool is_path, Options& options,
               py::handle inputs, double seconds, py::handle progress, py::handle cancel) {
  Scratch scratch;
  Feed feed{Values(scratch)};
  session.feeder().collect(inputs, feed);
  TuneContext context{{}, progress};
  const oj_tune_options how{sizeof how, feed.names ? feed.names->data() : nullptr, seconds,
                            &context, report};
  options.stop_on(0, to_token(cancel), poll_signals, static_cast<Callbacks*>(&context));
  const char* const path = is_path ? detail::c_string(model) : nullptr;
  const Values& values = feed.values;
  oj_tuning result{};
  context.gil.release();
  detail::Owned<oj_status> status(
      is_path ? oj_tune(path, options.get(), values.data(), values.size(), &how, &result)
              : oj_tune_bytes(model.data(), model.size(), options.get(), values.data(),
                              values.size(), &how, &result));
  context.gil.reacquire();
  if (context.error) std::rethrow_exception(context.error);
  check(status.release());
  return to_tuple(result);
}

}  // namespace

void define_tune(py::module_& module) { module.def("tune", tune); }

}  // namespace onnxjit::python
