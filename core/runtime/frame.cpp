#include "core/runtime/frame.h"

#include "core/base/util.h"
#include "core/runtime/transfers.h"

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

Frame::Frame(const Executor& executor)
    : executor_(executor),
      program_(executor.program()),
      queues_(program_.backends.size()),
      registers_(map_to_vector(program_.formulas, [](const Formula& f) { return f.constant; })),
      addresses_(program_.slots.size()),
      sizes_(program_.slots.size()),
      footprints_(program_.slots.size()),
      values_(program_.slots.size()) {
  std::vector<BackendId> memories;
  for (SlotId id = 0; id < program_.slots.size(); ++id) {
    const Slot& slot = program_.slots[id];
    if (slot.home == Slot::Home::Weights) addresses_[id] = Address::of(executor.weight(id));
    if (!contains(memories, slot.memory)) memories.push_back(slot.memory);
  }
  const auto arenas =
      map_to_vector(memories, [&](BackendId id) { return Arena(id, executor.memory(id)); });
  for (const Block& block : program_.blocks)
    workspaces_.push_back({arenas, std::vector<Layout>(block.segments.size())});
}

void Frame::evaluate(const Segment& segment) {
  for (const Register id : segment.formulas) {
    const Formula& formula = program_.formulas[id];
    registers_[id] = apply(formula.kind, registers_[formula.a], registers_[formula.b]);
  }
}

bool Frame::measure(const Segment& segment, const std::vector<bool>* selected, bool was_valid) {
  const auto for_each_slot = [&](auto function) {
    for (size_t i = 0; i < segment.steps.size(); ++i) {
      for (const SlotId id : segment.steps[i].born) {
        const Slot& slot = program_.slots[id];
        if (slot.home != Slot::Home::Arena) continue;
        function(id, selected == nullptr || (*selected)[i] ? registers_[slot.bytes] : 0);
      }
    }
  };
  // A slot that shrinks is laid out anew too, so that a decoder's step stays in cache.
  bool serves = was_valid;
  for_each_slot([&](SlotId id, int64_t bytes) {
    serves = serves && bytes >= sizes_[id] && bytes <= footprints_[id];
  });
  if (serves) return true;
  for_each_slot([&](SlotId id, int64_t bytes) {
    const bool has_grown = was_valid && bytes > sizes_[id] && bytes < kLargestBlock;
    footprints_[id] =
        has_grown
            ? std::max(bytes, static_cast<int64_t>(static_cast<double>(bytes) * expected_growth_))
            : bytes;
    sizes_[id] = bytes;
  });
  return false;
}

void Frame::lay_out(BlockId block, size_t index, const std::vector<bool>* selected) {
  const Segment& segment = program_.blocks[block].segments[index];
  Workspace& workspace = workspaces_[block];
  Layout& layout = workspace.layouts[index];
  const auto current = [&](Register id) { return registers_[id]; };
  if (layout.is_valid && std::ranges::equal(layout.symbols, segment.symbols, {}, {}, current))
    return;
  if (!measure(segment, selected, layout.is_valid)) {
    for (Arena& arena : workspace.arenas) {
      if (arena.lay_out(program_, segment, footprints_, addresses_)) forget_layout(block);
    }
  }
  layout = {true, map_to_vector(segment.symbols, current)};
}

void Frame::forget_layout(BlockId block) {
  for (Layout& layout : workspaces_[block].layouts) layout.is_valid = false;
}

Extents Frame::shape(SlotId id) const {
  return map_to_vector(program_.slots[id].shape, [&](Register size) { return registers_[size]; });
}

