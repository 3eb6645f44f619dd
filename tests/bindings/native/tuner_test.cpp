#include <doctest/doctest.h>
#include <onnxjit.hpp>

namespace {

using namespace onnxjit;

const std::vector<float> kOnes(size_t{64} * 64, 1);

TEST_CASE("the tuner reports its rounds, and leaves the model in the cache") {
  const Value x = Value::tensor(kOnes, {64, 64});
  int rounds = 0;
  const Tuning result = tune("square.onnx", {{"x", x}}, {}, 2, [&](const Tuning&) { ++rounds; });
  CHECK(rounds > 0);
  CHECK(result.candidates > 0);
  CHECK(result.seconds_after > 0);
  const ExecutionSession session("square.onnx");
  CHECK(session.stats()->cache_hit);
  CHECK(session.run(std::vector{x})[0].view<float>()[0] == 64);
}

TEST_CASE("the tuner checks its inputs and its time") {
  CHECK_THROWS_AS(tune("square.onnx", {{"y", Value::tensor(kOnes, {64, 64})}}), InvalidInput);
  CHECK_THROWS_AS(tune("square.onnx", {}, {}, -1), InvalidInput);
}

}  // namespace
