#include "core/schedule/slot_table.h"

namespace oj {
namespace {

/// A growing buffer's shape has its capacity, where its slot's has its length.
Shape shape_in_use(const Value& value) {
  Shape shape = value.shape();
  if (const Extension* extension = value.extension()) shape[extension->axis] = extension->length;
  return shape;
}

}  // namespace

SlotId SlotTable::add(const Value& value, Slot::Home home, BackendId memory) {
  Slot slot{.home = home,
            .memory = memory,
            .is_tensor = value.type().is_tensor(),
            .dtype = value.dtype(),
            .shape = formulas_.add(shape_in_use(value)),
            .bytes = formulas_.add(product(value.shape()) * byte_size(value.dtype()))};
  if (const Extension* extension = value.extension();
      extension != nullptr && home != Slot::Home::Arena) {
    slot.growth = {.axis = static_cast<uint32_t>(extension->axis),
                   .capacity = formulas_.add(value.shape()[extension->axis]),
                   .past = of(extension->past),
                   .kept = formulas_.add(extension->kept),
                   .needed = formulas_.add(extension->needed),
                   .end = formulas_.add(extension->end),
                   .may_overwrite = true};
    if (extension->past) slot.output = static_cast<int32_t>(extension->output);
  }
  slots_.push_back(std::move(slot));
  return size() - 1;
}

SlotId SlotTable::add_constant(const Value& value, BackendId memory) {
  const Digest& key = keys_.of(value);
  const auto [number, is_new] = weight_numbers_.emplace(key, schedule_.weights.size());
  if (is_new) {
    const int64_t bytes = saturating_mul(product(value.shape()).value(), byte_size(value.dtype()));
    if (bytes > kLargestBlock - weight_bytes_) unsupported("the model's constants are too large");
    weight_bytes_ += round_up(bytes, kAlignment);
    schedule_.weights.push_back({value, key});
    schedule_.program.weight_sizes.push_back(bytes);
  }
  const auto [slot, is_first] = weight_slots_.try_emplace({number->second, memory});
  if (is_first) {
    slot->second = add(value, Slot::Home::Weights, memory);
    slots_.back().weight = number->second;
  }
  return slot->second;
}

SlotId SlotTable::of(const Value& value, BackendId memory) {
  if (!value) return kNoSlot;
  if (value.is_constant()) return add_constant(value, memory);
  if (const auto known = by_value_.find(value); known != by_value_.end()) return known->second;
  const SlotId id = add(value, value.extension() ? Slot::Home::Growing : Slot::Home::Arena, memory);
  return by_value_[value] = id;
}

std::vector<SlotId> SlotTable::add_given(const std::vector<Value>& values,
                                         const std::vector<Dim>& symbols,
                                         const std::vector<BackendId>& memories) {
  DimMap<bool> unset;
  for (const Dim& symbol : symbols) unset.emplace(symbol, true);
  std::vector<SlotId> ids;
  for (const Value& value : values) {
    const BackendId memory = ids.size() < memories.size() ? memories[ids.size()] : kHostMemory;
    by_value_[value] = ids.emplace_back(add(value, Slot::Home::Given, memory));
    const Shape shape = shape_in_use(value);
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      if (unset.erase(shape[axis]) > 0) slots_.back().symbol_axes.push_back(axis);
    }
  }
  return ids;
}

void SlotTable::add_alias(const Value& value, const Value& source) {
  const SlotId base = storage_of(of(source));
  by_value_[value] = add(value, Slot::Home::Alias, slots_[base].memory);
  slots_.back().base = base;
}

}  // namespace oj
