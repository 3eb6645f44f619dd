#include "core/base/datum.h"

namespace oj {

Datum Datum::sequence(std::vector<Datum> elements) {
  Datum datum;
  datum.kind = Kind::Sequence;
  datum.own_items() = std::move(elements);
  return datum;
}

Datum Datum::map(Tensor keys, Tensor values) {
  if (keys.rank() != 1 || keys.shape() != values.shape()) {
    invalid_input("a map needs one value for each key, but got {} and {}", keys, values);
  }
  Datum datum;
  datum.kind = Kind::Map;
  datum.own_items() = {std::move(keys), std::move(values)};
  return datum;
}

const std::vector<Datum>& Datum::items() const {
  static const std::vector<Datum> kNone;
  return items_ ? *items_ : kNone;
}

std::vector<Datum>& Datum::own_items() {
  if (items_.use_count() != 1) items_ = std::make_shared<std::vector<Datum>>(items());
  return *items_;
}

std::string to_string(const Datum& datum) {
  switch (datum.kind) {
    case Datum::Kind::Tensor: return to_string(datum.tensor);
    case Datum::Kind::Sequence: return format("a sequence of {}", datum.items().size());
    case Datum::Kind::Map:
      return format("a map from {} to {}", datum.keys().dtype(), datum.values().dtype());
    default: return "none";
  }
}

}  // namespace oj
