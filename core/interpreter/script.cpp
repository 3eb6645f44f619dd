#include "core/interpreter/script.h"

namespace oj {
namespace {

/// Lanes share their loops and cursors, and write at one stride.
bool can_run_in_lanes(const Compute& stage, const Dim& axis) {
  if (!find_all(stage.expressions(), Op::Follow).empty()) return false;
  for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
    for (const Range& range : reduction->ranges) {
      if (range.begin.depends_on(axis) || range.end.depends_on(axis)) return false;
    }
  }
  return std::ranges::all_of(stage.stores, [&](const Store& store) {
    return coefficient_of(store.offset(), axis).has_value();
  });
}

class ScriptWriter {
 public:
  ScriptWriter(const Compute& stage, const std::vector<Value>& buffers) : buffers_(buffers) {
    script_.outer_axes = stage.axes;
    if (!stage.axes.empty() && can_run_in_lanes(stage, stage.axes.back())) {
      script_.lane_axis = stage.axes.back();
      script_.outer_axes.pop_back();
    }
    scopes_ = {Scope{}, Scope{.variables = script_.lane_axis.variables()}};
    for (const Store& store : stage.stores) {
      const Dim stride = coefficient_of(store.offset(), script_.lane_axis).value_or(0);
      script_.writes.push_back({buffer_of(store.target), store.target.dtype(), store.offset(),
                                stride, add(store.value), add(store.mask)});
    }
    script_.each_row = scopes_[0].instructions;
    script_.each_run = scopes_[1].instructions;
  }

  Script take() { return std::move(script_); }

 private:
  struct Scope {
    VariableSet variables;
    std::vector<size_t> instructions;
    std::unordered_map<uint64_t, size_t> known;
  };

  size_t buffer_of(const Value& value) const {
    return static_cast<size_t>(std::ranges::find(buffers_, value) - buffers_.begin());
  }

  size_t scope_of(const Expr& expr) const {
    size_t depth = scopes_.size() - 1;
    const auto is_used = [&](uint64_t variable) { return contains(expr->variables, variable); };
    while (depth > 0 && std::ranges::none_of(scopes_[depth].variables, is_used)) --depth;
    return depth;
  }

  size_t add(const Expr& expr) {
    const size_t depth = scope_of(expr);
    if (const auto known = scopes_[depth].known.find(expr->hash);
        known != scopes_[depth].known.end()) {
      return known->second;
    }
    Instruction instruction = translate(expr);
    const size_t number = script_.instructions.size();
    script_.instructions.push_back(std::move(instruction));
    scopes_[depth].instructions.push_back(number);
    return scopes_[depth].known[expr->hash] = number;
  }

  Instruction translate(const Expr& expr) {
    Instruction instruction{
        .expr = expr, .varies = expr.depends_on(script_.lane_axis), .index = expr->index};
    if (expr.op() == Op::Load) {
      const Offset offset = offset_of(expr);
      instruction.buffer = buffer_of(expr->source);
      instruction.index = offset.fixed;
      instruction.operands = {add(mask_of(expr)), add(offset.dynamic.value_or(0))};
    } else if (!expr->ranges.empty()) {
      Scope inner;
      for (const Range& range : expr->ranges)
        inner.variables = unite(inner.variables, range.variable.variables());
      scopes_.push_back(std::move(inner));
      instruction.operands = {add(expr[0])};
      instruction.body = std::move(scopes_.back().instructions);
      scopes_.pop_back();
      if (expr.op() == Op::Follow) instruction.operands.push_back(add(expr[1]));
    } else {
      instruction.operands =
          map_to_vector(expr->operands, [&](const Expr& part) { return add(part); });
    }
    instruction.stride = coefficient_of(instruction.index, script_.lane_axis);
    return instruction;
  }

  const std::vector<Value>& buffers_;
  Script script_;
  std::vector<Scope> scopes_;
};

}  // namespace

Script write_script(const Compute& stage, const std::vector<Value>& buffers) {
  return ScriptWriter(stage, buffers).take();
}

}  // namespace oj
