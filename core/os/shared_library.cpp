#include "core/os/shared_library.h"

#include <dlfcn.h>

#include <stdexcept>

namespace oj {

SharedLibrary::SharedLibrary(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string reason = dlerror();
    throw std::runtime_error(reason.substr(reason.starts_with(path + ": ") ? path.size() + 2 : 0));
  }
  handle_.reset(handle, dlclose);
}

void* SharedLibrary::find_symbol(const char* name) const { return dlsym(handle_.get(), name); }

std::string SharedLibrary::path_of(const void* address) {
  Dl_info library{};
  return dladdr(address, &library) != 0 ? library.dli_fname : "";
}

}  // namespace oj
