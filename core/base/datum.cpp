#include "core/base/datum.h"

namespace oj {

Datum Datum::sequence(std::vector<Datum> elements) {
  Datum datum;
  datum.kind = Kind::Sequence;
  datum.items = std::move(elements);
  return datum;
}

Datum Datum::map(Tensor keys, Tensor values) {
  if (keys.rank() != 1 || keys.shape() != values.shape()) {
    invalid_input("a map needs one value for each key, but got {} and {}", keys, values);
  }
  Datum datum;
  datum.kind = Kind::Map;
  datum.items = {std::move(keys), std::move(values)};
  return datum;
}

std::string to_string(const Datum& datum) {
  switch (datum.kind) {
    case Datum::Kind::Tensor: return to_string(datum.tensor);
    case Datum::Kind::Sequence: return format("a sequence of {}", datum.items.size());
    case Datum::Kind::Map:
      return format("a map from {} to {}", datum.keys().dtype(), datum.values().dtype());
    default: return "none";
  }
}

}  // namespace oj
