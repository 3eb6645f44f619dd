#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

// How the importer packs decision trees for the routine that walks them.
//
// Every kind of split comes down to one step without a branch, on unsigned words as wide as the
// features: `node = words[node + kChildren] + (key > words[node + kThreshold])`. So siblings are
// neighbours, with their fields interleaved. A leaf is its own child, and no key exceeds its
// threshold, so a walk that has arrived can go on beside those that have not.

namespace oj::forest {

/// The walks that are in flight at once, to hide the latency of their loads.
inline constexpr int64_t kLanes = 8;

// Where a node's fields are, in words from its own index.
inline constexpr size_t kThreshold = 0;
inline constexpr size_t kColumn = 2;  ///< Times kLanes, as keys are stored for that many rows.
inline constexpr size_t kChildren = 4;
inline constexpr size_t kVotes = 6;  ///< Of a leaf: the index of its first.
inline constexpr size_t kWordsOfPair = 8;

enum class Aggregate : uint8_t { Sum, Min, Max };

/// What an aggregate starts from, and a vote that does not change it.
constexpr double neutral(Aggregate aggregate) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return aggregate == Aggregate::Sum ? 0 : aggregate == Aggregate::Min ? kInfinity : -kInfinity;
}

template <class Real>
using Word = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

/// A word that orders as `number` does. NaN gets `missing`: 0 or all ones, which no number has.
template <class Real>
Word<Real> key_of(Real number, Word<Real> missing = 0) {
  constexpr Word<Real> kSign = Word<Real>{1} << (8 * sizeof(Real) - 1);
  const auto bits = std::bit_cast<Word<Real>>(number);
  const Word<Real> negative = 0 - (bits >> (8 * sizeof(Real) - 1));
  return std::isnan(number) ? missing : kSign + (((bits & ~kSign) ^ negative) - negative);
}

}  // namespace oj::forest
