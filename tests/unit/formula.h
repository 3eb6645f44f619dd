#pragma once

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "core/base/dim.h"

namespace oj::test {

/// A value for each symbol and loop variable, by its identity.
using Point = std::unordered_map<uint64_t, int64_t>;

int64_t value_at(const Dim& dim, const Point& point);

/// A Dim beside the unsimplified arithmetic that it was built from.
struct Formula {
  Dim dim;
  std::string text;

  /// Absent where the Dim is unspecified: a divisor is zero, or sizes do not broadcast.
  std::function<std::optional<int64_t>(const Point&)> plain;
};

/// Draws formulas over a few symbols, and over loop variables whose extents depend on those.
class Formulas {
 public:
  explicit Formulas(uint64_t seed);

  Formula draw(int depth);

  /// A point within the ranges of the leaves, often at their ends; absent if a loop is empty.
  std::optional<Point> point();

  const std::vector<Formula>& leaves() const { return leaves_; }
  int64_t between(int64_t low, int64_t high);

 private:
  Formula draw_size(int depth);
  Formula draw_position();
  Formula draw_divisor();

  std::mt19937_64 random_;
  std::vector<Formula> leaves_;  // The symbols, and then the variables.
  std::vector<Formula> extents_;
};

}  // namespace oj::test
