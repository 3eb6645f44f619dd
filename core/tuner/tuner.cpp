#include "core/tuner/tuner.h"

#include "core/compile/confinement.h"
#include "core/export/library_loader.h"
#include "core/os/log.h"

namespace oj {
namespace {

using Seconds = std::chrono::duration<double>;

// A smaller gain may be noise: of one decision's steps, and of the whole model.
constexpr double kLeastGain = 0.025;
constexpr double kLeastTotalGain = 0.005;

// Steps with a smaller share of the time are not worth a round.
constexpr double kLeastShare = 0.001;

// How long two models are compared, if there is the time.
constexpr double kRoundSeconds = 1.5;

StopConditions::Clock::time_point after(double seconds) {
  constexpr double kYear = 3e7;
  if (!(seconds > 0))
    invalid_input("the time for tuning must be above 0 seconds, but is {}", seconds);
  return StopConditions::Clock::now() + std::chrono::duration_cast<StopConditions::Clock::duration>(
                                            Seconds(std::min(seconds, kYear)));
}

/// Candidates are compiled over and over, so they report nothing and leave no files.
Options quietly(Options options) {
  options = resolve_options(std::move(options));
  options.config_file.clear();
  options.placement_to_save.clear();
  options.operator_counts.clear();
  options.instrumentation = {};
  options.require_cache = false;
  return options;
}

}  // namespace

Tuner::Tuner(const ModelLocation& model, const Options& options, double seconds,
             const StopConditions& stop)
    : model_(model),
      options_(quietly(options)),
      stop_(stop),
      deadline_(after(seconds)),
      store_(model, options_, /*is_baking=*/false) {
  if (is_library(model.path)) invalid_input("an exported library cannot be tuned: tune its model");
  if (!store_.has_cache())
    invalid_input("tuning stores its result in the cache, and with these options there is none");
  const ForkDelay delay;
  compile_within(options_, [&] { store_.source().parse(); });
  best_ = untuned_ = compile({});
}

Tuner::Candidate Tuner::compile(Winners winners) {
  Options options = options_;
  options.cache = false;
  options.tuning = {std::move(winners), std::make_shared<std::vector<Decision>>()};
  const Clock::time_point start = Clock::now();
  const auto session = std::make_shared<const Session>(model_, options);
  compile_seconds_ = Seconds(Clock::now() - start).count();
  return {options.tuning.winners, options.tuning.decisions, session};
}

/// The end takes a last comparison, and a compile for the cache.
double Tuner::seconds_left() const {
  const double for_end =
      2 * compile_seconds_ + std::max(8 * report_.seconds_before, kRoundSeconds / 4);
  return Seconds(deadline_ - Clock::now()).count() - for_end;
}

std::vector<std::string> Tuner::untried(const Decision& decision) const {
  if (best_timings_.seconds(decision.nodes, {}) < kLeastShare * report_.seconds_before) return {};
  const auto winner = best_.winners.find(decision.key);
  const bool has_winner =
      winner != best_.winners.end() && contains(decision.alternatives, winner->second);
  const std::string& taken = has_winner ? winner->second : decision.alternatives.front();
  std::vector<std::string> names = decision.alternatives;
  std::erase_if(names, [&](const std::string& name) {
    return name == taken || tried_.contains({decision.key, name}) ||
           (has_winner && name == decision.alternatives.front());
  });
  return names;
}

// The decisions that have had the fewest turns go first, so a short time is spread over all of
// them.
std::vector<Tuner::Change> Tuner::next_changes() const {
  const auto turns = [&](const Decision& decision) {
    return std::ranges::count(tried_, decision.key, &std::pair<std::string, std::string>::first);
  };
  std::multimap<ptrdiff_t, Decision> decisions;
  for (const Decision& decision : *best_.decisions) decisions.emplace(turns(decision), decision);
  std::vector<Change> changes;
  NodeSet busy;
  for (const auto& [count, decision] : decisions) {
    const std::vector<std::string> names = untried(decision);
    const auto is_busy = [&](const std::string& node) { return busy.contains(node); };
    if (names.empty() || std::ranges::any_of(decision.nodes, is_busy)) continue;
    busy.merge(best_timings_.fused_with(decision.nodes));
    changes.push_back({decision, names.front()});
  }
  return changes;
}

void Tuner::try_changes(const Comparison& comparison, const std::vector<Change>& changes) {
  Winners winners = best_.winners;
  for (const auto& [decision, alternative] : changes) {
    winners[decision.key] = alternative;
    tried_.emplace(decision.key, alternative);
  }
  Candidate trial = compile(winners);
  if (!comparison.gives_expected_results(*trial.session)) {
    log(LogLevel::Info, "tuning: {} alternatives changed the results, and are dropped",
        changes.size());
    report_.rejected += std::ssize(changes);
    return;
  }
  size_t rounds = 1;
  for (const Decision& decision : *best_.decisions)
    rounds = std::max(rounds, 2 * untried(decision).size());
  const double seconds = seconds_left() / static_cast<double>(rounds) - 2 * compile_seconds_;
  const std::vector<Timings> timings =
      comparison.time_steps({best_.session.get(), trial.session.get()},
                            std::clamp(seconds, kRoundSeconds / 3, kRoundSeconds));

  winners = best_.winners;
  double saved = 0;
  for (const auto& [decision, alternative] : changes) {
    NodeSet around = timings[0].fused_with(decision.nodes);
    around.merge(timings[1].fused_with(decision.nodes));
    const double before = timings[0].seconds(decision.nodes, around);
    const double now = timings[1].seconds(decision.nodes, around);
    log(LogLevel::Debug, "tuning: {}: {:.3f} of {:.4f} ms with {}", decision.key, now / before,
        before * 1e3, alternative);
    if (now >= before * (1 - kLeastGain)) continue;
    winners[decision.key] = alternative;
    saved += before - now;
  }
  if (saved == 0) return;
  if (winners != trial.winners) {
    trial = {};
    trial = compile(winners);
    if (!comparison.gives_expected_results(*trial.session)) return;
  }
  best_timings_ = comparison.time_steps({trial.session.get()}, 0).front();
  best_ = std::move(trial);
  store_.store(best_.winners);
  report_.seconds_after = comparison.time_runs({best_.session.get()}, 0).front();
}

void Tuner::count() {
  report_.candidates = report_.tried = std::ssize(tried_);
  report_.changed = 0;
  for (const Decision& decision : *best_.decisions) {
    report_.candidates += std::ssize(untried(decision));
    const auto winner = best_.winners.find(decision.key);
    report_.changed += winner != best_.winners.end() &&
                       contains(subrange(decision.alternatives, 1), winner->second);
  }
}

/// Keeps the winners only if the whole model gains by them.
void Tuner::finish(const Comparison& comparison) {
  if (!best_.winners.empty()) {
    const double seconds = Seconds(deadline_ - Clock::now()).count() - 2 * compile_seconds_;
    const std::vector<double> times = comparison.time_runs(
        {untuned_.session.get(), best_.session.get()}, std::min(seconds, 2 * kRoundSeconds));
    report_.seconds_before = times[0];
    report_.seconds_after = times[1];
  }
  if (report_.seconds_after > report_.seconds_before * (1 - kLeastTotalGain)) {
    best_ = untuned_;
    report_.seconds_after = report_.seconds_before;
    report_.changed = 0;
  }
  store_.store(best_.winners);
}

TuningReport Tuner::tune(std::span<const Datum> inputs,
                         FunctionRef<void(const TuningReport&)> on_progress) {
  Comparison comparison(inputs, stop_);
  comparison.expect_results_of(*untuned_.session);
  best_timings_ = comparison.time_steps({untuned_.session.get()}, 0).front();
  report_.seconds_after = report_.seconds_before =
      comparison.time_runs({untuned_.session.get()}, 0).front();
  while (true) {
    count();
    on_progress(report_);
    Cancellation::poll();
    const std::vector<Change> changes = next_changes();
    const double for_round =
        2 * compile_seconds_ + std::max(18 * report_.seconds_after, kRoundSeconds / 3);
    if (changes.empty() || seconds_left() < for_round) break;
    try_changes(comparison, changes);
  }
  finish(comparison);
  // The next session then finds its code in the cache too.
  best_ = untuned_ = {};
  const Session cached(model_, options_);
  return report_;
}

}  // namespace oj
