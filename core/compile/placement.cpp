#include "core/compile/placement.h"

#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/compile/island_costs.h"
#include "core/config/config_file.h"
#include "core/lower/device/sorting.h"
#include "core/os/log.h"
#include "core/schedule/assignment.h"

namespace oj {
namespace {

/// Why no accelerator takes `node`; empty if one may.
std::string why_host_only(const Node& node) {
  if (node.as<Call>() != nullptr && !has_kernels(node))
    return "it needs a routine, and those run on the host";
  if (!node.bodies.empty()) return "control flow runs on the host";
  const auto is_text = [](const Value& value) { return value.dtype() == DType::String; };
  const bool has_text = std::ranges::any_of(concatenated(node.reads(), node.writes()), is_text);
  return has_text ? "strings stay on the host" : "";
}

/// The integers that sizes are read from, if the host can compute them from what it has. On a
/// device they would cost a wait.
ValueSet find_host_sizes(const Graph& graph) {
  ValueSet on_host(graph.parameters.begin(), graph.parameters.end());
  const auto is_at_hand = [&](const Value& value) {
    return !is_float(value.dtype()) && (value.is_constant() || on_host.contains(value));
  };
  for (const Node& node : graph.nodes) {
    const auto* compute = node.as<Compute>();
    if (compute != nullptr && !compute->dot() && std::ranges::all_of(node.reads(), is_at_hand))
      on_host.insert(compute->output());
  }
  ValueSet sizes;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const auto* compute = node.as<Compute>();
    if (node.as<Read>() == nullptr && (compute == nullptr || !sizes.contains(compute->output())))
      continue;
    for (const Value& value : node.reads()) {
      if (on_host.contains(value)) sizes.insert(value);
    }
  }
  return sizes;
}

class Placer {
 public:
  explicit Placer(const PlacementPolicy& policy) : policy_(policy) {}

  Placement take() { return std::move(placement_); }

  void add(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      // What only checks or reads sizes leaves no work to place.
      if (!needs_backend(node) && node.as<Call>() == nullptr && node.bodies.empty()) continue;
      const Origin& origin = node.origins.front();
      if (placement_.by_origin.emplace(origin.id(), placement_.entries.size()).second)
        placement_.entries.push_back(first_choice(origin.node()));
      Placement::Entry& entry = entry_of(origin.id());
      if (entry.backend == kAccelerator) fall_back(entry, reason_to_refuse(node));
      for (const Graph& body : node.bodies) add(body);
    }
  }

  /// An ONNX node counts as the host's only if it computes nothing else.
  void keep_sizes_on_host(const Graph& graph) {
    const ValueSet sizes = find_host_sizes(graph);
    std::set<NodeId> has_sizes;
    std::set<NodeId> has_more;
    for (const Node& node : graph.nodes) {
      if (!needs_backend(node) || placement_.of(node) != kAccelerator) continue;
      const NodeId id = node.origins.front().id();
      const bool stays = sizes.contains(node.writes().front()) && !entry_of(id).is_ruled;
      if (stays) placement_.host_sizes.insert(node.writes().front());
      (stays ? has_sizes : has_more).insert(id);
    }
    for (const NodeId id : has_sizes) {
      if (!has_more.contains(id))
        fall_back(entry_of(id), "it computes sizes, which the host needs");
    }
  }

  /// An island that a rule has a part in stays where it is.
  void drop_small_islands(const Graph& graph) {
    const auto is_accelerated = [&](const Node& node) {
      return (needs_backend(node) || has_kernels(node)) && placement_.of(node) == kAccelerator;
    };
    for (const std::vector<NodeId>& island : find_unprofitable_islands(graph, is_accelerated)) {
      if (std::ranges::any_of(island, [&](NodeId id) { return entry_of(id).is_ruled; })) continue;
      for (const NodeId id : island)
        fall_back(entry_of(id), "its island is too small to repay the copies");
    }
    for (const Node& node : graph.nodes) {
      for (const Graph& body : node.bodies) drop_small_islands(body);
    }
  }

 private:
  Placement::Entry& entry_of(NodeId id) { return placement_.entries[placement_.by_origin.at(id)]; }

  static void fall_back(Placement::Entry& entry, std::string reason) {
    if (reason.empty()) return;
    entry.backend = kJit;
    entry.reason = std::move(reason);
  }

  Placement::Entry first_choice(const SourceNode& node) const {
    const auto rule = std::ranges::find_if(
        policy_.rules, [&](const PlacementRule& each) { return each.matches(node); });
    if (rule != policy_.rules.end() && !rule->device.empty()) {
      const BackendId backend = rule->device == "cpu"           ? kJit
                                : rule->device == "interpreter" ? kInterpreter
                                                                : kAccelerator;
      return {node, backend, backend == policy_.usual ? "" : "the placement file says so", true};
    }
    if (policy_.usual != kInterpreter && contains(policy_.disabled, lower_case(node.type)))
      return {node, policy_.usual == kJit ? kInterpreter : kJit, "the operator is disabled"};
    return {node, policy_.usual};
  }

