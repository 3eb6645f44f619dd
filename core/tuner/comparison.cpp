#include "core/tuner/comparison.h"

#include <cmath>

namespace oj {
namespace {

using Clock = StopConditions::Clock;
using Seconds = std::chrono::duration<double>;

// A turn starts with a run that takes the caches back from the other session, and is not timed. A
// longer run than this has left nothing in them anyway.
constexpr double kLongestWarmedRun = 0.1;
constexpr int kRunsInTurn = 3;

/// Other work on the machine only ever adds time, so this is the lower quartile.
double typical(std::vector<double> times) {
  const auto quartile = times.begin() + std::ssize(times) / 4;
  std::ranges::nth_element(times, quartile);
  return *quartile;
}

bool has_any(const NodeSet& set, const std::vector<std::string>& nodes) {
  return std::ranges::any_of(nodes, [&](const std::string& node) { return set.contains(node); });
}

/// By how much of its largest magnitude a result may differ between two plans.
double tolerance_for(Precision precision, DType dtype) {
  if (precision == Precision::BF16 || dtype == DType::BF16) return 5e-2;
  return precision != Precision::F32 || dtype == DType::F16 ? 5e-3 : 1e-4;
}

bool are_close(const Tensor& actual, const Tensor& expected, Precision precision) {
  if (!actual || !expected) return !actual && !expected;
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) return false;
  if (actual.dtype() == DType::String) {
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (actual.string_at(i) != expected.string_at(i)) return false;
    }
    return true;
  }
  if (std::equal(actual.data(), actual.data() + actual.bytes(), expected.data())) return true;
  if (!is_float(actual.dtype())) return false;
  const std::vector<double> wanted = expected.reals();
  double largest = 0;
  for (const double x : wanted)
    largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  const double limit = largest * tolerance_for(precision, actual.dtype());
  return std::ranges::equal(actual.reals(), wanted, [&](double a, double b) {
    return a == b || std::abs(a - b) <= limit || (std::isnan(a) && std::isnan(b));
  });
}

bool are_close(const Datum& actual, const Datum& expected, Precision precision) {
  const auto items_are_close = [&](const Datum& a, const Datum& b) {
    return are_close(a, b, precision);
  };
  return actual.kind == expected.kind && are_close(actual.tensor, expected.tensor, precision) &&
         std::ranges::equal(actual.items(), expected.items(), items_are_close);
}

}  // namespace

NodeSet Timings::fused_with(const NodeSet& nodes) const {
  NodeSet all = nodes;
  for (const StepRecord& step : runs_.front()) {
    if (has_any(nodes, step.nodes)) all.insert(step.nodes.begin(), step.nodes.end());
  }
  return all;
}

double Timings::seconds(const NodeSet& nodes, const NodeSet& around) const {
  const auto is_around = [&](const std::string& node) { return around.contains(node); };
  std::vector<bool> counts;
  return typical(map_to_vector(runs_, [&](const std::vector<StepRecord>& run) {
    // Nearly always, every run has the same steps.
    if (counts.size() != run.size()) {
      counts = map_to_vector(run, [&](const StepRecord& step) {
        return has_any(nodes, step.nodes) ||
               (!step.nodes.empty() && std::ranges::all_of(step.nodes, is_around));
      });
    }
    double sum = 0;
    for (size_t i = 0; i < run.size(); ++i) sum += counts[i] ? run[i].seconds : 0;
    return sum;
  }));
}

void Comparison::expect_results_of(const Session& session) {
  const std::vector<Datum> first = session.run(inputs_, {.stop = stop_});
  const std::vector<Datum> second = session.run(inputs_, {.stop = stop_});
  for (size_t i = 0; i < first.size(); ++i) {
    const bool repeats = are_close(second[i], first[i], Precision::F32);
    expected_.push_back(repeats ? std::optional(first[i]) : std::nullopt);
  }
}

bool Comparison::gives_expected_results(const Session& session) const {
  return std::ranges::equal(session.run(inputs_, {.stop = stop_}), expected_,
                            [&](const Datum& actual, const std::optional<Datum>& expected) {
                              return !expected ||
                                     are_close(actual, *expected, session.options().precision);
                            });
}

void Comparison::take_turns(const std::vector<const Session*>& sessions, double seconds,
                            FunctionRef<void(size_t)> run) const {
  // So many are enough for any model, and bound the memory of their records.
  constexpr int kMostTurns = 40;
  const Clock::time_point start = Clock::now();
  const auto spent = [&] { return Seconds(Clock::now() - start).count(); };
  double latest_run = 0;
  int turns = 0;
  do {
    for (size_t i = 0; i < sessions.size(); ++i) {
      const bool is_short = latest_run < kLongestWarmedRun;
      if (is_short) sessions[i]->run(inputs_, {.stop = stop_});
      for (int repeat = 0; repeat < (is_short ? kRunsInTurn : 1); ++repeat) {
        const double before = spent();
        run(i);
        latest_run = spent() - before;
      }
    }
    ++turns;
  } while (turns < kMostTurns && spent() * (turns + 1) / turns < seconds);
}

std::vector<Timings> Comparison::time_steps(const std::vector<const Session*>& sessions,
                                            double seconds) const {
  std::vector<Timings> timings(sessions.size());
  take_turns(sessions, seconds, [&](size_t i) {
    std::vector<StepRecord> steps;
    sessions[i]->run(inputs_, {.stop = stop_, .profile = &steps});
    timings[i].add(steps);
  });
  return timings;
}

std::vector<double> Comparison::time_runs(const std::vector<const Session*>& sessions,
                                          double seconds) const {
  std::vector<std::vector<double>> times(sessions.size());
  take_turns(sessions, seconds, [&](size_t i) {
    const Clock::time_point start = Clock::now();
    sessions[i]->run(inputs_, {.stop = stop_});
    times[i].push_back(Seconds(Clock::now() - start).count());
  });
  return map_to_vector(times, typical);
}

}  // namespace oj
