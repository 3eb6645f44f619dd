#include "core/generation/sampling.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/util.h"

namespace oj {
namespace {

// A match of fewer tokens is too often followed by something else, and a longer one is no surer.
constexpr size_t kShortestMatch = 3;
constexpr size_t kLongestMatch = 8;

struct Candidate {
  Token token;
  double weight;
};

bool is_likelier(const Candidate& a, const Candidate& b) {
  return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
}

double total_weight(const std::vector<Candidate>& candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

/// How many of `candidates` it takes, from the first on, for their weights to pass `target`.
size_t count_to_pass(const std::vector<Candidate>& candidates, double target) {
  size_t count = 0;
  for (double sum = 0; count < candidates.size() && sum <= target; ++count)
    sum += candidates[count].weight;
  return count;
}

/// Nucleus sampling. Only those candidates are sorted that could be in the nucleus.
void keep_nucleus(std::vector<Candidate>& candidates, double share) {
  const double total = total_weight(candidates);
  const double least = (1 - share) * total / static_cast<double>(candidates.size());
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.weight < least; });
  std::ranges::sort(candidates, is_likelier);
  candidates.resize(count_to_pass(candidates, std::nextafter(share * total, 0.0)));
}

Token likeliest(std::span<const float> logits) {
  size_t best = 0;
  bool has_nan = false;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] > logits[best]) best = i;
    has_nan |= std::isnan(logits[i]);
  }
  if (logits.empty() || has_nan || !std::isfinite(logits[best]))
    run_failure("the model gave logits that are not finite");
  return static_cast<Token>(best);
}

}  // namespace

void Sampling::check() const {
  if (!std::isfinite(temperature) || temperature < 0)
    invalid_input("the temperature must be at least 0, but is {}", temperature);
  if (top_k < 0) invalid_input("top-k must be at least 0, but is {}", top_k);
  if (std::isnan(top_p) || top_p <= 0 || top_p > 1)
    invalid_input("top-p must be above 0 and at most 1, but is {}", top_p);
}

Token Sampling::choose(std::span<const float> logits, size_t position) const {
  const Token best = likeliest(logits);
  if (temperature == 0) return best;

  std::vector<Candidate> candidates(logits.size());
  for (Token token = 0; token < std::ssize(logits); ++token)
    candidates[token] = {token, logits[token]};
  if (top_k > 0 && top_k < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + top_k, is_likelier);
    candidates.resize(top_k);
  }
  for (Candidate& candidate : candidates)
    candidate.weight = std::exp((candidate.weight - logits[best]) / temperature);
  if (top_p < 1) keep_nucleus(candidates, top_p);

  const double uniform = static_cast<double>(mix(seed, position) >> 11) * 0x1p-53;
  return candidates[count_to_pass(candidates, uniform * total_weight(candidates)) - 1].token;
}

Tokens draft_by_lookup(std::span<const Token> tokens, size_t most) {
  size_t best_end = 0;
  size_t best_length = kShortestMatch - 1;
  for (size_t end = tokens.size(); end-- > 1 && best_length < kLongestMatch;) {
    size_t length = 0;
    while (length < std::min(end, kLongestMatch) &&
           tokens[end - 1 - length] == tokens[tokens.size() - 1 - length])
      ++length;
    if (length <= best_length) continue;
    best_end = end;
    best_length = length;
  }
  if (best_end == 0) return {};
  // A match near the end is a loop, which the draft goes round again.
  const std::span<const Token> sequel = tokens.subspan(best_end);
  Tokens draft;
  while (draft.size() < most) draft.push_back(sequel[draft.size() % sequel.size()]);
  return draft;
}

}  // namespace oj
