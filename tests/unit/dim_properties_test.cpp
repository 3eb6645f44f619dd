// Simplification and proofs against plain arithmetic. ONNXJIT_TEST_SEEDS sets how many to draw.
#include <doctest/doctest.h>

#include <cstdlib>

#include "tests/unit/formula.h"

namespace oj::test {
namespace {

constexpr int kDepth = 3;
constexpr int kPoints = 24;

uint64_t seed_count() {
  const char* text = std::getenv("ONNXJIT_TEST_SEEDS");
  return text == nullptr ? 3000 : std::strtoull(text, nullptr, 10);
}

void for_each_seed(FunctionRef<void(Formulas&)> test) {
  for (uint64_t seed = 0; seed < seed_count(); ++seed) {
    CAPTURE(seed);
    Formulas formulas(seed);
    test(formulas);
  }
}

/// Calls `test` with points at which `formula` is specified, and with its value there.
void for_each_point(Formulas& formulas, const Formula& formula,
                    FunctionRef<void(const Point&, int64_t)> test) {
  INFO(formula.text, " became ", to_string(formula.dim));
  for (int i = 0; i < kPoints; ++i) {
    const std::optional<Point> point = formulas.point();
    if (!point) continue;
    if (const std::optional<int64_t> value = formula.plain(*point)) test(*point, *value);
  }
}

TEST_CASE("a Dim has the value of its formula, within its range") {
  uint64_t checked = 0;
  for_each_seed([&](Formulas& formulas) {
    const Formula formula = formulas.draw(kDepth);
    for_each_point(formulas, formula, [&](const Point& point, int64_t value) {
      REQUIRE(value_at(formula.dim, point) == value);
      REQUIRE(formula.dim.range().low <= value);
      REQUIRE(formula.dim.range().high >= value);
      ++checked;
    });
  });
  CHECK(checked > seed_count() * kPoints / 4);
}

TEST_CASE("what is proved holds everywhere") {
  uint64_t proofs = 0;
  for_each_seed([&](Formulas& formulas) {
    const Formula lesser = formulas.draw(2);
    const Formula greater = formulas.draw(static_cast<int>(formulas.between(0, 2)));
    // The least margin that can be proved is where a mistake would show.
    int64_t margin = -4;
    while (margin <= 4 && !prove_less_equal(lesser.dim, greater.dim + margin)) ++margin;
    if (margin > 4) return;
    ++proofs;
    INFO("at most ", greater.text, " + ", margin);
    for_each_point(formulas, lesser, [&](const Point& point, int64_t value) {
      if (const auto limit = greater.plain(point)) REQUIRE(value <= *limit + margin);
    });
  });
  CHECK(proofs > seed_count() / 4);
}

TEST_CASE("substituting values gives a constant, in two steps as in one") {
  for_each_seed([](Formulas& formulas) {
    const Formula formula = formulas.draw(kDepth);
    for_each_point(formulas, formula, [&](const Point& point, int64_t value) {
      DimMap<Dim> some;
      DimMap<Dim> all;
      for (const Formula& leaf : formulas.leaves()) {
        all.emplace(leaf.dim, value_at(leaf.dim, point));
        if (formulas.between(0, 1) == 0) some.emplace(leaf.dim, value_at(leaf.dim, point));
      }
      const Dim partial = substitute(formula.dim, some);
      REQUIRE(value_at(partial, point) == value);
      REQUIRE(substitute(partial, all).constant() == value);
    });
  });
}

TEST_CASE("substituting a formula for a variable is composition") {
  for_each_seed([](Formulas& formulas) {
    const Formula outer = formulas.draw(2);
    const Formula inner = formulas.draw(1);
    const Dim& variable = formulas.leaves().back().dim;
    const Dim composed = substitute(outer.dim, {{variable, inner.dim}});
    INFO("within ", outer.text);
    for_each_point(formulas, inner, [&](const Point& point, int64_t value) {
      if (value < 0 || value >= value_at(variable.extent(), point)) return;
      Point moved = point;
      moved[variable.atom()->id] = value;
      if (const auto expected = outer.plain(moved)) REQUIRE(value_at(composed, point) == *expected);
    });
  });
}

}  // namespace
}  // namespace oj::test
