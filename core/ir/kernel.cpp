#include "core/ir/kernel.h"

#include <array>
#include <bit>

#include "core/ir/lifted_sizes.h"
#include "core/ir/print.h"

namespace oj {
namespace {

/// Turns every tensor into a flat one.
class Flattener : public Rewriter {
 public:
  Flattener(const Strip& strip, KernelCall& call) : call_(call), locals_(strip.locals) {
    for (const Value& local : strip.locals) {
      flat_.emplace(local, Value(local.dtype(), {kMaxExtent}));
    }
  }

  const Value& flat(const Value& value) {
    const auto [entry, is_new] = flat_.try_emplace(value);
    if (is_new) {
      entry->second = Value(value.dtype(), {kMaxExtent});
      call_.kernel.buffers.push_back(entry->second);
      call_.buffers.push_back(value);
    }
    return entry->second;
  }

  /// The values of the symbols that stand for numbers in which kernels may differ.
  const DimMap<Dim>& lifted() const { return lifted_; }

  Compute flatten(const Compute& compute) {
    return {compute.axes, map_to_vector(compute.stores, [&](const Store& store) {
              return Store{flat(store.target),
                           {relocatable(store.target, store.offset())},
                           (*this)(store.value),
                           (*this)(store.mask)};
            })};
  }

 protected:
  Expr rewrite(const Expr& expr) override {
    if (expr.op() == Op::Constant && expr.dtype() == DType::F32) return shareable(expr);
    if (expr.op() == Op::Load) {
      const Offset offset = offset_of(expr);
      // A constant's slices are constants of their own, so its offsets are a record's fields.
      const bool stays = offset.dynamic || expr->source.is_constant();
      const Expr position = (*this)(offset.dynamic.value_or(0)) +
                            (stays ? offset.fixed : relocatable(expr->source, offset.fixed));
      const Value source = flat(expr->source);
      return load(source, {position}, (*this)(mask_of(expr)));
    }
    Expr result = Rewriter::rewrite(expr);
    if (expr.op() != Op::Require || result.op() != Op::Require || result->integer != 0)
      return result;
    constexpr size_t kFirstBound = 3;
    const auto bound = [](const Expr& operand) { return operand.index().value(); };
    call_.faults.push_back(
        {expr->message, map_to_vector(subrange(expr->operands, kFirstBound), bound)});
    ExprNode numbered = *result;
    numbered.operands = subrange(result->operands, 0, kFirstBound);
    numbered.message.clear();
    numbered.integer = std::ssize(call_.faults);
    return Expr(std::move(numbered));
  }

 private:
  /// Where a tensor is first touched is made a parameter, so that the kernels that write its parts,
  /// or read its slices, can share their code.
  Dim relocatable(const Value& tensor, const Dim& offset) {
    const auto [shift, is_new] = shifts_.try_emplace(tensor);
    const int64_t start = offset.constant_term();
    if (is_new && start > 0 && !contains(locals_, tensor)) shift->second = lift(start) - start;
    return offset + shift->second;
  }

  /// So is a number with many digits, such as a scale that was learnt.
  Expr shareable(const Expr& number) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(number->real));
    return (bits & UINT16_MAX) == 0 ? number : bitcast(cast(lift(bits), DType::U32), DType::F32);
  }

  Dim lift(int64_t number) { return lifted_.emplace(Dim::symbol(""), number).first->first; }

  KernelCall& call_;
  const std::vector<Value>& locals_;
  ValueMap<Value> flat_;
  ValueMap<Dim> shifts_;
  DimMap<Dim> lifted_;
};

/// Every Dim in `roots`, apart from the loop variables that they declare.
std::vector<Dim> dims_in(const std::vector<Expr>& roots) {
  std::vector<Dim> dims;
  visit(roots, [&](const Expr& expr) {
    if (expr.op() == Op::Index) dims.push_back(expr->index);
    for (const Range& range : expr->ranges) append(dims, std::array{range.begin, range.end});
  });
  return dims;
}

