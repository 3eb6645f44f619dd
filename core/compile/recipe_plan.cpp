#include "core/compile/recipe_plan.h"

#include <cstring>

#include "core/interpreter/constants.h"
#include "core/ir/stored_bytes.h"
#include "core/lower/lowering.h"
#include "core/os/pages.h"

namespace oj {
namespace {

// Interpreting this many operations takes about a millisecond, and compiling a kernel a few. But
// most kernels serve many weights.
constexpr int64_t kLeastCompiledWork = 1 << 17;

// Optimised kernels take three times as long to compile, and run twice as fast.
constexpr int64_t kLeastOptimizedWork = int64_t{1} << 31;

// What a slice reads should stay in the L2 cache.
constexpr int64_t kSliceBytes = 512 << 10;

// A shorter innermost loop is unrolled, and so cannot be cut.
constexpr int64_t kLeastSlicedVector = 256;

int64_t bytes_of_elements(const Value& value) {
  return product(value.shape()).value() * byte_size(value.dtype());
}

/// Part number `part` of `parts` of the numbers below `count`, as its first and its end.
std::pair<int64_t, int64_t> share_of(int64_t count, int64_t part, int64_t parts) {
  const auto start = [&](int64_t index) {
    return count / parts * index + std::min(index, count % parts);
  };
  return {start(part), start(part + 1)};
}

/// Whether any range of `constant` along its first axis can be had on its own.
bool can_be_streamed(const Value& constant) {
  const Compute* recipe = constant.recipe();
  return constant.stored() ||
         (recipe != nullptr && recipe->is_simple() && recipe->axes.size() > 1 &&
          constant.shape().front().value() > 1 && !recipe->body()->has_reduction);
}

/// The offsets of the loads from each source that can be streamed.
ValueMap<std::vector<Dim>> find_streamed(const Compute& recipe) {
  ValueMap<std::vector<Dim>> streamed;
  ValueSet gathered;
  for (const Expr& load : recipe.loads()) {
    const Offset offset = offset_of(load);
    if (offset.dynamic) gathered.insert(load->source);
    if (can_be_streamed(load->source)) streamed[load->source].push_back(offset.fixed);
  }
  for (const Value& source : gathered) streamed.erase(source);
  return streamed;
}

/// The bytes of `source` that lie between the lowest and the highest of `offsets`, at `point`.
Interval bytes_spanned(const Value& source, const std::vector<Dim>& offsets,
                       const DimMap<Dim>& point) {
  const int64_t size = product(source.shape()).value();
  Interval span{size, 0};
  for (const Dim& offset : offsets) {
    const Interval range = substitute(offset, point).range();
    span.low = std::min(span.low, std::clamp<int64_t>(range.low, 0, size));
    span.high = std::max(span.high, std::clamp<int64_t>(range.high, -1, size - 1) + 1);
  }
  const int64_t width = byte_size(source.dtype());
  return {span.low * width, std::max(span.low, span.high) * width};
}

int64_t bytes_of_row(const Value& value) {
  return std::max<int64_t>(floor_div(bytes_of_elements(value), value.shape().front().value()), 1);
}

/// Whether streaming the result of a recipe in slices along `axis` would make much of it many
/// times.
bool is_remade_often(const Value& source, const std::vector<Dim>& offsets, const Dim& axis) {
  const int64_t size = bytes_of_elements(source);
  if (source.recipe() == nullptr) return false;
  if (axis == 0) return size > kSliceBytes;
  const Interval span = bytes_spanned(source, offsets, {{axis, 0}});
  return std::max(span.high - span.low, bytes_of_row(source)) > 2 * size / axis.extent().value();
}

/// A kernel adds offsets from `offset` on, so the result itself may lie outside any object.
std::byte* start_of_whole(const std::byte* window, int64_t offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(window) - offset);
}

void copy_part(const Value& constant, std::byte* destination, int64_t part, int64_t parts) {
  const int64_t width = byte_size(constant.dtype());
  const auto [first, last] = share_of(product(constant.shape()).value(), part, parts);
  const int64_t end = last * width;
  for (int64_t offset = first * width; offset < end; offset += kSliceBytes) {
    Cancellation::poll();
    const std::span target(destination + offset, std::min(kSliceBytes, end - offset));
    const std::byte* source = constant.stored() ? constant.stored()->read(offset, target)
                                                : constant.tensor()->data() + offset;
    if (source != target.data()) std::memcpy(target.data(), source, target.size());
  }
}

}  // namespace

