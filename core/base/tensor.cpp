#include "core/base/tensor.h"

#include <cmath>
#include <cstring>

#include "core/base/util.h"

namespace oj {
namespace {

template <class T>
T read(const Tensor& tensor, int64_t index) {
  T element{};
  std::memcpy(&element, tensor.data() + index * int64_t{sizeof(T)}, sizeof(T));
  return element;
}

/// A real number that is asked for as an integer saturates, and NaN is zero.
template <class Result, class T>
Result converted(T number) {
  if constexpr (std::is_integral_v<Result> && std::is_floating_point_v<T>) {
    if (!(std::abs(number) < 0x1p63)) return number > 0 ? kInt64Max : number < 0 ? kInt64Min : 0;
  }
  return static_cast<Result>(number);
}

template <class Result>
Result element_at(const Tensor& tensor, int64_t index) {
  if (index < 0 || index >= tensor.size()) run_failure("{} has no element {}", tensor, index);
  switch (tensor.dtype()) {
    case DType::F16: return converted<Result>(f16_to_f32(read<uint16_t>(tensor, index)));
    case DType::BF16: return converted<Result>(bf16_to_f32(read<uint16_t>(tensor, index)));
    default:
      return visit_arithmetic(arithmetic_type(tensor.dtype()), [&]<class T>(T) {
        return converted<Result>(read<T>(tensor, index));
      });
  }
}

template <class Result>
std::vector<Result> all_elements(const Tensor& tensor) {
  std::vector<Result> result;
  result.reserve(static_cast<size_t>(tensor.size()));
  for (int64_t i = 0; i < tensor.size(); ++i) result.push_back(element_at<Result>(tensor, i));
  return result;
}

}  // namespace

int64_t element_count(std::span<const int64_t> extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) {
    if (extent < 0) invalid_input("shape {} has a negative size", bracketed(extents));
    count = saturating_mul(count, extent);
  }
  return count;
}

Tensor::Tensor(DType dtype, Extents shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(std::move(data)) {}

Tensor Tensor::uninitialized(DType dtype, Extents shape) {
  auto data = allocate(saturating_mul(element_count(shape), byte_size(dtype)));
  return {dtype, std::move(shape), std::move(data)};
}

Tensor Tensor::zeros(DType dtype, Extents shape) {
  Tensor tensor = uninitialized(dtype, std::move(shape));
  std::memset(tensor.data(), 0, static_cast<size_t>(tensor.bytes()));
  if (dtype == DType::String) tensor.strings_ = std::make_shared<StringTable>();
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Extents shape, const void* data) {
  auto* first = static_cast<std::byte*>(const_cast<void*>(data));
  return {dtype, std::move(shape), {std::shared_ptr<void>(), first}};
}

Tensor Tensor::on_device(DType dtype, Extents shape, std::shared_ptr<const DeviceBuffer> buffer) {
  Tensor tensor(dtype, std::move(shape), nullptr);
  tensor.device_buffer_ = std::move(buffer);
  return tensor;
}

Tensor Tensor::with_length(size_t axis, int64_t length) const {
  Tensor result = *this;
  result.growing_axis_ = static_cast<uint8_t>(axis);
  result.capacity_ = capacity(axis);
  result.shape_[axis] = length;
  result.size_ = element_count(result.shape_);
  return result;
}

Tensor Tensor::at_capacity() const {
  Tensor result = can_grow() ? with_length(growing_axis_, capacity_) : *this;
  result.capacity_ = -1;
  return result;
}

Tensor Tensor::of(Extents shape, const std::vector<std::string>& elements) {
  borrow(DType::String, shape, nullptr).expect_size(elements.size());
  return of_strings(std::move(shape), [&](int64_t i) -> std::string_view { return elements[i]; });
}

Tensor Tensor::of_strings(Extents shape, FunctionRef<std::string_view(int64_t)> text_at) {
  Tensor tensor = uninitialized(DType::String, std::move(shape));
  const auto table = std::make_shared<StringTable>();
  table->reserve(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.data<int64_t>()[i] = table->add(text_at(i));
  tensor.strings_ = table;
  return tensor;
}

void Tensor::expect_size(size_t count) const {
  if (std::cmp_not_equal(count, size_)) {
    invalid_input("{} needs {} elements, but got {}", *this, size_, count);
  }
}

int64_t Tensor::integer_at(int64_t index) const { return element_at<int64_t>(*this, index); }
double Tensor::real_at(int64_t index) const { return element_at<double>(*this, index); }
std::vector<int64_t> Tensor::integers() const { return all_elements<int64_t>(*this); }
std::vector<double> Tensor::reals() const { return all_elements<double>(*this); }

std::string_view Tensor::string_at(int64_t index) const {
  if (!strings_) internal_error("{} has no string table", *this);
  if (index < 0 || index >= size_) run_failure("{} has no element {}", *this, index);
  return strings_->at(read<int64_t>(*this, index));
}

Tensor Tensor::clone() const {
  Tensor copy = uninitialized(dtype_, shape_);
  if (size_ > 0) std::memcpy(copy.data(), data(), static_cast<size_t>(bytes()));
  copy.strings_ = strings_;
  return copy;
}

Tensor Tensor::reshaped(Extents shape) const {
  Tensor result(dtype_, std::move(shape), data_);
  result.expect_size(static_cast<size_t>(size_));
  result.device_buffer_ = device_buffer_;
  result.strings_ = strings_;
  return result;
}

Tensor Tensor::interned_in(const std::shared_ptr<StringTable>& table) const {
  if (dtype_ != DType::String || strings_ == table) return *this;
  Tensor result = uninitialized(dtype_, shape_);
  if (size_ > 0 && !strings_) internal_error("{} has no string table", *this);
  if (size_ > 0) table->intern_all(*strings_, elements<int64_t>(), result.data<int64_t>());
  result.strings_ = table;
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (!strings_ || !other.strings_) return std::equal(data(), data() + bytes(), other.data());
  int64_t same = 0;
  while (same < size_ && string_at(same) == other.string_at(same)) ++same;
  return same == size_;
}

std::string to_string(const Tensor& tensor) {
  return to_string(tensor.dtype()) + bracketed(tensor.shape());
}

}  // namespace oj
