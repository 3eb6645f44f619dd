#include "jit/opencl/writer.h"

#include "core/runtime/kernel_abi.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

// Local memory is declared in vectors of this size, which aligns it for any other.
constexpr int64_t kRoomBytes = 64;

/// Whether the bounds of each range are the same for all values of the others.
bool is_box(const std::vector<Range>& ranges) {
  return std::ranges::none_of(ranges, [&](const Range& outer) {
    return std::ranges::any_of(ranges, [&](const Range& inner) {
      return inner.begin.depends_on(outer.variable) || inner.end.depends_on(outer.variable);
    });
  });
}

}  // namespace

Writer::Writer(const Kernel& kernel, int items, int64_t local_bytes)
    : kernel_(kernel), items_(items), bound_(kernel.parameters) {
  place_locals(local_bytes);
}

void Writer::place_locals(int64_t local_bytes) {
  std::vector<std::pair<Value, Dim>> offsets;
  for (size_t i = 0; i < kernel_.body.locals.size(); ++i) {
    const Value& tensor = kernel_.body.locals[i];
    const Dim bytes = kernel_.local_offset(i + 1) - kernel_.local_offset(i);
    if (bytes.range().high > local_bytes) {
      offsets.emplace_back(tensor, scratch_bytes_);
      scratch_bytes_ += bytes;
      continue;
    }
    local_bytes -= bytes.range().high;
    in_local_memory_.insert(tensor);
    local_arrays_.push_back(format("local ulong8 {}_room[{}];", buffer(tensor),
                                   std::max<int64_t>(ceil_div(bytes.range().high, kRoomBytes), 1)));
    line("local {0}* {1} = (local {0}*){1}_room;", storage_name(tensor.dtype()), buffer(tensor));
  }
  for (const auto& [tensor, offset] : offsets) {
    line("global {0}* {1} = (global {0}*)(scratch + get_group_id(0) * {2} + {3});",
         storage_name(tensor.dtype()), buffer(tensor), index(scratch_bytes_), index(offset));
  }
}

void Writer::block(const std::string& heading, Body body) {
  blocks_.emplace_back();
  body();
  const std::vector<std::string> inner = std::move(blocks_.back().lines);
  blocks_.pop_back();
  line("{} {{", heading);
  for (const std::string& text : inner) line("  {}", text);
  line("}}");
}

void Writer::repeat(const Dim& variable, const std::string& begin, const std::string& end,
                    Body body) {
  const std::string counter = fresh_name('c');
  block(format("for (idx {} = {};;)", counter, begin), [&] {
    define({variable}, counter);
    body();
    line("if (++{} >= {}) break;", counter, end);
  });
}

void Writer::unrolled(std::string_view counter, int count, Body body) {
  block(format("UNROLL for (int {0} = 0; {0} < {1}; ++{0})", counter, count), body);
}

void Writer::barrier(bool is_global) {
  line("barrier(CLK_LOCAL_MEM_FENCE{});", is_global ? " | CLK_GLOBAL_MEM_FENCE" : "");
}

void Writer::stage(Body body) {
  block("", [&] {
    blocks_.back().is_stage = true;
    body();
  });
}

std::string Writer::workspace(const std::string& type, int64_t bytes) {
  workspace_bytes_ = std::max(workspace_bytes_, bytes);
  return format("((local {}*)workspace)", type);
}

void Writer::for_all(const std::vector<Dim>& variables, Body body) {
  loop_over(whole_ranges(variables), body);
}

