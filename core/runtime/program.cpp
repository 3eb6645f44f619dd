// Prints a Program.
#include "core/runtime/program.h"

#include <array>

#include "core/base/util.h"

namespace oj {
namespace {

// Formulas share their parts, so past this depth their text could grow without bound.
constexpr int kFormulaDepth = 8;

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
  if (formula.kind == Formula::Kind::Constant) return format("{}", formula.constant);
  if (!formula.name.empty()) return formula.name;
  if (formula.kind == Formula::Kind::Symbol || depth == kFormulaDepth) return format("r{}", id);
  return format(kPatterns[static_cast<size_t>(formula.kind)],
                formula_text(program, formula.a, depth + 1),
                formula_text(program, formula.b, depth + 1));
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

std::string action_text(const Program& program, const Step& step) {
  return std::visit(
      Overloaded{
          [&](const KernelStep& call) { return "kernel " + program.name_of(call); },
          [&](const CopyStep& copy) { return std::string(copy.is_upload ? "upload" : "download"); },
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
    if (program.formulas[id].kind == Formula::Kind::Symbol) symbols.push_back(id);
  }
  const size_t kernels = program.kernels.size() + program.interpreted_kernels.size() +
                         program.accelerator_kernels.size();
  std::string text = format("symbols: {}\nkernels: {}\n", formulas_text(program, symbols), kernels);
  for (size_t id = 0; id < program.blocks.size(); ++id) {
    const Block& block = program.blocks[id];
    text += format("block {}({}):\n", id, declarations(program, block.parameters));
    for (const Segment& segment : block.segments) {
      for (const SizeCheck& check : segment.checks) {
        text += format("  check {}  # {}\n", formula_text(program, check.condition),
                       join(check.origins));
      }
      for (const Step& step : segment.steps) {
        const std::string outputs = declarations(program, step.outputs);
        text += format("  {}{}{}({})  # {}\n", outputs, outputs.empty() ? "" : " = ",
                       action_text(program, step), slot_names(program, step.inputs),
                       join(step.origins));
      }
    }
    text += format("  return {}\n", slot_names(program, block.results));
  }
  return text;
}

}  // namespace oj
