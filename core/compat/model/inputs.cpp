#include "core/compat/model/inputs.h"

#include "core/compat/conversion.h"
#include "core/compat/signature_json.h"

namespace oj {
namespace {

template <class... Args>
[[noreturn]] void wrong(std::string_view pattern, const Args&... arguments) {
  throw WrongInputs("Wrong " + oj::format(pattern, arguments...));
}

/// The size of the first input axis that has this name.
int64_t size_by_name(const std::string& name, const OMTensorList& list,
                     const std::vector<Port>& ports) {
  for (size_t input = 0;; ++input) {
    if (!ports[input].shape) continue;
    const std::vector<PortDim>& dims = *ports[input].shape;
    const auto dim = std::ranges::find(dims, name, &PortDim::name);
    if (dim != dims.end()) return list.tensors[input]->shape[dim - dims.begin()];
  }
}

void check(const OMTensorList& list, const std::vector<Port>& ports, size_t input) {
  const OMTensor* tensor = list.tensors[input];
  const Port& port = ports[input];
  if (tensor == nullptr) wrong("tensor for the input {}: expect one, but got NULL", input);
  if (static_cast<int>(tensor->type) != static_cast<int>(port.dtype))
    wrong("data type for the input {}: expect {}", input, signature_type(port.dtype));
  if (port.shape && tensor->rank != std::ssize(*port.shape))
    wrong("rank for the input {}: expect {}, but got {}", input, port.shape->size(), tensor->rank);
  for (int64_t axis = 0; axis < tensor->rank; ++axis) {
    const int64_t size = tensor->shape[axis];
    const PortDim* dim = port.shape ? &(*port.shape)[axis] : nullptr;
    const int64_t expected = dim == nullptr ? -1
                             : dim->size >= 0 || dim->name.empty()
                                 ? dim->size
                                 : size_by_name(dim->name, list, ports);
    if (expected >= 0 && size != expected) {
      wrong("size for the dimension {} of the input {}: expect {}, but got {}", axis, input,
            expected, size);
    }
    if (size < 0)
      wrong("size for the dimension {} of the input {}: expect a non-negative value", axis, input);
  }
  if (tensor->data == nullptr && omTensorGetNumElems(tensor) != 0)
    wrong("data for the input {}: expect an address, but got NULL", input);
}

}  // namespace

std::vector<Datum> borrow_inputs(const OMTensorList* list, const std::vector<Port>& ports) {
  const int64_t count = list != nullptr ? list->size : 0;
  if (count != std::ssize(ports))
    wrong("number of input tensors: expect {}, but got {}", ports.size(), count);
  std::vector<Datum> inputs;
  inputs.reserve(ports.size());
  for (size_t input = 0; input < ports.size(); ++input) {
    check(*list, ports, input);
    inputs.emplace_back(borrow(*list->tensors[input]));
  }
  return inputs;
}

}  // namespace oj
