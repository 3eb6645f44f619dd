// The part of the Writer that joins the loads and stores of neighbouring elements.
#include "jit/opencl/scalars.h"
#include "jit/opencl/writer.h"

namespace oj::opencl {
namespace {

constexpr int kLanes = 4;

/// Whether the elements of `dtype` are stored as they are used, or have instructions that convert.
bool has_vectors(DType dtype) { return dtype != DType::Bool && dtype != DType::BF16; }

/// The `count` loads from `first` on; none unless that starts an aligned vector.
std::vector<Expr> run_from(const Expr& first, int count) {
  const std::optional<Dim> start = first.op() == Op::Load ? first[0].index() : std::nullopt;
  std::vector<Expr> run;
  for (int i = 0; start && is_multiple(*start, count) && i < count; ++i)
    run.push_back(load_at(first->source, {*start + i}, mask_of(first)));
  return run;
}

bool is_vector(std::span<const Store> stores) {
  if (stores.size() < kLanes || !has_vectors(stores[0].target.dtype()) ||
      !is_multiple(stores[0].offset(), kLanes))
    return false;
  for (int i = 1; i < kLanes; ++i) {
    if (stores[i].target != stores[0].target || stores[i].offset() != stores[0].offset() + i ||
        !stores[i].mask.same_as(stores[0].mask))
      return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> Writer::raw_run(const std::vector<Expr>& run, DType dtype,
                                           std::string_view type) {
  const Expr& first = run.front();
  const auto are_same = [](const Expr& a, const Expr& b) { return a.same_as(b); };
  if (!std::ranges::equal(run, run_from(first, static_cast<int>(run.size())), are_same) ||
      first->source.dtype() != dtype)
    return std::nullopt;
  return format("({} ? *({} const {}*)({} + {}) : ({})0)", value(mask_of(first)),
                space_of(first->source), type, buffer(first->source), index(*first[0].index()),
                type);
}

void Writer::load_together(const std::vector<Expr>& run) {
  const Expr& first = run.front();
  const DType dtype = first->source.dtype();
  const std::string type = format("{}{}", type_name(first.dtype()), kLanes);
  where_defined(first, [&] {
    const std::string vector =
        dtype == DType::F16
            ? format("{} ? vloada_half4(0, {} + {}) : (float4)0", value(mask_of(first)),
                     buffer(first->source), index(*first[0].index()))
            : raw_run(run, dtype, type).value();
    const std::string name = fresh_name('v');
    line("const {} {} = {};", type, name, vector);
    for (int i = 0; i < kLanes; ++i) assume(run[i], format("{}.s{}", name, i));
  });
}

std::vector<std::string> Writer::values(const std::vector<Expr>& exprs) {
  VariableSet defined;
  for (const Block& block : blocks_) defined = unite(defined, block.variables);
  const std::vector<Expr> loads = find_all(exprs, Op::Load);
  std::unordered_set<uint64_t> wanted;
  for (const Expr& load : loads) wanted.insert(load->hash);
  for (const Expr& first : loads) {
    if (!has_vectors(first->source.dtype()) || !std::ranges::includes(defined, first->variables) ||
        blocks_[depth_of(first)].known.contains(first->hash))
      continue;
    const std::vector<Expr> run = run_from(first, kLanes);
    const auto is_wanted = [&](const Expr& load) { return wanted.contains(load->hash); };
    if (!run.empty() && run.front().same_as(first) && std::ranges::all_of(run, is_wanted))
      load_together(run);
  }
  return map_to_vector(exprs, [&](const Expr& expr) { return value(expr); });
}

void Writer::store(const std::vector<Store>& stores) {
  const auto elements = values(map_to_vector(stores, [](const Store& x) { return x.value; }));
  const auto masks = values(map_to_vector(stores, [](const Store& x) { return x.mask; }));
  for (size_t i = 0; i < stores.size();) {
    const Value& target = stores[i].target;
    const std::string position = index(stores[i].offset());
    const size_t count = is_vector(std::span(stores).subspan(i)) ? kLanes : 1;
    std::string statement = spell_store(target.dtype(), buffer(target), position, elements[i]);
    if (count > 1) {
      statement =
          format(target.dtype() == DType::F16 ? "vstorea_half4_rte(({0}4)({1}), 0, {2} + {3});"
                                              : "*({4} {0}4*)({2} + {3}) = ({0}4)({1});",
                 type_name(stores[i].value.dtype()), join(subrange(elements, i, i + count)),
                 buffer(target), position, space_of(target));
    }
    stores[i].mask.is(1) ? line("{}", statement) : line("if ({}) {}", masks[i], statement);
    i += count;
  }
}

}  // namespace oj::opencl