void Frame::allocate(SlotId id, const Tensor* destination) {
  const Slot& slot = program_.slots[id];
  Extents extents = shape(id);
  const bool fits = destination != nullptr && destination->dtype() == slot.dtype &&
                    slot.dtype != DType::String && destination->size() == element_count(extents);
  if (slot.memory != kHostMemory) {
    values_[id] = queue(slot.memory).allocate(slot.dtype, std::move(extents));
  } else {
    values_[id] = fits ? destination->reshaped(std::move(extents))
                       : Tensor::uninitialized(slot.dtype, std::move(extents));
  }
  addresses_[id] = Address::of(values_[id].tensor);
}

void Frame::hold(SlotId id, Tensor tensor) {
  addresses_[id] = Address::of(tensor);
  values_[id] = std::move(tensor);
}

bool Frame::receive(SlotId id, Datum&& datum) {
  const Slot& slot = program_.slots[id];
  Tensor& tensor = (values_[id] = std::move(datum)).tensor;
  const bool keeps_room =
      slot.growth && tensor.can_grow() && slot.growth->axis == tensor.growing_axis();
  const DeviceMemory* const memory = executor_.memory(slot.memory);
  const bool is_there =
      slot.only_crosses && !tensor.can_grow() && executor_.backend_in(memory_of(tensor));
  if (!slot.is_passed_on && !is_there &&
      (memory_of(tensor) != memory || (tensor.can_grow() && !keeps_room))) {
    Tensor moved = allocate_in(memory, tensor.dtype(), tensor.shape());
    copy(transfer_of(tensor, moved));
    tensor = std::move(moved);
  }
  if (!slot.is_tensor) return true;
  if (tensor.dtype() != slot.dtype || tensor.rank() != slot.shape.size()) return false;
  addresses_[id] = Address::of(tensor);
  for (const uint32_t axis : slot.symbol_axes) registers_[slot.shape[axis]] = tensor.shape()[axis];
  if (slot.growth) registers_[slot.growth->capacity] = tensor.capacity(slot.growth->axis);
  const auto current = [&](Register size) { return registers_[size]; };
  return std::ranges::equal(tensor.shape(), slot.shape, {}, {}, current);
}

Datum Frame::value(SlotId id, bool take) {
  if (id == kNoSlot) return {};
  const Slot& slot = program_.slots[id];
  Datum datum = [&]() -> Datum {
    switch (slot.home) {
      case Slot::Home::Alias: return value(slot.base).tensor.reshaped(shape(id));
      case Slot::Home::Weights: return executor_.weight(id);
      case Slot::Home::Arena: return Tensor::borrow(slot.dtype, shape(id), addresses_[id].host);
      default: return take ? std::move(values_[id]) : Datum(values_[id]);
    }
  }();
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

Queue& Frame::queue(BackendId backend) {
  if (!queues_[backend]) queues_[backend] = executor_.executable(backend).open_queue();
  return *queues_[backend];
}

void Frame::copy(const Transfer& transfer, int threads) {
  start_copy(transfer, threads);
  if (transfer.is_download()) wait();
}

void Frame::start_copy(const Transfer& transfer, int threads) {
  const DeviceBuffer* buffer = transfer.from.buffer ? transfer.from.buffer : transfer.to.buffer;
  if (buffer == nullptr) return copy_on_host(transfer, threads);
  if (const auto backend = executor_.backend_in(&buffer->memory()))
    return queue(*backend).copy(transfer);
  // A variant that ran on the device has left the tensor there.
  copy_now(transfer);
}

LateFault Frame::wait() const {
  LateFault fault;
  for (const std::unique_ptr<Queue>& queue : queues_) {
    if (!queue) continue;
    queue->finish();
    if (fault.ticket == 0) fault = queue->late_fault();
  }
  return fault;
}

int64_t Frame::workspace_bytes() const {
  int64_t bytes = 0;
  for (const std::unique_ptr<Queue>& queue : queues_) bytes += queue ? queue->bytes_held() : 0;
  for (const Workspace& workspace : workspaces_) {
    for (const Arena& arena : workspace.arenas) bytes += arena.bytes();
  }
  return bytes;
}

}  // namespace oj
