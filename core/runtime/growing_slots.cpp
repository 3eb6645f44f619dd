#include "core/runtime/growing_slots.h"

#include "core/runtime/transfers.h"

namespace oj {
namespace {

Extents with_rows(Extents shape, size_t axis, int64_t rows) {
  shape[axis] = rows;
  return shape;
}

}  // namespace

GrowingSlot::GrowingSlot(const Executor& executor, Frame& frame, const RunOptions& options,
                         SlotId id)
    : frame_(frame),
      options_(options),
      id_(id),
      slot_(executor.program().slots[id]),
      growth_(slot_.growth.value()),
      memory_(executor.memory(slot_.memory)),
      past_(frame.held(growth_.past)),
      length_(frame[slot_.shape[growth_.axis]]),
      kept_(frame[growth_.kept]) {}

bool GrowingSlot::is_in_place() const {
  const size_t axis = growth_.axis;
  if (options_.undo == nullptr || memory_of(past_) != memory_ || length_ > past_.capacity(axis) ||
      (kept_ < past_.shape()[axis] && !growth_.may_overwrite)) {
    return false;
  }
  const auto output = static_cast<size_t>(slot_.output);
  if (past_.can_grow()) return options_.is_tied(output);
  return output < options_.destinations.size() && past_.data() != nullptr &&
         options_.destinations[output].data() == past_.data() &&
         options_.destinations[output].shape() == frame_.shape(id_) &&
         length_ == past_.shape()[axis];
}

int64_t GrowingSlot::capacity() const {
  if (is_in_place()) return past_.capacity(growth_.axis);
  if (!options_.is_tied(slot_.output)) return length_;
  // A buffer of a fixed size, which a model updates and never extends, needs no room.
  if (length_ <= past_.shape()[growth_.axis]) return length_;
  return saturating_add(length_, length_ / 2);
}

void GrowingSlot::start(const Tensor* destination, int threads) const {
  const size_t axis = growth_.axis;
  if (is_in_place()) {
    const int64_t overwritten = std::min(end(), past_.shape()[axis]) - kept_;
    if (overwritten > 0) {
      Tensor saved = allocate_in(memory_, slot_.dtype, with_rows(past_.shape(), axis, overwritten));
      frame_.copy(transfer_of(past_, saved, {axis, overwritten, kept_}), threads);
      options_.undo->add(past_, std::move(saved), axis, kept_);
    }
    return frame_.hold(id_, past_.with_length(axis, length_));
  }
  Extents whole = with_rows(frame_.shape(id_), axis, frame_[growth_.capacity]);
  const bool fits = destination != nullptr && memory_ == nullptr &&
                    destination->dtype() == slot_.dtype && destination->shape() == whole;
  const Tensor present = (fits ? *destination : allocate_in(memory_, slot_.dtype, std::move(whole)))
                             .with_length(axis, length_);
  frame_.copy(transfer_of(past_, present, {axis, kept_}), threads);
  frame_.hold(id_, present);
}

}  // namespace oj
