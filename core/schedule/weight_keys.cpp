#include "core/schedule/weight_keys.h"

#include "core/ir/print.h"
#include "core/ir/stored_bytes.h"

namespace oj {

const Digest& WeightKeys::of(const Value& constant) {
  if (const auto found = known_.find(constant.id()); found != known_.end()) return found->second;
  std::string text = to_string(constant.type());
  if (const Tensor* tensor = constant.tensor()) {
    text += " with the content ";
    text += bytes_of(checksum({tensor->data<char>(), static_cast<size_t>(tensor->bytes())}));
  } else if (constant.stored()) {
    text += " stored as " + constant.stored()->name();
  } else {
    text += " made by " + to_string(*constant.recipe());
    for (const Expr& load : constant.recipe()->loads()) text += bytes_of(of(load->source));
  }
  return known_[constant.id()] = checksum(text);
}

}  // namespace oj
