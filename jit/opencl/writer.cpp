#include "jit/opencl/writer.h"

#include "core/runtime/kernel_abi.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

/// Whether the bounds of each range are the same for all values of the others.
bool is_box(const std::vector<Range>& ranges) {
  return std::ranges::none_of(ranges, [&](const Range& outer) {
    return std::ranges::any_of(ranges, [&](const Range& inner) {
      return inner.begin.depends_on(outer.variable) || inner.end.depends_on(outer.variable);
    });
  });
}

}  // namespace

void Writer::block(const std::string& heading, Body body) {
  blocks_.emplace_back();
  body();
  const std::vector<std::string> inner = std::move(blocks_.back().lines);
  blocks_.pop_back();
  line("{} {{", heading);
  for (const std::string& text : inner) line("  {}", text);
  line("}}");
}

void Writer::for_all(const std::vector<Dim>& variables, Body body) {
  loop_over(whole_ranges(variables), body);
}

void Writer::loop_over(const std::vector<Range>& ranges, Body body) {
  if (ranges.empty()) return body();
  const Range& range = ranges.front();
  const std::string counter = fresh_name('c');
  block(format("for (long {0} = {1}; {0} < {2}; ++{0})", counter, index(range.begin),
               index(range.end)),
        [&] {
          define({range.variable}, counter);
          loop_over(subrange(ranges, 1), body);
        });
}

void Writer::share_out(const std::vector<Dim>& variables, Body body) {
  share_out(whole_ranges(variables), body);
}

void Writer::share_out(const std::vector<Range>& ranges, Body body) {
  const Shape lengths =
      map_to_vector(ranges, [](const Range& range) { return max(range.end - range.begin, 0); });
  const std::vector<Dim> steps = map_to_vector(lengths, Dim::variable);
  const std::string counter = fresh_name('c');
  block(format("for (long {0} = item; {0} < {1}; {0} += {2})", counter, index(product(lengths)),
               kGroupSize),
        [&] {
          define(steps, counter);
          for (size_t i = 0; i < ranges.size(); ++i)
            define({ranges[i].variable}, index(ranges[i].begin + steps[i]));
          body();
        });
}

void Writer::define(const std::vector<Dim>& variables, const std::string& position) {
  for (size_t i = 0; i < variables.size(); ++i) {
    const Dim stride = product(extents_of(subrange(variables, i + 1)));
    std::string text = stride == 1 ? position : format("(ulong)({}) / {}", position, index(stride));
    if (i > 0) text = format("(ulong)({}) % {}", text, index(variables[i].extent()));
    line("const long {} = {};", index(variables[i]), text);
    blocks_.back().variables = unite(blocks_.back().variables, variables[i].variables());
  }
}

std::string Writer::atom(const Atom& part) {
  using Kind = Atom::Kind;
  if (part.kind == Kind::Symbol) {
    const auto is_it = [&](const Dim& parameter) { return parameter.atom()->id == part.id; };
    return format("p{}",
                  std::ranges::find_if(kernel_.parameters, is_it) - kernel_.parameters.begin());
  }
  if (part.kind == Kind::Variable)
    return variable_names_.try_emplace(part.id, format("i{}", variable_names_.size()))
        .first->second;
  const std::string a = index(part.a);
  const std::string b = index(part.b);
  if (part.kind == Kind::Broadcast) return format("({0} == 1 ? {1} : {0})", a, b);
  if (part.kind != Kind::FloorDiv)
    return format("{}({}, {})", part.kind == Kind::Min ? "min" : "max", a, b);
  const bool truncates = part.a.range().low >= 0 && part.b.range().low > 0;
  return format(truncates ? "({} / {})" : "floor_div({}, {})", a, b);
}

std::string Writer::index(const Dim& dim) {
  const auto number = [](int64_t n) { return n == kInt64Min ? "LONG_MIN" : format("{}L", n); };
  if (const Atom* alone = dim.atom()) return atom(*alone);
  if (dim.is_constant() && dim.value() >= 0) return number(dim.value());
  return "(" +
         join(dim.all_terms(), " + ",
              [&](const Term& term) {
                auto factors = map_to_vector(term.factors,
                                             [&](const AtomRef& factor) { return atom(*factor); });
                if (term.coefficient != 1 || factors.empty())
                  factors.push_back(number(term.coefficient));
                return join(factors, " * ");
              }) +
         ")";
}

std::string Writer::buffer(const Value& tensor) const {
  return format("b{}", std::ranges::find(kernel_.buffers, tensor) - kernel_.buffers.begin());
}

size_t Writer::depth_of(const Expr& expr) const {
  const auto is_used = [&](uint64_t variable) { return contains(expr->variables, variable); };
  size_t depth = blocks_.size() - 1;
  while (depth > 0 && std::ranges::none_of(blocks_[depth].variables, is_used)) --depth;
  return depth;
}

void Writer::assume(const Expr& expr, std::string text) {
  blocks_[depth_of(expr)].known[expr->hash] = std::move(text);
}

