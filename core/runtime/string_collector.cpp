#include "core/runtime/string_collector.h"

namespace oj {
namespace {

// Less garbage than this is not worth collecting.
constexpr int64_t kLeastGarbage = 256 << 10;

}  // namespace

StringCollector::StringCollector(Frame& frame)
    : frame_(frame),
      first_handle_(frame.has_strings() ? frame.strings()->size() : 0),
      limit_(kLeastGarbage + (frame.has_strings() ? frame.strings()->bytes() : 0)) {}

void StringCollector::compact(std::span<Datum> carried, std::span<std::vector<Datum>> stacks) {
  const auto for_each_live = [&](const auto& function) {
    const auto if_strings = [&](Tensor& tensor) {
      if (tensor.dtype() == DType::String) function(tensor);
    };
    for (Datum& value : carried) value.for_each_tensor(if_strings);
    for (std::vector<Datum>& stack : stacks) {
      for (Datum& value : stack) value.for_each_tensor(if_strings);
    }
  };
  const std::shared_ptr<StringTable>& table = frame_.strings();
  std::unordered_map<int64_t, std::string> live;
  int64_t handle_bytes = 0;
  for_each_live([&](const Tensor& tensor) {
    handle_bytes += tensor.bytes();
    for (const int64_t handle : tensor.elements<int64_t>()) {
      if (handle >= first_handle_) live.try_emplace(handle, table->at(handle));
    }
  });
  table->truncate(first_handle_);
  std::unordered_map<int64_t, int64_t> moved;
  for (const auto& [handle, text] : live) moved.emplace(handle, table->intern(text));
  for_each_live([&](Tensor& tensor) {
    tensor = tensor.clone();
    for (int64_t& handle : tensor.elements<int64_t>()) {
      if (handle >= first_handle_) handle = moved.at(handle);
    }
  });
  limit_ = kLeastGarbage + 2 * (table->bytes() + handle_bytes);
}

}  // namespace oj