size_t RecipeKernels::add(KernelCall& call, int64_t work, Launch& launch) {
  work_ = saturating_add(work_, work);
  const auto [entry, is_new] = by_text_.emplace(call.kernel.text, kernels_.size());
  if (is_new) launches_.push_back(backend_->plan(kernels_.emplace_back(std::move(call.kernel))));
  const size_t number = entry->second;
  DimMap<Dim> arguments;
  for (size_t i = 0; i < call.parameters.size(); ++i)
    arguments.emplace(kernels_[number].parameters[i], call.parameters[i]);
  launch = {substitute(launches_[number].tasks, arguments),
            substitute(launches_[number].scratch_bytes, arguments)};
  return number;
}

void RecipeKernels::load() {
  if (kernels_.empty()) return;
  std::vector<KernelInfo> names;
  for (Kernel& kernel : kernels_) {
    kernel.is_brief = work_ < kLeastOptimizedWork;
    names.push_back({"pack_" + kernel_symbol(kernel, names.size())});
  }
  for (const Job& job : backend_->compile(kernels_, names, code_)) job();
  if (!code_.loaded) code_.loaded = backend_->load(code_, names);
}

RecipePlan::RecipePlan(Value constant, RecipeKernels& compiled, RecipeKernels& interpreted,
                       bool is_streamed)
    : constant_(std::move(constant)) {
  if (constant_.recipe() == nullptr) return;
  Compute recipe = *constant_.recipe();
  const int64_t work = saturating_mul(recipe.work(), recipe.cost());
  RecipeKernels& kernels = work >= kLeastCompiledWork ? compiled : interpreted;
  const Target* const target = kernels.backend().target();
  if (target != nullptr) recipe = lower_recipe(recipe, *target);
  // A product's plan is for its own sizes, and each of its tasks reads much of both operands.
  const bool is_product = recipe.dot().has_value();
  ValueMap<std::vector<Dim>> streamed =
      is_product ? ValueMap<std::vector<Dim>>() : find_streamed(recipe);
  if (is_streamed) {
    axis_ = recipe.axes.front();
  } else if (!streamed.empty()) {
    choose_slices(recipe, streamed);
  }
  std::erase_if(streamed, [&](const auto& source) {
    return is_remade_often(source.first, source.second, axis_);
  });
  if (axis_ != 0) {
    const Dim within = Dim::variable(count_);
    recipe = recipe.rewritten(Substitution(DimMap<Dim>{{axis_, first_ + within}}));
    *std::ranges::find(recipe.axes, axis_) = within;
  }

  KernelCall call = target == nullptr || is_product ? extract_kernel({.stages = {recipe}})
                                                    : extract_generic_kernel(recipe);
  kernels_ = &kernels;
  kernel_ = kernels.add(call, work, launch_);
  parameters_ = call.parameters;
  for (const Value& buffer : call.buffers) {
    Source& source = buffers_.emplace_back(Source{.value = buffer, .offsets = streamed[buffer]});
    if (buffer.recipe() != nullptr)
      source.recipe =
          std::make_unique<RecipePlan>(buffer, compiled, interpreted, !source.offsets.empty());
  }
}

