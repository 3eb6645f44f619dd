#pragma once

#include <onnxjit.h>

#include <span>

#include "core/base/error.h"

namespace oj::c {

/// The exception that is being handled, as a status.
oj_status* current_status() noexcept;

/// Runs the body of a C function, so that no exception leaves it.
template <class Body>
oj_status* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

/// Frees the status that a callback returned, and throws it as `kind` if it is a failure.
void throw_status(oj_status* status, ErrorKind kind);

[[noreturn]] void null_argument(const char* name);

/// The argument `name`, which must not be null.
template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) null_argument(name);
  return pointer;
}

/// The array argument `name`, which may be null only if it is empty.
template <class T>
std::span<T> required(T* items, size_t count, const char* name) {
  return {count == 0 ? items : required(items, name), count};
}

/// Runs the body of a C function that gives out a handle, which is null if `make` fails.
template <class Handle, class Make>
oj_status* create(Handle** result, const Make& make) noexcept {
  return guarded([&] {
    *required(result, "result") = nullptr;
    *result = make();
  });
}

}  // namespace oj::c