/// If `dims` use the two variables only as `outer * inner.extent() + inner`, replacements that
/// make them one. The merged variable is what `inner` maps to.
std::optional<DimMap<Dim>> merge(const Dim& outer, const Dim& inner, const std::vector<Dim>& dims) {
  for (const Dim& dim : dims) {
    const std::optional<Dim> outer_stride = coefficient_of(dim, outer);
    const std::optional<Dim> inner_stride = coefficient_of(dim, inner);
    if (!outer_stride || !inner_stride || *outer_stride != *inner_stride * inner.extent()) {
      return std::nullopt;
    }
  }
  return DimMap<Dim>{{outer, 0}, {inner, Dim::variable(outer.extent() * inner.extent())}};
}

Expr merge_ranges(const Expr& reduction) {
  std::vector<Range> ranges = reduction->ranges;
  Expr body = reduction[0];
  for (size_t i = ranges.size() - 1; i > 0 && reduction->reduction != Reduction::Dot; --i) {
    if (!ranges[i - 1].is_whole() || !ranges[i].is_whole()) continue;
    if (const auto merged = merge(ranges[i - 1].variable, ranges[i].variable, dims_in({body}))) {
      body = substitute(body, *merged);
      ranges[i - 1] = Range::whole(merged->at(ranges[i].variable));
      ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  return reduce(reduction->reduction, std::move(ranges), body, reduction->plan);
}

/// A last axis that is too short for a vector merges with the one before it even if masks tell the
/// two apart, as those of padding do. Memory must not, but for a row that each vector repeats.
Compute merge_short_axis(const Compute& compute) {
  constexpr int64_t kShortAxis = 4;
  if (compute.axes.size() < 2 || compute.body()->has_reduction) return compute;
  const Dim& inner = compute.axes.back();
  const Dim& outer = compute.axes.rbegin()[1];
  if (inner.extent().constant().value_or(kInt64Max) > kShortAxis) return compute;
  std::vector<Dim> offsets = map_to_vector(compute.stores, std::mem_fn(&Store::offset));
  for (const Expr& load : compute.loads()) append(offsets, dims_in({load[0]}));
  std::vector<Dim> moving = offsets;
  if (is_multiple(kShortAxis, std::max<int64_t>(inner.extent().value(), 1)))
    std::erase_if(moving, [&](const Dim& offset) { return !offset.depends_on(outer); });
  const auto merged = merge(outer, inner, moving);
  const auto uses_inner = [&](const Dim& dim) {
    return dim.depends_on(inner) && !contains(offsets, dim);
  };
  if (!merged || std::ranges::any_of(dims_in(compute.expressions()), uses_inner)) return compute;
  const Dim& position = merged->at(inner);
  Compute result = compute.rewritten(Substitution(split_position(position, {outer, inner})));
  result.axes.pop_back();
  result.axes.back() = position;
  return result;
}

Compute merge_loops(Compute compute) {
  compute = compute.rewritten(Replacement(Op::Reduce, merge_ranges));
  for (size_t i = compute.axes.size(); i-- > 1;) {
    std::vector<Dim> dims = dims_in(compute.expressions());
    for (const Store& store : compute.stores) append(dims, store.coordinates);
    if (const auto merged = merge(compute.axes[i - 1], compute.axes[i], dims)) {
      compute = compute.rewritten(Substitution(*merged));
      compute.axes[i - 1] = merged->at(compute.axes[i]);
      compute.axes.erase(compute.axes.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  return merge_short_axis(compute);
}

/// Replaces each atom that is fixed for a whole call with a parameter.
class Parameterizer : public Rewriter {
 public:
  explicit Parameterizer(KernelCall& call) : call_(call) {}

  Dim rewrite_dim(const Dim& dim) override {
    if (dim.terms().size() <= kMostFixedTerms) return rewrite_atoms(dim);
    std::vector<Term> fixed = dim.terms();
    std::erase_if(fixed, [](const Term& term) {
      return std::ranges::any_of(term.factors,
                                 [](const AtomRef& atom) { return !atom->variables.empty(); });
    });
    if (fixed.size() <= kMostFixedTerms) return rewrite_atoms(dim);
    const Dim sum = Dim::sum(std::move(fixed));
    return replacement_for(sum) + rewrite_atoms(dim - sum);
  }

  std::vector<Dim> rewrite_dims(const std::vector<Dim>& dims) {
    return map_to_vector(dims, [&](const Dim& dim) { return rewrite_dim(dim); });
  }

 private:
  // A longer sum is one parameter, so that the parts of a wide Split or Concat share their code.
  static constexpr size_t kMostFixedTerms = 8;

  Dim rewrite_atoms(const Dim& dim) {
    return oj::rewrite(dim, [&](const AtomRef& atom) -> std::optional<Dim> {
      if (!atom->variables.empty() && !atom->is_leaf()) return std::nullopt;
      return replacement_for(Dim(atom));
    });
  }

  /// `part` is fixed, or a loop variable.
  Dim replacement_for(const Dim& part) {
    if (const auto known = replacements_.find(part); known != replacements_.end())
      return known->second;
    const Dim replacement =
        part.variables().empty() ? add_parameter(part) : Dim::variable(rewrite_dim(part.extent()));
    return replacements_.emplace(part, replacement).first->second;
  }

  Dim add_parameter(const Dim& value) {
    // Plans depend on a small bound, so the name has it too: kernels share code by their text.
    constexpr int64_t kSmallBound = 16;
    const auto [low, high] = value.range();
    const bool is_small = low >= 0 && high <= kSmallBound;
    const auto name = format("{}{}{}", low >= 0 ? "n" : "z", call_.parameters.size(),
                             is_small ? format("_to_{}", high) : "");
    call_.parameters.push_back(value);
    return call_.kernel.parameters.emplace_back(
        Dim::symbol(name, low >= 0 ? Interval{0, is_small ? high : kInt64Max} : Interval{}));
  }

  KernelCall& call_;
  DimMap<Dim> replacements_;
};

KernelCall extract(const Strip& strip, bool is_generic) {
  KernelCall call;
  Strip& body = call.kernel.body;
  Flattener flattener(strip, call);
  Parameterizer parameterizer(call);
  body.tasks = parameterizer.rewrite_dims(strip.tasks);
  if (strip.further) body.further = parameterizer.rewrite_dim(*strip.further);
  if (strip.step) body.step = parameterizer.rewrite_dim(*strip.step);
  for (const Value& local : strip.locals) {
    body.locals.push_back(flattener.flat(local));
    call.kernel.local_sizes.push_back(parameterizer.rewrite_dim(product(local.shape())));
  }
  DimMap<Dim> lifted;
  for (const Compute& stage : strip.stages) {
    Compute merged = merge_loops(flattener.flatten(stage));
    if (is_generic) merged = lift_sizes(merged, lifted);
    if (!is_generic && strip.is_plain()) merged = lift_gemm_sizes(merged, lifted);
    std::vector<Dim> axes = parameterizer.rewrite_dims(merged.axes);
    body.stages.push_back({std::move(axes), merged.rewritten(parameterizer).stores});
  }
  lifted.insert(flattener.lifted().begin(), flattener.lifted().end());
  for (Dim& parameter : call.parameters) parameter = substitute(parameter, lifted);
  call.kernel.text = to_string(call.kernel);
  return call;
}

}  // namespace

KernelCall extract_kernel(const Strip& strip) { return extract(strip, /*is_generic=*/false); }

KernelCall extract_generic_kernel(const Compute& compute) {
  return extract({.stages = {compute}}, /*is_generic=*/true);
}

Dim Kernel::local_offset(size_t local) const {
  Dim bytes;
  for (size_t i = 0; i < local; ++i) {
    bytes += ceil_div(local_sizes[i] * byte_size(body.locals[i].dtype()), kAlignment) * kAlignment;
  }
  return bytes;
}

std::string kernel_symbol(const Kernel& kernel, size_t number) {
  return format("oj{}_", number) + join(kernel.body.stages, "_", [](const Compute& stage) {
           if (const auto dot = stage.dot()) return (*dot)->ranges.size() > 1 ? "conv" : "matmul";
           if (stage.body()->has_reduction) return "reduce";
           return stage.body().op() == Op::Load ? "copy" : "map";
         });
}

}  // namespace oj
