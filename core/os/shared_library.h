#pragma once

#include <memory>
#include <string>

namespace oj {

/// A library that the dynamic loader has opened. It stays loaded while a copy of this lives.
class SharedLibrary {
 public:
  /// Throws std::runtime_error with the loader's reason.
  explicit SharedLibrary(const std::string& path);

  /// Null if the library has no such symbol.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

  /// The path of the library that holds `address`; empty if none does.
  static std::string path_of(const void* address);

 private:
  void* find_symbol(const char* name) const;

  std::shared_ptr<void> handle_;
};

}  // namespace oj
