#include <doctest/doctest.h>

#include <mutex>

#include "core/session/session.h"
#include "jit/engine/cpu_backend.h"

namespace oj {
namespace {

/// Multiplies by its attribute `factor`, and gives the positive products as well.
CustomOperator scale_operator() {
  const auto infer = [](const CustomNode& node) {
    return std::vector<TensorType>{node.input_types[0], {DType::F32, Extents{-1}}};
  };
  const auto prepare = [](const CustomNode& node) -> Routine {
    const auto factor = static_cast<float>(node.attributes.at("factor").integer_at(0));
    return [factor](std::span<Datum> inputs, const RoutineContext&) {
      const Tensor scaled = inputs[0].tensor.clone();
      std::vector<float> positive;
      for (float& x : scaled.elements<float>()) {
        if (x != x) run_failure("a NaN cannot be scaled");
        if ((x *= factor) > 0) positive.push_back(x);
      }
      return std::vector<Datum>{scaled, Tensor::vector(positive)};
    };
  };
  return {"org.example.Scale", "1", infer, prepare};
}

constexpr std::string_view kModel = R"(
  <ir_version: 10, opset_import: ["": 21, "org.example": 1]>
  custom (float[n] x) => (float[n] y, float[m] positive) {
    negated = Neg(x)
    [tripled] scaled, positive = org.example.Scale<factor = 3>(negated)
    y = Add(scaled, x)
  })";

Session load(std::vector<CustomOperator> custom, const char* backend = "cpu") {
  static std::once_flag once;
  std::call_once(once, register_cpu_backend);
  Options options;
  options.backend = backend;
  options.cache = false;
  options.custom_operators = std::move(custom);
  return {{.bytes = kModel}, options};
}

std::vector<Datum> run(const Session& session, const std::vector<float>& x) {
  return session.run(std::vector<Datum>{Tensor::vector(x)});
}

TEST_CASE("a session's own operator runs between compiled kernels") {
  for (const char* backend : {"cpu", "interpreter"}) {
    const Session session = load({scale_operator()}, backend);
    const std::vector<Datum> results = run(session, {1, -2, -4});
    CHECK(results[0].tensor == Tensor::vector(std::vector<float>{-2, 4, 8}));
    CHECK(results[1].tensor == Tensor::vector(std::vector<float>{6, 12}));
    CHECK(run(session, {5})[1].tensor.size() == 0);
  }
}

TEST_CASE("an operator that the session lacks is refused by name") {
  CHECK_THROWS_WITH(load({}), doctest::Contains("Scale"));
}

TEST_CASE("a failure of a custom operator names its node") {
  const Session session = load({scale_operator()});
  CHECK_THROWS_WITH(run(session, {std::numeric_limits<float>::quiet_NaN()}),
                    doctest::Contains("'tripled'"));
}

TEST_CASE("a result that breaks the shape rule is an error") {
  CustomOperator wrong = scale_operator();
  wrong.infer = [](const CustomNode& node) { return std::vector(2, node.input_types[0]); };
  const Session session = load({wrong});
  CHECK_THROWS_WITH(run(session, {1, -2}), doctest::Contains("expected float32[2]"));
}

}  // namespace
}  // namespace oj
