// Prints a Program.
#include <array>

#include "core/base/util.h"
#include "core/runtime/program.h"

namespace oj {
namespace {

// Formulas share their parts, so past this depth their text could grow without bound.
constexpr int kFormulaDepth = 8;

using Kind = Formula::Kind;

bool is_number(const Program& program, Register id, int64_t value) {
  return program.formulas[id].kind == Kind::Constant && program.formulas[id].constant == value;
}

/// The `y` of a formula `x - y`, which is written as `x + y * -1`.
std::optional<Register> subtrahend_of(const Program& program, const Formula& formula) {
  const Formula& term = program.formulas[formula.b];
  if (formula.kind != Kind::Add || term.kind != Kind::Mul || !is_number(program, term.b, -1))
    return std::nullopt;
  return term.a;
}

std::string formula_text(const Program& program, Register id, int depth = 0) {
  constexpr std::array kPatterns{"",
                                 "",
                                 "({} + {})",
                                 "{}*{}",
                                 "div({}, {})",
                                 "min({}, {})",
                                 "max({}, {})",
                                 "broadcast({}, {})"};
  const Formula& formula = program.formulas[id];
  if (formula.kind == Kind::Constant) return format("{}", formula.constant);
  if (!formula.name.empty()) return formula.name;
  if (formula.kind == Kind::Symbol || depth == kFormulaDepth) return format("r{}", id);
  const std::optional<Register> subtrahend = subtrahend_of(program, formula);
  return format(subtrahend ? "({} - {})" : kPatterns[static_cast<size_t>(formula.kind)],
                formula_text(program, formula.a, depth + 1),
                formula_text(program, subtrahend.value_or(formula.b), depth + 1));
}

/// A formula that is 0 or 1, as the comparisons that it is made of.
std::string condition_text(const Program& program, Register id, bool holds = true) {
  const Formula& formula = program.formulas[id];
  const std::optional<Register> negated = subtrahend_of(program, formula);
  if (negated && is_number(program, formula.a, 1)) return condition_text(program, *negated, !holds);
  const Formula& clamped = program.formulas[formula.a];
  if (formula.kind != Kind::Min || !is_number(program, formula.b, 1) || clamped.kind != Kind::Max ||
      !is_number(program, clamped.b, 0)) {
    return (holds ? "" : "not ") + formula_text(program, id);
  }
  const Formula& positive = program.formulas[clamped.a];
  if (const std::optional<Register> less = subtrahend_of(program, positive))
    return format("{} {} {}", formula_text(program, *less),
                  holds ? "<" : ">=", formula_text(program, positive.a));
  return format("{} {} 0", formula_text(program, clamped.a), holds ? ">" : "<=");
}

std::string formulas_text(const Program& program, const std::vector<Register>& ids) {
  return join(ids, ", ", [&](Register id) { return formula_text(program, id); });
}

std::string slot_name(const Program& program, SlotId id) {
  if (id == kNoSlot) return "none";
  const Slot& slot = program.slots[id];
  if (slot.home == Slot::Home::Alias) return slot_name(program, slot.base);
  return format("{}{}", slot.home == Slot::Home::Weights ? "@" : "%", id);
}

std::string slot_names(const Program& program, const std::vector<SlotId>& ids) {
  return join(ids, ", ", [&](SlotId id) { return slot_name(program, id); });
}

std::string declarations(const Program& program, const std::vector<SlotId>& ids) {
  return join(ids, ", ", [&](SlotId id) {
    const Slot& slot = program.slots[id];
    if (!slot.is_tensor) return slot_name(program, id);
    return format("{}: {}[{}]", slot_name(program, id), slot.dtype,
                  formulas_text(program, slot.shape));
  });
}

/// A line for each launch: the condition for it, its plan, and how many tasks it has.
std::string plans_text(const Program& program, const KernelStep& call) {
  return join(call.launches, "", [&](const KernelLaunch& launch) {
    const bool is_conditional = program.formulas[launch.condition].kind != Kind::Constant;
    const std::string condition =
        is_conditional ? format(" {} if {}", program.name_of(call.backend, launch.kernel),
                                condition_text(program, launch.condition))
                       : "";
    return format("    plan{}: {}; tasks: {}\n", condition,
                  program.backends[call.backend].kernels[launch.kernel].plan,
                  formula_text(program, launch.tasks));
  });
}

std::string action_text(const Program& program, const Step& step) {
  return std::visit(
      Overloaded{
          [&](const KernelStep& call) {
            return "kernel " + join(call.launches, " or ", [&](const KernelLaunch& launch) {
                     return program.name_of(call.backend, launch.kernel);
                   });
          },
          [&](const CopyStep&) {
            const bool is_upload = program.slots[step.outputs.front()].memory != kHostMemory;
            return std::string(is_upload ? "upload" : "download");
          },
          [&](const GrowStep&) { return std::string("grow "); },
          [&](const RoutineStep& call) { return "routine " + program.routines[call.routine].name; },
          [&](const ReadStep& read) {
            return format("read back {} from ", formulas_text(program, read.symbols));
          },
          [&](const DemandStep&) { return std::string("demand "); },
          [&](const IfStep& branch) {
            return format("block {} or block {} by ", branch.then_block, branch.else_block);
          },
          [&](const LoopStep& loop) { return format("loop over block {} ", loop.body); },
      },
      step.action);
}

}  // namespace

std::string to_string(const Program& program) {
  std::vector<Register> symbols;
  for (Register id = 0; id < program.formulas.size(); ++id) {
    if (program.formulas[id].kind == Kind::Symbol) symbols.push_back(id);
  }
  size_t kernels = 0;
  for (const BackendKernels& backend : program.backends) kernels += backend.kernels.size();
  std::string text = format("symbols: {}\nkernels: {}\n", formulas_text(program, symbols), kernels);
  for (size_t id = 0; id < program.blocks.size(); ++id) {
    const Block& block = program.blocks[id];
    text += format("block {}({}):\n", id, declarations(program, block.parameters));
    for (const Segment& segment : block.segments) {
      for (const SizeCheck& check : segment.checks) {
        text += format("  check {}  # {}\n", condition_text(program, check.condition),
                       program.describe(check.origins));
      }
      for (const Step& step : segment.steps) {
        const std::string outputs = declarations(program, step.outputs);
        text += format("  {}{}{}({})  # {}\n", outputs, outputs.empty() ? "" : " = ",
                       action_text(program, step), slot_names(program, step.inputs),
                       program.describe(step.origins));
        if (const auto* call = std::get_if<KernelStep>(&step.action))
          text += plans_text(program, *call);
      }
    }
    text += format("  return {}\n", slot_names(program, block.results));
  }
  return text;
}

}  // namespace oj
