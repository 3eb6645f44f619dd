#include <doctest/doctest.h>
#include <onnxjit.hpp>

#include <fstream>
#include <future>
#include <iterator>

namespace {

using namespace onnxjit;
using namespace std::chrono_literals;
using namespace std::string_literals;
using Floats = std::vector<float>;

Floats floats(const Value& tensor) {
  const auto view = tensor.view<const float>();
  return {view.begin(), view.end()};
}

Value row(const Floats& elements) { return Value::tensor(elements, {1, 3}); }
Value forever() { return Value::tensor<int64_t>({INT64_MAX}, {}); }

TEST_CASE("runs by position and by name, and outputs outlive the session") {
  const Value a = row({1, 2, 3});
  const Value b = row({4, 5, 6});
  const auto by_position = ExecutionSession("arithmetic.onnx").run({a, b});
  const auto by_name = ExecutionSession("arithmetic.onnx").run({{"b", b}, {"a", a}});
  CHECK(floats(by_position[0]) == Floats{5, 7, 9});
  CHECK(floats(by_name[1]) == Floats{4, 10, 18});
  CHECK(by_name[1].shape() == Shape{1, 3});
}

TEST_CASE("reads and writes the caller's memory") {
  const ExecutionSession session("arithmetic.onnx");
  Floats x{1, 2, 3, 4, 5, 6};
  Floats squares(6);
  const Value input = Value::borrow(x, {2, 3});
  x[5] = 7;
  RunOptions options;
  options.outputs = {"product"};
  options.destinations = {Value::borrow(squares, {2, 3})};
  const auto outputs = session.run({input, input}, options);
  CHECK(squares == Floats{1, 4, 9, 16, 25, 49});
  CHECK(outputs.at(0).data() == squares.data());
  CHECK(outputs.at(0).view<float>()(1, 0) == 16);
}

TEST_CASE("loads bytes with options, and describes them") {
  std::ifstream file("negate.onnx", std::ios::binary);
  const std::string bytes{std::istreambuf_iterator<char>(file), {}};
  const auto session = ExecutionSession::from_bytes(
      bytes, Options().backend("interpreter").threads(1).shape("x", {-1, 5}));
  const Port& input = *session.inputs()[0];
  CHECK(input.type == "float32[rows, 5]"s);
  CHECK(input.dim_names[0] == "rows"s);
  CHECK(Shape(input.shape, input.shape + input.rank) == Shape{-1, 5});
  CHECK(session.metadata().properties[0].value == "aß字😀"s);
  CHECK(session.backend() == "interpreter");
  CHECK(session.threads() == 1);
  CHECK(session.stats()->kernels_compiled == 0);
}

TEST_CASE("carries strings, sequences, maps and optionals") {
  const std::vector<std::string> words{"", "字😀", "a\0b"s};
  const Value text = Value::tensor(words, {3});
  const Value numbers = Value::tensor<float>({1, 2, 3}, {3});
  CHECK(ExecutionSession("text.onnx").run({text})[0].strings() == words);

  const auto sequence =
      ExecutionSession("sequence.onnx").run({Value::sequence({numbers, numbers})});
  CHECK(floats(sequence[0].items().at(1)) == Floats{1, 2, 3});

  const auto map = ExecutionSession("map.onnx").run({Value::map(text, numbers)});
  CHECK(map[0].keys().strings() == words);
  CHECK(floats(map[0].values()) == Floats{1, 2, 3});

  CHECK(ExecutionSession("optional.onnx").run({Value()})[0].kind() == OJ_NONE);
}

TEST_CASE("errors are typed") {
  CHECK_THROWS_AS(ExecutionSession("absent.onnx"), InvalidModel);
  CHECK_THROWS_AS(ExecutionSession("unknown.onnx"), Unsupported);
  CHECK_THROWS_AS(Options().flags("--no-such-option"), InvalidInput);
  CHECK_THROWS_AS(ExecutionSession("lookup.onnx").run({Value::tensor<int64_t>({3}, {1})}),
                  RunError);
  CHECK_THROWS_WITH_AS(row({1, 2, 3}).view<int>(), "the tensor holds float32, not int32",
                       InvalidInput);
  CHECK_THROWS_WITH_AS(row({1}), "the shape needs 3 elements, but got 1", InvalidInput);
  CHECK_THROWS_WITH_AS(Value().items(), "the value is not a sequence", InvalidInput);
}

TEST_CASE("a deadline or a token stops one run and no other") {
  const ExecutionSession session("spin.onnx");
  const CancelToken token;
  RunOptions cancellable;
  cancellable.cancel_token = &token;
  auto endless = std::async(std::launch::async, [&] { session.run({forever()}, cancellable); });

  RunOptions hurried;
  hurried.deadline = std::chrono::steady_clock::now() + 10ms;
  CHECK_THROWS_AS(session.run({forever()}, hurried), Cancelled);
  CHECK(floats(session.run({Value::tensor<int64_t>({1}, {})})[0]) == Floats{1});

  token.cancel();
  CHECK_THROWS_AS(endless.get(), Cancelled);
}

TEST_CASE("a state carries outputs over, through a failed run and until it is reset") {
  const ExecutionSession session("history.onnx");
  State state = session.create_state({{"present", "past"}});
  RunOptions options;
  options.state = &state;
  const auto total_after = [&](int64_t index) {
    return floats(session.run({Value::tensor<int64_t>({index}, {1})}, options).at(0));
  };
  CHECK(total_after(0) == Floats{10});
  CHECK_THROWS_AS(total_after(3), RunError);
  CHECK(total_after(2) == Floats{40});
  CHECK(floats(state.value("past")) == Floats{10, 30});
  CHECK(state.inputs().size() == 1);
  CHECK(state.tied_inputs() == std::vector<std::string>{"past"});
  State fork = state.copy();
  state.reset();
  CHECK(total_after(1) == Floats{20});
  options.state = &fork;
  CHECK(total_after(1) == Floats{60});
}

TEST_CASE("shows its steps, and lets the listener throw") {
  RunOptions options;
  options.on_step = [](const Step& step) { throw std::out_of_range(step.result); };
  CHECK_THROWS_WITH_AS(ExecutionSession("negate.onnx").run({row({1, 2, 3})}, options),
                       "float32[1, 3]", std::out_of_range);
}

}  // namespace
