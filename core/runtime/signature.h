#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/datum.h"

namespace oj {

/// One axis of an input or output: a fixed size, or else -1 and perhaps a name.
struct PortDim {
  int64_t size = -1;
  std::string name;
};

/// An input or output of a model. For a sequence, `dtype` and `shape` describe its elements.
struct Port {
  std::string name;
  Datum::Kind kind = Datum::Kind::Tensor;
  bool optional = false;
  DType dtype = DType::Undefined;
  DType key_dtype = DType::Undefined;         ///< Set for a map, and for a sequence of maps.
  std::optional<std::vector<PortDim>> shape;  ///< Absent when the rank is not known.

  /// Of an output: the input that it grows from, as a KV cache does. The two may share a buffer.
  std::string extends;
};

/// "float32[batch, 3]", "sequence<float32>", "optional<map<int64, float32>>".
std::string describe_type(const Port& port);

/// Throws InvalidInput, naming the port and the difference, unless `datum` fits `port`.
void check_input(const Port& port, const Datum& datum);

/// What a model says of itself.
struct Metadata {
  std::string producer_name;
  std::string producer_version;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  int64_t model_version = 0;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  ///< By domain; the default domain is "".
  std::map<std::string, std::string> properties;
  std::map<std::string, int64_t> operator_counts;  ///< Nodes by type, with those of sub-graphs.
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> overridable;  ///< Initialisers that are also inputs: constants unless fed.
  Metadata metadata;
};

}  // namespace oj
