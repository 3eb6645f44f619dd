#include "core/config/tuning.h"

#include <algorithm>

namespace oj {

size_t Tuning::choose(Decision decision) const {
  const std::vector<std::string>& names = decision.alternatives;
  const auto winner = winners.find(decision.key);
  const auto named =
      winner == winners.end() ? names.end() : std::ranges::find(names, winner->second);
  const size_t chosen = named == names.end() ? 0 : named - names.begin();
  if (!decisions || names.size() < 2) return chosen;
  const auto same = std::ranges::find(*decisions, decision.key, &Decision::key);
  if (same == decisions->end()) {
    decisions->push_back(std::move(decision));
  } else {
    same->nodes.merge(decision.nodes);
  }
  return chosen;
}

}  // namespace oj
