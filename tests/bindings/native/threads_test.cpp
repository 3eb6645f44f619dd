// What threads share. These are also the tests that ThreadSanitizer runs.
#include <doctest/doctest.h>
#include <onnxjit.hpp>

#include <algorithm>
#include <atomic>
#include <thread>

namespace {

using namespace onnxjit;

constexpr int kThreads = 16;

/// Has all threads call `attempt` with numbers up to `count`, and counts those for which it holds.
int count_in_threads(int count, const std::function<bool(int)>& attempt) {
  std::atomic<int> next = 0;
  std::atomic<int> held = 0;
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int number = next++; number < count; number = next++) held += attempt(number) ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  return held;
}

bool negates(const ExecutionSession& session, int64_t rows, const RunOptions& options = {}) {
  const auto mark = static_cast<float>(rows);
  const Value x = Value::tensor(std::vector<float>(rows * 512, mark), {rows, 512});
  const Value y = session.run({x}, options).at(0);
  const auto elements = y.view<const float>();
  return std::count(elements.begin(), elements.end(), -mark) == rows * 512;
}

template <class Expected, class Attempt>
bool throws(const Attempt& attempt) try {
  attempt();
  return false;
} catch (const Expected&) {
  return true;
}

TEST_CASE("threads share a session, with mixed shapes, bad inputs, cancellations and trims") {
  const ExecutionSession session("negate.onnx");
  const CancelToken token;
  RunOptions options;
  options.cancel_token = &token;
  const auto attempt = [&](int number) {
    if (number == 300) token.cancel();
    if (number % 7 == 0) return session.trim() >= 0 && session.stats()->variants == 0;
    if (number % 7 == 1)
      return throws<InvalidInput>([&] { session.run({Value::tensor<float>({1}, {1})}); });
    try {
      return negates(session, number % 5 * 70, number % 2 == 0 ? options : RunOptions());
    } catch (const Cancelled&) {
      return number % 2 == 0 && token.cancelled();
    }
  };
  CHECK(count_in_threads(600, attempt) == 600);
  CHECK(negates(session, 1000));
}

TEST_CASE("threads load, run and close sessions, through the cache and past it") {
  const auto attempt = [](int number) {
    return negates(ExecutionSession("negate.onnx", Options().cache(number % 4 != 0)), 300);
  };
  CHECK(count_in_threads(32, attempt) == 32);
}

TEST_CASE("threads ask for a variant at once") {
  const ExecutionSession session("biased.onnx");
  const Value x = Value::tensor<float>({1, 2}, {2});
  const auto attempt = [&](int number) {
    const bool feeds_bias = number % 2 == 0;
    const auto y = feeds_bias ? session.run({{"x", x}, {"bias", x}}) : session.run({x});
    return y.at(0).view<const float>()(1) == (feeds_bias ? 4.0F : 22.0F);
  };
  CHECK(count_in_threads(200, attempt) == 200);
}

}  // namespace
