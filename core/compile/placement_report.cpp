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
Counts count_operators(std::span<const PlacedNode> operators) {
  Counts counts{{"func.func", 1}, {"func.return", 1}};
  for (const PlacedNode& placed : operators) {
    const char* dialect = placed.is_accelerated     ? "zhigh"
                          : placed.backend == "cpu" ? "onnx"
                                                    : "interpreter";
    ++counts[format("{}.{}", dialect, placed.node.type)];
  }
  return counts;
}

std::string describe_place(const PlacedNode& placed) {
  return format("{} on {}{}{}", placed.node.type, placed.backend, placed.reason.empty() ? "" : ": ",
                placed.reason);
}

std::string counts_as_json(std::span<const PlacedNode> operators) {
  Counts counts = count_operators(operators);
  for (const PlacedNode& placed : operators) {
    if (!placed.reason.empty()) ++counts["fallback." + describe_place(placed)];
  }
  return format("{{\n{}\n}}\n", join(counts, ",\n", [](const auto& row) {
                  return format("  {} : {}", json_string(row.first), row.second);
                }));
}

std::string counts_as_text(std::span<const PlacedNode> operators) {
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
  const auto is_plain = [](const PlacedNode& placed) {
    return placed.backend == "cpu" && placed.reason.empty();
  };
  if (std::ranges::all_of(operators, is_plain)) return text;
  Counts places;
  for (const PlacedNode& placed : operators) ++places[describe_place(placed)];
  text += "\nPlacement:\n----------\n";
  for (const auto& [place, count] : places) text += format("  {} x {}\n", count, place);
  return text;
}

void warn_of_idle_rules(const Program& program, const PlacementPolicy& policy) {
  bool is_declined = false;
  for (const PlacementRule& rule : policy.rules) {
    // Past a Demand, the nodes are not known yet.
    const bool matches = program.has_demands ||
                         std::ranges::any_of(program.placement, [&](const PlacedNode& placed) {
                           return rule.matches(placed.node);
                         });
    if (!matches) {
      log(LogLevel::Warning,
          "{}: no node matches the type '{}' and the name '{}'; a pattern has to match the whole "
          "of a type such as 'onnx.Conv'",
          rule.position, rule.type, rule.name);
    } else if (rule.device == kAnyAccelerator && policy.accelerator() == nullptr &&
               !std::exchange(is_declined, true)) {
      log(LogLevel::Warning, "{}: there is no accelerator, so the nodes for 'nnpa' run on the CPU",
          rule.position);
    }
  }
}

void log_summary(const Program& program, const PlacementPolicy& policy) {
  if (log_level() > LogLevel::Info) return;
  Counts places;
  for (const PlacedNode& placed : program.placement) {
    ++places[placed.is_accelerated
                 ? format("{} ({})", placed.backend, policy.accelerator()->device().name)
                 : placed.backend];
    if (!placed.reason.empty())
      log(LogLevel::Debug, "{} runs on {}: {}", placed.node, placed.backend, placed.reason);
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

std::string placement_as_json(std::span<const PlacedNode> operators) {
  return format("[{}\n]\n", join(operators, ",", [](const PlacedNode& placed) {
                  return format(
                      "\n  {{\"type\": {}, \"name\": {}, \"device\": \"{}\", \"reason\": {}}}",
                      json_string(placed.node.type), json_string(placed.node.name), placed.backend,
                      json_string(placed.reason));
                }));
}

}  // namespace oj
