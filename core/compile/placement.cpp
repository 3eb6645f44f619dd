#include "core/compile/placement.h"

#include "core/base/text.h"
#include "core/compile/island_costs.h"
#include "core/compile/islands.h"
#include "core/os/log.h"

namespace oj {
namespace {

/// Why no accelerator takes `node`; empty if one may.
std::string why_the_hosts(const Node& node) {
  if (node.as<Call>() != nullptr) return "it needs a routine, and those run on the host";
  if (!node.bodies.empty()) return "control flow runs on the host";
  const auto is_text = [](const Value& value) { return value.dtype() == DType::String; };
  const bool has_text = std::ranges::any_of(concatenated(node.reads(), node.writes()), is_text);
  return has_text ? "strings stay on the host" : "";
}

class Placer {
 public:
  Placer(const std::vector<std::string>& nameless, const PlacementPolicy& policy)
      : nameless_(nameless), policy_(policy) {}

  Placement take() { return std::move(placement_); }

  void add(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      // What only checks or reads sizes leaves no work to place.
      if (!needs_place(node) && node.as<Call>() == nullptr && node.bodies.empty()) continue;
      const std::string& origin = node.origins.front();
      const auto [entry, is_new] =
          placement_.by_origin.emplace(origin, placement_.operators.size());
      if (is_new) add_operator(origin);
      PlacedOperator& placed = placement_.operators[entry->second];
      if (placed.place == Place::Accelerator) fall_back(placed, objection_to(node));
      for (const Graph& body : node.bodies) add(body);
    }
  }

  /// An island that a rule has a part in stays where it is.
  void drop_small_islands(const Graph& graph) {
    const auto is_accelerated = [&](const Node& node) {
      return needs_place(node) && placement_.of(node) == Place::Accelerator;
    };
    for (const std::vector<std::string>& island :
         find_unprofitable_islands(graph, is_accelerated)) {
      const auto positions = map_to_vector(
          island, [&](const std::string& origin) { return placement_.by_origin.at(origin); });
      if (std::ranges::any_of(positions, [&](size_t position) { return is_ruled_[position]; }))
        continue;
      for (const size_t position : positions)
        fall_back(placement_.operators[position], "its island is too small to repay the copies");
    }
    for (const Node& node : graph.nodes) {
      for (const Graph& body : node.bodies) drop_small_islands(body);
    }
  }

 private:
  static void fall_back(PlacedOperator& placed, std::string reason) {
    if (reason.empty()) return;
    placed.place = Place::Cpu;
    placed.reason = std::move(reason);
  }

  void add_operator(const std::string& origin) {
    PlacedOperator placed{std::string(origin_type(origin)), std::string(origin_name(origin)),
                          policy_.usual};
    const PlacementRule* rule = policy_.rule_for(placed, nameless_);
    is_ruled_.push_back(rule != nullptr && !rule->device.empty());
    if (is_ruled_.back()) {
      placed.place = rule->device == "cpu"           ? Place::Cpu
                     : rule->device == "interpreter" ? Place::Interpreter
                                                     : Place::Accelerator;
      if (placed.place != policy_.usual) placed.reason = "the placement file says so";
    } else if (policy_.usual != Place::Interpreter &&
               contains(policy_.disabled, lower_case(placed.type))) {
      placed.place = policy_.usual == Place::Cpu ? Place::Interpreter : Place::Cpu;
      placed.reason = "the operator is disabled";
    }
    placement_.operators.push_back(std::move(placed));
  }

  std::string objection_to(const Node& node) const {
    if (policy_.accelerator == nullptr) return "there is no accelerator";
    if (policy_.device_has_failed) return "the device failed";
    const std::string reason = why_the_hosts(node);
    return reason.empty() ? policy_.accelerator->objection_to(node) : reason;
  }

  const std::vector<std::string>& nameless_;
  const PlacementPolicy& policy_;
  Placement placement_;
  std::vector<bool> is_ruled_;  // For each operator.
};

}  // namespace

