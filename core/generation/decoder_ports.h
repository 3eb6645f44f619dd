#pragma once

#include <optional>
#include <vector>

#include "core/runtime/signature.h"

namespace oj {

/// An input that is fed from an output of the step before: a layer's keys or values, or the state
/// of a convolution or a recurrence.
struct CachePort {
  size_t input;
  size_t output;
  Tensor initial;  ///< For one sequence.
  std::optional<size_t> length_axis;
  bool grows_in_place = false;
  bool has_batch_first = false;
};

/// What each input and output of a language model is for, going by the names that exporters use.
struct DecoderPorts {
  enum class Role : uint8_t { Ids, Mask, Positions, Zeros, HasPast, KeptLogits, PastLength };

  struct Input {
    size_t index;
    Role role;
  };

  /// Throws Unsupported, naming the port, if the model is no decoder.
  explicit DecoderPorts(const Signature& signature);

  bool has(Role role) const;

  std::vector<Input> inputs;
  std::vector<CachePort> caches;
  size_t logits = 0;
  int64_t vocabulary = -1;  ///< If the model says.
  bool takes_batches = false;
};

}  // namespace oj
