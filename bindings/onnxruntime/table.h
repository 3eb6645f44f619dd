// How a C++ function becomes a member of `OrtApi`.
#pragma once

#include <onnxjit.hpp>

#include <span>
#include <string_view>
#include <vector>

#include "bindings/onnxruntime/status.h"

namespace onnxjit::ort {

/// One member of the table.
struct Entry {
  std::string_view name;
  void (*function)();
};
using Entries = std::vector<Entry>;

/// The table, as a client sees it.
const void* api_table();

// Each file has its part of it.
Entries status_entries();
Entries environment_entries();
Entries memory_entries();
Entries type_entries();
Entries value_entries();
Entries string_entries();
Entries option_entries();
Entries session_entries();
Entries run_entries();
Entries custom_operator_entries();
Entries kernel_entries();

/// How C passes a parameter of type `T`. A reference or a text is a pointer that must not be null.
template <class T>
struct Parameter {
  using InC = T;
  static T from(T value) { return value; }
};

template <class T>
struct Parameter<T&> {
  using InC = T*;
  static T& from(T* pointer) {
    if (pointer == nullptr) fail(ErrorCode::InvalidArgument, "an argument must not be null");
    return *pointer;
  }
};

template <>
struct Parameter<std::string_view> {
  using InC = const char*;
  static std::string_view from(const char* text) { return &Parameter<const char&>::from(text); }
};

/// An array that may be null only if it is empty.
template <class T>
std::span<T> array_of(T* items, size_t count) {
  return {count == 0 ? items : &Parameter<T&>::from(items), count};
}

template <class Function, class Signature = decltype(&Function::operator())>
struct InC;

template <class Function, class... Parameters>
struct InC<Function, void (Function::*)(Parameters...) const> {
  static OrtStatus* call(typename Parameter<Parameters>::InC... arguments) noexcept try {
    Function()(Parameter<Parameters>::from(arguments)...);
    return nullptr;
  } catch (...) {
    return current_status();
  }
};

template <class Function, class Result, class... Parameters>
struct InC<Function, Result (Function::*)(Parameters...) const> {
  static OrtStatus* call(typename Parameter<Parameters>::InC... arguments, Result* result) noexcept
      try {
    Result& place = Parameter<Result&>::from(result);
    place = Function()(Parameter<Parameters>::from(arguments)...);
    return nullptr;
  } catch (...) {
    return current_status();
  }
};

/// A member that returns a status. What the lambda returns goes to a further, last parameter, and
/// what it throws becomes the status.
template <class Function>
Entry entry(std::string_view name, Function) {
  return {name, reinterpret_cast<void (*)()>(&InC<Function>::call)};
}

/// A member that is the lambda as it stands, which must not throw.
template <class Function>
Entry plain(std::string_view name, Function function) {
  return {name, reinterpret_cast<void (*)()>(+function)};
}

template <class Handle>
Entry release(std::string_view name) {
  return plain(name, [](Handle* handle) { delete handle; });
}

/// A member that tunes something that onnxjit lacks and that no result depends on. It succeeds,
/// whatever its arguments are.
inline Entry accepted(std::string_view name) {
  return entry(name, [] {});
}

}  // namespace onnxjit::ort
