#include "core/compile/placement_report.h"

#include <cstdio>
#include <map>

#include "core/config/json_file.h"
#include "core/os/log.h"

namespace oj {
namespace {

using Counts = std::map<std::string, int64_t>;

/// By dialect and type. onnx-mlir's dialects are "onnx" for the CPU and "zhigh" for its
/// accelerator, and tools that read its tables expect the function around the operators too.
Counts count_operators(std::span<const PlacedOperator> operators) {
  Counts counts{{"func.func", 1}, {"func.return", 1}};
  for (const PlacedOperator& node : operators) {
    const char* dialect = node.place == Place::Cpu           ? "onnx"
                          : node.place == Place::Accelerator ? "zhigh"
                                                             : "interpreter";
    ++counts[format("{}.{}", dialect, node.type)];
  }
  return counts;
}

std::string describe_place(const PlacedOperator& node) {
  return format("{} on {}{}{}", node.type, node.place, node.reason.empty() ? "" : ": ",
                node.reason);
}

std::string counts_as_json(std::span<const PlacedOperator> operators) {
  Counts counts = count_operators(operators);
  for (const PlacedOperator& node : operators) {
    if (!node.reason.empty()) ++counts["fallback." + describe_place(node)];
  }
  return format("{{\n{}\n}}\n", join(counts, ",\n", [](const auto& row) {
                  return format("  {} : {}", json_string(row.first), row.second);
                }));
}

std::string counts_as_text(std::span<const PlacedOperator> operators) {
  const Counts counts = count_operators(operators);
  size_t dialect_width = 0;
  size_t type_width = 0;
  for (const auto& [name, count] : counts) {
    dialect_width = std::max(dialect_width, name.find('.') + 2);
    type_width = std::max(type_width, name.size() - name.find('.'));
  }
  std::string text = "Operations encountered:\n-----------------------\n";
  for (const auto& [name, count] : counts) {
    const size_t dot = name.find('.');
    text += format("{:>{}}{:<{}} , {}\n", name.substr(0, dot), dialect_width, name.substr(dot),
                   type_width, count);
  }
  const auto is_plain = [](const PlacedOperator& node) {
    return node.place == Place::Cpu && node.reason.empty();
  };
  if (std::ranges::all_of(operators, is_plain)) return text;
  Counts places;
  for (const PlacedOperator& node : operators) ++places[describe_place(node)];
  text += "\nPlacement:\n----------\n";
  for (const auto& [place, count] : places) text += format("  {} x {}\n", count, place);
  return text;
}

void warn_of_idle_rules(const Program& program, const PlacementPolicy& policy) {
  const auto is_nameless = map_to_vector(program.placement, [&](const PlacedOperator& node) {
    return std::ranges::binary_search(program.nameless_nodes, node.origin());
  });
  bool is_declined = false;
  for (const PlacementRule& rule : policy.rules) {
    // Past a Demand, the nodes are not known yet.
    bool matches = program.has_demands;
    for (size_t i = 0; !matches && i < is_nameless.size(); ++i)
      matches = rule.matches(program.placement[i], is_nameless[i]);
    if (!matches) {
      log(LogLevel::Warning,
          "{}: no node matches the type '{}' and the name '{}'; a pattern has to match the whole "
          "of a type such as 'onnx.Conv'",
          rule.position, rule.type, rule.name);
    } else if (rule.device == "nnpa" && policy.accelerator == nullptr &&
               !std::exchange(is_declined, true)) {
      log(LogLevel::Warning, "{}: there is no accelerator, so the nodes for 'nnpa' run on the CPU",
          rule.position);
    }
  }
}

void log_summary(const Program& program, const PlacementPolicy& policy) {
  if (log_level() > LogLevel::Info) return;
  Counts places;
  for (const PlacedOperator& node : program.placement) {
    const bool is_accelerated = node.place == Place::Accelerator;
    ++places[is_accelerated ? format("{} ({})", node.place, policy.accelerator->info().name)
                            : to_string(node.place)];
    if (!node.reason.empty())
      log(LogLevel::Debug, "{} runs on {}: {}", node.origin(), node.place, node.reason);
  }
  log(LogLevel::Info, "nodes by back end: {}", join(places, ", ", [](const auto& row) {
        return format("{} on {}", row.second, row.first);
      }));
}

}  // namespace

void report_placement(const Program& program, const PlacementPolicy& policy,
                      const Options& options) {
  if (!policy.rules.empty()) warn_of_idle_rules(program, policy);
  log_summary(program, policy);
  if (!options.placement_to_save.empty())
    write_placement_file(options.placement_to_save, program.placement);
  if (options.operator_counts.empty()) return;
  const std::string text = options.operator_counts == "JSON" ? counts_as_json(program.placement)
                                                             : counts_as_text(program.placement);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

std::string placement_as_json(std::span<const PlacedOperator> operators) {
  return format("[{}\n]\n", join(operators, ",", [](const PlacedOperator& node) {
                  return format(
                      "\n  {{\"type\": {}, \"name\": {}, \"device\": \"{}\", \"reason\": {}}}",
                      json_string(node.type), json_string(node.name), node.place,
                      json_string(node.reason));
                }));
}

}  // namespace oj