const AcceleratorBackend* find_automatic_accelerator(const Options& options) {
  if (accelerators().devices.empty()) return nullptr;
  const AcceleratorBackend& device = find_accelerator(options.device);
  const bool counts =
      device.info().kind != "cpu" || options.counts_cpu_devices || !options.device.empty();
  return counts ? &device : nullptr;
}

PlacementPolicy PlacementPolicy::of(const Options& options) {
  PlacementPolicy policy{
      .disabled = map_to_vector(options.disabled_operators, lower_case),
      .weighs_islands = options.weighs_islands.value_or(options.backend == "auto")};
  if (!options.placement_to_load.empty())
    policy.rules = read_placement_file(options.placement_to_load);
  const auto first_for = [&](const char* device) {
    return std::ranges::find(policy.rules, device, &PlacementRule::device);
  };
  if (options.backend == "opencl") {
    policy.accelerator = &find_accelerator(options.device);
  } else if (options.backend == "auto" || first_for("nnpa") != policy.rules.end()) {
    policy.accelerator = find_automatic_accelerator(options);
  }
  if (options.backend == "interpreter")
    policy.usual = Place::Interpreter;
  else if (options.backend != "cpu" && policy.accelerator != nullptr)
    policy.usual = Place::Accelerator;

  if (const auto rule = first_for("opencl"); rule != policy.rules.end()) {
    try {
      policy.accelerator = &find_accelerator(options.device);
    } catch (const Error& error) {
      throw error.about(rule->position);
    }
  }
  return policy;
}

PlacementPolicy PlacementPolicy::of_library(const Options& options) {
  PlacementPolicy policy;
  if (!options.placement_to_load.empty())
    policy.rules = read_placement_file(options.placement_to_load);
  bool has_warned = false;
  for (PlacementRule& rule : policy.rules) {
    if (rule.device.empty() || rule.device == "cpu") continue;
    if (!std::exchange(has_warned, true)) {
      log(LogLevel::Warning, "{}: libraries do not use the device '{}'; compiling for the CPU",
          rule.position, rule.device);
    }
    rule.device = "cpu";
  }
  return policy;
}

std::shared_ptr<const Backend> PlacementPolicy::host_backend() const {
  const auto compiles = [](const PlacementRule& rule) {
    return !rule.device.empty() && rule.device != "interpreter";
  };
  return find_backend(
      usual != Place::Interpreter || std::ranges::any_of(rules, compiles) ? "cpu" : "interpreter");
}

std::vector<std::string> PlacementPolicy::fingerprint() const {
  std::vector<std::string> texts{format("{} failed={} weighs={} disabled={}", usual,
                                        device_has_failed, weighs_islands && accelerator != nullptr,
                                        join(disabled))};
  if (accelerator != nullptr) {
    const DeviceInfo& device = accelerator->info();
    append(texts, std::vector{device.name, device.driver, join(device.features)});
  }
  for (const PlacementRule& rule : rules)
    append(texts, std::vector{rule.device, rule.type, rule.name});
  return texts;
}

const PlacementRule* PlacementPolicy::rule_for(const PlacedOperator& node,
                                               const std::vector<std::string>& nameless) const {
  if (rules.empty()) return nullptr;
  const bool is_nameless = std::ranges::binary_search(nameless, node.origin());
  const auto rule = std::ranges::find_if(
      rules, [&](const PlacementRule& each) { return each.matches(node, is_nameless); });
  return rule == rules.end() ? nullptr : &*rule;
}

bool Placement::is_all_on(Place place) const {
  return std::ranges::count(operators, place, &PlacedOperator::place) == std::ssize(operators);
}

Placement place_operators(const Graph& graph, const std::vector<std::string>& nameless,
                          const PlacementPolicy& policy) {
  Placer placer(nameless, policy);
  placer.add(graph);
  if (policy.weighs_islands && policy.accelerator != nullptr) placer.drop_small_islands(graph);
  return placer.take();
}

}  // namespace oj