std::string Writer::value(const Expr& expr) {
  if (expr.op() == Op::Constant) return spell_constant(expr);
  const size_t depth = depth_of(expr);
  const auto& known = blocks_[depth].known;
  if (const auto found = known.find(expr->hash); found != known.end()) return found->second;

  // The blocks within wait, while this one gets the lines.
  std::vector<Block> inner;
  for (; blocks_.size() > depth + 1; blocks_.pop_back()) inner.push_back(std::move(blocks_.back()));
  const std::string text = spell(expr);
  std::string name = fresh_name('t');
  line("const {} {} = {};", type_name(expr.dtype()), name, text);
  assume(expr, name);
  for (; !inner.empty(); inner.pop_back()) blocks_.push_back(std::move(inner.back()));
  return name;
}

std::string Writer::spell(const Expr& expr) {
  if (expr.op() == Op::Index) return index(expr->index);
  if (expr.op() == Op::Reduce) return reduce(expr);
  if (expr.op() == Op::Follow) return follow(expr);
  const auto operands =
      map_to_vector(expr->operands, [&](const Expr& part) { return value(part); });
  if (expr.op() == Op::Require) {
    line("if (!{0}) *fault = clamp({1}, -{2}L, {2}L) << {3} | {4};", operands[0],
         operands.size() > 2 ? operands[2] : "0L", kLargestShownIndex, kFaultBits, expr->integer);
    return operands[1];
  }
  if (expr.op() != Op::Load) return spell_operation(expr, operands);
  const std::string element = spell_load(expr->source.dtype(), buffer(expr->source), operands[0]);
  return mask_of(expr).is(1) ? element : format("{} ? {} : 0", operands[1], element);
}

std::string Writer::reduce(const Expr& reduction) {
  const DType dtype = reduction.dtype();
  std::string total = fresh_name('r');
  line("{} {} = {};", type_name(dtype), total, value(identity(reduction->reduction, dtype)));
  int64_t terms = 1;
  for (const Range& range : reduction->ranges)
    terms = saturating_mul(terms, range.variable.extent().range().high);
  const Op op = combiner(reduction->reduction);
  const bool is_compensated = op == Op::Add && is_float(dtype) && terms > kLongestRun;
  if (is_compensated) line("{} {}_lost = 0;", type_name(dtype), total);
  const auto fold = [&] {
    const std::string term = value(reduction[0]);
    is_compensated ? line("ADD_COMPENSATED({0}, {1}, {1}_lost, {2})", type_name(dtype), total, term)
                   : line("{} = {};", total, spell_binary(op, dtype, total, term));
  };
  if (blocks_.back().is_shared && is_box(reduction->ranges)) {
    share_out(reduction->ranges, fold);
    combine_items(reduction, total);
  } else {
    loop_over(reduction->ranges, fold);
  }
  return total;
}

/// Leaves the fold of all the items' `total` in each of them. The result has a place of its own, so
/// that no item can overwrite it before the others have read it.
void Writer::combine_items(const Expr& reduction, const std::string& total) {
  const DType dtype = reduction.dtype();
  const std::string parts = fresh_name('s');
  local_arrays_.push_back(format("local {} {}[{}];", type_name(dtype), parts, kGroupSize + 1));
  line("{}[item] = {};", parts, total);
  barrier();
  block("if (item == 0)", [&] {
    line("for (int other = 1; other < {}; ++other) {} = {};", kGroupSize, total,
         spell_binary(combiner(reduction->reduction), dtype, total, parts + "[other]"));
    line("{}[{}] = {};", parts, kGroupSize, total);
  });
  barrier();
  line("{} = {}[{}];", total, parts, kGroupSize);
}

std::string Writer::follow(const Expr& walk) {
  std::string cursor = fresh_name('r');
  line("long {} = {};", cursor, value(walk[1]));
  block("for (;;)", [&] {
    define({walk->ranges.front().variable}, cursor);
    const std::string next = value(walk[0]);
    line("if ({} == {}) break;", next, cursor);
    line("{} = {};", cursor, next);
  });
  return cursor;
}

void Writer::store(const Compute& compute) {
  for (const Store& store : compute.stores) {
    const std::string statement = spell_store(store.target.dtype(), buffer(store.target),
                                              index(store.offset()), value(store.value));
    store.mask.is(1) ? line("{}", statement) : line("if ({}) {}", value(store.mask), statement);
  }
}

std::string Writer::finish(const std::string& symbol) const {
  std::vector<std::string> arguments;
  std::vector<std::string> lines = local_arrays_;
  for (const Value& tensor : kernel_.buffers) {
    arguments.push_back(format("global uchar* {0}_base, long {0}_offset", buffer(tensor)));
    lines.push_back(format("global {0}* {1} = (global {0}*)({1}_base + {1}_offset);",
                           storage_name(tensor.dtype()), buffer(tensor)));
  }
  for (size_t i = 0; i < kernel_.parameters.size(); ++i) arguments.push_back(format("long p{}", i));
  return format(
      "kernel __attribute__((reqd_work_group_size({}, 1, 1)))\n"
      "void {}({}, long first_group, global long* fault) {{\n"
      "  const long group = first_group + get_group_id(0);\n"
      "  const int item = get_local_id(0);\n"
      "  {}\n"
      "}}\n",
      kGroupSize, symbol, join(arguments),
      join(concatenated(lines, blocks_.front().lines), "\n  "));
}

}  // namespace oj::opencl
