// Asynchronous runs, their counts, and operators of one's own.
#include <doctest/doctest.h>
#include <onnxjit_operator.hpp>

#include <thread>

namespace {

using namespace onnxjit;

Value integers(const std::vector<int64_t>& numbers, const Shape& shape) {
  return Value::tensor(numbers, shape);
}

TEST_CASE("futures get their own results and errors, and outlive their session") {
  std::vector<std::future<std::vector<Value>>> futures;
  futures.reserve(100);
  {
    const ExecutionSession session("lookup.onnx");
    for (int i = 0; i < 100; ++i)
      futures.push_back(session.run_async({{"index", integers({i % 4}, {1})}}));
  }
  for (int i = 0; i < 100; ++i) {
    if (i % 4 == 3) {
      CHECK_THROWS_AS(futures[i].get(), RunError);
    } else {
      CHECK(futures[i].get()[0].view<float>()[0] == 10 * (i % 4 + 1));
    }
  }
}

TEST_CASE("a full queue refuses a run, and a token empties it") {
  constexpr int kLimit = 300;
  const ExecutionSession session("spin.onnx",
                                 Options().set("max-queued-runs", std::to_string(kLimit)));
  const CancelToken token;
  RunOptions options;
  options.cancel_token = &token;
  const std::vector<Value> forever{integers({INT64_MAX}, {})};
  std::vector<std::future<std::vector<Value>>> futures(kLimit);
  for (auto& future : futures) future = session.run_async(forever, options);
  CHECK_THROWS_AS(session.run_async(forever, options), Overloaded);
  while (session.stats()->runs_in_flight == 0) std::this_thread::yield();
  CHECK(session.stats()->runs_queued > 0);

  token.cancel();
  for (auto& future : futures) CHECK_THROWS_AS(future.get(), Cancelled);
  CHECK(session.run_async({integers({1}, {})}).get()[0].view<float>()[0] == 1);
  const Stats stats = session.stats();
  CHECK(stats->runs == kLimit + 1);
  CHECK(stats->errors == kLimit);
  CHECK(stats->runs_in_flight + stats->runs_queued == 0);
}

TEST_CASE("a deadline stops an asynchronous run") {
  RunOptions options;
  options.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  auto future = ExecutionSession("spin.onnx").run_async({integers({INT64_MAX}, {})}, options);
  CHECK_THROWS_AS(future.get(), Cancelled);
}

TEST_CASE("an operator of one's own runs, fails by its node, and is freed with its last user") {
  const auto factor = std::make_shared<float>(2);
  const auto make_kernel = [factor](const Node&) -> Kernel {
    return [factor](const std::vector<Value>& inputs) {
      const auto x = inputs[0].view<const float>();
      if (x[0] < 0) throw std::domain_error("a negative number");
      return std::vector{Value::tensor(std::vector{x[0] * *factor, x[1] * *factor}, {2})};
    };
  };
  const long users = factor.use_count();
  {
    Options options;
    add_operator(options, {"org.example.Frobnicate",
                           [](const Node& node) { return node.input_types; }, make_kernel});
    const ExecutionSession session("unknown.onnx", options);
    CHECK(session.run({Value::tensor(std::vector<float>{1, 4}, {2})})[0].view<float>()[1] == 8);
    const std::vector<Value> negative{Value::tensor(std::vector<float>{-1, 4}, {2})};
    CHECK_THROWS_WITH_AS(session.run(negative),
                         doctest::Contains("Frobnicate 'y': a negative number"), RunError);
  }
  CHECK(factor.use_count() == users);
}

}  // namespace
