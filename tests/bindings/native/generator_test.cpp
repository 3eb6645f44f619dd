#include <doctest/doctest.h>
#include <onnxjit_generator.hpp>

#include <future>

namespace {

using namespace onnxjit;

Tokens counting(int32_t first, int32_t count) {
  Tokens tokens(count);
  for (int32_t& token : tokens) token = first++ % 4;
  return tokens;
}

Generation at_most(int64_t tokens) {
  Generation how;
  how.max_tokens = tokens;
  return how;
}

TEST_CASE("a generator stops, rewinds, is copied and outlives its session") {
  Generator generator{ExecutionSession("counter.onnx")};
  CHECK(generator.generate({0, 1}, at_most(5)) == counting(2, 5));
  CHECK(generator.stats().finish == OJ_FINISHED_AT_LENGTH);
  Generator twin = generator.copy();
  generator.rewind(3);
  CHECK(generator.tokens() == counting(0, 3));
  CHECK(twin.tokens() == counting(0, 7));

  Generation how;
  how.stop_tokens = {1};
  CHECK(generator.generate({}, how) == Tokens{3, 0});
  CHECK(generator.stats().reused_tokens == 2);
  CHECK(generator.stats().finish == OJ_FINISHED_AT_STOP_TOKEN);
  CHECK(twin.logits({3, 2}, 2).view<float>()(1, 3) == 9);
}

TEST_CASE("a seed repeats what is sampled") {
  Generator generator{ExecutionSession("counter.onnx")};
  Generation how = at_most(40);
  how.temperature = 9;
  how.seed = 1;
  const Tokens first = generator.generate({0}, how);
  CHECK(first != counting(1, 40));
  CHECK(generator.generate({0}, how) == first);
}

TEST_CASE("generators share a session from many threads") {
  const ExecutionSession session("counter.onnx");
  const auto converse = [&](int32_t first) {
    return Generator(session).generate({first}, at_most(200)) == counting(first + 1, 200);
  };
  std::vector<std::future<bool>> threads(4);
  for (int32_t i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, converse, i);
  for (std::future<bool>& thread : threads) CHECK(thread.get());
}

TEST_CASE("a generator's faults are typed") {
  CHECK_THROWS_AS(Generator(ExecutionSession("negate.onnx")), Unsupported);
  Generator generator{ExecutionSession("counter.onnx")};
  CHECK_THROWS_AS(generator.start({4}), InvalidInput);
  CancelToken token;
  token.cancel();
  CHECK_THROWS_AS(generator.generate({0}, {}, &token), Cancelled);
  CHECK(generator.next() == 1);

  int32_t next = 0;
  CHECK_THROWS_AS(check(oj_generator_next(nullptr, nullptr, &next)), InvalidInput);
  CHECK_THROWS_AS(check(oj_generator_next(generator.get(), nullptr, nullptr)), InvalidInput);
  CHECK_THROWS_AS(check(oj_generator_start(generator.get(), nullptr, 1, nullptr)), InvalidInput);
}

}  // namespace
