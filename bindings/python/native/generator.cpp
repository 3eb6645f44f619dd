#include "bindings/python/native/generator.h"

#include <onnxjit_generator.hpp>

#include "bindings/python/native/callbacks.h"
#include "bindings/python/native/session.h"
#include "bindings/python/native/values.h"

namespace onnxjit::python {
namespace {

Tokens to_tokens(const py::list& list) {
  Tokens tokens;
  for (const py::handle token : list) tokens.push_back(token.cast<int32_t>());
  return tokens;
}

/// Makes a call without the GIL, with options by which Ctrl-C, `timeout` and `cancel` stop it.
template <class Call>
void call_stoppably(py::handle timeout, py::handle cancel, const Call& call) {
  Callbacks callbacks;
  const CancelToken* token = to_token(cancel);
  const oj_run_options options{.struct_size = sizeof options,
                               .cancel_token = token != nullptr ? token->get() : nullptr,
                               .timeout_seconds = to_timeout(timeout),
                               .context = &callbacks,
                               .interrupted = poll_signals};
  callbacks.gil.release();
  detail::Owned<oj_status> status(call(&options));
  callbacks.gil.reacquire();
  if (callbacks.error) std::rethrow_exception(callbacks.error);
  check(status.release());
}

void start(Generator& self, const py::list& prompt, const py::dict& how) {
  Generation generation{.max_tokens = how["max_tokens"].cast<int64_t>(),
                        .temperature = how["temperature"].cast<double>(),
                        .top_k = how["top_k"].cast<int64_t>(),
                        .top_p = how["top_p"].cast<double>(),
                        .stop_tokens = to_tokens(how["stop_tokens"]),
                        .context_length = how["context_length"].cast<int64_t>(),
                        .speculates = how["speculate"].cast<bool>()};
  if (!how["seed"].is_none()) generation.seed = how["seed"].cast<uint64_t>();
  self.start(to_tokens(prompt), generation);
}

py::object next(Generator& self, py::handle timeout, py::handle cancel) {
  int32_t token = -1;
  call_stoppably(timeout, cancel, [&](const oj_run_options* options) {
    return oj_generator_next(self.get(), options, &token);
  });
  return token < 0 ? py::none() : py::cast(token);
}

py::object logits(Generator& self, const py::list& text, int64_t positions) {
  const Tokens tokens = to_tokens(text);
  std::optional<Value> result;
  call_stoppably(py::none(), py::none(), [&](const oj_run_options* options) {
    oj_value* value = nullptr;
    oj_status* status =
        oj_generator_logits(self.get(), tokens.data(), tokens.size(), positions, options, &value);
    result = Value::adopt(value);
    return status;
  });
  return to_python(std::move(result).value());
}

py::tuple stats(const Generator& self) {
  const GenerationStats x = self.stats();
  return py::make_tuple(x.finish, x.prompt_tokens, x.reused_tokens, x.generated_tokens,
                        x.drafted_tokens, x.accepted_tokens, x.steps, x.largest_batch,
                        x.prompt_seconds, x.decode_seconds);
}

}  // namespace

void define_generator(py::module_& module) {
  py::class_<Generator>(module, "Generator")
      .def(py::init([](const Session& session) { return Generator(*session.open()); }))
      .def("copy", [](const Generator& self) { return without_gil([&] { return self.copy(); }); })
      .def("start", start)
      .def("next", next)
      .def("rewind", &Generator::rewind)
      .def("logits", logits)
      .def("stats", stats)
      .def("tokens", [](const Generator& self) {
        return to_python(Value::make(oj_generator_tokens, self.get())).attr("tolist")();
      });
}

}  // namespace onnxjit::python