/// Chooses the loop along which the sources lie furthest apart.
void RecipePlan::choose_slices(const Compute& recipe, const ValueMap<std::vector<Dim>>& streamed) {
  const auto bytes_read = [&](const DimMap<Dim>& point) {
    int64_t bytes = 0;
    for (const auto& [source, offsets] : streamed) {
      const Interval span = bytes_spanned(source, offsets, point);
      bytes += span.high - span.low;
    }
    return bytes;
  };
  const int64_t all = bytes_read({});
  int64_t least = all;
  for (const Dim& axis : recipe.axes) {
    if (axis == recipe.axes.back() && axis.extent().value() < kLeastSlicedVector) break;
    const int64_t bytes = bytes_read({{axis, 0}});
    if (bytes >= least) continue;
    least = bytes;
    axis_ = axis;
  }
  if (axis_ == 0) return;
  // If every slice would span most of the sources, there is just one.
  const int64_t extent = axis_.extent().value();
  const int64_t step = std::max<int64_t>((all - least) / std::max<int64_t>(extent - 1, 1), 1);
  slice_length_ = std::clamp<int64_t>(std::max(kSliceBytes, 2 * least - step) / step, 1, extent);
}

void RecipePlan::evaluate_sources() const {
  const std::scoped_lock lock(mutex_);
  for (const Source& source : buffers_) {
    if (source.whole || !source.value.is_constant() || !source.offsets.empty()) continue;
    if (!source.recipe) {
      source.whole = oj::evaluate(source.value);
      continue;
    }
    const Tensor result(source.value.dtype(), constant_extents(source.value.shape()).value(),
                        allocate_pages(bytes_of_elements(source.value)));
    source.recipe->evaluate(result.data());
    source.whole = result;
  }
}

void RecipePlan::evaluate(std::byte* destination, int64_t part, int64_t parts) const {
  if (kernels_ == nullptr) return copy_part(constant_, destination, part, parts);
  Windows windows;
  // Parts share out the slices if there are several, and otherwise the kernel's tasks.
  const int64_t extent = axis_ == 0 ? 1 : axis_.extent().value();
  const int64_t slices = ceil_div(extent, slice_length_);
  if (slices <= 1) return run(destination, {0, extent, part, parts}, windows);
  const auto [begin, end] = share_of(slices, part, parts);
  for (int64_t first = begin * slice_length_; first < end * slice_length_; first += slice_length_)
    run(destination, {first, std::min(slice_length_, extent - first)}, windows);
}

std::byte* RecipePlan::read_window(const Source& source, const Slice& slice,
                                   Windows& windows) const {
  DimMap<Dim> point;
  if (axis_ != 0) point.emplace(axis_, slice.first + Dim::variable(slice.count));
  const auto [begin, end] = bytes_spanned(source.value, source.offsets, point);
  // A recipe gives whole rows.
  const int64_t row = source.recipe ? bytes_of_row(source.value) : 1;
  const int64_t low = begin / row * row;
  const int64_t size = round_up(end, row) - low;
  Tensor& buffer = windows[&source];
  if (!buffer || buffer.size() < size) buffer = Tensor::uninitialized(DType::U8, {size});
  if (!source.recipe)
    return start_of_whole(source.value.stored()->read(low, std::span(buffer.data(), size)), low);
  std::byte* const whole = start_of_whole(buffer.data(), low);
  source.recipe->run(whole, {low / row, size / row}, windows);
  return whole;
}

void RecipePlan::run(std::byte* destination, const Slice& slice, Windows& windows) const {
  evaluate_sources();
  const auto buffers = map_to_vector(buffers_, [&](const Source& source) -> void* {
    if (!source.offsets.empty()) return read_window(source, slice, windows);
    return source.whole ? source.whole.data() : destination;
  });
  const auto value_of = [&](const Dim& size) {
    return oj::evaluate(size, [&](const Atom& leaf) {
      return leaf.id == first_.atom()->id ? slice.first : slice.count;
    });
  };
  const Extents parameters = map_to_vector(parameters_, value_of);
  const auto [begin, end] = share_of(value_of(launch_.tasks), slice.part, slice.parts);
  if (begin == end) return;
  const std::shared_ptr<std::byte> scratch = allocate(value_of(launch_.scratch_bytes));
  if (kernels_->executable().run(kernel_, buffers.data(), parameters.data(), scratch.get(), begin,
                                 end) != 0)
    internal_error("the recipe of a constant can fault");
  Cancellation::poll();  // A kernel that is cancelled just returns.
}

}  // namespace oj
