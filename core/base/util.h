#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace oj {

inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();

/// Rounds towards minus infinity. Total: a zero divisor gives zero, and overflow wraps.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t step) { return ceil_div(a, step) * step; }

constexpr int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? kInt64Min : kInt64Max;
}

constexpr int64_t saturating_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? kInt64Min : kInt64Max;
}

/// Folds `value` into `seed` with full avalanche, so that a 64-bit result can stand for identity.
constexpr uint64_t mix(uint64_t seed, uint64_t value) {
  const auto scramble = [](uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return scramble(scramble(seed + 0x9e3779b97f4a7c15) + value);
}

/// `function(item)` for each item.
template <class Range, class Function>
auto map_to_vector(const Range& items, Function function) {
  std::vector<std::decay_t<decltype(function(*std::begin(items)))>> result;
  result.reserve(std::size(items));
  for (const auto& item : items) result.push_back(function(item));
  return result;
}

template <class Range, class T>
bool contains(const Range& items, const T& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

template <class T, class Range>
void append(std::vector<T>& items, const Range& more) {
  items.insert(items.end(), std::begin(more), std::end(more));
}

template <class T>
std::vector<T> concatenated(std::vector<T> items, const std::vector<T>& more) {
  append(items, more);
  return items;
}

/// Items `begin` up to `end`, or up to the last.
template <class T>
std::vector<T> subrange(const std::vector<T>& items, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, items.size());
  return {items.data() + std::min(begin, end), items.data() + end};
}

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// A borrowed callable, for parameters: it never allocates.
template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Function>
    requires std::is_invocable_r_v<Result, const Function&, Args...>
  FunctionRef(const Function& function)
      : function_(std::addressof(function)), call_([](const void* erased, Args... args) -> Result {
          return (*static_cast<const Function*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(function_, std::forward<Args>(args)...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

}  // namespace oj
