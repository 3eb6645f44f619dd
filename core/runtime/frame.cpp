#include "core/runtime/frame.h"

#include "core/base/util.h"
#include "core/os/pages.h"
#include "core/runtime/arena.h"

namespace oj {
namespace {

int64_t apply(Formula::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Formula::Kind::Add: return saturating_add(a, b);
    case Formula::Kind::Mul: return saturating_mul(a, b);
    case Formula::Kind::FloorDiv: return floor_div(a, b);
    case Formula::Kind::Min: return std::min(a, b);
    case Formula::Kind::Max: return std::max(a, b);
    default: return a == 1 ? b : a;
  }
}

}  // namespace

void Frame::Workspace::reserve(int64_t bytes) {
  if (memory && bytes <= size) return;
  // Headroom, so that sizes that creep up do not reallocate on every run. Untouched pages are free.
  const int64_t grown = std::max(bytes, size + size / 2);
  *this = {};
  *this = {allocate_pages(grown), grown};
}

Frame::Frame(const Executor& executor)
    : executor_(executor),
      program_(executor.program()),
      registers_(map_to_vector(program_.formulas, [](const Formula& f) { return f.constant; })),
      addresses_(program_.slots.size()),
      offsets_(program_.slots.size()),
      values_(program_.slots.size()),
      arenas_(program_.blocks.size()) {
  for (SlotId id = 0; id < program_.slots.size(); ++id) {
    if (program_.slots[id].home == Slot::Home::Weights) addresses_[id] = executor.weight(id);
  }
  for (const Block& block : program_.blocks) layouts_.emplace_back(block.segments.size());
}

void Frame::evaluate(const Segment& segment) {
  for (const Register id : segment.formulas) {
    const Formula& formula = program_.formulas[id];
    registers_[id] = apply(formula.kind, registers_[formula.a], registers_[formula.b]);
  }
}

void Frame::lay_out(BlockId block, size_t index) {
  const Segment& segment = program_.blocks[block].segments[index];
  Layout& layout = layouts_[block][index];
  Workspace& arena = arenas_[block];
  const auto current = [&](Register id) { return registers_[id]; };
  if (layout.arena_size == arena.size &&
      std::ranges::equal(layout.symbols, segment.symbols, {}, {}, current)) {
    return;
  }
  arena.reserve(lay_out_arena(program_, segment, registers_, offsets_));
  for (const Step& step : segment.steps) {
    for (const SlotId id : step.born) addresses_[id] = arena.memory.get() + offsets_[id];
  }
  layout = {map_to_vector(segment.symbols, current), arena.size};
}

Extents Frame::shape(SlotId id) const {
  return map_to_vector(program_.slots[id].shape, [&](Register size) { return registers_[size]; });
}

void Frame::allocate(SlotId id, const Tensor* destination) {
  const Slot& slot = program_.slots[id];
  Extents extents = shape(id);
  const bool fits = destination != nullptr && destination->dtype() == slot.dtype &&
                    slot.dtype != DType::String && destination->size() == element_count(extents);
  if (slot.on_accelerator) {
    values_[id] = Tensor(slot.dtype, std::move(extents), queue().allocate(registers_[slot.bytes]));
  } else {
    values_[id] = fits ? destination->reshaped(std::move(extents))
                       : Tensor::uninitialized(slot.dtype, std::move(extents));
  }
  addresses_[id] = values_[id].tensor.data();
}

bool Frame::receive(SlotId id, Datum datum) {
  const Slot& slot = program_.slots[id];
  const Tensor& tensor = (values_[id] = std::move(datum)).tensor;
  if (!slot.is_tensor) return true;
  if (tensor.dtype() != slot.dtype || tensor.rank() != slot.shape.size()) return false;
  addresses_[id] = tensor.data();
  for (const uint32_t axis : slot.symbol_axes) registers_[slot.shape[axis]] = tensor.shape()[axis];
  const auto current = [&](Register size) { return registers_[size]; };
  return std::ranges::equal(tensor.shape(), slot.shape, {}, {}, current);
}

Datum Frame::value(SlotId id, bool take) {
  if (id == kNoSlot) return {};
  const Slot& slot = program_.slots[id];
  Datum datum;
  if (slot.home == Slot::Home::Alias) {
    datum = value(slot.base).tensor.reshaped(shape(id));
  } else if (slot.home == Slot::Home::Heap || slot.home == Slot::Home::Given) {
    datum = take ? std::move(values_[id]) : values_[id];
  } else {
    datum = Tensor::borrow(slot.dtype, shape(id), addresses_[id]);
  }
  if (slot.is_tensor && slot.dtype == DType::String) datum.tensor.set_strings(strings());
  return datum;
}

Tensor Frame::empty_stack(SlotId id) const {
  const Slot& slot = program_.slots[id];
  if (!slot.is_tensor) return Tensor::zeros(slot.dtype, {0});
  Extents extents = shape(id);
  for (const uint32_t axis : slot.symbol_axes) extents[axis] = 0;
  extents.front() = 0;
  return Tensor::zeros(slot.dtype, std::move(extents));
}

const std::shared_ptr<StringTable>& Frame::strings() {
  if (!strings_) strings_ = std::make_shared<StringTable>(executor_.strings());
  return strings_;
}

void Frame::adopt(Datum& datum) {
  datum.for_each_tensor([&](Tensor& tensor) {
    if (tensor.dtype() == DType::String) tensor = tensor.interned_in(strings());
  });
}

std::byte* Frame::scratch(int64_t bytes) {
  scratch_.reserve(bytes);
  return scratch_.memory.get();
}

Queue& Frame::queue() {
  if (!queue_) queue_ = executor_.accelerator().open_queue();
  return *queue_;
}

int64_t Frame::workspace_bytes() const {
  int64_t bytes = scratch_.size + (queue_ ? queue_->bytes_held() : 0);
  for (const Workspace& arena : arenas_) bytes += arena.size;
  return bytes;
}

}  // namespace oj
