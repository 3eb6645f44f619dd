#include "core/compat/model/tensors.h"

#include <cstdlib>
#include <cstring>

#include "core/base/malloc_block.h"
#include "core/base/util.h"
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

Tensor borrow(const OMTensor& tensor) {
  const auto dtype = static_cast<DType>(tensor.type);
  Extents shape(tensor.shape, tensor.shape + tensor.rank);
  if (dtype == DType::String) {
    const std::span texts(static_cast<const char* const*>(tensor.data), element_count(shape));
    return Tensor::of(std::move(shape), map_to_vector(texts, [](const char* text) {
                        return std::string(text != nullptr ? text : "");
                      }));
  }
  Tensor view = Tensor::borrow(dtype, std::move(shape), tensor.data);
  const int64_t alignment = std::min<int64_t>(byte_size(dtype), sizeof(double));
  return reinterpret_cast<uintptr_t>(tensor.data) % alignment == 0 ? view : view.clone();
}

template <class T>
T* or_out_of_memory(T* pointer) {
  return pointer != nullptr ? pointer : throw std::bad_alloc();
}

/// One block, so that one call frees it: the pointers, and then the text.
void* pack_strings(const Tensor& tensor) {
  size_t bytes = tensor.size() * sizeof(char*);
  for (int64_t i = 0; i < tensor.size(); ++i) bytes += tensor.string_at(i).size() + 1;
  void* block = or_out_of_memory(std::malloc(bytes + 1));
  auto** pointers = static_cast<char**>(block);
  char* next = reinterpret_cast<char*>(pointers + tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const std::string& text = tensor.string_at(i);
    pointers[i] = next;
    next = std::copy_n(text.c_str(), text.size() + 1, next);
  }
  return block;
}

void give_elements(const Tensor& source, OMTensor& target) {
  if (source.dtype() == DType::String) {
    target.allocated = target.data = pack_strings(source);
  } else if (release_block(source.storage())) {
    target.allocated = target.data = source.data();
  } else {
    target.allocated = target.data = or_out_of_memory(std::malloc(source.bytes() + 1));
    std::copy_n(source.data(), source.bytes(), static_cast<std::byte*>(target.data));
  }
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

OMTensorList* hand_over(std::vector<Datum> outputs) {
  std::vector<OMTensor*> places(outputs.size());
  std::unique_ptr<OMTensorList, decltype(&omTensorListDestroy)> list(
      or_out_of_memory(omTensorListCreate(places.data(), std::ssize(places))), omTensorListDestroy);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i].tensor;
    list->tensors[i] = or_out_of_memory(
        omTensorCreateWithOwnership(nullptr, output.shape().data(), std::ssize(output.shape()),
                                    static_cast<OM_DATA_TYPE>(output.dtype()), /*owning=*/1));
    give_elements(output, *list->tensors[i]);
  }
  return list.release();
}

}  // namespace oj
