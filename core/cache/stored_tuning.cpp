#include "core/cache/stored_tuning.h"

#include "core/base/error.h"
#include "core/cache/serialization.h"

namespace oj {
namespace {

std::string question_for(const CacheKey& key) {
  return serialize(std::vector<std::string>{"tuning", to_hex(key.model), to_hex(key.build),
                                            to_hex(key.options), to_hex(key.cpu)});
}

}  // namespace

Winners recall_winners(const Cache& cache, const CacheKey& key) {
  const std::optional<std::string> note = cache.index().recall(question_for(key));
  const std::vector<std::string> texts =
      note ? deserialize_texts(*note) : std::vector<std::string>();
  Winners winners;
  for (size_t i = 0; i + 1 < texts.size(); i += 2) winners.emplace(texts[i], texts[i + 1]);
  return winners;
}

void store_winners(const Cache& cache, const CacheKey& key, const Winners& winners) {
  const std::string answer = serialize(as_texts(winners));
  cache.index().note(question_for(key), answer);
  if (cache.index().recall(question_for(key)) != answer)
    run_failure("cannot store the tuned plans in '{}'", cache.folder().path().string());
}

std::vector<std::string> as_texts(const Winners& winners) {
  std::vector<std::string> texts;
  for (const auto& [key, winner] : winners) append(texts, std::vector{key, winner});
  return texts;
}

}  // namespace oj
