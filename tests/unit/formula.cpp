#include "tests/unit/formula.h"

#include <array>
#include <cmath>

namespace oj::test {
namespace {

constexpr int64_t kSymbols = 3;
constexpr int64_t kVariables = 3;
constexpr int64_t kLargestSymbol = 9;

using Answer = std::optional<int64_t>;

struct Operation {
  const char* name;
  Dim (*symbolic)(const Dim&, const Dim&);
  Answer (*plain)(int64_t, int64_t);
};

Answer quotient(int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  return static_cast<int64_t>(std::floor(static_cast<long double>(a) / b));
}

Answer remainder(int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  return (a % b + b) % b;
}

Answer broadcast_sizes(int64_t a, int64_t b) {
  if (a != b && a != 1 && b != 1) return std::nullopt;
  return a == 1 ? b : a;
}

constexpr Operation kAdd{"add", [](const Dim& a, const Dim& b) { return a + b; },
                         [](int64_t a, int64_t b) -> Answer { return a + b; }};
constexpr Operation kSubtract{"sub", [](const Dim& a, const Dim& b) { return a - b; },
                              [](int64_t a, int64_t b) -> Answer { return a - b; }};
constexpr Operation kMultiply{"mul", [](const Dim& a, const Dim& b) { return a * b; },
                              [](int64_t a, int64_t b) -> Answer { return a * b; }};
constexpr Operation kMin{"min", min, [](int64_t a, int64_t b) -> Answer { return std::min(a, b); }};
constexpr Operation kMax{"max", max, [](int64_t a, int64_t b) -> Answer { return std::max(a, b); }};
constexpr Operation kLess{"less", is_less, [](int64_t a, int64_t b) -> Answer { return a < b; }};
constexpr Operation kEqual{"equal", is_equal,
                           [](int64_t a, int64_t b) -> Answer { return a == b; }};
constexpr Operation kDivide{"div", floor_div, quotient};
constexpr Operation kMod{"mod", mod, remainder};
constexpr Operation kBroadcast{"broadcast", broadcast, broadcast_sizes};

Formula number(int64_t value) {
  return {value, std::to_string(value), [value](const Point&) { return value; }};
}

Formula leaf(const Dim& dim) {
  return {dim, to_string(dim), [id = dim.atom()->id](const Point& point) { return point.at(id); }};
}

Formula combine(const Operation& operation, const Formula& a, const Formula& b) {
  return {operation.symbolic(a.dim, b.dim),
          std::string(operation.name) + "(" + a.text + ", " + b.text + ")",
          [plain = operation.plain, left = a.plain, right = b.plain](const Point& point) {
            const Answer x = left(point);
            const Answer y = right(point);
            return x && y ? plain(*x, *y) : std::nullopt;
          }};
}

}  // namespace

int64_t value_at(const Dim& dim, const Point& point) {
  return evaluate(dim, [&](const Atom& atom) { return point.at(atom.id); });
}

Formulas::Formulas(uint64_t seed) : random_(seed) {
  leaves_ = {leaf(Dim::symbol("a")), leaf(Dim::symbol("b", {1, kMaxExtent})),
             leaf(Dim::symbol("c", {0, kLargestSymbol}))};
  for (int i = 0; i < kVariables; ++i) {
    extents_.push_back(draw_size(static_cast<int>(between(0, 1))));
    leaves_.push_back(leaf(Dim::variable(extents_.back().dim)));
  }
}

int64_t Formulas::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
}

Formula Formulas::draw_size(int depth) {
  if (depth == 0) {
    return between(0, 2) == 0 ? number(between(1, 8)) : leaves_[between(0, kSymbols - 1)];
  }
  constexpr std::array kOperations{kAdd, kMultiply, kMin, kMax, kDivide, kBroadcast};
  const Operation& operation = kOperations[between(0, kOperations.size() - 1)];
  const Formula first = draw_size(depth - 1);
  return combine(operation, first, draw_size(depth - 1));
}

// What reshapes make, and what the rules for division are written for.
Formula Formulas::draw_position() {
  Formula position = leaves_[kSymbols];
  for (int i = 1; i < kVariables; ++i) {
    position = combine(kAdd, combine(kMultiply, position, extents_[i]), leaves_[kSymbols + i]);
  }
  return position;
}

Formula Formulas::draw_divisor() {
  switch (between(0, 4)) {
    case 0: return extents_.back();
    case 1: return combine(kMultiply, extents_[between(0, kVariables - 1)], extents_.back());
    case 2: return number(between(0, 3) == 0 ? -between(1, 4) : between(2, 12));
    default: return draw_size(static_cast<int>(between(0, 1)));
  }
}

Formula Formulas::draw(int depth) {
  if (depth == 0 || between(0, 7) == 0) {
    switch (between(0, 7)) {
      case 0: return draw_position();
      case 1: return draw_size(2);
      case 2:
      case 3: return number(between(-6, 12));
      default: return leaves_[between(0, std::ssize(leaves_) - 1)];
    }
  }
  const Formula first = draw(depth - 1);
  if (const int64_t kind = between(0, 5); kind < 2) {
    return combine(kind == 0 ? kDivide : kMod, first, draw_divisor());
  }
  constexpr std::array kOperations{kAdd, kAdd, kSubtract, kMultiply, kMin, kMax, kLess, kEqual};
  const Operation& operation = kOperations[between(0, kOperations.size() - 1)];
  return combine(operation, first, draw(depth - 1));
}

std::optional<Point> Formulas::point() {
  Point point;
  for (int64_t i = 0; i < std::ssize(leaves_); ++i) {
    const Atom& atom = *leaves_[i].dim.atom();
    const int64_t last =
        i < kSymbols ? kLargestSymbol : extents_[i - kSymbols].plain(point).value_or(0) - 1;
    if (last < 0) return std::nullopt;
    point[atom.id] = std::clamp(between(atom.range.low - 1, last + 1), atom.range.low, last);
  }
  return point;
}

}  // namespace oj::test
