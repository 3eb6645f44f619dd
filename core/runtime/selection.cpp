#include "core/runtime/selection.h"

#include <set>

#include "core/base/util.h"

namespace oj {
namespace {

/// Works backwards from the wanted outputs, through slots and through the sizes that steps give.
class Selector {
 public:
  Selector(const Program& program, Selection& selection)
      : program_(program),
        main_(program.blocks.front()),
        selection_(selection),
        is_slot_needed_(program.slots.size()),
        is_register_needed_(program.formulas.size()) {
    for (const Segment& segment : main_.segments) {
      selection_.steps.emplace_back(segment.steps.size());
      selection_.checks.emplace_back(segment.checks.size());
      for (const Step& step : segment.steps) {
        for (const Register symbol : symbols_set_by(step)) late_symbols_.insert(symbol);
      }
    }
  }

  void select() {
    for (size_t i = 0; i < main_.results.size(); ++i) {
      if (selection_.wanted[i]) need_slot(main_.results[i]);
    }
    do {
      select_steps();
    } while (select_checks());
  }

 private:
  std::vector<Register> symbols_set_by(const Step& step) const {
    if (const auto* read = std::get_if<ReadStep>(&step.action)) return read->symbols;
    std::vector<Register> symbols;
    for (const SlotId id : step.outputs) {
      const Slot& slot = program_.slots[id];
      for (const uint32_t axis : slot.symbol_axes) symbols.push_back(slot.shape[axis]);
    }
    return symbols;
  }

  /// Calls `function` on `registers` and on all that they are made of, until it returns false.
  void walk(std::vector<Register> registers, FunctionRef<bool(Register)> function) const {
    while (!registers.empty()) {
      const Formula& formula = program_.formulas[registers.back()];
      const bool is_new = function(registers.back());
      registers.pop_back();
      if (is_new) registers.insert(registers.end(), {formula.a, formula.b});
    }
  }

  void need_registers(std::vector<Register> registers) {
    walk(std::move(registers), [&](Register id) {
      const bool is_new = !is_register_needed_[id];
      is_register_needed_[id] = true;
      return is_new;
    });
  }

  void need_slot(SlotId id) {
    if (id == kNoSlot || is_slot_needed_[id]) return;
    is_slot_needed_[id] = true;
    std::vector<Register> sizes;
    add_registers(program_, id, sizes);
    need_registers(std::move(sizes));
    need_slot(program_.slots[id].base);
  }

  void need_check(const SizeCheck& check) {
    std::vector<Register> registers;
    add_registers(check, registers);
    need_registers(std::move(registers));
  }

  /// Its outputs count too: the first step that writes a slot gives it its memory.
  void need_step(const Step& step) {
    for (const SlotId id : concatenated(step.inputs, step.outputs)) need_slot(id);
    std::vector<Register> registers;
    add_registers(program_, step, registers);
    need_registers(std::move(registers));
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) need_block(loop->body);
    if (const auto* branch = std::get_if<IfStep>(&step.action)) {
      need_block(branch->then_block);
      need_block(branch->else_block);
    }
  }

  void need_block(BlockId id) {
    for (const Segment& segment : program_.blocks[id].segments) {
      for (const SizeCheck& check : segment.checks) need_check(check);
      for (const Step& step : segment.steps) need_step(step);
    }
    for (const SlotId result : program_.blocks[id].results) need_slot(result);
  }

  /// All that follows a demand was compiled for its value.
  bool is_needed(const Step& step) const {
    return std::holds_alternative<DemandStep>(step.action) ||
           std::ranges::any_of(step.outputs, [&](SlotId id) { return is_slot_needed_[id]; }) ||
           std::ranges::any_of(symbols_set_by(step),
                               [&](Register id) { return is_register_needed_[id]; });
  }

  void select_steps() {
    for (size_t segment = main_.segments.size(); segment-- > 0;) {
      const std::vector<Step>& steps = main_.segments[segment].steps;
      for (size_t i = steps.size(); i-- > 0;) {
        if (selection_.steps[segment][i] || !is_needed(steps[i])) continue;
        selection_.steps[segment][i] = true;
        need_step(steps[i]);
      }
    }
  }

  /// Later nodes rely on what a check found, whichever node made it. So a check is left out only if
  /// it is about sizes that steps give, and none of those is needed.
  bool is_needed(const SizeCheck& check) const {
    std::set<Register> seen;
    std::vector<Register> late;
    walk({check.condition}, [&](Register id) {
      if (late_symbols_.contains(id)) late.push_back(id);
      return seen.insert(id).second;
    });
    return late.empty() ||
           std::ranges::any_of(late, [&](Register id) { return is_register_needed_[id]; });
  }

  /// Returns whether it selected any.
  bool select_checks() {
    bool has_selected = false;
    for (size_t segment = 0; segment < main_.segments.size(); ++segment) {
      const std::vector<SizeCheck>& checks = main_.segments[segment].checks;
      for (size_t i = 0; i < checks.size(); ++i) {
        if (selection_.checks[segment][i] || !is_needed(checks[i])) continue;
        selection_.checks[segment][i] = has_selected = true;
        need_check(checks[i]);
      }
    }
    return has_selected;
  }

  const Program& program_;
  const Block& main_;
  Selection& selection_;
  std::vector<bool> is_slot_needed_;
  std::vector<bool> is_register_needed_;
  std::set<Register> late_symbols_;  // Those that a step sets, unlike the inputs' own.
};

}  // namespace

Selection select_for_outputs(const Program& program, std::vector<bool> wanted) {
  Selection selection{std::move(wanted)};
  Selector(program, selection).select();
  return selection;
}

}  // namespace oj