  std::string reason_to_refuse(const Node& node) const {
    if (policy_.accelerator() == nullptr) return "there is no accelerator";
    if (policy_.device_has_failed) return "the device failed";
    const std::string reason = why_host_only(node);
    return reason.empty() ? policy_.accelerator()->reason_to_refuse(node) : reason;
  }

  const PlacementPolicy& policy_;
  Placement placement_;
};

/// The device that the back end "auto" takes; null if it stays on the CPU.
BackendRef find_automatic_accelerator(const Options& options) {
  if (accelerators().devices.empty()) return nullptr;
  BackendRef backend = find_accelerator("", options.device);
  const bool counts =
      backend->device().kind != "cpu" || options.counts_cpu_devices || !options.device.empty();
  return counts ? backend : nullptr;
}

}  // namespace

Options resolve_options(Options options) {
  return with_config_file(std::move(options), [](const Options& automatic) {
    const BackendRef accelerator = find_automatic_accelerator(automatic);
    return std::string(accelerator ? accelerator->name() : "cpu");
  });
}

PlacementPolicy PlacementPolicy::of(const Options& options) {
  PlacementPolicy policy{
      .backends = {jit().open(options.triple, options.cpu), interpreter_backend()},
      .disabled = map_to_vector(options.disabled_operators, lower_case),
      .weighs_islands = options.weighs_islands.value_or(options.backend == "auto")};
  if (!options.placement_to_load.empty())
    policy.rules = read_placement_file(options.placement_to_load);
  BackendRef accelerator;
  if (is_accelerator_name(options.backend)) {
    accelerator = find_accelerator(options.backend, options.device);
  } else if (options.backend == "auto" ||
             std::ranges::count(policy.rules, kAnyAccelerator, &PlacementRule::device) > 0) {
    accelerator = find_automatic_accelerator(options);
  }
  if (options.backend == "interpreter") {
    policy.usual = kInterpreter;
  } else if (options.backend != "cpu" && accelerator) {
    policy.usual = kAccelerator;
  }

  const auto rule = std::ranges::find_if(policy.rules, is_accelerator_name, &PlacementRule::device);
  try {
    if (rule != policy.rules.end()) accelerator = find_accelerator(rule->device, options.device);
  } catch (const Error& error) {
    throw error.about(rule->position);
  }
  if (accelerator) policy.backends.push_back(accelerator);
  return policy;
}

PlacementPolicy PlacementPolicy::of_library(const Options& options, BackendRef cpu) {
  PlacementPolicy policy{.backends = {std::move(cpu), interpreter_backend()}};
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

bool PlacementPolicy::may_compile() const {
  return usual != kInterpreter || std::ranges::any_of(rules, [](const PlacementRule& rule) {
           return !rule.device.empty() && rule.device != "interpreter";
         });
}

std::vector<std::string> PlacementPolicy::fingerprint() const {
  std::vector<std::string> texts{
      format("{} failed={} weighs={} disabled={}", backends[usual]->name(), device_has_failed,
             weighs_islands && accelerator() != nullptr, join(disabled))};
  if (accelerator() != nullptr) {
    const DeviceInfo device = accelerator()->device();
    append(texts, std::vector{device.name, device.driver, join(device.features)});
  }
  for (const PlacementRule& rule : rules)
    append(texts, std::vector{rule.device, rule.type, rule.name});
  return texts;
}

BackendId Placement::of(const Node& node) const {
  if (!host_sizes.empty() && host_sizes.contains(node.writes().front())) return kJit;
  return entries[by_origin.at(node.origins.front().id())].backend;
}

bool Placement::is_all_on(BackendId backend) const {
  return std::ranges::count(entries, backend, &Entry::backend) == std::ssize(entries);
}

std::vector<PlacedNode> Placement::report(const PlacementPolicy& policy) const {
  return map_to_vector(entries, [&](const Entry& entry) {
    const Backend& backend = *policy.backends[entry.backend];
    return PlacedNode{entry.node, backend.name(), backend.is_accelerator(), entry.reason};
  });
}

Placement place_nodes(const Graph& graph, const PlacementPolicy& policy) {
  Placer placer(policy);
  placer.add(graph);
  if (policy.accelerator() != nullptr) placer.keep_sizes_on_host(graph);
  if (policy.weighs_islands && policy.accelerator() != nullptr) placer.drop_small_islands(graph);
  return placer.take();
}

}  // namespace oj
