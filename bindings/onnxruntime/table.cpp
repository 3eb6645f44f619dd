// The library's exports, and the table behind them.
#include "bindings/onnxruntime/table.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "bindings/onnxruntime/slots.h"

namespace onnxjit::ort {
namespace {

// For what version 32 has added since the newest header that kSlots is checked against.
constexpr size_t kSpareSlots = 32;

using Table = std::array<void (*)(), kSlots.size() + kSpareSlots>;

OrtStatus* refuse(size_t slot) noexcept try {
  if (slot >= kSlots.size()) not_implemented("member " + std::to_string(slot) + " of OrtApi");
  // The others release something that cannot have been made, or give a table that we lack.
  if (!kSlots[slot].starts_with('!')) not_implemented(std::string(kSlots[slot]));
  return nullptr;
} catch (...) {
  return current_status();
}

template <size_t... Slots>
Table refusals(std::index_sequence<Slots...>) {
  return {plain("", [] { return refuse(Slots); }).function...};
}

Table make_table() {
  Table table = refusals(std::make_index_sequence<std::tuple_size_v<Table>>());
  for (const auto part : {status_entries, environment_entries, memory_entries, type_entries,
                          value_entries, string_entries, option_entries, session_entries,
                          run_entries, custom_operator_entries, kernel_entries}) {
    for (const Entry& member : part()) {
      const auto is_named = [&](std::string_view slot) {
        return slot.substr(slot.starts_with('!') ? 1 : 0) == member.name;
      };
      const auto* const slot = std::ranges::find_if(kSlots, is_named);
      if (slot == kSlots.end()) throw std::logic_error("OrtApi has no " + std::string(member.name));
      table[slot - kSlots.begin()] = member.function;
    }
  }
  return table;
}

const void* get_api(uint32_t version) {
  if (version >= 1 && version <= kApiVersion) return api_table();
  std::fprintf(stderr, "onnxjit: error: ONNX Runtime's API has versions 1 to %u here, but not %u\n",
               kApiVersion, version);
  return nullptr;
}

}  // namespace

const void* api_table() {
  static const Table table = make_table();
  return static_cast<const void*>(table.data());
}

}  // namespace onnxjit::ort

extern "C" {

OJ_API const OrtApiBase* OrtGetApiBase() noexcept {
  static constexpr OrtApiBase kBase{onnxjit::ort::get_api, [] { return onnxjit::ort::kRelease; }};
  return &kBase;
}

OJ_API OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(void*, int) noexcept {
  return nullptr;
}
}
