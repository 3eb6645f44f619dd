// What the C++ header cannot reach: the C interface's own guards and callbacks.
#include <doctest/doctest.h>
#include <onnxjit.hpp>

#include <array>
#include <atomic>
#include <cmath>
#include <string>

namespace {

using onnxjit::ExecutionSession;
using onnxjit::Value;

bool refused(oj_status* status, const char* words = "must not be NULL") {
  const bool is_refusal = oj_status_kind(status) == OJ_INVALID_INPUT &&
                          std::string(oj_status_message(status)).find(words) != std::string::npos;
  oj_status_free(status);
  return is_refusal;
}

oj_run_options default_options() {
  oj_run_options options{};
  options.struct_size = sizeof options;
  return options;
}

TEST_CASE("a state guards its arguments, and outlives its session") {
  const oj_tie tie{"present", "past"};
  const oj_tie half{"present", nullptr};
  oj_state* state = nullptr;
  {
    const ExecutionSession session("history.onnx");
    CHECK(refused(oj_state_create(session.get(), &half, 1, &state)));
    CHECK(refused(oj_state_create(session.get(), nullptr, 1, &state)));
    REQUIRE(oj_state_create(session.get(), &tie, 1, &state) == nullptr);
  }
  oj_value* value = nullptr;
  CHECK(refused(oj_state_value(state, "index", &value), "holds no input 'index'"));
  CHECK(refused(oj_state_reset(nullptr)));
  CHECK(oj_state_reset(state) == nullptr);
  CHECK(std::string(oj_state_signature(state)->outputs[0]->name) == "total");
  oj_state_free(state);
}

TEST_CASE("settings for an export have to give their size") {
  const oj_export_settings settings{};
  CHECK(refused(oj_export("negate.onnx", nullptr, &settings), "struct_size"));
}

TEST_CASE("a NULL argument is an error") {
  const Value tensor = Value::tensor<float>({1}, {1, 1});
  const onnxjit::ExecutionSession session("negate.onnx");
  const oj_value* input = tensor.get();
  const oj_value* no_value = nullptr;
  const char* no_text = nullptr;
  const int64_t size = 1;
  oj_value* value = nullptr;
  oj_session* loaded = nullptr;
  oj_stats* stats = nullptr;

  CHECK(refused(oj_tensor_create(OJ_FLOAT32, nullptr, 1, &value)));
  CHECK(refused(oj_tensor_create(OJ_FLOAT32, &size, 1, nullptr)));
  CHECK(refused(oj_tensor_borrow(OJ_FLOAT32, &size, 1, nullptr, 4, &value)));
  CHECK(refused(oj_tensor_from_strings(&size, 1, nullptr, nullptr, 1, &value)));
  CHECK(refused(oj_tensor_from_strings(&size, 1, &no_text, nullptr, 1, &value)));
  CHECK(refused(oj_sequence_create(&no_value, 1, &value)));
  CHECK(refused(oj_map_create(input, nullptr, &value)));
  CHECK(refused(oj_value_share(nullptr, &value)));
  CHECK(refused(oj_none_create(nullptr)));
  CHECK(refused(oj_options_create(nullptr)));
  CHECK(refused(oj_options_set(nullptr, "threads", "1")));
  CHECK(refused(oj_options_set_flags(nullptr, "")));
  CHECK(refused(oj_session_load(nullptr, nullptr, &loaded)));
  CHECK(refused(oj_session_load("negate.onnx", nullptr, nullptr)));
  CHECK(refused(oj_session_load_bytes(nullptr, 1, nullptr, &loaded)));
  CHECK(refused(oj_session_stats(nullptr, &stats)));
  CHECK(refused(oj_session_run(nullptr, &input, 1, &value, 1, nullptr)));
  CHECK(refused(oj_session_run(session.get(), nullptr, 1, &value, 1, nullptr)));
  CHECK(refused(oj_session_run(session.get(), &no_value, 1, &value, 1, nullptr)));
  CHECK(refused(oj_session_run(session.get(), &input, 1, nullptr, 1, nullptr)));
  CHECK(refused(oj_cancel_token_create(nullptr)));
  CHECK(refused(oj_dump("negate.onnx", nullptr, nullptr, &value)));
  CHECK(refused(oj_measure_peak(1, nullptr)));
  CHECK(value == nullptr);
  CHECK(loaded == nullptr);
}

TEST_CASE("questions about NULL, or about another kind of value, get zero") {
  const Value none;
  for (const oj_value* value : {static_cast<const oj_value*>(nullptr), none.get()}) {
    CHECK(oj_value_kind(value) == OJ_NONE);
    CHECK(oj_tensor_dtype(value) == OJ_UNDEFINED);
    CHECK(oj_tensor_rank(value) + oj_tensor_size(value) + oj_sequence_size(value) == 0);
    CHECK(oj_tensor_shape(value) == nullptr);
    CHECK(oj_tensor_data(value) == nullptr);
    CHECK(!oj_tensor_string(value, 0, nullptr));
    CHECK(oj_sequence_at(value, 0) == nullptr);
    CHECK(oj_map_keys(value) == nullptr);
  }
  CHECK(oj_session_signature(nullptr) == nullptr);
  CHECK(oj_session_metadata(nullptr) == nullptr);
  CHECK(!oj_dtype_name(1000));
  CHECK(oj_dtype_size(-1) == 0);
  CHECK(!oj_cancel_token_is_cancelled(nullptr));
}

TEST_CASE("borrowed memory must fit its tensor") {
  alignas(8) const std::array<char, 16> bytes{};
  const std::array<int64_t, 2> huge{INT64_MAX, 4};
  const int64_t two = 2;
  const int64_t negative = -1;
  oj_value* value = nullptr;
  CHECK(refused(oj_tensor_borrow(OJ_FLOAT32, &two, 1, bytes.data(), 4, &value), "needs 8 bytes"));
  CHECK(refused(oj_tensor_borrow(OJ_FLOAT32, huge.data(), 2, bytes.data(), 0, &value), "needs"));
  CHECK(refused(oj_tensor_borrow(OJ_FLOAT32, &two, 1, &bytes[1], 8, &value), "aligned to 4"));
  CHECK(refused(oj_tensor_borrow(OJ_FLOAT32, &negative, 1, bytes.data(), 0, &value), "negative"));
  CHECK(refused(oj_tensor_borrow(OJ_STRING, &two, 1, bytes.data(), 16, &value), "from_strings"));
  CHECK(refused(oj_tensor_borrow(99, &two, 1, bytes.data(), 8, &value), "not an element type"));
}

TEST_CASE("a run checks its options, and leaves no output when it fails") {
  const ExecutionSession session("arithmetic.onnx");
  Value x = Value::tensor<float>({1, 2, 3}, {1, 3});
  const std::array inputs{x.get(), x.get()};
  std::array<oj_value*, 2> outputs{};
  const auto run = [&](size_t count, const oj_run_options& options) {
    outputs.fill(reinterpret_cast<oj_value*>(&x));
    return oj_session_run(session.get(), inputs.data(), 2, outputs.data(), count, &options);
  };

  oj_run_options options{};
  CHECK(refused(run(2, options), "struct_size"));
  CHECK(outputs == std::array<oj_value*, 2>{});
  CHECK(refused(run(1, default_options()), "wrong number of outputs"));

  const std::array twice{"a", "a"};
  options = default_options();
  options.input_names = twice.data();
  CHECK(refused(run(2, options), "'a' is given twice"));

  options = default_options();
  options.timeout_seconds = NAN;
  CHECK(refused(run(2, options), "not a number"));
}

TEST_CASE("a callback interrupts a run") {
  const ExecutionSession session("spin.onnx");
  const Value forever = Value::tensor<int64_t>({INT64_MAX}, {});
  const oj_value* input = forever.get();
  oj_value* output = nullptr;
  int asked = 0;
  oj_run_options options = default_options();
  options.context = &asked;
  options.interrupted = [](void* count) { return ++*static_cast<int*>(count) == 2; };
  CHECK_THROWS_AS(onnxjit::check(oj_session_run(session.get(), &input, 1, &output, 1, &options)),
                  onnxjit::Cancelled);
  CHECK(asked == 2);
}

TEST_CASE("the log goes to a callback") {
  std::atomic<int> messages = 0;
  const auto count = [](void* total, oj_log_level, const char* message) {
    *static_cast<std::atomic<int>*>(total) += *message != '\0';
  };
  onnxjit::check(oj_set_log_callback(count, &messages));
  onnxjit::check(oj_set_log_level(OJ_LOG_TRACE));
  const ExecutionSession session("negate.onnx", onnxjit::Options().cache(false));
  onnxjit::check(oj_set_log_level(OJ_LOG_WARNING));
  onnxjit::check(oj_set_log_callback(nullptr, nullptr));
  CHECK(messages > 0);
  CHECK(refused(oj_set_log_level(6), "not a log level"));
}

}  // namespace
