#include "core/export/library/inputs.h"

#include "core/base/util.h"
#include "core/export/abi/conversion.h"
#include "core/export/abi/signature_json.h"

namespace oj {
namespace {

template <class... Args>
[[noreturn]] void wrong(std::string_view pattern, const Args&... arguments) {
  throw WrongInputs("Wrong " + oj::format(pattern, arguments...));
}

/// The size that an axis has to have: its own in the signature, or else that of the first axis
/// which the program takes to be equal to it.
int64_t expected_size(const OMTensorList& list, const Program& program, size_t input,
                      int64_t axis) {
  const auto& declared = program.signature.inputs[input].shape;
  if (!declared) return -1;
  if ((*declared)[axis].size >= 0) return (*declared)[axis].size;
  const std::vector<SlotId>& parameters = program.blocks.front().parameters;
  const Register size = program.slots[parameters[input]].shape[axis];
  for (size_t first = 0;; ++first) {
    const std::vector<Register>& shape = program.slots[parameters[first]].shape;
    const auto same_name = std::ranges::find(shape, size);
    if (same_name != shape.end()) return list.tensors[first]->shape[same_name - shape.begin()];
  }
}

/// omTensorSetShape leaves the old strides, so reading by them could run past the caller's buffer.
void check_strides(const OMTensor& tensor, size_t input) {
  if (omTensorGetNumElems(&tensor) == 0) return;
  for (int64_t axis = tensor.rank - 1, dense = 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense) {
      wrong("stride for the dimension {} of the input {}: expect {}, but got {}", axis, input,
            dense, tensor.strides[axis]);
    }
    dense = saturating_mul(dense, tensor.shape[axis]);
  }
}

void check(const OMTensorList& list, const Program& program, size_t input) {
  const OMTensor* tensor = list.tensors[input];
  const Port& port = program.signature.inputs[input];
  if (tensor == nullptr) wrong("tensor for the input {}: expect one, but got NULL", input);
  if (static_cast<int>(tensor->type) != static_cast<int>(port.dtype))
    wrong("data type for the input {}: expect {}", input, signature_type(port.dtype));
  if (port.shape && tensor->rank != std::ssize(*port.shape))
    wrong("rank for the input {}: expect {}, but got {}", input, port.shape->size(), tensor->rank);
  for (int64_t axis = 0; axis < tensor->rank; ++axis) {
    const int64_t size = tensor->shape[axis];
    const int64_t expected = expected_size(list, program, input, axis);
    if (expected >= 0 && size != expected) {
      wrong("size for the dimension {} of the input {}: expect {}, but got {}", axis, input,
            expected, size);
    }
    if (size < 0)
      wrong("size for the dimension {} of the input {}: expect a non-negative value", axis, input);
  }
  if (tensor->data == nullptr && omTensorGetNumElems(tensor) != 0)
    wrong("data for the input {}: expect an address, but got NULL", input);
  check_strides(*tensor, input);
}

}  // namespace

std::vector<Datum> borrow_inputs(const OMTensorList* list, const Program& program) {
  const std::vector<Port>& ports = program.signature.inputs;
  const int64_t count = list != nullptr ? list->size : 0;
  if (count != std::ssize(ports))
    wrong("number of input tensors: expect {}, but got {}", ports.size(), count);
  std::vector<Datum> inputs;
  inputs.reserve(ports.size());
  for (size_t input = 0; input < ports.size(); ++input) {
    check(*list, program, input);
    inputs.emplace_back(borrow(*list->tensors[input]));
  }
  return inputs;
}

}  // namespace oj
