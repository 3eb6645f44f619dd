#pragma once

#include <string>
#include <string_view>

#include "bindings/onnxruntime/abi.h"

struct OrtMemoryInfo {
  std::string name = "Cpu";
  int allocator_type = 0;
  int id = 0;
  int memory_type = 0;
  int device_type = 0;  ///< Zero is the CPU.

  bool operator==(const OrtMemoryInfo&) const = default;
};

namespace onnxjit::ort {

const OrtMemoryInfo& cpu_memory();

/// Throws unless the memory is the CPU's.
void require_cpu(const OrtMemoryInfo& memory);

/// A new one, for the caller to release.
OrtAllocator* new_allocator();

/// Whether it is one of ours, whose memory onnxjit may as well allocate itself.
bool is_own(const OrtAllocator& allocator);

/// These two throw if the allocator has no memory.
void* allocate(OrtAllocator& allocator, size_t bytes);
char* copy_text(OrtAllocator& allocator, std::string_view text);

/// Answers the first of two calls with the size that `text` needs, and the second with `text`.
void give_text(std::string_view text, char* buffer, size_t& size);

}  // namespace onnxjit::ort
