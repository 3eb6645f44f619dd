#pragma once

#include <cstdint>
#include <string>

namespace oj {

/// What runs a kernel. The first two share the host's memory.
enum class Place : uint8_t { Cpu, Interpreter, Accelerator };

/// The name of its back end.
inline const char* to_string(Place place) {
  return place == Place::Cpu ? "cpu" : place == Place::Interpreter ? "interpreter" : "opencl";
}

/// The one of a Program's or a Plan's three lists of kernels that is for `place`.
template <class Owner>
auto& kernels_on(Owner& owner, Place place) {
  if (place == Place::Cpu) return owner.kernels;
  return place == Place::Interpreter ? owner.interpreted_kernels : owner.accelerator_kernels;
}

/// Where one ONNX node runs. Nodes with the same type and name count as one.
struct PlacedOperator {
  std::string type;  ///< "Conv".
  std::string name;  ///< That of its first output, if it has none.
  Place place = Place::Cpu;
  std::string reason;  ///< Why that is not where the session's back end runs; else empty.

  std::string origin() const { return type + " '" + name + "'"; }
};

}  // namespace oj
