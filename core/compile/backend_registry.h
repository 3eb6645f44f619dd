#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/compile/backend.h"

// The back ends that lie above `core`. They are registered while the program starts.

namespace oj {

/// What comes with LLVM.
struct Jit {
  /// The back end for a CPU, by LLVM's names, or for this machine's if both are empty.
  BackendRef (*open)(const std::string& triple, const std::string& cpu) = nullptr;

  /// A cryptographic hash, for the keys of the cache.
  HashFunction hash = nullptr;
};

void register_jit(const Jit& jit);
const Jit& jit();

struct Accelerators {
  std::vector<BackendRef> devices;
  std::string why_none;
};

/// A driver's interface, through which some accelerators are found.
struct AcceleratorKind {
  const char* name;        ///< That of its back ends.
  const char* title;       ///< For messages.
  Accelerators (*find)();  ///< It is called once, when the devices are first needed.
};

void register_accelerators(const AcceleratorKind& kind);

/// Those that the environment does not hide, with the most promising first.
const Accelerators& accelerators();

bool is_accelerator_name(std::string_view backend);

/// The first accelerator of the back end `kind` that `wish` allows: its number in `list_devices`, a
/// part of its name in any case, or "" for any. An empty `kind` is any too. Throws InvalidInput if
/// there is none.
BackendRef find_accelerator(std::string_view kind, std::string_view wish);

/// The host's CPU, and then the accelerators.
const std::vector<DeviceInfo>& list_devices();

/// Whether `name`, in any case, is "auto" or a back end that can run here.
bool is_supported_backend(std::string_view name);

}  // namespace oj
