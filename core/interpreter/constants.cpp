#include "core/interpreter/constants.h"

#include "core/interpreter/interpreter.h"
#include "core/ir/stored_bytes.h"

namespace oj {
namespace {

// Bounds the growth of expressions along a chain of recipes.
constexpr int64_t kMaxInlinedCost = 64;

bool uses_symbols(const Dim& dim) {
  return any_leaf(dim, [](const Atom& leaf) {
    return leaf.kind == Atom::Kind::Symbol || !leaf.a.is_constant();
  });
}

}  // namespace

Compute inline_recipes(const Compute& compute) {
  return compute.rewritten(Replacement(Op::Load, [](const Expr& load) {
    const Compute* recipe = load->source.recipe();
    if (recipe == nullptr || !recipe->is_simple() || recipe->body()->has_reduction ||
        recipe->cost() > kMaxInlinedCost) {
      return load;
    }
    return inline_load(*recipe, load).value_or(load);
  }));
}

bool is_constant(const Expr& expr) {
  bool constant = true;
  visit({expr}, [&](const Expr& part) {
    if (part.op() == Op::Load) constant &= part->source.is_constant();
    constant &= !uses_symbols(part->index);
    for (const Range& range : part->ranges) {
      constant &= !uses_symbols(range.variable + range.begin) && !uses_symbols(range.end);
    }
  });
  return constant;
}

Tensor evaluate(const Value& constant) {
  if (constant.tensor() != nullptr) return *constant.tensor();
  const Extents shape = constant_extents(constant.shape()).value_or(Extents{});
  if (constant.stored())
    return {constant.dtype(), shape,
            std::const_pointer_cast<std::byte>(constant.stored()->whole().data)};
  Tensor result = Tensor::zeros(constant.dtype(), shape);
  const Compute& recipe = *constant.recipe();
  KernelCall call = extract_kernel({.stages = {recipe}});
  std::vector<Tensor> sources;
  const auto buffers = map_to_vector(call.buffers, [&](const Value& buffer) -> void* {
    return buffer == recipe.output() ? result.data()
                                     : sources.emplace_back(evaluate(buffer)).data();
  });
  const Extents parameters = constant_extents(call.parameters).value_or(Extents{});
  const InterpretedKernel kernel(std::move(call.kernel));
  const int64_t tasks = kernel.launch().tasks.value();
  if (const int64_t fault = kernel.run(buffers.data(), parameters.data(), nullptr, 0, tasks))
    throw Error(ErrorKind::Run, call.faults.at(fault_number(fault) - 1).message);
  return result;
}

}  // namespace oj
