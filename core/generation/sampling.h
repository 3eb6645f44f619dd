#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace oj {

using Token = int32_t;
using Tokens = std::vector<Token>;

/// How the next token is chosen from its logits.
struct Sampling {
  double temperature = 0;  ///< Zero takes the likeliest.
  int64_t top_k = 0;       ///< Only so many of the likeliest count, unless it is zero.
  double top_p = 1;        ///< Of those, only the fewest that have this share of the probability.
  uint64_t seed = 0;

  /// Throws InvalidInput if a field is out of range.
  void check() const;

  /// The token at `position`. Its random number follows from the seed and the position alone, so
  /// batching, drafts and rewinding do not change a text.
  Token choose(std::span<const float> logits, size_t position) const;
};

/// Prompt lookup: guesses that `tokens` go on as they did after an earlier occurrence of their end.
/// Returns up to `most` tokens, or none if there is no such occurrence.
Tokens draft_by_lookup(std::span<const Token> tokens, size_t most);

}  // namespace oj
