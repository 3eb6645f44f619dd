#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/memory.h"
#include "core/base/string_table.h"
#include "core/base/util.h"

namespace oj {

using Extents = std::vector<int64_t>;

/// The product of `extents`, saturated. Throws if one of them is negative.
int64_t element_count(std::span<const int64_t> extents);

class DeviceBuffer;

/// A row-major array. Copies share the elements.
///
/// Nearly all tensors are *plain*: dense, and in the host's memory. The executor and states also
/// hold tensors that are on a device, or that have room to grow along one axis. The methods that
/// read elements are for plain tensors alone; core/runtime/transfers.h makes one of any other.
class Tensor {
 public:
  Tensor() = default;

  /// A tensor over existing memory. A pointer that owns nothing makes it a borrowed tensor.
  Tensor(DType dtype, Extents shape, std::shared_ptr<std::byte> data);

  static Tensor uninitialized(DType dtype, Extents shape);
  static Tensor zeros(DType dtype, Extents shape);

  /// A tensor over memory that the caller keeps alive.
  static Tensor borrow(DType dtype, Extents shape, const void* data);

  /// A tensor that starts where `buffer` does.
  static Tensor on_device(DType dtype, Extents shape, std::shared_ptr<const DeviceBuffer> buffer);

  template <class T>
  static Tensor of(Extents shape, const std::vector<T>& elements) {
    Tensor tensor = uninitialized(dtype_of<T>(), std::move(shape));
    tensor.expect_size(elements.size());
    std::copy(elements.begin(), elements.end(), tensor.data<T>());
    return tensor;
  }
  static Tensor of(Extents shape, const std::vector<std::string>& elements);

  /// A tensor of strings, whose elements `text_at` gives by their positions.
  static Tensor of_strings(Extents shape, FunctionRef<std::string_view(int64_t)> text_at);

  template <class T>
  static Tensor vector(const std::vector<T>& elements) {
    return of({std::ssize(elements)}, elements);
  }
  template <class T>
  static Tensor scalar(const T& element) {
    return of({}, std::vector<T>{element});
  }

  /// False for a default-constructed tensor.
  explicit operator bool() const { return dtype_ != DType::Undefined; }

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * byte_size(dtype_); }

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }
  template <class T>
  std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  const std::shared_ptr<std::byte>& storage() const { return data_; }

  /// Null if the elements are in the host's memory.
  const DeviceBuffer* device_buffer() const { return device_buffer_.get(); }

  /// Whether no other tensor has its device's buffer.
  bool has_own_buffer() const { return device_buffer_.use_count() == 1; }

  /// This tensor's first `length` rows along `axis`, as a tensor that can grow into the rest.
  Tensor with_length(size_t axis, int64_t length) const;

  bool can_grow() const { return capacity_ >= 0; }
  size_t growing_axis() const { return growing_axis_; }

  /// How many rows along `axis` the memory has room for. The strides follow from this.
  int64_t capacity(size_t axis) const {
    return can_grow() && axis == growing_axis_ ? capacity_ : shape_[axis];
  }

  /// The dense tensor over all the memory of one that can grow.
  Tensor at_capacity() const;

  bool is_plain() const { return !device_buffer_ && !can_grow(); }

  /// One element in its arithmetic type, converted. The memory need not be aligned.
  int64_t integer_at(int64_t index) const;
  double real_at(int64_t index) const;
  std::string_view string_at(int64_t index) const;

  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;

  bool is_borrowed() const { return data_.use_count() == 0 && !device_buffer_; }

  /// The same elements in fresh, aligned memory.
  Tensor clone() const;

  /// A tensor that is safe to keep: this one, or a clone if it is borrowed.
  Tensor owned() const { return is_borrowed() ? clone() : *this; }

  Tensor reshaped(Extents shape) const;

  /// The table that a string tensor's handles refer to.
  const std::shared_ptr<const StringTable>& strings() const { return strings_; }
  void set_strings(std::shared_ptr<const StringTable> table) { strings_ = std::move(table); }

  /// The same strings with handles from `table`. Other tensors are returned as they are.
  Tensor interned_in(const std::shared_ptr<StringTable>& table) const;

  /// Whether type, shape and bytes are the same. Strings are compared by their text.
  bool operator==(const Tensor& other) const;

 private:
  void expect_size(size_t count) const;

  DType dtype_ = DType::Undefined;
  uint8_t growing_axis_ = 0;
  Extents shape_;
  int64_t size_ = 0;
  int64_t capacity_ = -1;
  std::shared_ptr<std::byte> data_;
  std::shared_ptr<const DeviceBuffer> device_buffer_;
  std::shared_ptr<const StringTable> strings_;
};

/// "float32[2, 3]".
std::string to_string(const Tensor& tensor);

}  // namespace oj
