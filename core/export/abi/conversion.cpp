#include "core/export/abi/conversion.h"

#include <cstdlib>

#include "core/base/malloc_block.h"
#include "core/base/util.h"

namespace oj {
namespace {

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
    const std::string_view text = tensor.string_at(i);
    pointers[i] = next;
    next = std::copy_n(std::data(text), text.size() + 1, next);
  }
  return block;
}

/// The elements in a block that free takes.
void* release_elements(const Tensor& tensor) {
  if (tensor.dtype() == DType::String) return pack_strings(tensor);
  if (release_block(tensor.storage())) return tensor.data();
  void* copy = or_out_of_memory(std::malloc(tensor.bytes() + 1));
  std::copy_n(tensor.data(), tensor.bytes(), static_cast<std::byte*>(copy));
  return copy;
}

TensorList make_list(std::span<const Datum> tensors, bool is_owning) {
  std::vector<OMTensor*> places(tensors.size());
  TensorList list(or_out_of_memory(omTensorListCreate(places.data(), std::ssize(places))),
                  omTensorListDestroy);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& source = tensors[i].tensor;
    OMTensor* target = list->tensors[i] = or_out_of_memory(
        omTensorCreate(source.data(), source.shape().data(), std::ssize(source.shape()),
                       static_cast<OM_DATA_TYPE>(source.dtype())));
    if (!is_owning && source.dtype() != DType::String) continue;
    target->allocated = target->data = release_elements(source);
    target->owning = 1;
  }
  return list;
}

}  // namespace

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

Tensor take_over(OMTensor& tensor) {
  Tensor view = borrow(tensor);
  if (!view.is_borrowed() || tensor.owning == 0) return view.owned();
  tensor.owning = 0;
  const auto release = [block = tensor.allocated](std::byte*) { std::free(block); };
  return {view.dtype(), view.shape(), {view.data(), release}};
}

TensorList lend(std::span<const Datum> tensors) { return make_list(tensors, /*is_owning=*/false); }
TensorList hand_over(std::vector<Datum> tensors) { return make_list(tensors, /*is_owning=*/true); }

}  // namespace oj
