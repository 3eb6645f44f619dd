// Routines that make maps and take them apart.
#include <array>

#include "core/runtime/routine.h"

namespace oj {
namespace {

/// A map's keys and its values.
std::vector<Datum> map_entries(std::span<Datum> inputs) { return inputs[0].items(); }

/// A sequence with a map for each row. Inputs: the keys, and the rows of values.
std::vector<Datum> zip_maps(std::span<Datum> inputs) {
  const Tensor keys = inputs[0].tensor.owned();
  const Tensor values = inputs[1].tensor.clone();
  const int64_t row_bytes = keys.size() * byte_size(values.dtype());
  std::vector<Datum> results{Datum::sequence({})};
  for (int64_t row = 0; row < values.shape()[0]; ++row) {
    const std::shared_ptr<std::byte> first(values.storage(), values.data() + row * row_bytes);
    results[0].own_items().push_back(Datum::map(keys, {values.dtype(), keys.shape(), first}));
  }
  return results;
}

constexpr std::array kRoutines{
    plain_routine<map_entries>("map_entries"),
    plain_routine<zip_maps>("zip_maps"),
};

}  // namespace

std::span<const RoutineEntry> maps_routines() { return kRoutines; }

}  // namespace oj