void Writer::loop_over(const std::vector<Range>& ranges, Body body) {
  if (ranges.empty()) return body();
  const Range& range = ranges.front();
  const std::string counter = fresh_name('c');
  block(format("for (idx {0} = {1}; {0} < {2}; ++{0})", counter, index(range.begin),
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
  block(format("for (idx {0} = item; {0} < {1}; {0} += {2})", counter, index(product(lengths)),
               items_),
        [&] {
          define(steps, counter);
          for (size_t i = 0; i < ranges.size(); ++i)
            define({ranges[i].variable}, index(ranges[i].begin + steps[i]));
          body();
        });
}

void Writer::define(const std::vector<Dim>& variables, const std::string& position) {
  bound_.add(product(extents_of(variables)));
  for (size_t i = 0; i < variables.size(); ++i) {
    const Dim stride = product(extents_of(subrange(variables, i + 1)));
    std::string text = stride == 1 ? position : format("(uidx)({}) / {}", position, index(stride));
    if (i > 0) text = format("(uidx)({}) % {}", text, index(variables[i].extent()));
    line("const idx {} = {};", index(variables[i]), text);
    blocks_.back().variables = unite(blocks_.back().variables, variables[i].variables());
  }
}

std::string Writer::atom(const Atom& part) {
  using Kind = Atom::Kind;
  if (part.kind == Kind::Symbol)
    return format("(idx)p{}", parameter_number(kernel_.parameters, part));
  if (part.kind == Kind::Variable)
    return variable_names_.try_emplace(part.id, format("i{}", variable_names_.size()))
        .first->second;
  const std::string a = index(part.a);
  const std::string b = index(part.b);
  if (part.kind == Kind::Broadcast) return format("({0} == 1 ? {1} : {0})", a, b);
  if (part.kind != Kind::FloorDiv)
    return format("{}((idx){}, (idx){})", part.kind == Kind::Min ? "min" : "max", a, b);
  const bool truncates = part.a.range().low >= 0 && part.b.range().low > 0;
  return format(truncates ? "(idx)((uidx){} / (uidx){})" : "floor_div({}, {})", a, b);
}

std::string Writer::index(const Dim& dim) {
  const auto number = [](int64_t n) { return n == kInt64Min ? "LONG_MIN" : format("{}", n); };
  bound_.add(dim);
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
  const std::vector<Value>& locals = kernel_.body.locals;
  if (contains(locals, tensor))
    return format("l{}", std::ranges::find(locals, tensor) - locals.begin());
  return format("b{}", std::ranges::find(kernel_.buffers, tensor) - kernel_.buffers.begin());
}

std::string_view Writer::space_of(const Value& tensor) const {
  return in_local_memory_.contains(tensor) ? "local" : "global";
}

size_t Writer::depth_of(const Expr& expr) const {
  const auto is_used = [&](uint64_t variable) { return contains(expr->variables, variable); };
  size_t depth = blocks_.size() - 1;
  while (depth > 0 && !blocks_[depth].is_stage &&
         std::ranges::none_of(blocks_[depth].variables, is_used))
    --depth;
  return depth;
}

void Writer::assume(const Expr& expr, std::string text) {
  blocks_[depth_of(expr)].known[expr->hash] = std::move(text);
}

void Writer::where_defined(const Expr& expr, Body body) {
  const size_t depth = depth_of(expr);
  std::vector<Block> inner;
  for (; blocks_.size() > depth + 1; blocks_.pop_back()) inner.push_back(std::move(blocks_.back()));
  body();
  for (; !inner.empty(); inner.pop_back()) blocks_.push_back(std::move(inner.back()));
}

std::string Writer::value(const Expr& expr) {
  if (expr.op() == Op::Constant) return spell_constant(expr);
  const auto& known = blocks_[depth_of(expr)].known;
  if (const auto found = known.find(expr->hash); found != known.end()) return found->second;
  std::string name;
  where_defined(expr, [&] {
    const std::string text = spell(expr);
    name = fresh_name('t');
    line("const {} {} = {};", type_name(expr.dtype()), name, text);
    assume(expr, name);
  });
  return name;
}

std::string Writer::spell(const Expr& expr) {
  if (expr.op() == Op::Index) {
    // A parameter that stands alone may be data, such as the bits of a float.
    const Atom* const alone = expr->index.atom();
    const bool is_parameter = alone != nullptr && alone->kind == Atom::Kind::Symbol;
    return is_parameter ? format("p{}", parameter_number(kernel_.parameters, *alone))
                        : index(expr->index);
  }
  if (expr.op() == Op::Reduce) return reduce(expr);
  if (expr.op() == Op::Follow) return follow(expr);
  const auto operands =
      map_to_vector(expr->operands, [&](const Expr& part) { return value(part); });
  if (expr.op() == Op::Require) {
    line("if (!{0} && !{5}) report(fault, call, clamp({1}, -{2}L, {2}L) << {3} | {4});",
         operands[0], operands.size() > 2 ? operands[2] : "0L", kLargestShownIndex, kFaultBits,
         expr->integer, is_void());
    return operands[1];
  }
  if (expr.op() != Op::Load) return spell_operation(expr, operands);
  const std::string element = spell_load(expr->source.dtype(), buffer(expr->source), operands[0]);
  if (!expr[0].index()) return format("{} && !{} ? {} : 0", operands[1], is_void(), element);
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
  // A plain sum waits for memory, and so has time to spare.
  constexpr int64_t kLongestPlainSum = 64;
  const bool is_compensated =
      op == Op::Add && is_float(dtype) &&
      terms > (reduction->reduction == Reduction::Dot ? kLongestRun : kLongestPlainSum);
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

/// Leaves the fold of all the items' `total` in each of them, in two rounds of a fixed order. Each
/// round has places of its own, so that no item can overwrite one before the others have read it.
void Writer::combine_items(const Expr& reduction, const std::string& total) {
  constexpr int kFolders = 16;
  const DType dtype = reduction.dtype();
  const std::string parts = fresh_name('s');
  const auto fold = [&](const std::string& first, int end, int stride) {
    line("for (int other = {}; other < {}; other += {}) {} = {};", first, end, stride, total,
         spell_binary(combiner(reduction->reduction), dtype, total, parts + "[other]"));
  };
  local_arrays_.push_back(format("local {} {}[{}];", type_name(dtype), parts, items_ + kFolders));
  line("{}[item] = {};", parts, total);
  barrier();
  block(format("if (item < {})", kFolders), [&] {
    fold(format("item + {}", kFolders), items_, kFolders);
    line("{}[{} + item] = {};", parts, items_, total);
  });
  barrier();
  line("{} = {}[{}];", total, parts, items_);
  fold(format("{}", items_ + 1), items_ + kFolders, 1);
}

std::string Writer::follow(const Expr& walk) {
  std::string cursor = fresh_name('r');
  line("long {} = {};", cursor, value(walk[1]));
  block(format("while (!{})", is_void()), [&] {
    define({walk->ranges.front().variable}, cursor);
    const std::string next = value(walk[0]);
    line("if ({} == {}) break;", next, cursor);
    line("{} = {};", cursor, next);
  });
  return cursor;
}

std::string Writer::finish(const std::string& symbol, bool can_fault) const {
  std::vector<std::string> arguments;
  std::vector<std::string> lines = local_arrays_;
  if (workspace_bytes_ > 0)
    lines.push_back(format("local ulong8 workspace[{}];", ceil_div(workspace_bytes_, kRoomBytes)));
  if (relies_on_checks_)
    lines.push_back(
        format("const bool is_void = {};", can_fault ? "follows_fault(fault, call)" : "false"));
  for (const Value& tensor : kernel_.buffers) {
    arguments.push_back(format("global uchar* {0}_base, long {0}_offset", buffer(tensor)));
    lines.push_back(format("global {0}* {1} = (global {0}*)({1}_base + {1}_offset);",
                           storage_name(tensor.dtype()), buffer(tensor)));
  }
  for (size_t i = 0; i < kernel_.parameters.size(); ++i) arguments.push_back(format("long p{}", i));
  append(lines, blocks_.front().lines);
  return format(
      "kernel __attribute__((reqd_work_group_size({}, 1, 1)))\n"
      "void {}({}, long4 call, global long* fault, global uchar* scratch) {{\n"
      "  const idx group = call.x + get_group_id(0);\n"
      "  const int item = get_local_id(0);\n"
      "  {}\n"
      "}}\n",
      items_, symbol, join(arguments), join(lines, "\n  "));
}

}  // namespace oj::opencl
